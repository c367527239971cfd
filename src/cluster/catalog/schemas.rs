//! The schemas of one group version's kinds, read from their CRDs or from the server's OpenAPI document.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    compare::{KindSchema, openapi},
    discovery::{KindInfo, Resource},
    model::split_api_version,
    readiness::ExpectedStatus,
};
use kube::api::{GetParams, ListParams};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::discovery::api_root;
use crate::cluster::{client::Client, error::ApiError, request::Request};

/// How long a schema is kept when no watch on its CRD would report a change.
pub(super) const UNWATCHED_TTL: Duration = Duration::from_secs(60);
/// How long it is cached that a kind has no published schema. OpenAPI follows a new CRD a little later.
const UNPUBLISHED_TTL: Duration = Duration::from_secs(5);

/// The schemas of one group version, by kind. The lock is held during a read, so that each schema is read once.
#[derive(Default)]
pub(super) struct SchemaCache(tokio::sync::Mutex<HashMap<String, CachedSchema>>);

struct CachedSchema {
    info: Arc<KindInfo>,
    read_at: Instant,
    source: SchemaSource,
}

/// Where a schema came from, which decides how long it is kept.
#[derive(PartialEq)]
enum SchemaSource {
    /// The kind is built in, so its schema changes only with an upgrade.
    BuiltIn,
    Crd {
        resource_version: String,
    },
    /// The schema is that of a custom kind in the OpenAPI document. Its CRD is missing or may not be read.
    PublishedCustom,
    /// The server publishes no schema of the kind.
    Unpublished,
}

impl CachedSchema {
    fn new(info: KindInfo, source: SchemaSource) -> Self {
        Self { info: info.into(), read_at: Instant::now(), source }
    }

    fn is_current(&self, crd_ttl: Duration) -> bool {
        let ttl = match self.source {
            SchemaSource::BuiltIn => return true,
            SchemaSource::Crd { .. } => crd_ttl,
            SchemaSource::PublishedCustom => UNWATCHED_TTL,
            SchemaSource::Unpublished => UNPUBLISHED_TTL,
        };
        self.read_at.elapsed() < ttl
    }
}

impl SchemaCache {
    /// Returns what is known of a kind. What was read from a CRD is read again once it is older than `crd_ttl`.
    pub async fn get(
        &self,
        client: &Client,
        resource: &Resource,
        crd_ttl: Duration,
    ) -> Result<Arc<KindInfo>, ApiError> {
        let mut by_kind = self.0.lock().await;
        let kind = &*resource.of.kind;
        if let Some(cached) = by_kind.get(kind)
            && cached.is_current(crd_ttl)
        {
            return Ok(cached.info.clone());
        }

        // A custom resource's group has a dot. Its CRD is exact at once, while OpenAPI follows a little later.
        let may_have_crd = resource.of.group.contains('.');
        let mut is_crd_hidden = false;
        if may_have_crd {
            match read_crd(client, resource).await {
                Ok(Some(mut read)) => {
                    // A new `KindInfo` has a new serial number, for which every object of the kind is compared again.
                    if let Some(earlier) = by_kind.get(kind)
                        && earlier.source == read.source
                    {
                        read.info = earlier.info.clone();
                    }
                    let info = read.info.clone();
                    by_kind.insert(kind.to_owned(), read);
                    return Ok(info);
                }
                Ok(None) => {}
                Err(error) if error.is_transient() => return Err(error),
                Err(_) => is_crd_hidden = true,
            }
        }

        let mut published = read_openapi(client, resource).await?;
        let (schema, source) = match published.remove(kind) {
            None => (openapi::unknown(), SchemaSource::Unpublished),
            Some(schema) if may_have_crd && schema.is_custom() => (schema, SchemaSource::PublishedCustom),
            Some(schema) => (schema, SchemaSource::BuiltIn),
        };
        let may_be_custom = is_crd_hidden && source != SchemaSource::BuiltIn;
        let expected_status = if may_be_custom { read_columns(client, resource).await? } else { Default::default() };
        if !may_have_crd {
            // The document has the group's other kinds too, which saves reading it again for each.
            for (kind, schema) in published {
                let info = KindInfo::new(schema, ExpectedStatus::default());
                by_kind.insert(kind, CachedSchema::new(info, SchemaSource::BuiltIn));
            }
        }
        let read = CachedSchema::new(KindInfo::new(schema, expected_status), source);
        let info = read.info.clone();
        by_kind.insert(kind.to_owned(), read);
        Ok(info)
    }
}

