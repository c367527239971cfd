//! Finds the cluster as kubectl does. `kube::Config::infer` differs: it fails on a missing file in `KUBECONFIG`, and
//! turns to the pod's own cluster when a kubeconfig is broken.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use kube::config::{Kubeconfig, KubeconfigError};
use tokio::sync::OnceCell;

use super::terminal;
use crate::cluster::{Access, Origin};

#[derive(clap::Args)]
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
    /// So that one command logs in once.
    #[arg(skip)]
    found: OnceCell<Access>,
}

impl Connection {
    pub fn impersonates(&self) -> bool {
        self.user.is_some() || !self.groups.is_empty()
    }

    pub async fn config(&self) -> anyhow::Result<Access> {
        let mut access = self.found.get_or_try_init(|| self.find()).await?.clone();
        let auth = &mut access.auth_info;
        auth.impersonate = self.user.clone().or(auth.impersonate.take());
        if !self.groups.is_empty() {
            ensure!(auth.impersonate.is_some(), "--as-group needs --as: a group is impersonated as one of its users");
            auth.impersonate_groups = Some(self.groups.clone());
        }
        Ok(access)
    }

    async fn find(&self) -> anyhow::Result<Access> {
        let (mut kubeconfig, mut files) = (Kubeconfig::default(), HashMap::new());
        for path in self.paths() {
            let next = load(&path)?;
            for user in &next.auth_infos {
                files.entry(user.name.clone()).or_insert_with(|| path.clone());
            }
            kubeconfig = kubeconfig.merge(next)?;
        }
        let context = self.context.clone().filter(|name| !name.is_empty()).or(kubeconfig.current_context.clone());
        let Some(context) = context else {
            if env::var_os("KUBERNETES_SERVICE_HOST").is_some() && self.kubeconfig.is_none() {
                return Access::in_cluster()
                    .await
                    .context("there is no kubeconfig, and the pod's ServiceAccount is unusable");
            }
            if kubeconfig.contexts.is_empty() {
                bail!("no cluster is configured: set KUBECONFIG, or pass --kubeconfig");
            }
            bail!("the kubeconfig has no current context: pass --context");
        };
        let chosen =
            kubeconfig.contexts.into_iter().find(|named| named.name == context).and_then(|named| named.context);
        let chosen = chosen.with_context(|| format!("the kubeconfig has no context {context:?}"))?;
        let cluster =
            kubeconfig.clusters.into_iter().find(|named| named.name == chosen.cluster).and_then(|it| it.cluster);
        let cluster = cluster.with_context(|| format!("the kubeconfig has no cluster {:?}", chosen.cluster))?;
        let user = chosen.user.unwrap_or_default();
        let auth_info = kubeconfig.auth_infos.into_iter().find(|named| named.name == user).and_then(|it| it.auth_info);
        let namespace = chosen.namespace.filter(|name| !name.is_empty()).unwrap_or_else(|| "default".into());
        let origin = Origin { file: files.remove(&user).unwrap_or_default(), user, warn: terminal::warn };
        let access = Access::from_kubeconfig(cluster, auth_info.unwrap_or_default(), namespace, origin).await;
        access.with_context(|| format!("cannot use the kubeconfig's context {context:?}"))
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

fn load(path: &Path) -> anyhow::Result<Kubeconfig> {
    let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| match error {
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
    Ok(kubeconfig)
}
