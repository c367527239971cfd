//! Argo CD's `.argocd-source.yaml` and `.argocd-source-NAME.yaml`, in which its Image Updater records new images.

use desiredconfig_core::api::{KustomizeImage, ReadAs, Tool};
use serde_json::Value;

use super::parse::first_document;
use crate::{
    error::RenderError,
    limits::Limits,
    protocol::{BuildOptions, Release},
    tree::{Node, Tree},
};

/// Each file is a merge patch of the Application's source, so a list in it replaces the Application's. It blocks.
pub fn apply(
    tree: &Tree,
    folder: &Node,
    limits: &Limits,
    release: &mut Release,
    options: &mut BuildOptions,
) -> Result<(), RenderError> {
    let Some(ReadAs { tool: Tool::ArgoCd, application, .. }) = &options.read_as else { return Ok(()) };
    let of_application = application.as_ref().map(|name| format!(".argocd-source-{name}.yaml"));
    for name in std::iter::once(".argocd-source.yaml".to_owned()).chain(of_application) {
        let Some(file) = tree.first_file(folder, &[&name])? else { continue };
        let name = file.display_name();
        let patch = first_document(&tree.read(&file, limits)?, &name)?;
        apply_patch(&patch, release, options).map_err(|why| RenderError::permanent(format!("{name}: {why}")))?;
    }
    Ok(())
}

fn apply_patch(patch: &Value, release: &mut Release, options: &mut BuildOptions) -> Result<(), String> {
    for (tool, settings) in patch.as_object().into_iter().flatten() {
        // Argo CD does not let the file change these.
        if ["repoURL", "path", "chart", "targetRevision"].contains(&tool.as_str()) {
            continue;
        }
        let Some(settings) = settings.as_object().filter(|_| tool == "helm" || tool == "kustomize") else {
            return Err(format!("{tool} is not supported here"));
        };
        for (field, value) in settings {
            let malformed = |_| format!("{tool}.{field} is malformed");
            match (tool.as_str(), field.as_str()) {
                ("helm", "parameters") => {
                    // Go reads a field's name in any case, and the Image Updater writes this one in lower case.
                    let text = value.to_string().replace("\"forcestring\":", "\"forceString\":");
                    release.parameters = serde_json::from_str(&text).map_err(malformed)?;
                    options.prefers_helm = true;
                }
                ("kustomize", "images") => {
                    let images: Vec<String> = serde_json::from_value(value.clone()).map_err(malformed)?;
                    let images = images.iter().map(|image| KustomizeImage::of_argument(image));
                    options.kustomize.get_or_insert_default().images = images.collect();
                }
                _ => return Err(format!("{tool}.{field} is not supported here; set it in the Application")),
            }
        }
    }
    Ok(())
}
