//! Finds the cluster as kubectl does. `kube::Config::infer` differs: it fails on a missing file in `KUBECONFIG`, and
//! turns to the pod's own cluster when a kubeconfig is broken.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use kube::config::{Kubeconfig, KubeconfigError};
use tokio::sync::OnceCell;

use super::terminal;
use crate::{
    cluster::{Client, Cluster, ClusterAccess, ObjectClient, UserOrigin},
    preview::Session,
    view::ConfigClient,
};

/// How long the server may stay silent before a command gives up.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

// The flags that choose a cluster and an identity. A doc comment here would become the program's description.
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
    /// The login is kept, so that one command logs in once.
    #[arg(skip)]
    access: OnceCell<ClusterAccess>,
}

impl Connection {
    /// Returns whether `--as` or `--as-group` was given.
    pub fn impersonates(&self) -> bool {
        self.user.is_some() || !self.groups.is_empty()
    }

    /// Finds the cluster and logs in, on the first call. The flags for impersonation override the kubeconfig's.
    pub async fn access(&self) -> anyhow::Result<ClusterAccess> {
        let mut access = self.access.get_or_try_init(|| self.log_in()).await?.clone();
        let auth = &mut access.auth_info;
        if let Some(user) = &self.user {
            auth.impersonate = Some(user.clone());
        }
        if !self.groups.is_empty() {
            ensure!(auth.impersonate.is_some(), "--as-group needs --as: a group is impersonated as one of its users");
            auth.impersonate_groups = Some(self.groups.clone());
        }
        Ok(access)
    }

    /// Returns a client for configs and sets, with this namespace or else the context's.
    pub async fn configs(&self, namespace: Option<String>) -> anyhow::Result<(ConfigClient, String)> {
        let access = self.access().await?;
        let configs = ConfigClient { client: access.client(Some(REQUEST_TIMEOUT))?, warn: terminal::warn };
        Ok((configs, namespace.unwrap_or(access.default_namespace)))
    }

    /// Returns a session for previews. A cluster that is out of reach fails here, once, and not once for each object.
    pub async fn session(&self) -> anyhow::Result<Session> {
        let cluster = Cluster::new(Client::connect(self.access().await?, REQUEST_TIMEOUT)?);
        cluster.catalog.resolve("v1", "Namespace").await?;
        Ok(Session::new(ObjectClient::without_impersonation(&cluster), terminal::warn))
    }

    async fn log_in(&self) -> anyhow::Result<ClusterAccess> {
        let merged = MergedKubeconfig::load(&self.kubeconfig_paths())?;
        let context_flag = self.context.clone().filter(|name| !name.is_empty());
        if let Some(context) = context_flag.or(merged.kubeconfig.current_context.clone()) {
            return merged.log_in(&context).await;
        }
        let is_in_pod = env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        if is_in_pod && self.kubeconfig.is_none() {
            let access = ClusterAccess::in_cluster().await;
            return access.context("there is no kubeconfig, and the pod's ServiceAccount is unusable");
        }
        if merged.kubeconfig.contexts.is_empty() {
            bail!("no cluster is configured: set KUBECONFIG, or pass --kubeconfig");
        }
        bail!("the kubeconfig has no current context: pass --context");
    }

    /// Returns the files to merge. A file that the flag names must exist, while any other is skipped if it does not.
    fn kubeconfig_paths(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        let mut paths: Vec<_> = match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => env::split_paths(&list).collect(),
            None => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
        };
        // A file whose existence can't be checked stays, so that reading it reports why.
        paths.retain(|path| !matches!(path.try_exists(), Ok(false)));
        paths
    }
}

/// Several kubeconfig files as one. Of entries with the same name, the first counts.
#[derive(Default)]
struct MergedKubeconfig {
    kubeconfig: Kubeconfig,
    /// The file that defines each user, to which a refreshed token is written back.
    file_of_user: HashMap<String, PathBuf>,
}

impl MergedKubeconfig {
    fn load(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut merged = Self::default();
        for path in paths {
            let next = read_kubeconfig(path)?;
            for user in &next.auth_infos {
                merged.file_of_user.entry(user.name.clone()).or_insert_with(|| path.clone());
            }
            merged.kubeconfig = merged.kubeconfig.merge(next)?;
        }
        Ok(merged)
    }

    async fn log_in(mut self, context_name: &str) -> anyhow::Result<ClusterAccess> {
        let Kubeconfig { contexts, clusters, auth_infos, .. } = self.kubeconfig;
        let context = contexts.into_iter().find(|named| named.name == context_name).and_then(|named| named.context);
        let context = context.with_context(|| format!("the kubeconfig has no context {context_name:?}"))?;
        let cluster = clusters.into_iter().find(|named| named.name == context.cluster).and_then(|named| named.cluster);
        let cluster = cluster.with_context(|| format!("the kubeconfig has no cluster {:?}", context.cluster))?;
        // A context without a user connects without credentials.
        let user = context.user.unwrap_or_default();
        let auth_info = auth_infos.into_iter().find(|named| named.name == user).and_then(|named| named.auth_info);
        let namespace = context.namespace.filter(|name| !name.is_empty()).unwrap_or_else(|| "default".into());
        let origin =
            UserOrigin { file: self.file_of_user.remove(&user).unwrap_or_default(), user, warn: terminal::warn };
        let access = ClusterAccess::from_kubeconfig(cluster, auth_info.unwrap_or_default(), namespace, origin).await;
        access.with_context(|| format!("cannot use the kubeconfig's context {context_name:?}"))
    }
}

fn read_kubeconfig(path: &Path) -> anyhow::Result<Kubeconfig> {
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
