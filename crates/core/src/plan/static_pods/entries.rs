//! The entries of `spec.staticPods`, as far as they can be judged without the cluster.

use crate::{
    api::{ObjectRef, Patch, StaticPod},
    model::hash::digest,
};

pub fn namespace(entry: &StaticPod) -> &str {
    entry.namespace.as_deref().unwrap_or("kube-system")
}

pub(super) fn patch(entry: &StaticPod) -> Patch {
    let (name, namespace) = (entry.name.clone(), Some(namespace(entry).to_owned()));
    let target = ObjectRef { api_version: "v1".into(), kind: "Pod".into(), name, namespace };
    Patch { target, fields: entry.fields.clone(), options: entry.options.clone() }
}

/// Identifies what each entry asks of its pod, on whichever nodes and however its JSON is laid out.
pub(super) fn content(entries: &[StaticPod]) -> Vec<String> {
    let one = |entry: &StaticPod| {
        let fields = entry.fields.as_ref().and_then(|fields| fields.parse().ok());
        let asked = serde_json::to_string(&(fields, &entry.options)).unwrap_or_default();
        digest(&[namespace(entry), &entry.name, &asked])
    };
    entries.iter().map(one).collect()
}

pub fn faults(entries: &[StaticPod]) -> impl Iterator<Item = String> {
    entries.iter().enumerate().filter_map(|(index, entry)| Some(format!("staticPods[{index}]: {}", fault(entry)?)))
}

fn fault(entry: &StaticPod) -> Option<String> {
    let is_name = |text: &str| {
        let is_label = |label: &str| !label.is_empty() && label.trim_matches('-') == label;
        text.len() <= 253
            && text.split('.').all(is_label)
            && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    if !is_name(&entry.name) {
        return Some(format!("{:?} is no pod's name; give metadata.name as the file has it, and no path", entry.name));
    }
    if !is_name(namespace(entry)) || namespace(entry).contains('.') {
        return Some(format!("{:?} is no namespace's name", namespace(entry)));
    }
    let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let is_key = |key: &str| key.splitn(2, '/').all(|part| !part.is_empty() && is_plain(part));
    if let Some((key, value)) = entry.node_selector.iter().find(|(key, value)| !is_key(key) || !is_plain(value)) {
        return Some(format!("nodeSelector: {key:?} with the value {value:?} is no label"));
    }
    let fields = entry.fields.as_ref()?.parse().ok()?;
    let changes = |field: &str, from: &str| fields["metadata"].get(field).is_some_and(|to| to != from);
    (changes("name", &entry.name) || changes("namespace", namespace(entry)))
        .then(|| "fields can't change the pod's name or namespace".to_owned())
}
