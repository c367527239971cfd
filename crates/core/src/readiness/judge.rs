//! Chooses who gives the verdict: the user's rule, or else what is known of the kind.

use serde_json::Value;

use super::{
    builtin, catalogue, context::Context, conventions, gateway, kstatus, olm, rule::Rule, status::Object,
    verdict::Verdict, workload,
};
use crate::model::is_built_in_group;

pub fn judge(object: &Value, rule: Option<&Rule>, context: &Context) -> Verdict {
    let object = Object(object);
    if object.is_deleted() && !builtin::is_expired_job(object) {
        return Verdict::progressing("being deleted");
    }
    let verdict = rule.and_then(|rule| rule.judge(object, context)).unwrap_or_else(|| by_kind(object, context));
    match context.unmet_change.zip(context.pods) {
        Some(((settings, at), pods)) if pods.iter().any(|pod| pod.predates(at)) => verdict.and(&format!(
            "its pods started before {} {} changed; restartOnChange would roll them",
            settings.of.kind, settings.name
        )),
        _ => verdict,
    }
}

fn by_kind(object: Object, context: &Context) -> Verdict {
    let kind = object.group_kind();
    if let ("networking.k8s.io", "Ingress") | ("batch", "CronJob") | ("autoscaling", "HorizontalPodAutoscaler") = kind {
        // What these wait for (a load balancer, a schedule, metrics) is no part of a rollout.
        return Verdict::ready();
    }
    if object.is_unobserved() {
        return object.unobserved();
    }
    match kind {
        ("apps", "DaemonSet") => workload::daemon_set(object, None, context),
        ("apps", "Deployment") => workload::deployment(object, context),
        ("apps", "StatefulSet") => workload::stateful_set(object, context),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workload::replica_set(object, context),
        ("batch", "Job") => builtin::job(object),
        ("", "Pod") => builtin::pod(object),
        ("", "Service") => builtin::service(object),
        ("", "PersistentVolumeClaim") => builtin::claim(object, context),
        ("", "PersistentVolume") => builtin::volume(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => builtin::definition(object),
        ("apiregistration.k8s.io", "APIService") => object.require("Available", "True"),
        ("operators.coreos.com", "ClusterServiceVersion") => olm::cluster_service_version(object),
        ("operators.coreos.com", "Subscription") => olm::subscription(object),
        ("gateway.networking.k8s.io", _) => gateway::gateway_api(object),
        // A config says by Stalled alone whether it has failed.
        ("desiredconfig.dev", _) => kstatus::kstatus(object, context),
        (group, _) if is_built_in_group(group) => kstatus::kstatus(object, context),
        _ => catalogue::judge(object).unwrap_or_else(|| conventions::judge(object, context)),
    }
}
