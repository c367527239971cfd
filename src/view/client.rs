//! Reads and patches configs and sets as the user.

use desiredconfig_core::model::ConfigId;
use jiff::Timestamp;
use kube::{
    Api, Client,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::Value;

use super::{
    configs::{ConfigKind, StoredConfig},
    sources,
    status::ConfigReport,
};

/// The name does not begin with `kubectl`, so that a pause or an approval of a config that another config manages is not
/// taken for a hand edit and undone. A tool that applies the config again leaves this manager's fields alone, too.
const FIELD_MANAGER: &str = "desiredconfig-cli";

/// Why a read or an action has failed, in the user's terms.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} {} was not found in namespace {}", ConfigKind::of(.0).name(), .0.object_name(), .0.namespace)]
    NotFound(ConfigId),
    #[error("this cluster has no {} CRD: install the operator, or check --context", .0.name())]
    NoCrd(ConfigKind),
    /// The API server has answered with an error.
    #[error("{message}")]
    Api { code: u16, message: String },
    #[error("cannot reach the cluster")]
    Unreachable(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The action does not fit the config as it is now.
    #[error("{0}")]
    Refused(String),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Api { code: status.code, message: status.message.clone() },
            kube::Error::Service(cause) => Self::Unreachable(cause),
            other => Self::Unreachable(other.into()),
        }
    }
}

impl Error {
    pub fn of_list(error: kube::Error, kind: ConfigKind) -> Self {
        match error.into() {
            Self::Api { code: 404, .. } => Self::NoCrd(kind),
            other => other,
        }
    }

    /// The server names the object in a 404 only if it knows the kind.
    fn of_object(error: kube::Error, id: &ConfigId) -> Self {
        let is_named = matches!(&error, kube::Error::Api(status)
            if status.code == 404 && status.details.as_ref().is_some_and(|details| !details.name.is_empty()));
        if is_named { Self::NotFound(id.clone()) } else { Self::of_list(error, ConfigKind::of(id)) }
    }
}

#[derive(Clone)]
pub struct ConfigClient {
    pub client: Client,
    /// Takes what the user should know although the request goes on.
    pub warn: fn(&str),
}

impl ConfigClient {
    /// A namespace of `None` stands for all.
    pub fn api(&self, kind: ConfigKind, namespace: Option<&str>) -> Api<StoredConfig> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind),
            None => Api::all_with(self.client.clone(), &kind),
        }
    }

    pub async fn get(&self, id: &ConfigId) -> Result<StoredConfig, Error> {
        let api = self.api(ConfigKind::of(id), Some(&id.namespace));
        api.get(id.object_name()).await.map_err(|error| Error::of_object(error, id))
    }

    /// Returns the sets and then the configs of one namespace, or of all.
    pub async fn list(&self, namespace: Option<&str>) -> Result<Vec<StoredConfig>, Error> {
        let configs = self.list_kind(ConfigKind::Config, namespace).await?;
        let mut all = self.list_sets(namespace).await?.unwrap_or_default();
        all.extend(configs);
        Ok(all)
    }

    /// Returns `None` if the cluster has no CRD for sets, or, with a warning, if the user may not list them.
    pub async fn list_sets(&self, namespace: Option<&str>) -> Result<Option<Vec<StoredConfig>>, Error> {
        match self.list_kind(ConfigKind::Set, namespace).await {
            Err(Error::NoCrd(_)) => Ok(None),
            Err(Error::Api { code: 403, message }) => {
                (self.warn)(&format!("sets are left out: {message}"));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    async fn list_kind(&self, kind: ConfigKind, namespace: Option<&str>) -> Result<Vec<StoredConfig>, Error> {
        let list = self.api(kind, namespace).list(&ListParams::default()).await;
        Ok(list.map_err(|error| Error::of_list(error, kind))?.items)
    }

    /// Judges a config. This reads the metadata of its ConfigMaps and Secrets, to see whether the status is behind them.
    pub async fn report(&self, config: &StoredConfig) -> Result<ConfigReport, Error> {
        let sources = sources::compare(&self.client, config, self.warn).await?;
        Ok(ConfigReport::new(config, sources, Timestamp::now()))
    }

    pub(super) async fn patch(&self, id: &ConfigId, patch: Value) -> Result<StoredConfig, Error> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        let api = self.api(ConfigKind::of(id), Some(&id.namespace));
        api.patch(id.object_name(), &params, &Patch::Merge(patch)).await.map_err(|error| Error::of_object(error, id))
    }
}
