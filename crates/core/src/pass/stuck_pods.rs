//! Deletes the [stuck pods](crate::plan::stuck_pods) of a StatefulSet, or says how to.

use serde_json::Value;

use super::{
    backoff::UNWATCHED_POLL,
    memory::ObjectCache,
    ports::{Cluster, Ports},
};
use crate::{
    api::SyncState,
    model::{Outcome, Severity, earlier},
    plan::{
        ReconcileOptions,
        stuck_pods::{StuckPod, assess},
    },
};

/// Adds what was done to the outcome. A failure here is only a note, since the StatefulSet itself is as it should be.
pub(super) async fn replace<P: Ports>(
    ports: &P,
    options: &ReconcileOptions<'_>,
    stateful_set: &Value,
    outcome: &mut Outcome,
    cache: &mut ObjectCache<P::Watch>,
) {
    let Outcome { record, finding, retry } = outcome;
    let mut retry_later = || Some(cache.backoff.fail(ports.now(), UNWATCHED_POLL));
    let pods = match ports.cluster().outdated_pods(stateful_set).await {
        Ok(pods) => pods,
        Err(error) => {
            finding.note(&format!("cannot tell whether a pod holds its rollout up: {}", error.message));
            *retry = earlier(*retry, retry_later());
            return;
        }
    };
    let may_delete = options.writes() && !options.is_preview && finding.sync == SyncState::InSync;
    // One note is enough, however many pods are stuck.
    let mut note = None;
    for pod in &pods {
        let Some(stuck) = assess(stateful_set, pod, ports.timestamp()) else { continue };
        let name = pod["metadata"]["name"].as_str().unwrap_or_default();
        let advice = format!(
            "Kubernetes replaces no pod while {name}, of an earlier template, is not Ready; \
             run `kubectl delete pod {name} -n {}`",
            record.key.namespace
        );
        match stuck {
            StuckPod::Delete if may_delete => match ports.cluster().delete_pod(pod).await {
                Ok(()) => tracing::info!(pod = name, "deleted a pod that was never Ready and has a replaced template"),
                Err(error) => {
                    *retry = earlier(*retry, retry_later());
                    if error.severity != Severity::Stale {
                        note = Some(format!("{advice} ({})", error.message));
                    }
                }
            },
            StuckPod::DeleteAfter(delay) if may_delete => *retry = earlier(*retry, Some(ports.now() + delay)),
            _ => note = Some(advice),
        }
    }
    finding.note(&note.unwrap_or_default());
}
