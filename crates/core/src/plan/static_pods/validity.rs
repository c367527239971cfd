//! The faults for which a kubelet would drop a pod's file, as far as an edit is likely to make them.

use std::collections::HashSet;

use serde_json::Value;

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

fn name(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault()) }
}

/// `pod` has been through `meaning`, and its types are right.
pub(super) fn check(pod: &Value) -> Result<(), String> {
    let spec = &pod["spec"];
    require(items(&spec["containers"]).next().is_some(), || "it has no container".into())?;
    let containers = items(&spec["initContainers"]).chain(items(&spec["containers"]));
    check_names("container", containers.clone())?;
    check_names("volume", items(&spec["volumes"]))?;
    require(spec["serviceAccountName"].is_null(), || "a static pod can't have a ServiceAccount".into())?;
    for volume in items(&spec["volumes"]) {
        let fault = |fault: &str| format!("volume {:?} {fault}", name(volume));
        require(volume.as_object().is_some_and(|fields| fields.len() <= 2), || fault("has more than one source"))?;
        require(volume.get("hostPath").is_none_or(|host| host["path"].is_string()), || fault("has no path"))?;
        let is_local = ["configMap", "secret", "persistentVolumeClaim"].iter().all(|source| volume[source].is_null());
        require(is_local, || fault("refers to an API object, which a static pod can't"))?;
    }
    for container in containers {
        check_container(container, spec).map_err(|fault| format!("container {:?} {fault}", name(container)))?;
    }
    Ok(())
}

fn check_names<'a>(what: &str, mut items: impl Iterator<Item = &'a Value>) -> Result<(), String> {
    let mut seen = HashSet::new();
    items.try_for_each(|item| {
        let name = name(item);
        let is_label = (1..=63).contains(&name.len())
            && name.trim_matches('-') == name
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        require(is_label, || format!("{name:?} is no valid name for a {what}"))?;
        require(seen.insert(name), || format!("there is more than one {what} {name:?}"))
    })
}

fn check_container(container: &Value, spec: &Value) -> Result<(), String> {
    require(container["image"].is_string(), || "has no image".into())?;
    for mount in items(&container["volumeMounts"]) {
        let exists = items(&spec["volumes"]).any(|volume| name(volume) == name(mount));
        require(exists, || format!("mounts the volume {:?}, which the pod does not have", name(mount)))?;
        require(mount["mountPath"].is_string(), || format!("has no mountPath for {:?}", name(mount)))?;
    }
    let is_port = |port: &Value| port["containerPort"].as_i64().is_some_and(|number| (1..=65535).contains(&number));
    require(items(&container["ports"]).all(is_port), || "has a port outside 1 to 65535".into())?;
    let refers =
        |variable: &Value| ["configMapKeyRef", "secretKeyRef"].iter().any(|to| variable["valueFrom"][to].is_object());
    let is_local = container["envFrom"].is_null() && !items(&container["env"]).any(refers);
    require(is_local, || "takes variables from an API object, which a static pod can't".into())
}
