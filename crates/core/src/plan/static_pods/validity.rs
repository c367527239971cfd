//! Finds the errors for which a kubelet would reject a pod's file, as far as an edit is likely to make them.

use std::collections::HashSet;

use serde_json::Value;

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

fn name_of(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}

/// Returns the first error in the pod. The pod must be normalized, and its values must have the right types.
pub(super) fn check(pod: &Value) -> Result<(), String> {
    let spec = &pod["spec"];
    if items(&spec["containers"]).next().is_none() {
        return Err("it has no container".into());
    }
    let containers = items(&spec["initContainers"]).chain(items(&spec["containers"]));
    check_names("container", containers.clone())?;
    check_names("volume", items(&spec["volumes"]))?;
    if !spec["serviceAccountName"].is_null() {
        return Err("a static pod can't have a ServiceAccount".into());
    }
    for volume in items(&spec["volumes"]) {
        check_volume(volume).map_err(|error| format!("volume {:?} {error}", name_of(volume)))?;
    }
    for container in containers {
        check_container(container, spec).map_err(|error| format!("container {:?} {error}", name_of(container)))?;
    }
    Ok(())
}

fn check_names<'a>(item_kind: &str, items: impl Iterator<Item = &'a Value>) -> Result<(), String> {
    let mut seen = HashSet::new();
    for name in items.map(name_of) {
        let is_dns_label = (1..=63).contains(&name.len())
            && name.trim_matches('-') == name
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if !is_dns_label {
            return Err(format!("{name:?} is no valid name for a {item_kind}"));
        }
        if !seen.insert(name) {
            return Err(format!("there is more than one {item_kind} {name:?}"));
        }
    }
    Ok(())
}

fn check_volume(volume: &Value) -> Result<(), &'static str> {
    // A volume has its name and one source.
    if volume.as_object().is_none_or(|fields| fields.len() > 2) {
        return Err("has more than one source");
    }
    if volume.get("hostPath").is_some_and(|host_path| !host_path["path"].is_string()) {
        return Err("has no path");
    }
    if ["configMap", "secret", "persistentVolumeClaim"].iter().any(|source| !volume[source].is_null()) {
        return Err("refers to an API object, which a static pod can't");
    }
    Ok(())
}

fn check_container(container: &Value, spec: &Value) -> Result<(), String> {
    if !container["image"].is_string() {
        return Err("has no image".into());
    }
    for mount in items(&container["volumeMounts"]) {
        if !items(&spec["volumes"]).any(|volume| name_of(volume) == name_of(mount)) {
            return Err(format!("mounts the volume {:?}, which the pod does not have", name_of(mount)));
        }
        if !mount["mountPath"].is_string() {
            return Err(format!("has no mountPath for {:?}", name_of(mount)));
        }
    }
    let is_valid = |port: &Value| port["containerPort"].as_i64().is_some_and(|number| (1..=65535).contains(&number));
    if !items(&container["ports"]).all(is_valid) {
        return Err("has a port outside 1 to 65535".into());
    }
    let refers_to_an_object = |variable: &Value| {
        ["configMapKeyRef", "secretKeyRef"].iter().any(|reference| variable["valueFrom"][reference].is_object())
    };
    if !container["envFrom"].is_null() || items(&container["env"]).any(refers_to_an_object) {
        return Err("takes variables from an API object, which a static pod can't".into());
    }
    Ok(())
}
