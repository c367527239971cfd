//! The facts of each pod that readiness needs, by the workload that owns the pod.

use std::{collections::HashMap, sync::Arc};

use desiredconfig_core::readiness::{PodFacts, WorkloadId};

use super::name_hash::NameHash;
use crate::cluster::signal::{ChangeSignal, remove_once};

#[derive(Default)]
pub struct PodIndex {
    by_workload: HashMap<WorkloadId, WorkloadPods>,
    /// The workload of each pod, by the short hash of the pod's name. Adoption and orphaning change it.
    workload_of_pod: HashMap<u64, Arc<WorkloadId>>,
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

    /// Returns `None` for a workload that has neither a pod nor a reader.
    pub fn facts(&self, workload: &WorkloadId) -> Option<&[PodFacts]> {
        Some(&self.by_workload.get(workload)?.facts)
    }

    /// Records a pod, and calls `raise` with the readers of each workload for which that changes anything. `current` is
    /// `None` for a pod that was deleted or belongs to no workload.
    pub(super) fn record(
        &mut self,
        hash: NameHash,
        name: &str,
        current: Option<(WorkloadId, PodFacts)>,
        raise: impl Fn(&[Arc<ChangeSignal>]),
    ) {
        let previous_workload = self.workload_of_pod.get(&hash.short).map(Arc::as_ref);
        let current_workload = current.as_ref().map(|(workload, _)| workload);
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

        let Some((workload, facts)) = current else { return };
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
        self.by_workload.retain(|_, pods| !pods.signals.is_empty());
        for pods in self.by_workload.values_mut() {
            pods.facts.clear();
        }
    }

    pub(super) fn signals(&self) -> impl Iterator<Item = &Arc<ChangeSignal>> {
        self.by_workload.values().flat_map(|pods| &pods.signals)
    }
}
