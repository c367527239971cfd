//! What `diff`, `explain` and `rights` look at: configs from the input or the cluster, and plain manifests.

use std::{path::PathBuf, time::Duration};

use desiredconfig_core::{manifest::flatten::flatten_documents, model::ConfigId};
use desiredconfig_render::Release;

use super::{
    arguments,
    connection::Connection,
    folders::{self, ChartArgs},
    input, terminal,
};
use crate::{
    cluster::{Client, Cluster, ObjectClient},
    preview::{Input, Session},
};

#[derive(clap::Args)]
pub struct Selection {
    /// A DesiredConfig in the cluster. With -f, the manifests stand in for its resources
    #[arg(value_parser = arguments::name, required_unless_present = "paths")]
    name: Option<String>,
    /// DesiredConfigs or plain manifests: a file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// The namespace of NAME, and of configs and manifests that name none [default: the context's]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    #[command(flatten)]
    chart: ChartArgs,
    /// Only a remote source whose URL begins with this is sent its secretRef, or reached over plain HTTP
    #[arg(long = "allow-source", value_name = "PREFIX", value_parser = desiredconfig_render::parse_prefix)]
    allowed_sources: Vec<String>,
}

impl Selection {
    /// Also gives the namespace that is meant.
    pub async fn open(self, connection: &Connection) -> anyhow::Result<(Session, Input, String)> {
        let parts = input::read_paths(&self.paths)?;
        let config = connection.access().await?;
        let namespace = self.namespace.unwrap_or_else(|| config.default_namespace.clone());
        let cluster = Cluster::new(Client::connect(config, Duration::from_secs(30))?, false);
        // One clear error for a cluster that is out of reach, and not one for each object.
        cluster.catalog.resolve("v1", "Namespace").await?;
        let mut session = Session::new(ObjectClient::without_impersonation(&cluster), terminal::warn);
        session.allowed_sources = self.allowed_sources;
        let release = match folders::has_chart(&parts) {
            true => release(&session, &namespace, self.name.as_deref()).await?,
            false => Release::default(),
        };
        let flattened =
            flatten_documents(folders::render_parts(parts, &self.chart, release, &session.allowed_sources).await?);
        for warning in &flattened.warnings {
            terminal::warn(&warning.to_string());
        }
        let input = match self.name {
            Some(name) => {
                let documents = (!self.paths.is_empty()).then_some(flattened.documents);
                Input::named(&session, &ConfigId::new(&namespace, &name), documents)
                    .await
                    .map_err(anyhow::Error::msg)?
            }
            None => Input::given(&session, flattened.documents, &namespace).await,
        };
        Ok((session, input, namespace))
    }
}

/// A chart is rendered as the config of this name would render it.
async fn release(session: &Session, namespace: &str, name: Option<&str>) -> anyhow::Result<Release> {
    let cluster = session.actor.cluster.catalog.capabilities().await?;
    let stored = match name {
        Some(name) => session.stored(&ConfigId::new(namespace, name)).await?,
        None => None,
    };
    let target = stored.and_then(|config| config.spec.as_ref().ok()?.target_namespace.clone());
    Ok(Release {
        name: name.unwrap_or_default().to_owned(),
        namespace: target.unwrap_or_else(|| namespace.to_owned()),
        kube_version: cluster.version.clone(),
        api_versions: cluster.api_versions.clone(),
        ..Release::default()
    })
}
