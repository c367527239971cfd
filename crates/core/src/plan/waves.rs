//! The order in which listed objects are written: wave by wave, and within a wave stage by stage.

use std::{collections::BTreeMap, fmt};

use super::{desired::Desired, inventory::ResolvedObject, stage::Stage};
use crate::model::{Finding, Findings, Hold};

/// The objects of each wave by stage. The only hooks among them are due `Sync` hooks. A wave may have nothing but `waitFor` entries.
pub type Schedule<'a> = BTreeMap<i32, BTreeMap<Stage, Vec<&'a ResolvedObject<'a>>>>;

pub fn schedule<'a>(objects: &'a [ResolvedObject<'a>], desired: &Desired) -> Schedule<'a> {
    let waves_of_waits = desired.waits.iter().map(|wait| wait.wave).chain(desired.broken_waves.iter().copied());
    let mut waves: Schedule = waves_of_waits.map(|wave| (wave, BTreeMap::new())).collect();
    for object in objects.iter().filter(|object| object.desired.hook.is_none() || object.run_in_wave.is_some()) {
        waves.entry(object.desired.directives.wave).or_default().entry(object.desired.stage).or_default().push(object);
    }
    waves
}

/// Why a first apply or an edit has to wait. A correction never does.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Gate {
    /// An entry of `dependsOn` is not met.
    Dependencies,
    /// The target namespace is missing, and could not be created.
    Namespace,
    /// This lower wave is not ready.
    Wave(i32),
    /// A webhook or an API service waits for the custom resources of its wave, whose CRD is not served yet.
    CustomResources,
    /// The workload's pods use a ConfigMap or Secret whose edit has not been written. They would start with the old data.
    Settings,
    /// A newer spec is waiting.
    Superseded,
    /// A hook that comes before the object has not finished.
    Hooks,
    /// A post hook waits for the ordinary objects to be ready.
    OtherObjects,
    /// The objects of a first revision are only compared, to learn which hooks it runs.
    FirstComparison,
    /// The objects of a change are only compared, to learn whether it must wait. This holds back corrections too.
    Trial,
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dependencies => f.write_str("waiting for dependsOn"),
            Self::Namespace => f.write_str("waiting for the target namespace"),
            Self::Wave(wave) => write!(f, "waiting for wave {wave}"),
            Self::CustomResources => f.write_str("waiting for the custom resources of its wave"),
            Self::Hooks | Self::FirstComparison => f.write_str("waiting for the hooks that come first"),
            Self::OtherObjects => f.write_str("waiting for the other objects to be ready"),
            Self::Settings => f.write_str("waiting for the ConfigMaps and Secrets that its pods use"),
            Self::Trial => f.write_str("waiting for an approval or a window"),
            Self::Superseded => f.write_str("the spec has changed again"),
        }
    }
}

impl Gate {
    /// Returns the gate of the lowest wave.
    pub fn first(dependencies_hold: bool) -> Option<Self> {
        if dependencies_hold { None } else { Some(Self::Dependencies) }
    }

