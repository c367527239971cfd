//! Copies a chart, its dependencies and its values into a staging folder.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use super::{
    command::{CHART_FOLDER, run_helm, values_file_name},
    edits,
};
use crate::{
    build::{
        context::BuildContext,
        dependencies::{self, DependencySource},
        staging::{Masking, Staging},
    },
    error::RenderError,
    job::run_blocking,
    program::Invocation,
    protocol::{ChartStep, Location},
    tree::{Node, Walk},
};

/// This counts the dependencies of `file://` dependencies too, and so also ends a circle of them.
const MAX_DEPENDENCIES: usize = 200;
const MAX_NESTING: usize = 10;

pub async fn stage(context: &BuildContext<'_>, folder: Node) -> Result<Staging, RenderError> {
    let mut dependency_count = 0;
    let staging = stage_chart(context, folder.clone(), 0, &mut dependency_count).await?;
    let staging = edits::apply(context, folder, staging).await?;
    let values = context.release.values.clone();
    let mut staging = run_blocking(move || stage_values(staging, &values)).await?;
    staging.decrypt(context, masking(context)).await?;
    staging.has_secrets |= context.release.has_secret_values;
    Ok(staging)
}

fn masking(context: &BuildContext<'_>) -> Masking {
    match &context.release.step {
        ChartStep::Templates(run) if run.is_masked => Masking::Masked,
        _ => Masking::Plain,
    }
}

fn stage_values(mut staging: Staging, values: &[String]) -> Result<Staging, RenderError> {
    for (index, text) in values.iter().enumerate() {
        let name = values_file_name(index);
        staging.write(text.as_bytes(), &name, Path::new(&name))?;
    }
    Ok(staging)
}

/// Stages a chart as `helm dependency build` would leave it. `dependency_count` counts over all levels of `depth`.
async fn stage_chart(
    context: &BuildContext<'_>,
    folder: Node,
    depth: usize,
    dependency_count: &mut usize,
) -> Result<Staging, RenderError> {
    let job = context.job.clone();
    let tree = context.tree.clone();
    let stage_files = move || {
        let mut staging = Staging::new(&job, tree.clone())?;
        let missing = dependencies::missing(&tree, &folder, &job.limits())?;
        copy_chart(&mut staging, &folder)?;
        if !missing.is_empty() {
            staging.create_folder(&Path::new(CHART_FOLDER).join("charts"))?;
        }
        Ok((staging, missing))
    };
    let (mut staging, missing) = context.job.read_files(stage_files).await?;
    staging.decrypt(context, masking(context)).await?;

    let charts_folder = staging.root().join(CHART_FOLDER).join("charts");
    for dependency in missing {
        *dependency_count += 1;
        if *dependency_count > MAX_DEPENDENCIES || depth >= MAX_NESTING {
            let limits = format!("{MAX_DEPENDENCIES}, or {MAX_NESTING} deep");
            return Err(RenderError::permanent(format!(
                "its dependencies lead in a circle, or pass the limit of {limits}"
            )));
        }
        let in_dependency = |error: RenderError| error.context(format_args!("the dependency {}", dependency.name));
        match dependency.source {
            DependencySource::Remote(location) => {
                let destination = charts_folder.join(format!("dependency-{dependency_count}.tgz"));
                fetch_package(context, &location, destination).await.map_err(in_dependency)?;
            }
            DependencySource::Folder(folder) => {
                let name = folder.display_name();
                let staged = Box::pin(stage_chart(context, folder, depth + 1, dependency_count)).await;
                let staged = staged.map_err(in_dependency)?;
                build_package(context, &staged, &name, &charts_folder).await.map_err(in_dependency)?;
                staging.has_secrets |= staged.has_secrets;
            }
        }
    }
    Ok(staging)
}

/// Copies the chart, except what `.helmignore` lists by its plain name. Helm applies the other patterns itself. It blocks.
fn copy_chart(staging: &mut Staging, chart: &Node) -> Result<(), RenderError> {
    let tree = staging.tree.clone();
    let helmignore = match tree.first_file(chart, &[".helmignore"])? {
        Some(file) => tree.read(&file, &staging.limits)?,
        None => Vec::new(),
    };
    let helmignore = String::from_utf8_lossy(&helmignore);
    let mut ignored: HashSet<_> = helmignore.lines().map(str::trim).filter(|rule| !rule.starts_with('#')).collect();
    // A rule with `!` may bring back any name, so all rules are then left to Helm.
    if ignored.iter().any(|rule| rule.starts_with('!')) {
        ignored.clear();
    }
    let is_wanted =
        |name: &OsStr| name == ".helmignore" || (name != ".git" && !ignored.contains(&*name.to_string_lossy()));
    let is_ignored_folder = |name: &OsStr| ignored.contains(format!("{}/", name.display()).as_str());
    tree.walk(chart, is_wanted, |node, relative_path| {
        let destination = Path::new(CHART_FOLDER).join(relative_path);
        if !node.is_folder {
            staging.copy(node, &destination)?;
            return Ok(Walk::Skip);
        }
        if relative_path.file_name().is_some_and(is_ignored_folder) {
            return Ok(Walk::Skip);
        }
        staging.create_folder(&destination)?;
        Ok(Walk::Descend)
    })
}

/// Fetches a remote dependency, and links its package to `destination`.
async fn fetch_package(
    context: &BuildContext<'_>,
    location: &Location,
    destination: PathBuf,
) -> Result<(), RenderError> {
    context.check_pinned(location)?;
    let revision = context.fetcher.resolve(location).await?;
    let checkout = context.fetcher.checkout(location, &revision).await?;
    run_blocking(move || match fs::hard_link(checkout.download_path(), destination) {
        // Only the checkout of a chart keeps its package.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(RenderError::permanent("it is no chart")),
        result => Ok(result?),
    })
    .await
}

/// Runs `helm package` on a staged `file://` dependency, and writes the package into `charts_folder`.
async fn build_package(
    context: &BuildContext<'_>,
    staging: &Staging,
    chart_name: &str,
    charts_folder: &Path,
) -> Result<(), RenderError> {
    let mut invocation = Invocation::new("helm", &["package"]);
    invocation.add_argument(staging.root().join(CHART_FOLDER));
    invocation.add_argument("--destination");
    invocation.add_argument(charts_folder);
    invocation.writable_paths.push(charts_folder.to_owned());
    invocation.max_file_bytes = context.job.limits().output_bytes;
    run_helm(context, invocation, staging, chart_name).await?;
    Ok(())
}
