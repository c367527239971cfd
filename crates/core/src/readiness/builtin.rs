//! Verdicts for the built-in kinds that are not workloads.

use super::{context::Context, status::Object, verdict::Verdict};

pub(super) fn job(job: Object) -> Verdict {
    // FailureTarget comes first, while the pods are still stopping, and is final.
    if let Some(failure) = job.holds("Failed").or_else(|| job.holds("FailureTarget")) {
        return failure.explain(Verdict::failed("the Job failed"));
    }
    if job.holds("Complete").is_some() {
        return Verdict::ready();
    }
    if job.flag("/spec/suspend") && job.count("/status/active") == 0 {
        return Verdict::ready_but("suspended");
    }
    let succeeded = job.count("/status/succeeded");
    let wanted = job.number("/spec/completions").unwrap_or(1);
    let verdict = Verdict::progressing(format!("{succeeded} of {wanted} completions")).at(succeeded);
    match job.count("/status/failed") {
        0 => verdict,
        failed => verdict.and(&format!("{failed} failed and will be retried")),
    }
}

/// A TTL deletes its Job in the foreground. The Job keeps its verdict while it goes.
pub(super) fn is_expired_job(object: Object) -> bool {
    object.group_kind() == ("batch", "Job")
        && object.get("/spec/ttlSecondsAfterFinished").is_some()
        && object.holds("Complete").or_else(|| object.holds("Failed")).is_some()
}

pub(super) fn pod(pod: Object) -> Verdict {
    let containers = || pod.items("/status/initContainerStatuses").chain(pod.items("/status/containerStatuses"));
    let waiting = || containers().map(|container| container.text("/state/waiting/reason"));
    let phase = pod.text("/status/phase");
    if phase == "Succeeded" {
        return Verdict::ready();
    }
    if phase == "Failed" {
        let exits = containers().filter(|container| container.count("/state/terminated/exitCode") != 0);
        let exit = exits.map(|container| container.text("/state/terminated/reason")).next().unwrap_or_default();
        let verdict = Verdict::failed("the Pod failed").quoting(pod.text("/status/reason")).quoting(exit);
        return verdict.quoting(pod.text("/status/message"));
    }
    if let Some(reason) = waiting().find(|reason| matches!(*reason, "CrashLoopBackOff" | "InvalidImageName")) {
        return Verdict::failed(format!("a container is in {reason}"));
    }
    if phase == "Running" && pod.holds("Ready").is_some() {
        return Verdict::ready();
    }
    match pod.condition("PodScheduled").filter(|condition| condition.is("False")) {
        Some(condition) => condition.explain(Verdict::progressing("not scheduled")),
        None => Verdict::progressing("not ready").quoting(waiting().find(|r| !r.is_empty()).unwrap_or_default()),
    }
    .at(pod.stage())
}

pub(super) fn service(service: Object) -> Verdict {
    if service.text("/spec/type") == "LoadBalancer" && service.items("/status/loadBalancer/ingress").next().is_none() {
        return Verdict::progressing("waiting for a load balancer address");
    }
    Verdict::ready()
}

pub(super) fn claim(claim: Object, context: &Context) -> Verdict {
    // The scheduler sets this once a pod wants the claim. From then on, Pending means provisioning.
    let has_consumer = claim.get("/metadata/annotations/volume.kubernetes.io~1selected-node").is_some();
    match claim.text("/status/phase") {
        "Bound" => Verdict::ready(),
        "Lost" => Verdict::failed("its volume is lost"),
        _ if context.waits_for_consumer && !has_consumer && claim.text("/spec/volumeName").is_empty() => {
            if context.hide_class { Verdict::ready() } else { Verdict::ready_but("will be bound when a pod uses it") }
        }
        _ => Verdict::progressing("waiting for a volume"),
    }
}

pub(super) fn volume(volume: Object) -> Verdict {
    match volume.text("/status/phase") {
        "Available" | "Bound" => Verdict::ready(),
        "Released" => Verdict::ready_but("released by its claim"),
        "Failed" => Verdict::failed("the volume could not be reclaimed").quoting(volume.text("/status/message")),
        _ => Verdict::progressing("waiting for the volume to become available"),
    }
}

pub(super) fn definition(definition: Object) -> Verdict {
    match definition.condition("NamesAccepted") {
        Some(names) if names.is("False") && !names.is_stale => {
            names.explain(Verdict::failed("its names are not accepted"))
        }
        // Established never goes back, and is not restated for a new generation.
        _ if definition.holds("Established").is_some() => Verdict::ready(),
        _ => definition.require("Established", "True"),
    }
}
