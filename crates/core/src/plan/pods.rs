//! What pods need beside themselves, and whose pods they are.

use serde_json::Value;

use crate::model::{GroupKind, ObjectKey};

/// An object of the core group in the pod's namespace: its kind and its name.
pub type Reference = (&'static str, String);

fn all<'a>(parent: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    parent[list].as_array().into_iter().flatten()
}

fn named(kind: &'static str, name: &Value) -> Option<Reference> {
    Some((kind, name.as_str()?.to_owned()))
}

/// The ConfigMaps and Secrets whose data reaches the containers of this pod spec.
pub fn settings(spec: &Value) -> Vec<Reference> {
    let mut found = Vec::new();
    let mut add =
        |map: &Value, secret: &Value| found.extend(named("ConfigMap", map).into_iter().chain(named("Secret", secret)));
    for container in ["containers", "initContainers", "ephemeralContainers"].iter().flat_map(|list| all(spec, list)) {
        all(container, "envFrom").for_each(|from| add(&from["configMapRef"]["name"], &from["secretRef"]["name"]));
        for from in all(container, "env").map(|variable| &variable["valueFrom"]) {
            add(&from["configMapKeyRef"]["name"], &from["secretKeyRef"]["name"]);
        }
    }
    for volume in all(spec, "volumes") {
        add(&volume["configMap"]["name"], &volume["secret"]["secretName"]);
        all(&volume["projected"], "sources").for_each(|it| add(&it["configMap"]["name"], &it["secret"]["name"]));
    }
    found.sort();
    found.dedup();
    found
}

/// All that a pod of this spec needs to run, and to start its containers again.
fn needs(spec: &Value) -> Vec<Reference> {
    let plugins = all(spec, "volumes").filter_map(Value::as_object).flat_map(|volume| volume.values());
    let credentials =
        plugins.flat_map(|it| [&it["secretRef"]["name"], &it["nodePublishSecretRef"]["name"], &it["secretName"]]);
    let secrets = credentials.chain(all(spec, "imagePullSecrets").map(|secret| &secret["name"]));
    let claims = all(spec, "volumes").map(|volume| &volume["persistentVolumeClaim"]["claimName"]);
    let mut found = settings(spec);
    found.extend(secrets.filter_map(|name| named("Secret", name)));
    found.extend(claims.filter_map(|name| named("PersistentVolumeClaim", name)));
    found.extend(named("ServiceAccount", &spec["serviceAccountName"]));
    found
}

/// Whether a pod can need an object of this kind.
pub fn is_needed_kind(of: &GroupKind) -> bool {
    ["ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"].iter().any(|kind| of.is("", kind))
}

/// A custom resource may be a workload too, as an Argo Rollout is.
pub fn may_have_pods(of: &GroupKind) -> bool {
    matches!((&*of.group, &*of.kind), ("apps" | "batch", _) | ("", "Pod" | "ReplicationController"))
        || !of.is_built_in()
}

/// A pod that has not finished.
#[derive(Debug)]
pub struct Pod {
    name: String,
    /// The kind and the name of its controller.
    owner: (String, String),
    needs: Vec<Reference>,
}

impl Pod {
    pub fn read(pod: &Value) -> Option<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let owner = all(&pod["metadata"], "ownerReferences").find(|owner| owner["controller"] == true);
        let owner = owner.map(|owner| (text(&owner["kind"]), text(&owner["name"]))).unwrap_or_default();
        let is_finished = matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        (!is_finished).then(|| Self { name: text(&pod["metadata"]["name"]), owner, needs: needs(&pod["spec"]) })
    }

    /// What stands between a workload and its pods is named after the workload, with or without a suffix.
    fn is_of(&self, workload: &ObjectKey) -> bool {
        let (kind, name) = (self.owner.0.as_str(), self.owner.1.as_str());
        let has_stem = name.rsplit_once('-').is_some_and(|(stem, _)| stem == &*workload.name);
        match &*workload.of.kind {
            "Pod" => self.name == *workload.name,
            "Deployment" if kind == "ReplicaSet" => has_stem,
            "CronJob" if kind == "Job" => has_stem,
            _ if !workload.of.is_built_in() => name == &*workload.name || (kind == "ReplicaSet" && has_stem),
            own => kind == own && name == &*workload.name,
        }
    }
}

/// The first of these workloads that has a pod which needs the object. `pods` are those of its namespace.
pub fn user<'a>(object: &ObjectKey, workloads: &'a [ObjectKey], pods: &[Pod]) -> Option<&'a ObjectKey> {
    let needs_it = |pod: &&Pod| pod.needs.iter().any(|(kind, name)| object.of.is("", kind) && *name == *object.name);
    let workload_of = |pod: &Pod| workloads.iter().find(|it| it.namespace == object.namespace && pod.is_of(it));
    pods.iter().filter(needs_it).find_map(workload_of)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(owner: &str, phase: &str, spec: Value) -> Vec<Pod> {
        let (kind, name) = owner.split_once('/').unwrap();
        let metadata = json!({"name": "pod", "ownerReferences": [{"kind": kind, "name": name, "controller": true}]});
        Vec::from_iter(Pod::read(&json!({"metadata": metadata, "spec": spec, "status": {"phase": phase}})))
    }

    #[test]
    fn a_pod_needs_what_it_reads_mounts_pulls_with_and_runs_as() {
        let (named, web) = (json!({"name": "a"}), [ObjectKey::new("apps/v1", "DaemonSet", "n", "web")]);
        for (kind, is_setting, spec) in [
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
                user(&ObjectKey::new("v1", kind, "n", name), &web, &pod("DaemonSet/web", phase, spec.clone()))
            };
            assert_eq!(
                [uses("a", "Running"), uses("b", "Running"), uses("a", "Succeeded")],
                [web.first(), None, None],
                "{spec}"
            );
            assert_eq!(!settings(&spec).is_empty(), is_setting, "{spec}");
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
                user(&account, &[ObjectKey::new(api_version, kind, "n", "web")], &pods).is_some(),
                expected,
                "{owner}"
            );
        }
    }
}
