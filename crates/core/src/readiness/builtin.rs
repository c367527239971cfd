//! Verdicts for the built-in kinds that are not workloads.

use serde::Deserialize;

use super::{inputs::VerdictInputs, object::LiveObject, pod_json::PodStatus, verdict::Verdict};

pub(super) fn job_verdict(job: LiveObject) -> Verdict {
    // FailureTarget appears before Failed, while the pods are still stopping, and is just as final.
    if let Some(failure) = job.true_condition("Failed").or_else(|| job.true_condition("FailureTarget")) {
        return failure.quote_in(Verdict::failed("the Job failed"));
    }
    if job.true_condition("Complete").is_some() {
        return Verdict::ready();
    }
    if job.flag("/spec/suspend") && job.count("/status/active") == 0 {
        return Verdict::ready_with_note("suspended");
    }
    let succeeded = job.count("/status/succeeded");
    let completions = job.number("/spec/completions").unwrap_or(1);
    let verdict = Verdict::progressing(format!("{succeeded} of {completions} completions")).with_progress(succeeded);
    match job.count("/status/failed") {
        0 => verdict,
        failed => verdict.with_clause(&format!("{failed} failed and will be retried")),
    }
}

/// The TTL controller deletes a finished Job in the foreground. Such a Job keeps its verdict while it terminates.
pub(super) fn is_finished_job_with_ttl(object: LiveObject) -> bool {
    object.group() == "batch"
        && object.kind() == "Job"
        && object.has("/spec/ttlSecondsAfterFinished")
        && (object.true_condition("Complete").is_some() || object.true_condition("Failed").is_some())
}

pub(super) fn pod_verdict(pod: LiveObject) -> Verdict {
    let phase = pod.text("/status/phase");
    if phase == "Succeeded" {
        return Verdict::ready();
    }
    let status = match pod.get("/status").map(PodStatus::deserialize) {
        None => PodStatus::default(),
        Some(Ok(status)) => status,
        Some(Err(error)) => return Verdict::progressing("its status cannot be read").with_quote(&error.to_string()),
    };
    if phase == "Failed" {
        return Verdict::failed("the Pod failed")
            .with_quote(pod.text("/status/reason"))
            .with_quote(&status.failed_exit().unwrap_or_default())
            .with_quote(pod.text("/status/message"));
    }
    if let Some(reason) = status.stuck_reason() {
        return Verdict::failed(format!("a container is in {reason}"));
    }
    if phase == "Running" && pod.true_condition("Ready").is_some() {
        return Verdict::ready();
    }
    let message = if status.unscheduled_reason().is_some() { "not scheduled" } else { "not ready" };
    Verdict::progressing(message)
        .with_quote(&status.not_ready_reason().unwrap_or_default())
        .with_progress(pod.progress_markers())
}

pub(super) fn service_verdict(service: LiveObject) -> Verdict {
    let has_address = service.items("/status/loadBalancer/ingress").next().is_some();
    if service.text("/spec/type") == "LoadBalancer" && !has_address {
        return Verdict::progressing("waiting for a load balancer address");
    }
    Verdict::ready()
}

pub(super) fn volume_claim_verdict(claim: LiveObject, inputs: &VerdictInputs) -> Verdict {
    // The scheduler sets this annotation once a pod wants the claim. From then on, Pending means provisioning.
    let has_consumer = claim.has("/metadata/annotations/volume.kubernetes.io~1selected-node");
    let names_volume = !claim.text("/spec/volumeName").is_empty();
    let waits_for_pod = inputs.waits_for_first_consumer && !has_consumer && !names_volume;
    match claim.text("/status/phase") {
        "Bound" => Verdict::ready(),
        "Lost" => Verdict::failed("its volume is lost"),
        _ if waits_for_pod && inputs.hide_storage_class => Verdict::ready(),
        _ if waits_for_pod => Verdict::ready_with_note("will be bound when a pod uses it"),
        _ => Verdict::progressing("waiting for a volume"),
    }
}

pub(super) fn volume_verdict(volume: LiveObject) -> Verdict {
    match volume.text("/status/phase") {
        "Available" | "Bound" => Verdict::ready(),
        "Released" => Verdict::ready_with_note("released by its claim"),
        "Failed" => Verdict::failed("the volume could not be reclaimed").with_quote(volume.text("/status/message")),
        _ => Verdict::progressing("waiting for the volume to become available"),
    }
}

pub(super) fn crd_verdict(crd: LiveObject) -> Verdict {
    if let Some(names_accepted) = crd.condition("NamesAccepted")
        && names_accepted.is_false()
        && !names_accepted.is_stale
    {
        return names_accepted.quote_in(Verdict::failed("its names are not accepted"));
    }
    // Established never turns false again and is not rewritten for a new generation, so it counts even when stale.
    if crd.true_condition("Established").is_some() {
        return Verdict::ready();
    }
    crd.require_condition("Established", "True")
}
