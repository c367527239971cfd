//! Reads and sets single fields of a live object.

use serde_json::{Map, Value};

use super::hash::hash;
use crate::api::{Readiness, names};

pub fn uid(live: &Value) -> &str {
    live["metadata"]["uid"].as_str().unwrap_or_default()
}

pub fn is_terminating(live: &Value) -> bool {
    live["metadata"]["deletionTimestamp"].is_string()
}

pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][name].as_str()
}

/// Sets an annotation, or with `None` removes it. Metadata of the wrong type is left for the server to refuse.
pub fn annotate(object: &mut Value, name: &str, value: Option<String>) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    let annotations = metadata.entry("annotations").or_insert_with(|| Map::new().into());
    let Some(annotations) = annotations.as_object_mut() else { return };
    match value {
        Some(value) => annotations.insert(name.to_owned(), value.into()),
        None => annotations.remove(name),
    };
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
}

/// Returns how a Job ended, or `None` if it has not.
pub fn job_result(job: &Value) -> Option<Readiness> {
    let conditions = job["status"]["conditions"].as_array()?;
    conditions.iter().filter(|condition| condition["status"] == "True").find_map(|condition| {
        match condition["type"].as_str() {
            Some("Complete") => Some(Readiness::Ready),
            Some("Failed") => Some(Readiness::Failed),
            _ => None,
        }
    })
}

/// Returns how a Pod ended, or `None` if it has not.
pub fn pod_result(pod: &Value) -> Option<Readiness> {
    match pod["status"]["phase"].as_str()? {
        "Succeeded" => Some(Readiness::Ready),
        "Failed" => Some(Readiness::Failed),
        _ => None,
    }
}

/// Returns the top-level fields other than `metadata` and `status`.
pub fn content(live: &Value) -> impl Iterator<Item = (&String, &Value)> {
    live.as_object().into_iter().flatten().filter(|(name, _)| !matches!(name.as_str(), "status" | "metadata"))
}

/// Returns the entries of `managedFields` whose field manager is a config.
pub fn config_entries(live: &Value) -> impl Iterator<Item = &Value> {
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.filter(|entry| entry["manager"].as_str().is_some_and(|name| name.starts_with(names::CONFIG_MANAGER_PREFIX)))
}

/// Returns a hash of everything that can be drift. It leaves out the status and the metadata that changes with each
/// write.
pub fn fingerprint(live: &Value) -> u64 {
    let metadata = live["metadata"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !matches!(name.as_str(), "resourceVersion" | "generation" | "managedFields"));
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let owners =
        entries.filter(|entry| entry["subresource"] != "status").map(|entry| (&entry["manager"], &entry["fieldsV1"]));
    hash((content(live).chain(metadata).collect::<Vec<_>>(), owners.collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn status_churn_keeps_the_fingerprint_and_a_label_changes_it() {
        let object = |version: &str, label: &str| {
            let entry = json!({"manager": "kubelet", "subresource": "status", "fieldsV1": {version: {}}});
            json!({"metadata": {"resourceVersion": version, "labels": {"a": label}, "managedFields": [entry]}, "status": version})
        };
        assert_eq!(fingerprint(&object("1", "x")), fingerprint(&object("2", "x")));
        assert_ne!(fingerprint(&object("1", "x")), fingerprint(&object("1", "y")));
    }
}
