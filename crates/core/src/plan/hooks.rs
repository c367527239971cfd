//! Which hooks a revision runs, and in which order. [`object`](super::object) decides for each one.
//!
//! The events that are due are stored with the revision before any hook is written, and an event is removed only once
//! all its hooks have finished. Until then no finished hook is deleted, and each is annotated with its run. So after a
//! crash the hooks themselves show how far the event has come.

use super::{desired::Desired, inventory::ResolvedObject, pods::may_have_pods};
use crate::{
    api::{HookEvent, Revision},
    model::{Outcome, Severity, Stall},
};

/// Returns the hooks of the event, in the order in which they run. Hooks of one weight run by name in Helm, and by stage
/// first in Argo CD.
pub fn order<'a>(event: HookEvent, objects: &'a [ResolvedObject<'a>]) -> Vec<&'a ResolvedObject<'a>> {
    let mut hooks: Vec<_> = objects.iter().filter(|object| runs_at(object, event)).collect();
    hooks.sort_by_key(|ResolvedObject { desired, key, .. }| {
        let hook = desired.hook.as_ref()?;
        let stage_before_name = if hook.is_helm_hook { None } else { Some(desired.stage) };
        Some((hook.weight, stage_before_name, &key.name, desired.stage))
    });
    hooks
}

/// Returns whether the object is a hook of this event.
pub fn runs_at(object: &ResolvedObject, event: HookEvent) -> bool {
    object.desired.hook.as_ref().is_some_and(|hook| hook.events.contains(&event))
}

/// Returns the new Namespaces that these hooks are in. They are the only objects that are applied before the pre hooks.
pub fn new_namespaces_of<'a>(
    hooks: &[&ResolvedObject],
    objects: &'a [ResolvedObject<'a>],
) -> Vec<&'a ResolvedObject<'a>> {
    let is_new_manifest = |object: &&ResolvedObject| {
        object.desired.hook.is_none()
            && object.desired.role().is_none()
            && object.previous.is_none_or(|entry| entry.applied.is_none())
    };
    let holds_a_hook = |object: &&ResolvedObject| {
        object.key.of.is("", "Namespace") && hooks.iter().any(|hook| hook.key.namespace == object.key.name)
    };
    objects.iter().filter(holds_a_hook).filter(is_new_manifest).collect()
}

/// What a revision does to the cluster. This decides which hooks it runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Install,
    Upgrade,
    /// The revision takes over objects that already exist, and changes nothing.
    Adoption,
}

/// Returns the purpose of a first revision, from the outcomes of its ordinary objects in a pass that held back every
/// edit. Returns `None` while it depends on an object that could not be compared.
pub fn first_purpose(outcomes: &[&Outcome]) -> Option<Purpose> {
    if outcomes.is_empty() {
        return Some(Purpose::Install);
    }
    if !outcomes.iter().copied().any(would_change) {
        return if outcomes.iter().copied().any(is_unknown) { None } else { Some(Purpose::Adoption) };
    }
    let is_workload = |outcome: &&Outcome| outcome.record.key.of.is_built_in() && may_have_pods(&outcome.record.key.of);
    let workloads: Vec<_> = outcomes.iter().copied().filter(is_workload).collect();
    let was_installed = if workloads.is_empty() {
        // An object with the config's stamp shows that the config has lost its status or was renamed.
        outcomes.iter().any(|outcome| outcome.record.origin.is_some())
    } else {
        workloads.iter().copied().any(exists)
    };
    if was_installed {
        return Some(Purpose::Upgrade);
    }
    let evidence = if workloads.is_empty() { outcomes } else { &workloads };
    if evidence.iter().copied().any(is_unknown) { None } else { Some(Purpose::Install) }
}

fn exists(outcome: &Outcome) -> bool {
    outcome.record.uid.is_some() || outcome.finding.is_done()
}

/// Returns whether an error kept the object from being compared.
fn is_unknown(outcome: &Outcome) -> bool {
    match outcome.finding.severity {
        Some(Severity::Stalling(stall)) => matches!(stall, Stall::Conflict | Stall::Forbidden),
        Some(Severity::Stale | Severity::Transient) => true,
        None => false,
    }
}

fn would_change(outcome: &Outcome) -> bool {
    !is_unknown(outcome) && (!exists(outcome) || !outcome.finding.drift.is_empty())
}

/// Returns the purpose of the revision after `last`. If an install never got past its pre hooks, this is still an
/// install.
pub fn later_purpose(last: &Revision) -> Purpose {
    if last.hooks.contains(&HookEvent::PreInstall) { Purpose::Install } else { Purpose::Upgrade }
}

