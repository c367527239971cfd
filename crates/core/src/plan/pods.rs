//! Which objects a pod needs, and which workload a pod belongs to.

use serde_json::Value;

use crate::model::{GroupKind, ObjectKey};

/// An object of the core group in the pod's namespace.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub kind: &'static str,
    pub name: String,
}

impl Reference {
    /// Returns `None` if the name is not set.
    fn new(kind: &'static str, name: &Value) -> Option<Self> {
        Some(Self { kind, name: name.as_str()?.to_owned() })
    }

    fn refers_to(&self, key: &ObjectKey) -> bool {
        key.of.is("", self.kind) && self.name == *key.name
    }
}

fn items<'a>(parent: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    parent[list].as_array().into_iter().flatten()
}

fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    ["containers", "initContainers", "ephemeralContainers"].into_iter().flat_map(|list| items(spec, list))
}

/// Returns the ConfigMaps and Secrets whose data reaches the containers of this pod spec.
pub fn config_maps_and_secrets(spec: &Value) -> Vec<Reference> {
    references_in(spec, items(spec, "volumes"))
}

/// Returns the ConfigMaps and Secrets that a container reads only when it starts. The kubelet updates the files of a
/// volume, but neither the environment nor a `subPath` mount.
pub fn read_only_at_start(spec: &Value) -> Vec<Reference> {
    let is_set = |path: &Value| path.as_str().is_some_and(|path| !path.is_empty());
    let has_sub_path_mount = |volume: &&Value| {
        let mut mounts = containers(spec).flat_map(|container| items(container, "volumeMounts"));
        mounts.any(|mount| {
            mount["name"] == volume["name"] && (is_set(&mount["subPath"]) || is_set(&mount["subPathExpr"]))
        })
    };
    references_in(spec, items(spec, "volumes").filter(has_sub_path_mount))
}

/// Returns the ConfigMaps and Secrets of the containers' environment and of these volumes.
fn references_in<'a>(spec: &Value, volumes: impl Iterator<Item = &'a Value>) -> Vec<Reference> {
    let mut references = Vec::new();
    let mut add = |config_map_name: &Value, secret_name: &Value| {
        references.extend(Reference::new("ConfigMap", config_map_name));
        references.extend(Reference::new("Secret", secret_name));
    };
    for container in containers(spec) {
        for source in items(container, "envFrom") {
            add(&source["configMapRef"]["name"], &source["secretRef"]["name"]);
        }
        for source in items(container, "env").map(|variable| &variable["valueFrom"]) {
            add(&source["configMapKeyRef"]["name"], &source["secretKeyRef"]["name"]);
        }
    }
    for volume in volumes {
        add(&volume["configMap"]["name"], &volume["secret"]["secretName"]);
        for source in items(&volume["projected"], "sources") {
            add(&source["configMap"]["name"], &source["secret"]["name"]);
        }
    }
    references.sort();
    references.dedup();
    references
}

/// Returns all that a pod of this spec needs to run, and to restart its containers.
fn needed_objects(spec: &Value) -> Vec<Reference> {
    let mut references = config_maps_and_secrets(spec);
    for volume in items(spec, "volumes") {
        // Each volume plugin names its credentials in one of three ways.
        for plugin in volume.as_object().into_iter().flat_map(|fields| fields.values()) {
            for name in [&plugin["secretRef"]["name"], &plugin["nodePublishSecretRef"]["name"], &plugin["secretName"]] {
                references.extend(Reference::new("Secret", name));
            }
        }
        references.extend(Reference::new("PersistentVolumeClaim", &volume["persistentVolumeClaim"]["claimName"]));
    }
    for secret in items(spec, "imagePullSecrets") {
        references.extend(Reference::new("Secret", &secret["name"]));
    }
    references.extend(Reference::new("ServiceAccount", &spec["serviceAccountName"]));
    references
}

/// Returns whether a pod can need an object of this kind.
pub fn may_be_needed_by_pods(group_kind: &GroupKind) -> bool {
    ["ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"].iter().any(|kind| group_kind.is("", kind))
}

/// Returns whether an object of this kind can have pods. Any custom resource can, as an Argo Rollout does.
pub fn may_have_pods(group_kind: &GroupKind) -> bool {
    matches!((&*group_kind.group, &*group_kind.kind), ("apps" | "batch", _) | ("", "Pod" | "ReplicationController"))
        || !group_kind.is_built_in()
}

/// The reasons with which the kubelet says that it does not get a container's image.
const IMAGE_ERRORS: [&str; 7] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];

/// A pod that has not finished.
#[derive(Debug)]
pub struct ActivePod {
    name: String,
    /// This field and the next are empty if the pod has no controller.
    controller_kind: String,
    controller_name: String,
    needs: Vec<Reference>,
    cannot_pull_image: bool,
}