    /// Returns the gate of one stage. `so_far` has the findings of the earlier stages of its wave.
    pub fn of_stage<'a>(
        wave_gate: Option<Self>,
        stage: Stage,
        so_far: impl IntoIterator<Item = &'a Finding>,
    ) -> Option<Self> {
        if wave_gate.is_some() || stage != Stage::ApiExtensions {
            return wave_gate;
        }
        let waits_for_crd = so_far.into_iter().any(|finding| finding.hold == Some(Hold::CrdNotServed));
        if waits_for_crd { Some(Self::CustomResources) } else { None }
    }

    /// Returns the gate of the post hooks. `first` is the gate of the lowest wave, and `findings` has all objects but
    /// the hooks.
    pub fn of_post_hooks(first: Option<Self>, findings: &Findings) -> Option<Self> {
        // A wait for another config has no time limit, and must not hold up this config's hooks.
        let waits_for_move = findings.outcomes.iter().any(|outcome| outcome.finding.hold == Some(Hold::Move));
        let lets_hooks_run = |finding: &Finding| {
            finding.is_done() || (waits_for_move && matches!(finding.hold, Some(Hold::Move | Hold::RemovalOrder)))
        };
        let is_ready = findings.problems.is_empty()
            && findings.waiting.is_empty()
            && findings.outcomes.iter().all(|outcome| lets_hooks_run(&outcome.finding));
        if first.is_some() || is_ready { first } else { Some(Self::OtherObjects) }
    }

    /// Returns the gate of the next wave, given this wave's gate and findings and whether its `waitFor` entries are
    /// met.
    pub fn after<'a>(
        wave_gate: Option<Self>,
        wave: i32,
        waits_hold: bool,
        findings: impl IntoIterator<Item = &'a Finding>,
    ) -> Option<Self> {
        if wave_gate.is_some() {
            return wave_gate;
        }
        let is_wave_done = waits_hold && findings.into_iter().all(Finding::is_done);
        if is_wave_done { None } else { Some(Self::Wave(wave)) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::{Readiness, SyncState},
        plan::{fixtures::desired, inventory::resolve_objects},
    };

    #[test]
    fn objects_are_written_by_wave_and_then_by_what_needs_what() {
        let object = |api_version: &str, kind: &str, wave: i32| {
            json!({"apiVersion": api_version, "kind": kind,
                   "metadata": {"name": "a", "annotations": {"desiredconfig.dev/wave": wave.to_string()}}})
        };
        let desired = desired(json!({
            "resources": [
                object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", 0),
                object("apps/v1", "Deployment", 0),
                object("rbac.authorization.k8s.io/v1", "RoleBinding", 0),
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "type": "kubernetes.io/service-account-token"}),
                object("v1", "ServiceAccount", 0),
                object("v1", "Namespace", 0),
                object("batch/v1", "Job", -1),
            ],
            "waitFor": [{"apiVersion": "v1", "kind": "Secret", "name": "a", "wave": 7}],
        }));
        let objects = resolve_objects(&desired, &[], |_| Some(true)).listed;
        let kinds = |stages: &BTreeMap<_, Vec<&ResolvedObject>>| {
            stages.values().flatten().map(|object| object.key.of.kind.to_string()).collect::<Vec<_>>().join(" ")
        };
        let order: Vec<_> = schedule(&objects, &desired).iter().map(|(wave, stages)| (*wave, kinds(stages))).collect();
        let zero = "Namespace ServiceAccount RoleBinding Secret Deployment ValidatingWebhookConfiguration";
        assert_eq!(order, [(-1, "Job".into()), (0, zero.into()), (7, String::new())]);
    }

    #[test]
    fn a_wave_opens_the_next_only_when_all_of_it_is_ready() {
        let with = |sync, readiness, hold| Finding { readiness, hold, ..Finding::new(sync, "") };
        let closed = Some(Gate::Wave(3));
        for (about, before, waits_hold, finding, expected) in [
            ("ready", None, true, Finding::done(""), None),
            ("drifted but ready", None, true, with(SyncState::Drifted, Readiness::Ready, Some(Hold::Mode)), None),
            ("rolling", None, true, with(SyncState::InSync, Readiness::Progressing, None), closed),
            ("missing", None, true, with(SyncState::Missing, Readiness::Ready, None), closed),
            ("its edit is paused", None, true, with(SyncState::Drifted, Readiness::Ready, Some(Hold::Pause)), closed),
            ("waitFor does not hold", None, false, Finding::done(""), closed),
            ("the first cause stays", Gate::first(false), false, Finding::default(), Some(Gate::Dependencies)),
        ] {
            assert_eq!(Gate::after(before, 3, waits_hold, [&finding]), expected, "{about}");
        }
    }

    #[test]
    fn only_webhooks_wait_for_the_custom_resources_of_their_wave() {
        let without_crd = Finding { hold: Some(Hold::CrdNotServed), ..Finding::default() };
        assert_eq!(Gate::of_stage(None, Stage::ApiExtensions, [&without_crd]), Some(Gate::CustomResources));
        assert_eq!(Gate::of_stage(None, Stage::ApiExtensions, [&Finding::default()]), None);
        assert_eq!(Gate::of_stage(None, Stage::Main, [&without_crd]), None);
    }
}
