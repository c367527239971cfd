//! `helm template`.

use std::{
    collections::HashSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use super::{
    Build,
    dependencies::{self, Dependency},
    said,
    stage::Stage,
    text,
};
use crate::{
    order::{Failure, File, Release},
    program::Run,
    tree::Node,
    workshop::blocking,
};

/// The chart's folder in its stage.
const CHART: &str = "chart";
/// With those of its `file://` dependencies. It also ends a circle of them.
const MAX_DEPENDENCIES: usize = 200;
const MAX_NESTING: usize = 10;

/// The manifests, and the text of a second render.
pub async fn render(build: &Build<'_>, folder: Node) -> Result<(File, String), Failure> {
    let (release, name) = (build.release, folder.shown());
    let mut stage = assemble(build, folder, 0, &mut 0).await?;
    let values = release.values.clone();
    let staged = blocking(move || {
        for (index, text) in values.iter().enumerate() {
            let path = values_file(index);
            stage.write(text.as_bytes(), &path, Path::new(&path))?;
        }
        Ok(stage)
    });
    let mut stage = staged.await?;
    stage.decrypt(build).await?;
    let is_secret = stage.is_secret || release.has_secret_values;
    let once = || async { text(&helm(build, template(release, stage.root()), &stage, &name, is_secret).await?, &name) };
    let (text, again) = (once().await?, once().await?);
    Ok((File { name, text, is_secret, is_found: false }, again))
}

fn values_file(index: usize) -> String {
    format!("values-{}.yaml", index + 1)
}

/// Each text is a flag's value or follows `--`, so none can be a flag.
fn template(release: &Release, stage: &Path) -> Run {
    let mut run = Run::new("helm", &["template", "--include-crds"]);
    let given = [("namespace", &release.namespace), ("kube-version", &release.kube_version)];
    let given = given.into_iter().chain(release.api_versions.iter().map(|version| ("api-versions", version)));
    run.arguments.extend(given.filter(|it| !it.1.is_empty()).map(|(flag, value)| format!("--{flag}={value}").into()));
    for index in 0..release.values.len() {
        run.arguments.extend(["--values".into(), stage.join(values_file(index)).into()]);
    }
    run.arguments.push("--".into());
    run.arguments.extend((!release.name.is_empty()).then(|| release.name.clone().into()));
    run.arguments.push(stage.join(CHART).into());
    run
}

async fn helm(build: &Build<'_>, mut run: Run, stage: &Stage, name: &str, is_secret: bool) -> Result<Vec<u8>, Failure> {
    run.read.push(stage.root().to_owned());
    let ended = run.in_turn(&build.job).await?;
    if ended.is_ok() {
        return Ok(ended.stdout);
    }
    let root = format!("{}/", stage.root().display());
    let cause = said::cause(&ended.stderr.replace(&format!("{root}{CHART}"), name).replace(&root, ""), is_secret);
    Err(Failure::lasting(format!("Helm cannot render {name}: {cause}")))
}

/// Stages a chart as `helm dependency build` would leave it. `count` is that of the dependencies so far.
async fn assemble(build: &Build<'_>, folder: Node, depth: usize, count: &mut usize) -> Result<Stage, Failure> {
    let (job, tree) = (build.job.clone(), build.tree.clone());
    let staged = build.job.read(move || {
        let mut stage = Stage::new(&job, tree.clone())?;
        let missing = dependencies::missing(&tree, &folder, &job.limits())?;
        copy(&mut stage, &folder)?;
        if !missing.is_empty() {
            stage.make_folder(&Path::new(CHART).join("charts"))?;
        }
        Ok((stage, missing))
    });
    let (mut stage, missing) = staged.await?;
    stage.decrypt(build).await?;
    for (name, dependency) in missing {
        *count += 1;
        if *count > MAX_DEPENDENCIES || depth >= MAX_NESTING {
            let limits = format!("{MAX_DEPENDENCIES}, or {MAX_NESTING} deep");
            return Err(Failure::lasting(format!("its dependencies lead in a circle, or pass the limit of {limits}")));
        }
        let added = add(build, dependency, stage.root().join(CHART).join("charts"), depth, count).await;
        stage.is_secret |= added.map_err(|failure| failure.about(format_args!("the dependency {name}")))?;
    }
    Ok(stage)
}

/// What `.helmignore` lists by its plain name is not even copied. Helm applies the other patterns itself. Blocks.
fn copy(stage: &mut Stage, chart: &Node) -> Result<(), Failure> {
    let tree = stage.tree.clone();
    let rules = tree.first_file(chart, &[".helmignore"])?.map(|file| tree.read(&file, &stage.limits)).transpose()?;
    let rules = String::from_utf8_lossy(rules.as_deref().unwrap_or_default());
    let mut ignored: HashSet<_> = rules.lines().map(str::trim).filter(|rule| !rule.starts_with('#')).collect();
    if ignored.iter().any(|rule| rule.starts_with('!')) {
        ignored.clear();
    }
    let is_wanted =
        |name: &OsStr| name == ".helmignore" || name != ".git" && !ignored.contains(&*name.to_string_lossy());
    tree.walk(chart, is_wanted, |node, within| {
        let to = Path::new(CHART).join(within);
        match within.file_name() {
            _ if !node.is_folder => stage.copy(node, &to).map(|_| false),
            Some(name) if ignored.contains(&*format!("{}/", name.display())) => Ok(false),
            _ => stage.make_folder(&to).map(|()| true),
        }
    })
}

/// Puts a package into `charts`. True if that holds something decrypted.
async fn add(
    build: &Build<'_>,
    dependency: Dependency,
    charts: PathBuf,
    depth: usize,
    count: &mut usize,
) -> Result<bool, Failure> {
    match dependency {
        Dependency::Remote(location) => {
            let checkout = build.fetch.checkout(&location, &build.fetch.look(&location).await?).await?;
            let to = charts.join(format!("dependency-{count}.tgz"));
            let linked = move || match std::fs::hard_link(checkout.package(), to) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(Failure::lasting("it is no chart")),
                linked => Ok(linked?),
            };
            blocking(linked).await.map(|()| false)
        }
        Dependency::Folder(folder) => {
            let name = folder.shown();
            let stage = Box::pin(assemble(build, folder, depth + 1, count)).await?;
            let mut run = Run { file_size: build.job.limits().output, ..Run::new("helm", &["package"]) };
            run.arguments.extend([stage.root().join(CHART).into(), "--destination".into(), charts.clone().into()]);
            run.write.push(charts);
            helm(build, run, &stage, &name, stage.is_secret).await.map(|_| stage.is_secret)
        }
    }
}
