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

/// The part of an object's metadata that is needed to tell whether anybody reads the object.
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
    /// Reads the metadata, and skips the rest of the object.
    pub fn parse(object: &'a RawValue) -> Result<Self, ApiError> {
        #[derive(Deserialize)]
        struct Object<'a> {
            #[serde(borrow, default)]
            metadata: Metadata<'a>,
        }
        let object: Object = serde_json::from_str(object.get()).map_err(|error| ApiError::unreadable(&error))?;
        Ok(object.metadata)
    }

    /// Returns the resource version as a number that grows, or 0 from a server that does not count that way.
    pub fn version(&self) -> u64 {
        parse_version(&self.resource_version)
    }
}

/// A live object that has not been parsed.
#[derive(Clone, Debug)]
pub struct LiveObject {
    pub json: Json,
    /// The resource version, as [`Metadata::version`] gives it.
    pub version: u64,
}

impl LiveObject {
    pub(super) fn from_reply(body: &[u8]) -> Result<Self, ApiError> {
        let raw: &RawValue = serde_json::from_slice(body).map_err(|error| ApiError::unreadable(&error))?;
        Ok(Self { version: Metadata::parse(raw)?.version(), json: raw.into() })
    }
}
