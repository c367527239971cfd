//! What the API server's discovery and schemas say of one kind.

use std::sync::Arc;

use kube_core::{ApiResource, DynamicObject, Resource as _};

use crate::{
    api::names,
    compare::KindSchema,
    model::{ConfigId, GroupKind, ObjectKey, split_api_version},
    readiness::ExpectedStatus,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub api_version: String,
    pub of: GroupKind,
    pub plural: String,
    pub namespaced: bool,
    pub watchable: bool,
}

impl Resource {
    /// A kind that every cluster serves, or that the operator can't run without.
    pub fn known(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Arc<Self> {
        let (api_version, of) = (api_version.to_owned(), GroupKind::new(api_version, kind));
        Arc::new(Self { api_version, of, plural: plural.to_owned(), namespaced, watchable: true })
    }

    pub fn crds() -> Arc<Self> {
        Self::known("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false)
    }

    pub fn configs() -> Arc<Self> {
        Self::known(names::API_VERSION, names::KIND, names::PLURAL, true)
    }

    pub fn sets() -> Arc<Self> {
        Self::known(names::API_VERSION, names::SET_KIND, names::SET_PLURAL, true)
    }

    /// Returns the kind of the config or the set.
    pub fn of_config(id: &ConfigId) -> Arc<Self> {
        if id.is_set() { Self::sets() } else { Self::configs() }
    }

    pub fn key(&self, namespace: &str, name: &str) -> ObjectKey {
        let namespace = if self.namespaced { namespace } else { "" };
        ObjectKey { of: self.of.clone(), namespace: namespace.into(), name: name.into() }
    }

    /// What makes requests about this kind. An empty namespace means all of them, or none.
    pub fn within(&self, namespace: &str) -> kube_core::Request {
        let (group, version) = split_api_version(&self.api_version);
        let resource = ApiResource {
            group: group.to_owned(),
            version: version.to_owned(),
            api_version: self.api_version.clone(),
            kind: self.of.kind.to_string(),
            plural: self.plural.clone(),
        };
        kube_core::Request::new(DynamicObject::url_path(&resource, Some(namespace).filter(|name| !name.is_empty())))
    }
}

/// A served kind, and what is known of it.
#[derive(Clone)]
pub struct Kind {
    pub resource: Arc<Resource>,
    pub info: Arc<KindInfo>,
}

#[derive(Debug)]
pub struct KindInfo {
    pub schema: KindSchema,
    pub expected_status: ExpectedStatus,
    /// Tells this from an earlier schema of the same kind.
    pub serial: u64,
}

impl KindInfo {
    pub fn new(schema: KindSchema, expected_status: ExpectedStatus) -> Self {
        Self { schema, expected_status, serial: fastrand::u64(..) }
    }
}
