//! Gathers what a readiness verdict needs beyond the object: a workload's pods and revision, a claim's class.

use std::{
    sync::{Arc, LazyLock},
    time::Instant,
};

use desiredconfig_core::{
    api::Readiness,
    model::{Config, earlier},
    pass::{
        UNWATCHED_POLL,
        ports::{ReadFrom, ReadinessAnswer, ReadinessQuery},
    },
    plan::pacing::progress_deadline,
    readiness::{
        self, EditTracker, Timing, WorkloadId, WorkloadPod, current_revision_hash, evaluate, needs_pods,
        needs_revision_hash, revision_cache_key,
    },
};
use jiff::Timestamp;
use serde_json::Value;

use super::target_access::TargetAccess;
use crate::cluster::{
    ApiError, ObjectClient, Resource,
    cache::{TrackedObject, TrackedPods},
    parse_object,
    signal::ChangeSignal,
};

pub(super) static PODS: LazyLock<Arc<Resource>> = LazyLock::new(|| Resource::known("v1", "Pod", "pods", true));
static CLASSES: LazyLock<Arc<Resource>> =
    LazyLock::new(|| Resource::known("storage.k8s.io/v1", "StorageClass", "storageclasses", false));

#[derive(Default)]
pub struct ReadinessInputs {
    pods: Option<TrackedPods>,
    revision: Option<CachedRevision>,
    class: Option<TrackedObject>,
    edits: EditTracker,
}

/// The hash of a workload's current revision.
struct CachedRevision {
    /// The hash holds for as long as [`revision_cache_key`] returns this.
    cache_key: u64,
    hash: String,
}

/// A right that the operator lacks leaves a fact unknown. Any other failure must not pass for that.
fn unless_forbidden<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.code == 403 => Ok(None),
        other => other.map(Some),
    }
}

fn selector(workload: &Value) -> Result<String, ApiError> {
    readiness::pod_selector(workload).map_err(|why| ApiError::new(0, why))
}

impl ReadinessInputs {
    pub(super) async fn judge(
        &mut self,
        config: &Config,
        access: &TargetAccess,
        signal: &Arc<ChangeSignal>,
        query: ReadinessQuery<'_>,
    ) -> Result<ReadinessAnswer, ApiError> {
        let ReadinessQuery { kind, live, rule, context: known } = query;
        let operator = access.operator();
        let workload = if needs_pods(live) { WorkloadId::from_object(live) } else { None };
        let deadline = config.spec.as_deref().ok().and_then(|spec| progress_deadline(spec).ok());
        let timing = Timing::observe(live, &mut self.edits, Timestamp::now(), deadline);
        let mut pods = None;
        let mut are_pods_unwatched = false;
        if let Some(workload) = &workload {
            let tracked = self.pods.get_or_insert_with(|| access.cache.track_pods(&PODS, workload.clone(), signal));
            pods = tracked.facts().await;
            if pods.is_none() {
                are_pods_unwatched = true;
                let own_facts = |_: &str, json: &str| {
                    let pod = WorkloadPod::from_json(json).map_err(|error| ApiError::unreadable(&error))?;
                    Ok(pod.filter(|pod| pod.workload == *workload).map(|pod| pod.facts))
                };
                pods = unless_forbidden(operator.list(&PODS, &workload.namespace, &selector(live)?, own_facts).await)?;
            }
        }
        let waits_for_consumer = self.waits_for_consumer(access, &operator, signal, live).await?;
        let class = live["spec"]["storageClassName"].as_str().unwrap_or_default();
        let hide_class = waits_for_consumer
            && unless_forbidden(access.actor.require_access("get", &CLASSES, "", class).await)?.is_none();
        let revision = match pods.as_deref() {
            Some(pods) if needs_revision_hash(live, pods) => self.revision(&operator, live).await?,
            _ => None,
        };
        let mut facts = readiness::VerdictInputs {
            pods: pods.as_deref(),
            revision_hash: revision,
            expected_status: Some(&kind.info.expected_status),
            timing,
            waits_for_first_consumer: waits_for_consumer,
            hide_storage_class: hide_class,
            ..known
        };
        // A user's CEL may take its time, which must not be taken from the other configs on this thread.
        let verdict_for = |facts: &readiness::VerdictInputs| match rule {
            Some(_) => tokio::task::block_in_place(|| evaluate(live, rule, facts)),
            None => evaluate(live, None, facts),
        };
        let mut verdict = verdict_for(&facts);
        // The message may name pods that the config's identity may not see.
        if let Some(workload) = &workload
            && !verdict.message.is_empty()
            && facts.pods.is_some()
            && unless_forbidden(access.actor.require_access("list", &PODS, &workload.namespace, "").await)?.is_none()
        {
            facts.hide_pods = true;
            verdict = verdict_for(&facts);
        }
        let poll = if verdict.readiness == Readiness::Ready { UNWATCHED_POLL } else { UNWATCHED_POLL / 10 };
        let now = Instant::now();
        let recheck_at =
            earlier(are_pods_unwatched.then_some(now + poll), verdict.recheck_after.map(|left| now + left));
        Ok(ReadinessAnswer { verdict, recheck_at })
    }

    async fn revision(&mut self, operator: &ObjectClient, workload: &Value) -> Result<Option<&str>, ApiError> {
        let cache_key = revision_cache_key(workload);
        if self.revision.as_ref().is_none_or(|cached| cached.cache_key != cache_key) {
            let resource = if workload["kind"] == "Deployment" {
                Resource::known("apps/v1", "ReplicaSet", "replicasets", true)
            } else {
                Resource::known("apps/v1", "ControllerRevision", "controllerrevisions", true)
            };
            let namespace = workload["metadata"]["namespace"].as_str().unwrap_or_default();
            let children = unless_forbidden(operator.list_values(&resource, namespace, &selector(workload)?).await)?;
            let hash = children.and_then(|children| current_revision_hash(workload, &children));
            self.revision = hash.map(|hash| CachedRevision { cache_key, hash });
        }
        Ok(self.revision.as_ref().map(|cached| cached.hash.as_str()))
    }

    async fn waits_for_consumer(
        &mut self,
        access: &TargetAccess,
        operator: &ObjectClient,
        signal: &Arc<ChangeSignal>,
        claim: &Value,
    ) -> Result<bool, ApiError> {
        let is_pending = claim["apiVersion"] == "v1"
            && claim["kind"] == "PersistentVolumeClaim"
            && claim["status"]["phase"] == "Pending";
        let name = claim["spec"]["storageClassName"].as_str().unwrap_or_default();
        if !is_pending || name.is_empty() {
            self.class = None;
            return Ok(false);
        }
        let key = CLASSES.key("", name);
        let tracked = self.class.insert(access.cache.track(&CLASSES, &key, signal));
        let Some(class) = unless_forbidden(tracked.read(operator, &key, ReadFrom::Cache).await)?.flatten() else {
            return Ok(false);
        };
        Ok(parse_object(&CLASSES, class.json.text())?["volumeBindingMode"] == "WaitForFirstConsumer")
    }
}
