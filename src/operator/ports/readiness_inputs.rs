//! Gathers what a readiness verdict needs beyond the object: a workload's pods and revision, a claim's class.

use std::{
    sync::{Arc, LazyLock},
    time::Instant,
};

use desiredconfig_core::{
    api::Readiness,
    pass::{
        UNWATCHED_POLL,
        ports::{ReadinessAnswer, ReadinessQuery},
    },
    readiness::{
        self, WorkloadId, WorkloadPod, current_revision_hash, evaluate, needs_pods, needs_revision_hash,
        revision_cache_key,
    },
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::Value;

use super::context::Context;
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
    /// The workload's current revision, after the [`revision_key`] that it was read for.
    revision: Option<(u64, String)>,
    class: Option<TrackedObject>,
}

/// A right that the operator lacks leaves a fact unknown. Any other failure must not pass for that.
fn unless_forbidden<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.code == 403 => Ok(None),
        other => other.map(Some),
    }
}

fn selector(workload: &Value) -> String {
    let selector = LabelSelector::deserialize(&workload["spec"]["selector"]).ok();
    selector.and_then(|selector| Selector::try_from(selector).ok()).unwrap_or_default().to_string()
}

impl ReadinessInputs {
    pub(super) async fn judge(
        &mut self,
        context: &Context<'_>,
        signal: &Arc<ChangeSignal>,
        query: ReadinessQuery<'_>,
    ) -> Result<ReadinessAnswer, ApiError> {
        let ReadinessQuery { kind, live, rule, context: known } = query;
        let operator = context.operator();
        let workload = if needs_pods(live) { WorkloadId::from_object(live) } else { None };
        let mut pods = None;
        let mut are_pods_unwatched = false;
        if let Some(workload) = &workload {
            let tracked =
                self.pods.get_or_insert_with(|| context.shared.cache.track_pods(&PODS, workload.clone(), signal));
            pods = tracked.facts().await;
            if pods.is_none() {
                are_pods_unwatched = true;
                let own_facts = |_: &str, json: &str| match WorkloadPod::from_json(json) {
                    Ok(pod) => pod.filter(|pod| pod.workload == *workload).map(|pod| Ok(pod.facts)),
                    Err(error) => Some(Err(ApiError::unreadable(&error))),
                };
                let listed = operator.list(&PODS, &workload.namespace, &selector(live), own_facts).await;
                pods = unless_forbidden(listed.and_then(|pods| pods.into_iter().collect::<Result<Vec<_>, _>>()))?;
            }
        }
        let waits_for_consumer = self.waits_for_consumer(context, &operator, signal, live).await?;
        let class = live["spec"]["storageClassName"].as_str().unwrap_or_default();
        let hide_class = waits_for_consumer
            && unless_forbidden(context.actor.require_access("get", &CLASSES, "", class).await)?.is_none();
        let revision = match pods.as_deref() {
            Some(pods) if needs_revision_hash(live, pods) => self.revision(&operator, live).await?,
            _ => None,
        };
        let mut facts = readiness::VerdictInputs {
            pods: pods.as_deref(),
            revision_hash: revision,
            expects_ready_condition: kind.info.expects_ready_condition,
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
        // The message may tell of pods that the config's identity may not see.
        if let Some(workload) = &workload
            && !verdict.message.is_empty()
            && facts.pods.is_some()
            && unless_forbidden(context.actor.require_access("list", &PODS, &workload.namespace, "").await)?.is_none()
        {
            facts.hide_pods = true;
            verdict = verdict_for(&facts);
        }
        let poll = if verdict.readiness == Readiness::Ready { UNWATCHED_POLL } else { UNWATCHED_POLL / 10 };
        Ok(ReadinessAnswer { verdict, recheck_at: are_pods_unwatched.then(|| Instant::now() + poll) })
    }

    async fn revision(&mut self, operator: &ObjectClient, workload: &Value) -> Result<Option<&str>, ApiError> {
        let of = revision_cache_key(workload);
        if self.revision.as_ref().is_none_or(|(known, _)| *known != of) {
            let children = match workload["kind"] == "Deployment" {
                true => Resource::known("apps/v1", "ReplicaSet", "replicasets", true),
                false => Resource::known("apps/v1", "ControllerRevision", "controllerrevisions", true),
            };
            let namespace = workload["metadata"]["namespace"].as_str().unwrap_or_default();
            let listed = operator
                .list(&children, namespace, &selector(workload), |_, json| parse_object(&children, json).ok())
                .await;
            let revision = unless_forbidden(listed)?.and_then(|children| current_revision_hash(workload, &children));
            self.revision = revision.map(|revision| (of, revision));
        }
        Ok(self.revision.as_ref().map(|(_, revision)| revision.as_str()))
    }

    async fn waits_for_consumer(
        &mut self,
        context: &Context<'_>,
        operator: &ObjectClient,
        signal: &Arc<ChangeSignal>,
        claim: &Value,
    ) -> Result<bool, ApiError> {
        let is_pending = claim["apiVersion"] == "v1"
            && claim["kind"] == "PersistentVolumeClaim"
            && claim["status"]["phase"] == "Pending";
        let Some(name) = claim["spec"]["storageClassName"].as_str().filter(|name| is_pending && !name.is_empty())
        else {
            self.class = None;
            return Ok(false);
        };
        let key = CLASSES.key("", name);
        let tracked = self.class.insert(context.shared.cache.track(&CLASSES, &key, signal));
        let class = unless_forbidden(tracked.read(operator, &key, false).await)?.flatten();
        Ok(class
            .and_then(|class| class.json.parse().ok())
            .is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer"))
    }
}
