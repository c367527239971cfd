//! A served kind, and one live object of it.

use std::{borrow::Cow, sync::Arc};

use kube::core::{ApiResource, DynamicObject, Resource as _};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::error::ApiError;
use crate::{
    api::{Json, names},
    model::{GroupKind, ObjectKey, split_api_version},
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

    pub fn key(&self, namespace: &str, name: &str) -> ObjectKey {
        let namespace = if self.namespaced { namespace } else { "" };
        ObjectKey { of: self.of.clone(), namespace: namespace.into(), name: name.into() }
    }

    /// What makes requests about this kind. An empty namespace means all of them, or none.
    pub fn within(&self, namespace: &str) -> kube::core::Request {
        let (group, version) = split_api_version(&self.api_version);
        let resource = ApiResource {
            group: group.to_owned(),
            version: version.to_owned(),
            api_version: self.api_version.clone(),
            kind: self.of.kind.to_string(),
            plural: self.plural.clone(),
        };
        kube::core::Request::new(DynamicObject::url_path(&resource, Some(namespace).filter(|name| !name.is_empty())))
    }

    /// The items of a list of a built-in kind say neither their kind nor their version.
    pub fn parse(&self, json: &str) -> Result<Value, ApiError> {
        let mut object: serde_json::Map<_, _> =
            serde_json::from_str(json).map_err(|error| ApiError::unreadable(&error))?;
        object.insert("apiVersion".to_owned(), self.api_version.as_str().into());
        object.insert("kind".to_owned(), (*self.of.kind).into());
        Ok(object.into())
    }
}

/// As much of an object as is needed to tell whether anybody cares about it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata<'a> {
    #[serde(borrow)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pub resource_version: Cow<'a, str>,
    #[serde(borrow)]
    pub labels: Option<&'a RawValue>,
}

impl<'a> Metadata<'a> {
    pub fn of(object: &'a RawValue) -> Result<Self, ApiError> {
        #[derive(Deserialize)]
        struct Object<'a> {
            #[serde(borrow, default)]
            metadata: Metadata<'a>,
        }
        serde_json::from_str(object.get()).map(|Object { metadata }| metadata).map_err(|e| ApiError::unreadable(&e))
    }

    /// The resource version as a number that grows, or 0 from a server that does not count that way.
    pub fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }
}

#[derive(Clone, Debug)]
pub struct Live {
    pub json: Json,
    pub version: u64,
}

impl Live {
    pub(super) fn from_reply(body: &[u8]) -> Result<Self, ApiError> {
        let raw: &RawValue = serde_json::from_slice(body).map_err(|error| ApiError::unreadable(&error))?;
        Ok(Self { version: Metadata::of(raw)?.version(), json: raw.into() })
    }
}
