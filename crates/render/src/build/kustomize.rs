//! `kustomize build`.

use super::{Build, references, said, stage::Stage, text};
use crate::{
    order::{Failure, File},
    program::Run,
    tree::Node,
};

pub async fn build(build: &Build<'_>, folder: Node) -> Result<File, Failure> {
    let (job, tree, start) = (build.job.clone(), build.tree.clone(), folder.clone());
    let staged = build.job.read(move || {
        let mut stage = Stage::new(&job, tree)?;
        references::stage(&mut stage, &start)?;
        Ok(stage)
    });
    let (mut stage, name) = (staged.await?, folder.shown());
    stage.decrypt(build).await?;
    let mut run = Run { read: vec![stage.root().to_owned()], ..Run::new("kustomize", &["build"]) };
    run.arguments.push(stage.root().join(&folder.path).into());
    let ended = run.in_turn(&build.job).await?;
    if !ended.is_ok() {
        let root = if build.tree.is_own() { "/" } else { "" };
        let stderr = ended.stderr.replace(&format!("{}/", stage.root().display()), root);
        let cause = said::cause(&stderr.replace(&*stage.root().to_string_lossy(), "."), stage.is_secret);
        return Err(Failure::lasting(format!("kustomize cannot build {name}: {cause}")));
    }
    Ok(File { text: text(&ended.stdout, &name)?, name, is_secret: stage.is_secret, is_found: false })
}
