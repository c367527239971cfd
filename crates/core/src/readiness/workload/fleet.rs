//! A workload's pods, told apart by revision, and the part of a message that names those in the way.

use std::{num::NonZeroU32, ops::Range};

use crate::readiness::{
    context::Context,
    owner::WorkloadKind,
    pods::PodFacts,
    status::Object,
    verdict::{Verdict, digest},
};

pub(super) const SURPLUS: &str = "waiting for surplus pods to go";
/// How many pods or nodes a message names.
const NAMED: usize = 3;
/// The API server counts the edits of a DaemonSet's template here. Despite the name, its controller relies on it.
const TEMPLATE_GENERATION: &str = "/metadata/annotations/deprecated.daemonset.template.generation";

/// The pods that may still run something, less those of a deleted workload of the same name.
pub(super) fn running<'a>(object: Object, pods: &'a [PodFacts]) -> impl Iterator<Item = &'a PodFacts> + use<'a> {
    let uid = digest(object.text("/metadata/uid"));
    pods.iter().filter(move |pod| !pod.finished && pod.owner.is_none_or(|owner| owner.get() == uid))
}

pub(super) struct Fleet<'a> {
    /// Of another revision, and due to be replaced.
    pub old: Vec<&'a PodFacts>,
    /// All the others.
    pub kept: Vec<&'a PodFacts>,
    pub knows_revision: bool,
    template_generation: Option<NonZeroU32>,
    by_node: bool,
    hidden: bool,
}

impl<'a> Fleet<'a> {
    /// `held` is the ordinals that a StatefulSet's partition keeps on their old revision.
    pub fn new(object: Object, context: &Context<'a>, revision: Option<&str>, held: Range<u64>) -> Self {
        let current = revision.filter(|revision| !revision.is_empty()).map(digest);
        let is_held = |pod: &PodFacts| ordinal(pod).is_some_and(|ordinal| held.contains(&ordinal));
        let by_node = WorkloadKind::of(object) == Some(WorkloadKind::DaemonSet);
        let template_generation = object.text(TEMPLATE_GENERATION).parse().ok().filter(|_| by_node);
        // After a rollback only the hash matches. After an upgrade that changes the hash, only the generation does.
        let is_old = |pod: &PodFacts| {
            current.is_some_and(|current| pod.revision != current) && !is_made_from(pod, template_generation)
        };
        let (old, kept) =
            running(object, context.pods.unwrap_or_default()).partition(|pod| is_old(pod) && !is_held(pod));
        Self { old, kept, knows_revision: current.is_some(), template_generation, by_node, hidden: context.hide_pods }
    }

    /// Without the revision there is no telling which pods are old, but of two revisions one must be.
    pub fn is_mixed(&self) -> bool {
        let first = self.kept.first().map(|pod| pod.revision);
        !self.knows_revision
            && self.kept.iter().any(|pod| Some(pod.revision) != first)
            && !self.kept.iter().all(|pod| is_made_from(pod, self.template_generation))
    }

    /// The verdict while these pods, or others that only the counters show, are more than the manifest declares.
    pub fn surplus(&self, pods: &[&PodFacts]) -> Verdict {
        let verdict = Verdict::progressing(SURPLUS);
        if self.hidden {
            return verdict;
        }
        let why = |pod: &PodFacts| if pod.terminating { "still terminating" } else { "still running" };
        verdict.and(&name_some(pods.iter().map(|pod| (0, self.label(pod), why(pod))).collect())).at(pods.len())
    }

    /// The verdict once the counters are complete.
    pub fn veto(&self) -> Verdict {
        let message = match self.old.len() {
            0 if !self.is_mixed() => return Verdict::ready(),
            count if count == 0 || self.hidden => "waiting for old pods to go".to_owned(),
            1 => "1 old pod remains".to_owned(),
            count => format!("{count} old pods remain"),
        };
        self.explain_all(Verdict::progressing(message))
    }

    /// Names the pods that hold the rollout up. Old pods that only await their turn are not among them.
    pub fn explain(&self, verdict: Verdict) -> Verdict {
        self.describe(verdict, false)
    }

    /// Names every old pod too, for when no turn is going to come.
    pub fn explain_all(&self, verdict: Verdict) -> Verdict {
        self.describe(verdict, true)
    }

    fn describe(&self, verdict: Verdict, every_old_pod: bool) -> Verdict {
        if self.hidden {
            return verdict;
        }
        let unready = self.kept.iter().filter(|pod| !pod.ready && !pod.terminating);
        let unready = unready.map(|pod| (0, self.label(pod), pod.cause.as_deref().unwrap_or("not ready")));
        let old = self.old.iter().filter_map(|pod| match (pod.terminating, pod.ready) {
            (true, _) => Some((1, self.label(pod), "old pod still terminating")),
            (false, false) => Some((2, self.label(pod), "old pod not ready")),
            (false, true) => every_old_pod.then(|| (3, self.label(pod), "old pod still running")),
        });
        verdict.and(&name_some(unready.chain(old).collect())).at(self.old.len())
    }

    fn label(&self, pod: &PodFacts) -> String {
        match (&*pod.node, self.by_node) {
            ("", _) => pod.name.to_string(),
            (node, true) => node.to_owned(),
            (node, false) => format!("{} on {node}", pod.name),
        }
    }
}

/// The first few of these, each a rank, a pod or node, and its cause.
fn name_some(mut blockers: Vec<(u8, String, &str)>) -> String {
    blockers.sort_unstable();
    let mut named: Vec<_> = blockers.iter().take(NAMED).map(|(_, who, why)| format!("{who}: {why}")).collect();
    if blockers.len() > NAMED {
        named.push(format!("and {} more", blockers.len() - NAMED));
    }
    named.join(", ")
}

fn is_made_from(pod: &PodFacts, template_generation: Option<NonZeroU32>) -> bool {
    template_generation.is_some() && pod.template_generation == template_generation
}

/// A StatefulSet's pods are named after their ordinals.
pub(super) fn ordinal(pod: &PodFacts) -> Option<u64> {
    pod.name.rsplit_once('-')?.1.parse().ok()
}
