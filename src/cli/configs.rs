//! Stored configs, as the day-to-day commands see them.

use std::time::Duration;

use anyhow::anyhow;
use desiredconfig_core::{
    api::{DesiredConfig, Mode, Source, Spec, Status},
    plan::pause_left,
};
use jiff::Timestamp;
use kube::{Api, Client, Resource, api::ObjectMeta};
use serde::Deserialize;

use super::connection::Connection;

/// How long the server may stay silent.
pub const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// A config without its manifests, which are large and may be secret.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = DesiredConfig)]
pub struct Stored {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Settings,
    #[serde(default)]
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub mode: Mode,
    pub suspend: bool,
    pub pause_until: Option<String>,
    pub resources_from: Vec<Source>,
}

impl Settings {
    /// Whether it is suspended, or in a pause that still lasts.
    pub fn is_held(&self) -> bool {
        let spec = Spec { pause_until: self.pause_until.clone(), ..Spec::default() };
        self.suspend || pause_left(&spec, Timestamp::now()).is_some()
    }
}

/// The configs of one namespace, or of all.
pub struct Configs {
    pub client: Client,
    pub namespace: Option<String>,
}

impl Configs {
    /// In this namespace, or else the context's.
    pub async fn connect(connection: &Connection, namespace: Option<String>) -> anyhow::Result<Self> {
        let access = connection.config().await?;
        let client = access.client(Some(READ_TIMEOUT))?;
        let namespace = namespace.unwrap_or(access.default_namespace);
        Ok(Self { client, namespace: Some(namespace) })
    }

    pub fn api(&self) -> Api<Stored> {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }

    pub fn none_found(&self, name: Option<&str>) -> String {
        let place = self.namespace.as_ref().map_or("any namespace".into(), |name| format!("namespace {name}"));
        match name {
            Some(name) => format!("DesiredConfig {name} was not found in {place}"),
            None => format!("no DesiredConfigs were found in {place}"),
        }
    }

    /// A failed request, in the user's terms.
    pub fn explain(&self, error: kube::Error) -> anyhow::Error {
        match &error {
            kube::Error::Api(status) if status.code == 404 => {
                match status.details.as_ref().filter(|details| !details.name.is_empty()) {
                    Some(details) => anyhow!(self.none_found(Some(&details.name))),
                    None => anyhow!("this cluster has no DesiredConfig CRD: install the operator, or check --context"),
                }
            }
            kube::Error::Api(_) => error.into(),
            kube::Error::Service(cause) => anyhow!("cannot reach the cluster: {cause}"),
            _ => anyhow::Error::from(error).context("cannot reach the cluster"),
        }
    }
}
