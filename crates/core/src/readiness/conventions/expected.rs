//! Reads an [`ExpectedStatus`] from a CRD's printer columns and schema.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::{
    fields::{is_main_state_name, must_be_true},
    vocabulary::{FINISHED, GOOD},
    words::Words,
};
use crate::readiness::expected_status::{ExpectedStatus, PrintedVerdict, StatusSchema};

/// The upper levels of an OpenAPI schema. The levels below `T` are skipped, however deep they are.
#[derive(Deserialize)]
struct SchemaNode<T> {
    #[serde(default = "BTreeMap::new")]
    properties: BTreeMap<String, T>,
    #[serde(default, rename = "x-kubernetes-preserve-unknown-fields")]
    allows_any_field: bool,
}

impl ExpectedStatus {
    /// Reads the JSONPaths of a CRD's printer columns, and the JSON of its `openAPIV3Schema`.
    pub fn read<'a>(column_paths: impl IntoIterator<Item = &'a str>, schema_json: Option<&str>) -> Self {
        let root = schema_json.and_then(|json| serde_json::from_str(json).ok());
        let mut expected = Self { schema: root.map(read_schema).unwrap_or_default(), ..Self::default() };
        for printed in column_paths.into_iter().filter_map(read_column) {
            match printed {
                PrintedVerdict::Condition(type_) if type_ == "Ready" => expected.prints_ready_condition = true,
                printed => expected.printed.push(printed),
            }
        }
        expected
    }
}

fn read_schema(root: SchemaNode<SchemaNode<IgnoredAny>>) -> StatusSchema {
    let Some(status) = root.properties.get("status") else {
        return if root.allows_any_field { StatusSchema::Unknown } else { StatusSchema::WithoutVerdict };
    };
    let has_ready_replicas = status.properties.contains_key("readyReplicas");
    if has_ready_replicas || status.properties.keys().any(|name| holds_verdict(name)) {
        StatusSchema::WithVerdict { has_ready_replicas }
    } else if status.allows_any_field {
        StatusSchema::Unknown
    } else {
        StatusSchema::WithoutVerdict
    }
}

fn holds_verdict(field_name: &str) -> bool {
    matches!(field_name, "conditions" | "parents" | "ancestors")
        || is_main_state_name(field_name)
        || must_be_true(field_name)
}

/// Returns `None` for a column that shows no verdict, such as a version or an address.
fn read_column(json_path: &str) -> Option<PrintedVerdict> {
    let (_, path) = json_path.split_once(".status.")?;
    if let Some((_, filter)) = path.split_once("conditions[")
        && let Some(type_) = filter.split(['"', '\'']).nth(1)
    {
        // A longer type, such as BackupReady, is about a feature that may be turned off.
        let words = Words::split(type_);
        let is_verdict = words.is_one_of(GOOD) || words.is_one_of(FINISHED);
        return is_verdict.then(|| PrintedVerdict::Condition(type_.to_owned()));
    }
    if path.rsplit_once('.').is_some_and(|(_, name)| is_main_state_name(name)) && !path.contains('[') {
        return Some(PrintedVerdict::Field(format!("/status/{}", path.replace('.', "/"))));
    }
    let name = path.split(['.', '[']).next()?;
    holds_verdict(name).then(|| PrintedVerdict::Field(format!("/status/{name}")))
}