/// Returns the published schemas of the resource's group version by kind, and none if the server will not publish any.
async fn read_openapi(client: &Client, resource: &Resource) -> Result<HashMap<String, KindSchema>, ApiError> {
    match client.send(Request::get_path(&format!("/openapi/v3{}", api_root(&resource.api_version)))).await {
        Ok(body) => openapi::read_document(&body, &resource.of.group).map_err(|error| ApiError::unreadable(&error)),
        Err(error) if error.is_transient() => Err(error),
        Err(_) => Ok(HashMap::new()),
    }
}

/// Returns `None` if no CRD defines this version of the resource.
async fn read_crd(client: &Client, resource: &Resource) -> Result<Option<CachedSchema>, ApiError> {
    let name = format!("{}.{}", resource.plural, resource.of.group);
    let request = Request::new("get", Resource::crds().within("").get(&name, &GetParams::default()));
    let body = match client.send(request).await {
        Err(error) if error.is_not_found() => return Ok(None),
        result => result?,
    };
    let crd: Crd = serde_json::from_slice(&body).map_err(|error| ApiError::unreadable(&error))?;
    let (_, version_name) = split_api_version(&resource.api_version);
    let Some(version) = crd.spec.versions.iter().find(|version| version.name == version_name) else { return Ok(None) };
    // A schema that is nested too deeply for the parser stays so. An error would make the kind unusable for good, so
    // its objects are compared as those of a kind without a schema.
    let schema_json = version.schema.get("openAPIV3Schema").map(|json| json.get());
    let node = schema_json.and_then(|json| serde_json::from_str(json).ok());
    let expected_status = ExpectedStatus::read(version.columns.iter().map(|column| &*column.json_path), schema_json);
    let info = KindInfo::new(openapi::read_custom(&node.unwrap_or_default()), expected_status);
    Ok(Some(CachedSchema::new(info, SchemaSource::Crd { resource_version: crd.metadata.resource_version })))
}

/// Finds out without the CRD what it prints: a table's default column descriptions give their JSONPath. Nothing is
/// expected if the server refuses to give a table.
async fn read_columns(client: &Client, resource: &Resource) -> Result<ExpectedStatus, ApiError> {
    const NOT_ACCEPTABLE: u16 = 406;
    let namespace = if resource.namespaced { client.kube().default_namespace().to_owned() } else { String::new() };
    let request = Request::new("list", resource.within(&namespace).list(&ListParams::default().limit(1)))
        .accept("application/json;as=Table;v=v1;g=meta.k8s.io");
    let table: Value = match client.fetch(request).await {
        Ok(table) => table,
        Err(error) if error.is_transient() && error.code != NOT_ACCEPTABLE => return Err(error),
        Err(_) => return Ok(ExpectedStatus::default()),
    };
    let columns = table["columnDefinitions"].as_array().into_iter().flatten();
    Ok(ExpectedStatus::read(columns.filter_map(|column| column["description"].as_str()), None))
}

#[derive(Deserialize)]
struct Crd<'a> {
    metadata: CrdMetadata,
    #[serde(borrow)]
    spec: CrdSpec<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CrdMetadata {
    resource_version: String,
}

#[derive(Deserialize)]
struct CrdSpec<'a> {
    #[serde(borrow)]
    versions: Vec<CrdVersion<'a>>,
}

#[derive(Deserialize)]
struct CrdVersion<'a> {
    name: String,
    #[serde(borrow, default)]
    schema: HashMap<String, &'a RawValue>,
    #[serde(default, rename = "additionalPrinterColumns")]
    columns: Vec<PrinterColumn>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PrinterColumn {
    json_path: String,
}
