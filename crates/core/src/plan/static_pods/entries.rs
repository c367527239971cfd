//! The entries of `spec.staticPods`, as far as they can be judged without the cluster.

use crate::{
    api::{ObjectRef, Patch, StaticPod},
    model::{hash::digest, is_dns_subdomain},
};

/// Returns the namespace of the entry's pod.
pub fn namespace(entry: &StaticPod) -> &str {
    entry.namespace.as_deref().unwrap_or("kube-system")
}

pub(super) fn to_patch(entry: &StaticPod) -> Patch {
    let target = ObjectRef {
        api_version: "v1".into(),
        kind: "Pod".into(),
        name: entry.name.clone(),
        namespace: Some(namespace(entry).to_owned()),
    };
    Patch { target, fields: entry.fields.clone(), options: entry.options.clone() }
}

/// Returns a digest of what each entry asks of its pod. The node selector and the layout of the JSON do not change it.
/// The board stores these digests, so the method must stay.
pub(super) fn entry_digests(entries: &[StaticPod]) -> Vec<String> {
    entries.iter().map(entry_digest).collect()
}

fn entry_digest(entry: &StaticPod) -> String {
    // Fields that do not parse are never applied, so their digest does not matter.
    let fields = entry.fields.as_ref().and_then(|fields| fields.parse().ok());
    let patch = serde_json::to_string(&(fields, &entry.options)).unwrap_or_default();
    digest(&[namespace(entry), &entry.name, &patch])
}

/// Returns a message for each entry that is invalid.
pub fn validation_errors(entries: &[StaticPod]) -> impl Iterator<Item = String> {
    let numbered = entries.iter().enumerate();
    numbered.filter_map(|(index, entry)| validate(entry).err().map(|error| format!("staticPods[{index}]: {error}")))
}

fn validate(entry: &StaticPod) -> Result<(), String> {
    if !is_dns_subdomain(&entry.name) {
        return Err(format!("{:?} is no pod's name; give metadata.name as the file has it, and no path", entry.name));
    }
    if !is_dns_subdomain(namespace(entry)) || namespace(entry).contains('.') {
        return Err(format!("{:?} is no namespace's name", namespace(entry)));
    }
    if let Some((key, value)) = entry.node_selector.iter().find(|(key, value)| !is_label(key, value)) {
        return Err(format!("nodeSelector: {key:?} with the value {value:?} is no label"));
    }
    let Some(fields) = &entry.fields else { return Ok(()) };
    let fields = fields.parse().map_err(|_| "fields is nested too deeply")?;
    let changes = |field: &str, current: &str| fields["metadata"].get(field).is_some_and(|new| new != current);
    if changes("name", &entry.name) || changes("namespace", namespace(entry)) {
        return Err("fields can't change the pod's name or namespace".to_owned());
    }
    Ok(())
}

fn is_label(key: &str, value: &str) -> bool {
    let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    key.splitn(2, '/').all(|part| !part.is_empty() && is_plain(part)) && is_plain(value)
}
