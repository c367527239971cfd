//! A served kind with its URLs, and one live object of it.

use std::{borrow::Cow, sync::Arc};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::ApiError;
use crate::{
    api::Json,
    manifest::key::{GroupKind, ObjectKey},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub api_version: String,
    pub of: GroupKind,
    pub plural: String,
    pub namespaced: bool,
    pub watchable: bool,
}

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) fn escape(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

/// The JSON pointer to a member, by the names that lead to it.
pub fn pointer(names: &[&str]) -> String {
    names.iter().flat_map(|name| ["/".to_owned(), name.replace('~', "~0").replace('/', "~1")]).collect()
}

pub(super) fn api_root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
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

    pub fn key(&self, namespace: &str, name: &str) -> ObjectKey {
        let namespace = if self.namespaced { namespace } else { "" };
        ObjectKey { of: self.of.clone(), namespace: namespace.into(), name: name.into() }
    }

    /// An empty namespace means all of them.
    pub fn collection_url(&self, namespace: &str) -> String {
        let (root, plural) = (api_root(&self.api_version), escape(&self.plural));
        if namespace.is_empty() {
            format!("{root}/{plural}")
        } else {
            format!("{root}/namespaces/{}/{plural}", escape(namespace))
        }
    }

    pub fn url(&self, key: &ObjectKey) -> String {
        format!("{}/{}", self.collection_url(&key.namespace), escape(&key.name))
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
            #[serde(borrow)]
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
