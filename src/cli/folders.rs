//! Builds the kustomizations and renders the charts among the files of `-f`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use desiredconfig_core::{
    manifest::{Document, read},
    model::ConfigId,
};
use desiredconfig_render::{BuildOptions, Release, Rendered, Renderer};

use super::{
    arguments,
    input::{InputPart, is_chart, refuse_encrypted},
    namespace_use, terminal,
};
use crate::preview::StandIn;

#[derive(Default, clap::Args)]
pub struct ChartArgs {
    /// Values for a chart that -f names. A later file wins
    #[arg(long, value_name = "FILE", requires = "paths")]
    values: Vec<PathBuf>,
    /// The release name for that chart [default: the config's name, or else the folder's]
    #[arg(long, value_name = "NAME", requires = "paths", value_parser = arguments::name)]
    release_name: Option<String>,
}

impl ChartArgs {
    /// Returns the folder as a stand-in for the config's source at this position.
    pub fn stand_in_for(&self, config: ConfigId, index: usize, folder: &Path) -> anyhow::Result<StandIn> {
        ensure!(self.values.is_empty() || is_chart(folder), "--values is for a chart, and -f names none");
        let values = self.values.iter().map(|path| read_values(path)).collect::<Result<_, _>>()?;
        Ok(StandIn { config, index, folder: folder.to_owned(), values, release_name: self.release_name.clone() })
    }
}

/// Returns whether any of the parts is a Helm chart.
pub fn has_chart(parts: &[InputPart]) -> bool {
    parts.iter().any(|part| matches!(part, InputPart::Folder(folder) if is_chart(folder)))
}

/// Returns the documents of all parts in order, with each folder rendered.
///
/// `release` has everything but the values, and its name is empty if there is no config. If its namespace is empty, a
/// chart that uses the namespace is an error. `allowed_sources` are the prefixes of `--allow-source`.
pub async fn render_parts(
    parts: Vec<InputPart>,
    args: &ChartArgs,
    mut release: Release,
    allowed_sources: &[String],
) -> anyhow::Result<Vec<Document>> {
    ensure!(args.values.is_empty() || has_chart(&parts), "--values is for a chart, and -f names none");
    for path in &args.values {
        release.values.push(read_values(path)?);
    }
    let given_name = match &args.release_name {
        Some(name) => Some(name.clone()),
        None if release.name.is_empty() => None,
        None => Some(release.name.clone()),
    };
    let renderer = Renderer::local();
    let mut documents = Vec::new();
    for part in parts {
        match part {
            InputPart::Documents(read) => documents.extend(read),
            InputPart::Folder(folder) => {
                release.name = given_name.clone().or_else(|| folder_name(&folder)).unwrap_or_default();
                let rendered = render_folder(&renderer, &folder, &release, allowed_sources).await;
                let rendered = rendered.with_context(|| format!("cannot render {}", folder.display()))?;
                if release.namespace.is_empty() && is_chart(&folder) {
                    let render_for = async |namespace: &str| {
                        let release = Release { namespace: namespace.to_owned(), ..release.clone() };
                        parse(
                            &renderer
                                .render_folder(&folder, &release, &BuildOptions::default(), allowed_sources)
                                .await?,
                        )
                    };
                    namespace_use::refuse(&folder, &rendered, render_for).await?;
                }
                documents.extend(rendered);
            }
        }
    }
    Ok(documents)
}

fn read_values(path: &Path) -> anyhow::Result<String> {
    let name = path.display().to_string();
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
    refuse_encrypted(&read::documents(&bytes, &name)?)?;
    Ok(read::decode_text(&bytes, &name)?.into_owned())
}

/// Returns the folder's own name in lower case, also for a path such as `.`. If the folder can't be resolved, rendering it
/// reports why.
fn folder_name(folder: &Path) -> Option<String> {
    Some(folder.canonicalize().ok()?.file_name()?.to_str()?.to_lowercase())
}

async fn render_folder(
    renderer: &Renderer,
    folder: &Path,
    release: &Release,
    allowed_sources: &[String],
) -> anyhow::Result<Vec<Document>> {
    let rendered = renderer.render_folder(folder, release, &BuildOptions::default(), allowed_sources).await?;
    if rendered.varies {
        terminal::warn(&format!(
            "{} renders differently each time; as a config's `chart` or `git` source it would keep its first values",
            folder.display()
        ));
    }
    parse(&rendered)
}

fn parse(rendered: &Rendered) -> anyhow::Result<Vec<Document>> {
    let mut documents = Vec::new();
    for file in &rendered.files {
        documents.extend(read::documents(file.text.as_bytes(), &file.name)?);
    }
    ensure!(!documents.is_empty(), "it gives no manifests");
    refuse_encrypted(&documents)?;
    Ok(documents)
}
