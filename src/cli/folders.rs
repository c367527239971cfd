//! Builds the kustomizations and renders the charts among the files of `-f`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use desiredconfig_core::manifest::{Document, read};
use desiredconfig_render::{Release, Renderer};

use super::{
    arguments,
    input::{Part, refuse_encrypted},
    terminal,
};

#[derive(clap::Args)]
pub struct ChartArgs {
    /// Values for a chart that -f names. A later file wins
    #[arg(long, value_name = "FILE", requires = "paths")]
    values: Vec<PathBuf>,
    /// The release name for that chart [default: the config's name, or else the folder's]
    #[arg(long, value_name = "NAME", requires = "paths", value_parser = arguments::name)]
    release_name: Option<String>,
}

pub fn has_chart(parts: &[Part]) -> bool {
    parts.iter().any(|part| matches!(part, Part::Folder(folder) if folder.join("Chart.yaml").is_file()))
}

/// `release` has all but the values, and an empty name if there is no config. `prefixes` are those of `--allow-source`.
pub async fn render(
    parts: Vec<Part>,
    args: &ChartArgs,
    mut release: Release,
    prefixes: &[String],
) -> anyhow::Result<Vec<Document>> {
    ensure!(args.values.is_empty() || has_chart(&parts), "--values is for a chart, and -f names none");
    for path in &args.values {
        let name = path.display().to_string();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
        refuse_encrypted(&read::documents(&bytes, &name)?)?;
        release.values.push(read::text(&bytes, &name)?.into_owned());
    }
    let (renderer, mut documents) = (Renderer::local(), Vec::new());
    let name = args.release_name.clone().or(Some(release.name.clone()).filter(|name| !name.is_empty()));
    for part in parts {
        match part {
            Part::Documents(found) => documents.extend(found),
            Part::Folder(folder) => {
                let own = || Some(folder.canonicalize().ok()?.file_name()?.to_str()?.to_lowercase());
                release.name = name.clone().or_else(own).unwrap_or_default();
                let built = build(&renderer, &folder, &release, prefixes).await;
                documents.extend(built.with_context(|| format!("cannot render {}", folder.display()))?);
            }
        }
    }
    Ok(documents)
}

async fn build(
    renderer: &Renderer,
    folder: &Path,
    release: &Release,
    prefixes: &[String],
) -> anyhow::Result<Vec<Document>> {
    let rendered = renderer.render_folder(folder, release, prefixes).await?;
    if rendered.again.is_some() {
        terminal::warn(&format!(
            "{} renders differently each time; as a config's `chart` or `git` source it would keep its first values",
            folder.display()
        ));
    }
    let mut documents = Vec::new();
    for file in rendered.files {
        documents.extend(read::documents(file.text.as_bytes(), &file.name)?);
    }
    ensure!(!documents.is_empty(), "it gives no manifests");
    refuse_encrypted(&documents)?;
    Ok(documents)
}
