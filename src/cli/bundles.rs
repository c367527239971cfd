//! What `diff`, `explain` and `rights` look at: configs from the input or the cluster, and plain manifests.

use std::{path::PathBuf, time::Duration};

use super::{arguments, connection::Connection, input, terminal};
use crate::{
    cluster::{Actor, Client, Cluster},
    manifest::flatten::flatten,
    model::ConfigId,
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
}

impl Selection {
    /// Also gives the namespace that is meant.
    pub async fn open(self, connection: &Connection) -> anyhow::Result<(Session, Input, String)> {
        let flattened = flatten(if self.paths.is_empty() { Vec::new() } else { input::read(&self.paths)? });
        flattened.warnings.iter().for_each(|warning| terminal::warn(warning));
        let config = connection.config().await?;
        let namespace = self.namespace.unwrap_or_else(|| config.default_namespace.clone());
        let cluster = Cluster::new(Client::connect(config, Duration::from_secs(30))?, false);
        // One clear error for a cluster that is out of reach, and not one for each object.
        cluster.catalog.resolve("v1", "Namespace").await?;
        let session = Session::new(Actor::itself(&cluster), terminal::warn);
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
