//! Runs `kustomize build`.

use super::{
    context::BuildContext,
    parse::decode_text,
    redact, references,
    staging::{Masking, Staging},
};
use crate::{error::RenderError, program::Invocation, protocol::OutputFile, tree::Node};

pub struct Build {
    pub file: OutputFile,
    /// The same build with the decrypted values masked, if there are any.
    pub masked_file: Option<OutputFile>,
}

pub async fn build(context: &BuildContext<'_>, folder: Node) -> Result<Build, RenderError> {
    let job = context.job.clone();
    let tree = context.tree.clone();
    let start = folder.clone();
    let stage_files = move || {
        let mut staging = Staging::new(&job, tree)?;
        references::stage_all(&mut staging, &start)?;
        Ok(staging)
    };
    let mut staging = context.job.read_files(stage_files).await?;
    staging.decrypt(context, Masking::Plain).await?;
    let file = run(context, &staging, &folder).await?;
    if !staging.has_secrets {
        return Ok(Build { file, masked_file: None });
    }
    staging.decrypt(context, Masking::Masked).await?;
    // kustomize may refuse a masked value. All that it has built then stays secret.
    Ok(Build { file, masked_file: run(context, &staging, &folder).await.ok() })
}

async fn run(context: &BuildContext<'_>, staging: &Staging, folder: &Node) -> Result<OutputFile, RenderError> {
    let mut invocation = Invocation::new("kustomize", &["build"]);
    invocation.add_argument(staging.root().join(&folder.path));
    invocation.readable_paths.push(staging.root().to_owned());
    let output = invocation.run_in_render_slot(&context.job).await?;
    let name = folder.display_name();
    if !output.is_success() {
        // The message should have the paths that the user knows, and not those of the staging folder.
        let staging_root = staging.root().display().to_string();
        let tree_root = if context.tree.is_whole_file_system() { "/" } else { "" };
        let stderr = output.stderr.replace(&format!("{staging_root}/"), tree_root).replace(&staging_root, ".");
        let cause = redact::error_cause(&stderr, staging.has_secrets);
        return Err(RenderError::permanent(format!("kustomize cannot build {name}: {cause}")));
    }
    Ok(OutputFile {
        text: decode_text(&output.stdout, &name)?,
        name,
        is_secret: staging.has_secrets,
        is_discovered: false,
    })
}
