//! A staged kustomization, and the runs of `kustomize build` on it.

use std::{fs, path::PathBuf};

use desiredconfig_core::api::KustomizeOptions;

use super::{
    edit,
    manifests::{self, Manifests},
    remotes,
    stager::{MANIFESTS_FILE, Stager},
};
use crate::{
    build::{
        context::BuildContext,
        parse::{decode_text, documents},
        redact,
        staging::Masking,
    },
    error::RenderError,
    job::run_blocking,
    program::Invocation,
    protocol::{OutputFile, ResolvedRemote},
};

pub struct Build<'a> {
    context: &'a BuildContext<'a>,
    /// The name for messages.
    name: String,
    stager: Stager,
    /// The kustomization's folder on disk.
    folder: PathBuf,
    /// The manifests that are given to kustomize beside the staged files hold a secret.
    has_secret_input: bool,
}

impl<'a> Build<'a> {
    /// Stages all that the build needs. `add_root` adds the kustomization, and returns its path in the staging folder.
    pub async fn stage(
        context: &'a BuildContext<'a>,
        name: String,
        add_root: impl FnOnce(&mut Stager) -> Result<PathBuf, RenderError> + Send + 'static,
        resolved: &mut Vec<ResolvedRemote>,
    ) -> Result<Self, RenderError> {
        let (job, tree) = (context.job.clone(), context.tree.clone());
        let start = move || {
            let mut stager = Stager::new(&job, tree)?;
            let root = add_root(&mut stager)?;
            Ok((stager.stage_pending()?, stager, root))
        };
        let (mut wanted, mut stager, root) = context.job.read_files(start).await?;
        while !wanted.is_empty() {
            for (remote, named_in) in wanted {
                if stager.lacks(&remote)? {
                    let fetched = remotes::fetch(context, &remote, resolved).await;
                    stager.mount(remote, fetched.map_err(|error| error.context(named_in))?);
                }
            }
            (wanted, stager) = context.job.read_files(move || Ok((stager.stage_pending()?, stager))).await?;
        }
        let folder = stager.staging.root().join(root);
        let mut build = Self { context, name, stager, folder, has_secret_input: false };
        build.decrypt(Masking::Plain).await?;
        Ok(build)
    }

    /// Whether a staged file was decrypted.
    pub fn has_secrets(&self) -> bool {
        self.stager.staging.has_secrets
    }

    pub async fn decrypt(&mut self, masking: Masking) -> Result<(), RenderError> {
        self.stager.staging.decrypt(self.context, masking).await
    }

    pub async fn run(&self) -> Result<String, RenderError> {
        let mut invocation = Invocation::new("kustomize", &["build"]);
        invocation.add_argument(&self.folder);
        invocation.readable_paths.push(self.stager.staging.root().to_owned());
        if self.stager.has_charts {
            invocation.add_argument("--enable-helm");
            invocation.helper = Some("helm");
            // kustomize hands the values to Helm in a temporary file.
            invocation.max_file_bytes = self.context.job.limits().output_bytes;
        }
        let output = invocation.run_in_render_slot(&self.context.job).await?;
        if output.is_success() {
            return decode_text(&output.stdout, &self.name);
        }
        let stderr = self.stager.restore_names(&output.stderr);
        // After Helm's own error, kustomize repeats the command line, which has only temporary paths.
        let error = stderr.split(": unable to run: 'helm ").next().unwrap_or_default();
        let cause = redact::error_cause(error, self.has_secrets() || self.has_secret_input);
        Err(RenderError::permanent(format!("kustomize cannot build {}: {cause}", self.name)))
    }

    /// Fails if a chart makes the result differ between two runs, since every render would then change a password.
    pub async fn run_reproducibly(&self) -> Result<String, RenderError> {
        let first = self.run().await?;
        if !self.stager.has_charts {
            return Ok(first);
        }
        let second = self.run().await?;
        if first == second {
            return Ok(first);
        }
        let may_name = !self.has_secrets() && !self.has_secret_input;
        let object = run_blocking(move || first_difference(&first, &second)).await?.filter(|_| may_name);
        Err(RenderError::permanent(format!(
            "kustomize cannot build {}: a chart in helmCharts gives another {} each time, as with a random password \
             or a generated certificate; set that value yourself, or make the chart a source of its own, which keeps \
             its generated values",
            self.name,
            object.as_deref().unwrap_or("result"),
        )))
    }

    /// Runs a [generated](Stager::add_generated) kustomization on these manifests.
    pub async fn run_on(
        &mut self,
        manifests: &Manifests,
        is_secret: bool,
        masking: Masking,
    ) -> Result<String, RenderError> {
        self.has_secret_input = is_secret;
        let mut outputs = Vec::new();
        for round in 0..manifests.rounds() {
            let (path, text) = (self.folder.join(MANIFESTS_FILE), manifests.input(round));
            run_blocking(move || Ok(fs::write(path, text)?)).await?;
            let is_first = round == 0 && masking == Masking::Plain;
            outputs.push(if is_first { self.run_reproducibly().await? } else { self.run().await? });
        }
        let (slots, name) = (manifests.slots(), self.name.clone());
        run_blocking(move || manifests::merge(&slots, &outputs, &name)).await
    }

    /// Makes a file of the result, with the labels and annotations of `options`.
    pub async fn output_file(
        &self,
        mut text: String,
        is_secret: bool,
        options: Option<&KustomizeOptions>,
    ) -> Result<OutputFile, RenderError> {
        if let Some(options) = options.filter(|options| !options.labels.is_empty() || !options.annotations.is_empty()) {
            let (options, name) = (options.clone(), self.name.clone());
            text = run_blocking(move || edit::add_metadata(&text, &name, &options)).await?;
        }
        let is_secret = is_secret || self.has_secrets();
        Ok(OutputFile { name: self.name.clone(), text, is_secret, is_discovered: false })
    }
}

/// Returns the kind and name of the first object that is not the same in both texts.
fn first_difference(first: &str, second: &str) -> Result<Option<String>, RenderError> {
    let mut pairs = documents(first.as_bytes(), "")?.into_iter().zip(documents(second.as_bytes(), "")?);
    Ok(pairs
        .find(|(first, second)| first != second)
        .and_then(|(object, _)| Some(format!("{} {}", object["kind"].as_str()?, object["metadata"]["name"].as_str()?))))
}
