//! Chooses what gives the verdict: the user's rule, or else the code for the object's kind.

use serde_json::Value;

use super::{
    builtin, catalogue, conventions, gateway,
    inputs::{SettingsChange, VerdictInputs},
    kstatus,
    object::LiveObject,
    olm,
    rule::CompiledRule,
    verdict::Verdict,
    workload,
};
use crate::{
    api::names,
    model::{is_built_in_group, live::annotation},
};

/// Returns the readiness verdict for a live object. `rule` is the user's rule for it, if there is one.
pub fn evaluate(object: &Value, rule: Option<&CompiledRule>, inputs: &VerdictInputs) -> Verdict {
    let object = LiveObject::new(object);
    if object.is_terminating() && !builtin::is_finished_job_with_ttl(object) {
        return Verdict::progressing("being deleted");
    }
    let verdict_by_rule = rule.and_then(|rule| rule.verdict(object, inputs));
    let verdict = verdict_by_rule.unwrap_or_else(|| verdict_by_kind(object, inputs));
    let is_skipped = rule.is_some_and(CompiledRule::skips);
    let verdict = if is_skipped { verdict } else { inputs.timing.unless_just_edited(verdict) };
    with_restart_hint(verdict, inputs)
}

fn verdict_by_kind(object: LiveObject, inputs: &VerdictInputs) -> Verdict {
    let group_kind = (object.group(), object.kind());
    // These kinds wait for a load balancer, a schedule or metrics, none of which is part of a rollout.
    let is_always_ready = matches!(
        group_kind,
        ("networking.k8s.io", "Ingress") | ("batch", "CronJob") | ("autoscaling", "HorizontalPodAutoscaler")
    );
    if is_always_ready {
        return Verdict::ready();
    }
    if object.is_generation_unobserved() {
        return unobserved_verdict(object);
    }
    match group_kind {
        ("apps", "DaemonSet") => workload::daemon_set_verdict(object, None, inputs),
        ("apps", "Deployment") => workload::deployment_verdict(object, inputs),
        ("apps", "StatefulSet") => workload::stateful_set_verdict(object, inputs),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workload::replica_set_verdict(object, inputs),
        ("batch", "Job") => builtin::job_verdict(object),
        ("", "Pod") => builtin::pod_verdict(object),
        ("", "Service") => builtin::service_verdict(object),
        ("", "PersistentVolumeClaim") => builtin::volume_claim_verdict(object, inputs),
        ("", "PersistentVolume") => builtin::volume_verdict(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => builtin::crd_verdict(object),
        ("apiregistration.k8s.io", "APIService") => object.require_condition("Available", "True"),
        ("operators.coreos.com", "ClusterServiceVersion") => olm::cluster_service_version_verdict(object),
        // With no status, these wait for their controller like any other custom resource.
        ("operators.coreos.com", "Subscription") | (gateway::GROUP, _) if !object.has_status() => {
            conventions::verdict(object, inputs)
        }
        ("operators.coreos.com", "Subscription") => olm::subscription_verdict(object),
        (gateway::GROUP, _) => gateway::verdict(object),
        // A config has failed only if its Stalled condition says so, whatever its other conditions suggest.
        ("desiredconfig.dev", _) => held_child_verdict(object).unwrap_or_else(|| kstatus::verdict(object, inputs)),
        (group, _) if is_built_in_group(group) => kstatus::verdict(object, inputs),
        _ => catalogue::verdict(object).unwrap_or_else(|| conventions::verdict(object, inputs)),
    }
}

/// A converted child that waits for a person holds up no parent, since its original would not have. One in a stage
/// does, since the next stage would otherwise get content that nobody has run.
fn held_child_verdict(object: LiveObject) -> Option<Verdict> {
    annotation(object.value, names::CONVERTED_FROM).filter(|_| annotation(object.value, names::STAGE).is_none())?;
    if object.flag("/spec/suspend") {
        return Some(Verdict::ready_with_note("suspended"));
    }
    let awaits_approval = object.value["status"]["pending"]["reason"] == "AwaitingApproval";
    awaits_approval.then(|| Verdict::ready_with_note("awaiting approval"))
}

/// Returns the verdict for an object whose `status.observedGeneration` is behind.
///
/// Flux and other controllers advance that field only once a generation has succeeded. Until then, their Ready
/// condition says what is wrong.
fn unobserved_verdict(object: LiveObject) -> Verdict {
    if let Some(ready) = object.condition("Ready")
        && ready.has_current_generation()
        && !ready.is_true()
    {
        return object.require_condition("Ready", "True");
    }
    Verdict::generation_not_observed()
}

/// Adds a note if pods are running that started before a ConfigMap or Secret that they use changed.
fn with_restart_hint(verdict: Verdict, inputs: &VerdictInputs) -> Verdict {
    if let Some(SettingsChange { key: changed, changed_at }) = inputs.change_without_restart
        && let Some(pods) = inputs.pods
        && pods.iter().any(|pod| pod.has_run_since_before(changed_at))
    {
        return verdict.with_clause(&format!(
            "its pods started before {} {} changed; restartOnChange would roll them",
            changed.of.kind, changed.name
        ));
    }
    verdict
}
