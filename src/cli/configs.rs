//! Stored configs, as the day-to-day commands see them.

use anyhow::anyhow;
use desiredconfig_core::{
    api::{DesiredConfig, Mode, Source, Spec, Status},
    plan::pause_left,
};
use jiff::Timestamp;
use kube::{Api, Client, Resource, api::ObjectMeta};
use serde::Deserialize;

use super::connection::{Connection, REQUEST_TIMEOUT};

/// A config without its manifests, which are large and may be secret.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = DesiredConfig)]
pub struct StoredConfig {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: PartialSpec,
    #[serde(default)]
    pub status: Status,
}

/// The fields of a spec that the day-to-day commands read.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PartialSpec {
    pub mode: Mode,
    pub suspend: bool,
    pub pause_until: Option<String>,
    pub resources_from: Vec<Source>,
}

impl PartialSpec {
    /// Returns whether the config is suspended, or in a pause that still lasts.
    pub fn is_paused_or_suspended(&self) -> bool {
        self.suspend || self.is_paused(Timestamp::now())
    }

    /// Returns whether the config is paused by the operator's own rule, under which a time that does not parse is a pause.
    pub fn is_paused(&self, now: Timestamp) -> bool {
        let spec = Spec { pause_until: self.pause_until.clone(), ..Spec::default() };
        pause_left(&spec, now).is_some()
    }
}

/// Reads and patches the configs of one namespace, or of all.
pub struct ConfigClient {
    pub client: Client,
    /// `None` stands for all namespaces.
    pub namespace: Option<String>,
}

impl ConfigClient {
    /// Connects for this namespace, or else for the context's.
    pub async fn connect(connection: &Connection, namespace: Option<String>) -> anyhow::Result<Self> {
        let access = connection.access().await?;
        let client = access.client(Some(REQUEST_TIMEOUT))?;
        let namespace = namespace.unwrap_or(access.default_namespace);
        Ok(Self { client, namespace: Some(namespace) })
    }

    /// Returns the API of the configs in this namespace, or in all.
    pub fn api(&self) -> Api<StoredConfig> {
        match &self.namespace {
            Some(namespace) => Api::namespaced(self.client.clone(), namespace),
            None => Api::all(self.client.clone()),
        }
    }

    /// Returns the sentence that says that this config, or any config, was not found.
    pub fn not_found_message(&self, name: Option<&str>) -> String {
        let scope = self.namespace.as_ref().map_or("any namespace".into(), |name| format!("namespace {name}"));
        match name {
            Some(name) => format!("DesiredConfig {name} was not found in {scope}"),
            None => format!("no DesiredConfigs were found in {scope}"),
        }
    }

    /// Puts a failed request into the user's terms.
    pub fn explain(&self, error: kube::Error) -> anyhow::Error {
        match &error {
            kube::Error::Api(status) if status.code == 404 => {
                match status.details.as_ref().filter(|details| !details.name.is_empty()) {
                    Some(details) => anyhow!(self.not_found_message(Some(&details.name))),
                    None => anyhow!("this cluster has no DesiredConfig CRD: install the operator, or check --context"),
                }
            }
            kube::Error::Api(_) => error.into(),
            kube::Error::Service(cause) => anyhow!("cannot reach the cluster: {cause}"),
            _ => anyhow::Error::from(error).context("cannot reach the cluster"),
        }
    }
}