impl ActivePod {
    /// Reads a live pod. Returns `None` if it has finished.
    pub fn read(pod: &Value) -> Option<Self> {
        if matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed")) {
            return None;
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let controller = items(&pod["metadata"], "ownerReferences").find(|owner| owner["controller"] == true);
        let controller = controller.unwrap_or(&Value::Null);
        let mut containers =
            ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|list| items(&pod["status"], list));
        let cannot_pull_image = containers
            .any(|container| IMAGE_ERRORS.iter().any(|reason| container["state"]["waiting"]["reason"] == *reason));
        Some(Self {
            cannot_pull_image,
            name: text(&pod["metadata"]["name"]),
            controller_kind: text(&controller["kind"]),
            controller_name: text(&controller["name"]),
            needs: needed_objects(&pod["spec"]),
        })
    }

    /// Judges by names: a ReplicaSet or a Job between a workload and its pods has the workload's name and a suffix.
    fn belongs_to(&self, workload: &ObjectKey) -> bool {
        let controller_kind = self.controller_kind.as_str();
        let has_same_name = self.controller_name == *workload.name;
        let has_suffixed_name = self.controller_name.rsplit_once('-').is_some_and(|(stem, _)| stem == &*workload.name);
        match &*workload.of.kind {
            "Pod" => self.name == *workload.name,
            "Deployment" if controller_kind == "ReplicaSet" => has_suffixed_name,
            "CronJob" if controller_kind == "Job" => has_suffixed_name,
            _ if !workload.of.is_built_in() => has_same_name || (controller_kind == "ReplicaSet" && has_suffixed_name),
            workload_kind => controller_kind == workload_kind && has_same_name,
        }
    }
}

/// Returns one of these workloads that has a pod which needs the object. `pods` are those of the object's namespace.
pub fn workload_using<'a>(object: &ObjectKey, workloads: &'a [ObjectKey], pods: &[ActivePod]) -> Option<&'a ObjectKey> {
    let needs_object = |pod: &&ActivePod| pod.needs.iter().any(|reference| reference.refers_to(object));
    let workload_of = |pod: &ActivePod| {
        workloads.iter().find(|workload| workload.namespace == object.namespace && pod.belongs_to(workload))
    };
    pods.iter().filter(needs_object).find_map(workload_of)
}

/// Whether a pod of the workload does not get its image. `pods` are those of the workload's namespace.
pub fn lacks_an_image(workload: &ObjectKey, pods: &[ActivePod]) -> bool {
    pods.iter().any(|pod| pod.cannot_pull_image && pod.belongs_to(workload))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(owner: &str, phase: &str, spec: Value) -> Vec<ActivePod> {
        let (kind, name) = owner.split_once('/').unwrap();
        let metadata = json!({"name": "pod", "ownerReferences": [{"kind": kind, "name": name, "controller": true}]});
        Vec::from_iter(ActivePod::read(&json!({"metadata": metadata, "spec": spec, "status": {"phase": phase}})))
    }

    #[test]
    fn a_pod_needs_what_it_reads_mounts_pulls_with_and_runs_as() {
        let named = json!({"name": "a"});
        let web = [ObjectKey::new("apps/v1", "DaemonSet", "n", "web")];
        for (kind, reaches_containers, spec) in [
            ("ConfigMap", true, json!({"containers": [{"envFrom": [{"configMapRef": named}]}]})),
            ("Secret", true, json!({"initContainers": [{"env": [{"valueFrom": {"secretKeyRef": named}}]}]})),
            ("Secret", true, json!({"volumes": [{"secret": {"secretName": "a"}}]})),
            ("ConfigMap", true, json!({"volumes": [{"projected": {"sources": [{"configMap": named}]}}]})),
            ("Secret", false, json!({"volumes": [{"csi": {"nodePublishSecretRef": named}}]})),
            ("Secret", false, json!({"imagePullSecrets": [named]})),
            ("ServiceAccount", false, json!({"serviceAccountName": "a"})),
            ("PersistentVolumeClaim", false, json!({"volumes": [{"persistentVolumeClaim": {"claimName": "a"}}]})),
        ] {
            let uses = |name, phase| {
                workload_using(&ObjectKey::new("v1", kind, "n", name), &web, &pod("DaemonSet/web", phase, spec.clone()))
            };
            assert_eq!(
                [uses("a", "Running"), uses("b", "Running"), uses("a", "Succeeded")],
                [web.first(), None, None],
                "{spec}"
            );
            assert_eq!(!config_maps_and_secrets(&spec).is_empty(), reaches_containers, "{spec}");
        }
    }

    #[test]
    fn only_the_pods_of_the_configs_own_workloads_count() {
        let account = ObjectKey::new("v1", "ServiceAccount", "n", "a");
        for (api_version, kind, owner, expected) in [
            ("apps/v1", "Deployment", "ReplicaSet/web-5f7", true),
            ("apps/v1", "Deployment", "ReplicaSet/web-other-5f7", false),
            ("apps/v1", "Deployment", "StatefulSet/web", false),
            ("batch/v1", "CronJob", "Job/web-2901", true),
            ("batch/v1", "Job", "Job/web", true),
            ("argoproj.io/v1alpha1", "Rollout", "ReplicaSet/web-5f7", true),
        ] {
            let pods = pod(owner, "Pending", json!({"serviceAccountName": "a"}));
            assert_eq!(
                workload_using(&account, &[ObjectKey::new(api_version, kind, "n", "web")], &pods).is_some(),
                expected,
                "{owner}"
            );
        }
    }
}
