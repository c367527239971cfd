//! Whether a live object is ready: a pure function of the object, its pods and the user's rule.
//!
//! No verdict latches. Each is worked out afresh, so a failed object is ready as soon as it recovers.

mod builtin;
mod cel;
mod custom;
mod pods;
mod rule;
mod status;
#[cfg(test)]
mod tests;
mod verdict;
mod workload;

use serde_json::Value;

pub use pods::PodFacts;
pub use rule::Rule;
pub use verdict::Verdict;
pub use workload::{Workload, current_revision, needs_pods, needs_revision};

use status::Object;
use workload::WorkloadKind;

/// What a verdict may depend on beside the object.
#[derive(Default)]
pub struct Context<'a> {
    /// The workload's pods, if known.
    pub pods: Option<&'a [PodFacts]>,
    /// The workload's current revision hash, as its pods' labels carry it.
    pub revision: Option<&'a str>,
    /// Old pods still veto Ready, but no name, count or cause from a pod is shown.
    pub hide_pods: bool,
    /// The kind's CRD has a printer column for a Ready condition.
    pub expects_ready_condition: bool,
    /// The claim's StorageClass binds only once a pod uses the claim.
    pub waits_for_consumer: bool,
}

pub fn judge(object: &Value, rule: Option<&Rule>, context: &Context) -> Verdict {
    let object = Object(object);
    if object.is_deleted() && !builtin::is_expired_job(object) {
        return Verdict::progressing("being deleted");
    }
    match rule {
        Some(rule) => rule.judge(object, context),
        None => by_kind(object, context),
    }
}

fn by_kind(object: Object, context: &Context) -> Verdict {
    let kind = object.group_kind();
    if let ("networking.k8s.io", "Ingress") | ("batch", "CronJob") | ("autoscaling", "HorizontalPodAutoscaler") = kind {
        // What these wait for (a load balancer, a schedule, metrics) is no part of a rollout.
        return Verdict::ready();
    }
    if object.is_unobserved() {
        return Verdict::unobserved();
    }
    match kind {
        ("apps", "DaemonSet") => workload::daemon_set(object, None, context),
        ("apps", "Deployment") => workload::deployment(object, context),
        ("apps", "StatefulSet") => workload::stateful_set(object, context),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workload::replica_set(object),
        ("batch", "Job") => builtin::job(object),
        ("", "Pod") => builtin::pod(object),
        ("", "Service") => builtin::service(object),
        ("", "PersistentVolumeClaim") => builtin::claim(object, context),
        ("", "PersistentVolume") => builtin::volume(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => builtin::definition(object),
        ("apiregistration.k8s.io", "APIService") => object.require("Available", "True"),
        ("operators.coreos.com", "ClusterServiceVersion") => custom::cluster_service_version(object),
        ("operators.coreos.com", "Subscription") => custom::subscription(object),
        ("gateway.networking.k8s.io", _) => custom::gateway_api(object),
        _ => custom::conventional(object, context),
    }
}