/// Returns the events that have hooks to run. If a revision was superseded before its post-install hooks ran, the next
/// one runs them.
pub fn due(desired: &Desired, purpose: Purpose, last: Option<&Revision>) -> Vec<HookEvent> {
    let is_installing = last.is_some_and(|last| last.hooks.contains(&HookEvent::PostInstall));
    let events: &[_] = match purpose {
        Purpose::Adoption => &[],
        Purpose::Install => &[HookEvent::PreInstall, HookEvent::PostInstall],
        Purpose::Upgrade if is_installing => &[HookEvent::PreUpgrade, HookEvent::PostInstall],
        Purpose::Upgrade => &[HookEvent::PreUpgrade, HookEvent::PostUpgrade],
    };
    let hooks = || desired.objects.iter().filter_map(|object| object.hook.as_ref());
    let has_hooks = |event: &HookEvent| hooks().any(|hook| hook.events.contains(event));
    events.iter().copied().filter(has_hooks).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::{Drift, Origin},
        model::{Error, Finding, ObjectKey, Record},
        plan::{
            fixtures::{desired, owned, record},
            inventory::resolve_objects,
        },
    };

    fn hook(kind: &str, name: &str, annotations: Value) -> Value {
        let api_version = if kind == "Job" { "batch/v1" } else { "v1" };
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "annotations": annotations}})
    }

    #[test]
    fn hooks_run_by_weight_and_then_in_the_order_of_their_tool() {
        let helm = |kind, name, weight: &str| {
            hook(kind, name, json!({"helm.sh/hook": "pre-upgrade", "helm.sh/hook-weight": weight}))
        };
        let argo = |kind, name| hook(kind, name, json!({"argocd.argoproj.io/hook": "PreSync"}));
        for (resources, expected) in [
            (json!([helm("Job", "a", "10"), helm("Job", "b", "9"), helm("Job", "c", "-1")]), "Job c, Job b, Job a"),
            (json!([helm("Job", "b", ""), helm("Secret", "b", "0"), helm("Job", "a", "0")]), "Job a, Secret b, Job b"),
            (json!([argo("Job", "a"), argo("Secret", "b"), hook("Job", "c", json!({}))]), "Secret b, Job a"),
        ] {
            let desired = desired(json!({"hooks": true, "resources": resources}));
            let objects = resolve_objects(&desired, &[], |_| Some(true)).listed;
            let order = order(HookEvent::PreUpgrade, &objects);
            let names: Vec<_> = order.iter().map(|hook| format!("{} {}", hook.key.of.kind, hook.key.name)).collect();
            assert_eq!(names.join(", "), expected);
        }
    }

    #[test]
    fn a_first_revision_is_an_install_unless_it_adopts_a_workload_or_changes_nothing() {
        let workload = Record { key: ObjectKey::new("apps/v1", "Deployment", "n", "a"), ..owned("a", Origin::Adopted) };
        let same = |record: &Record| Outcome::new(record.clone(), Finding::pending(""));
        let changed = |record: &Record| {
            Outcome::new(record.clone(), Finding { drift: [Drift::default()].into(), ..Finding::default() })
        };
        let failed = |record: &Record, severity: Severity| {
            Outcome::new(record.clone(), Finding::default().failed(Error::new(severity, "")))
        };
        let map = Record { origin: None, ..owned("b", Origin::Adopted) };
        let (own_map, missing) = (owned("b", Origin::Created), same(&record("c")));
        let unread_workload = Record { uid: None, origin: None, ..workload.clone() };
        for (outcomes, expected) in [
            (vec![], Some(Purpose::Install)),
            (vec![same(&map), missing.clone()], Some(Purpose::Install)),
            (vec![changed(&map)], Some(Purpose::Install)),
            (vec![changed(&own_map)], Some(Purpose::Upgrade)),
            (vec![same(&own_map), same(&unread_workload)], Some(Purpose::Install)),
            (vec![same(&workload), missing.clone()], Some(Purpose::Upgrade)),
            (vec![changed(&workload)], Some(Purpose::Upgrade)),
            (vec![same(&workload), same(&map)], Some(Purpose::Adoption)),
            (vec![failed(&workload, Stall::Conflict.into()), same(&map)], None),
            (vec![failed(&unread_workload, Severity::Transient), missing], None),
            (vec![changed(&workload), failed(&map, Stall::Conflict.into())], Some(Purpose::Upgrade)),
        ] {
            assert_eq!(first_purpose(&Vec::from_iter(&outcomes)), expected, "{outcomes:?}");
        }
    }

    #[test]
    fn an_install_that_was_superseded_is_finished_by_the_next_revision() {
        use HookEvent::*;
        let all = hook("Job", "a", json!({"helm.sh/hook": "pre-install,post-install,pre-upgrade,post-upgrade"}));
        let desired = desired(json!({"hooks": true, "resources": [all]}));
        for (left, expected) in [
            (vec![], [PreUpgrade, PostUpgrade]),
            (vec![PreInstall, PostInstall], [PreInstall, PostInstall]),
            (vec![PostInstall], [PreUpgrade, PostInstall]),
        ] {
            let last = Revision { hooks: left, ..Revision::default() };
            assert_eq!(due(&desired, later_purpose(&last), Some(&last)), expected);
        }
    }
}
