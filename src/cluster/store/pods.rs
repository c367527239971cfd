//! The facts of each pod that readiness needs, by the workload that owns the pod.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::readiness::{PodFacts, WorkloadId, WorkloadPod};

use super::name_hash::NameHash;
use crate::cluster::signal::{ChangeSignal, remove_once};

#[derive(Default)]
pub struct PodIndex {
    by_workload: HashMap<WorkloadId, WorkloadPods>,
    /// The workload of each pod, by the short hash of the pod's name. Adoption and orphaning change it.
    workload_of_pod: HashMap<u64, Arc<WorkloadId>>,
    /// The short hashes of the pods that do not parse. Any workload may own one of them.
    unreadable: HashSet<u64>,
}

/// One workload's pods and their readers.
#[derive(Default)]
struct WorkloadPods {
    facts: Vec<PodFacts>,
    signals: Vec<Arc<ChangeSignal>>,
}

impl WorkloadPods {
    fn is_unused(&self) -> bool {
        self.facts.is_empty() && self.signals.is_empty()
    }
}

impl PodIndex {
    pub fn add_reader(&mut self, workload: WorkloadId, signal: Arc<ChangeSignal>) {
        self.by_workload.entry(workload).or_default().signals.push(signal);
    }

    pub fn remove_reader(&mut self, workload: &WorkloadId, signal: &ChangeSignal) {
        let Some(pods) = self.by_workload.get_mut(workload) else { return };
        remove_once(&mut pods.signals, signal);
        if pods.is_unused() {
            self.by_workload.remove(workload);
        }
    }

    /// Returns `None` for a workload that has neither a pod nor a reader, and while any pod does not parse. The caller
    /// then lists the workload's own pods.
    pub fn facts(&self, workload: &WorkloadId) -> Option<&[PodFacts]> {
        if !self.unreadable.is_empty() {
            return None;
        }
        Some(&self.by_workload.get(workload)?.facts)
    }

    /// Records a pod, and calls `raise` with the readers of each workload for which that changes anything. `current` is
    /// `None` for a pod that was deleted or belongs to no workload.
    pub(super) fn record(
        &mut self,
        hash: NameHash,
        name: &str,
        current: Result<Option<WorkloadPod>, serde_json::Error>,
        raise: impl Fn(&[Arc<ChangeSignal>]),
    ) {
        let is_readability_changed =
            if current.is_err() { self.unreadable.insert(hash.short) } else { self.unreadable.remove(&hash.short) };
        if is_readability_changed {
            self.by_workload.values().for_each(|pods| raise(&pods.signals));
        }
        let Ok(current) = current else { return };

        let previous_workload = self.workload_of_pod.get(&hash.short).map(Arc::as_ref);
        let current_workload = current.as_ref().map(|pod| &pod.workload);
        if previous_workload != current_workload
            && let Some(previous) = self.workload_of_pod.remove(&hash.short)
            && let Some(pods) = self.by_workload.get_mut(&previous)
        {
            pods.facts.retain(|pod| &*pod.name != name);
            raise(&pods.signals);
            if pods.is_unused() {
                self.by_workload.remove(&previous);
            }
        }

        let Some(WorkloadPod { workload, facts }) = current else { return };
        self.workload_of_pod.entry(hash.short).or_insert_with(|| workload.clone().into());
        let pods = self.by_workload.entry(workload).or_default();
        match pods.facts.iter_mut().find(|pod| pod.name == facts.name) {
            Some(known) if *known == facts => return,
            Some(known) => *known = facts,
            None => pods.facts.push(facts),
        }
        raise(&pods.signals);
    }

    /// Forgets every pod, and keeps the readers.
    pub(super) fn clear(&mut self) {
        self.workload_of_pod.clear();
        self.unreadable.clear();
        self.by_workload.retain(|_, pods| !pods.signals.is_empty());
        for pods in self.by_workload.values_mut() {
            pods.facts.clear();
        }
    }

    pub(super) fn signals(&self) -> impl Iterator<Item = &Arc<ChangeSignal>> {
        self.by_workload.values().flat_map(|pods| &pods.signals)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_workload_has_known_pods_while_one_pod_does_not_parse() {
        let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "app", "controller": true});
        let pod = json!({"metadata": {"name": "a", "ownerReferences": [owner]}}).to_string();
        let workload = WorkloadPod::from_json(&pod).unwrap().unwrap().workload;
        let hash = |short| NameHash { short, rest: 0 };
        let mut index = PodIndex::default();
        index.record(hash(1), "a", WorkloadPod::from_json(&pod), |_| {});
        index.record(hash(2), "b", WorkloadPod::from_json(r#"{"status": 1}"#), |_| {});
        assert_eq!(index.facts(&workload), None);
        index.record(hash(2), "b", Ok(None), |_| {});
        assert_eq!(index.facts(&workload).map(<[_]>::len), Some(1));
    }
}
