//! One live object as the API server sent it.

use std::borrow::Cow;

use desiredconfig_core::{api::Json, discovery::Resource};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::error::ApiError;

/// Parses an object and fills in its kind and version, which the items of a list of a built-in kind leave out.
pub fn parse_object(resource: &Resource, json: &str) -> Result<Value, ApiError> {
    let mut object: serde_json::Map<_, _> = serde_json::from_str(json).map_err(|error| ApiError::unreadable(&error))?;
    object.insert("apiVersion".to_owned(), resource.api_version.as_str().into());
    object.insert("kind".to_owned(), (*resource.of.kind).into());
    Ok(object.into())
}

/// Returns a resource version as a number that grows, or 0 from a server that does not count that way.
pub(super) fn parse_version(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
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
        parse_version(&self.resource_version)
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
