//! Stored configs and sets, as a user reads them.

use std::borrow::Cow;

use desiredconfig_core::{
    api::{Approval, ClusterRef, Dependency, Mode, Source, Spec, Status, names},
    model::ConfigId,
    plan::pause_left,
};
use jiff::Timestamp;
use kube::{Resource, api::ObjectMeta, core::DynamicResourceScope};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum ConfigKind {
    #[default]
    #[serde(rename = "DesiredConfig")]
    Config,
    #[serde(rename = "DesiredConfigSet")]
    Set,
}

impl ConfigKind {
    pub fn of(id: &ConfigId) -> Self {
        if id.is_set() { Self::Set } else { Self::Config }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Config => names::KIND,
            Self::Set => names::SET_KIND,
        }
    }

    pub fn id(self, namespace: &str, name: &str) -> ConfigId {
        match self {
            Self::Config => ConfigId::new(namespace, name),
            Self::Set => ConfigId::of_set(namespace, name),
        }
    }
}

/// A config or a set without its manifests or its template, which are large and may be secret.
#[derive(Clone, Debug, Deserialize)]
pub struct StoredConfig {
    #[serde(default)]
    pub kind: ConfigKind,
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: PartialSpec,
    #[serde(default)]
    pub status: Status,
}

impl StoredConfig {
    pub fn id(&self) -> ConfigId {
        let ObjectMeta { namespace, name, .. } = &self.metadata;
        self.kind.id(namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default())
    }

    pub fn annotation(&self, key: &str) -> Option<&String> {
        self.metadata.annotations.as_ref()?.get(key)
    }
}

impl Resource for StoredConfig {
    type DynamicType = ConfigKind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &ConfigKind) -> Cow<'_, str> {
        kind.name().into()
    }

    fn group(_: &ConfigKind) -> Cow<'_, str> {
        names::GROUP.into()
    }

    fn version(_: &ConfigKind) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural(kind: &ConfigKind) -> Cow<'_, str> {
        match kind {
            ConfigKind::Config => names::PLURAL.into(),
            ConfigKind::Set => names::SET_PLURAL.into(),
        }
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// The fields of a spec that the day-to-day commands read.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PartialSpec {
    pub mode: Mode,
    pub suspend: bool,
    pub pause_until: Option<String>,
    pub resources_from: Vec<Source>,
    pub cluster: Option<ClusterRef>,
    pub approval: Option<Approval>,
    pub service_account_name: Option<String>,
    pub depends_on: Vec<Dependency>,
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
