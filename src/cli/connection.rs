//! Finds the cluster as kubectl does. `kube::Config::infer` differs: it fails on a missing file in `KUBECONFIG`, and
//! turns to the pod's own cluster when a kubeconfig is broken.

use std::{env, path::PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's ServiceAccount]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The user to impersonate, such as system:serviceaccount:NAMESPACE:NAME
    #[arg(long = "as", global = true, value_name = "USER", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long = "as-group", global = true, value_name = "GROUP")]
    groups: Vec<String>,
}

impl Connection {
    pub fn impersonates(&self) -> bool {
        self.user.is_some() || !self.groups.is_empty()
    }

    pub async fn config(&self) -> anyhow::Result<Config> {
        let mut config = self.find().await?;
        let auth = &mut config.auth_info;
        auth.impersonate = self.user.clone().or(auth.impersonate.take());
        if !self.groups.is_empty() {
            ensure!(auth.impersonate.is_some(), "--as-group needs --as: a group is impersonated as one of its users");
            auth.impersonate_groups = Some(self.groups.clone());
        }
        Ok(config)
    }

    async fn find(&self) -> anyhow::Result<Config> {
        let mut kubeconfig = Kubeconfig::default();
        for path in self.paths() {
            kubeconfig = kubeconfig.merge(load(path)?)?;
        }
        let context = self.context.clone().filter(|name| !name.is_empty()).or(kubeconfig.current_context.clone());
        let Some(context) = context else {
            if env::var_os("KUBERNETES_SERVICE_HOST").is_some() && self.kubeconfig.is_none() {
                return Config::incluster().context("there is no kubeconfig, and the pod's ServiceAccount is unusable");
            }
            if kubeconfig.contexts.is_empty() {
                bail!("no cluster is configured: set KUBECONFIG, or pass --kubeconfig");
            }
            bail!("the kubeconfig has no current context: pass --context");
        };
        if !kubeconfig.contexts.iter().any(|named| named.name == context) {
            bail!("the kubeconfig has no context {context:?}");
        }
        let options = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .with_context(|| format!("cannot use the kubeconfig's context {context:?}"))?;
        if config.default_namespace.is_empty() {
            config.default_namespace = "default".into();
        }
        Ok(config)
    }

    /// A file that the flag names must exist; the others need not.
    fn paths(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        let mut paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
        };
        paths.retain(|path| !matches!(path.try_exists(), Ok(false)));
        paths
    }
}

fn load(path: PathBuf) -> anyhow::Result<Kubeconfig> {
    let mut kubeconfig = Kubeconfig::read_from(&path).map_err(|error| match error {
        // The parser's message quotes the lines around the fault, and so perhaps a token.
        KubeconfigError::Parse(error) => {
            let line = error.location().map(|at| format!(":{}", at.line())).unwrap_or_default();
            anyhow!("{}{line}: not a valid kubeconfig", path.display())
        }
        KubeconfigError::ReadConfig(error, _) => anyhow!("cannot read the kubeconfig {}: {error}", path.display()),
        other => other.into(),
    })?;
    // kubectl writes `current-context: ""`, which must not hide that of a later file.
    kubeconfig.current_context.take_if(|name| name.is_empty());
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        if let Some(server) = &mut cluster.server {
            let scheme = if server.contains("://") { "" } else { "https://" };
            *server = format!("{scheme}{}", server.trim_end_matches('/'));
        }
    }
    Ok(kubeconfig)
}
