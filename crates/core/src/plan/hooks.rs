//! Which hooks a revision runs, and in which order. [`object`](super::object) decides for each one.
//!
//! The events that are due are stored with the revision before any hook is written, and one is struck off only once all
//! its hooks have finished. Until then no finished hook is deleted, and each says which run it is of. So after a crash
//! the hooks themselves tell how far the event has come.

use super::{desired::Desired, inventory::ResolvedObject, pods::may_have_pods};
use crate::{
    api::{HookEvent, Revision},
    model::{Outcome, Severity, Stall},
};

/// The hooks of the event, which run one after the other.
pub fn order<'a>(event: HookEvent, members: &'a [ResolvedObject<'a>]) -> Vec<&'a ResolvedObject<'a>> {
    let mut hooks: Vec<_> = members.iter().filter(|member| runs_at(member, event)).collect();
    hooks.sort_by_key(|ResolvedObject { desired: item, key, .. }| {
        item.hook
            .as_ref()
            .map(|hook| (hook.weight, Some(item.stage).filter(|_| !hook.is_helm_hook), &key.name, item.stage))
    });
    hooks
}

pub fn runs_at(member: &ResolvedObject, event: HookEvent) -> bool {
    member.desired.hook.as_ref().is_some_and(|hook| hook.events.contains(&event))
}

/// The new Namespaces that these hooks live in. Nothing else of a revision comes before its pre hooks.
pub fn new_namespaces_of<'a>(
    hooks: &[&ResolvedObject],
    members: &'a [ResolvedObject<'a>],
) -> Vec<&'a ResolvedObject<'a>> {
    let is_new =
        |it: &&ResolvedObject| it.desired.role().is_none() && it.previous.is_none_or(|entry| entry.applied.is_none());
    let is_home = |it: &&ResolvedObject| {
        it.key.of.is("", "Namespace") && hooks.iter().any(|hook| hook.key.namespace == it.key.name)
    };
    members.iter().filter(|member| member.desired.hook.is_none()).filter(is_home).filter(is_new).collect()
}

/// What a revision is to the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Install,
    Upgrade,
    /// It takes over what is there already, and changes nothing.
    Adoption,
}

/// Returns the purpose of a first revision, from the outcomes of its ordinary objects in a pass that held back every
/// edit. Returns `None` while it depends on an object that could not be compared.
pub fn first_purpose(outcomes: &[&Outcome]) -> Option<Purpose> {
    let exists = |outcome: &Outcome| outcome.record.uid.is_some() || outcome.finding.is_done();
    let is_unknown = |outcome: &Outcome| match outcome.finding.severity {
        Some(Severity::Stalling(stall)) => matches!(stall, Stall::Conflict | Stall::Forbidden),
        Some(Severity::Stale | Severity::Transient) => true,
        None => false,
    };
    let is_changed =
        |outcome: &Outcome| !is_unknown(outcome) && (!exists(outcome) || !outcome.finding.drift.is_empty());
    let any = |outcomes: &[&Outcome], test: &dyn Fn(&Outcome) -> bool| outcomes.iter().any(|outcome| test(outcome));
    let is_workload = |outcome: &&Outcome| outcome.record.key.of.is_built_in() && may_have_pods(&outcome.record.key.of);
    let workloads: Vec<_> = outcomes.iter().copied().filter(is_workload).collect();

    if outcomes.is_empty() {
        return Some(Purpose::Install);
    }
    if !any(outcomes, &is_changed) {
        return if any(outcomes, &is_unknown) { None } else { Some(Purpose::Adoption) };
    }
    // With no workload to go by, an object with the config's stamp shows that it has lost its status or was renamed.
    let (evidence, was_installed) = match workloads.is_empty() {
        true => (outcomes, any(outcomes, &|outcome| outcome.record.origin.is_some())),
        false => (&workloads[..], any(&workloads, &exists)),
    };
    if was_installed {
        Some(Purpose::Upgrade)
    } else if any(evidence, &is_unknown) {
        None
    } else {
        Some(Purpose::Install)
    }
}

/// For any later one. An install that never got past its pre hooks is still to be made.
pub fn later_purpose(last: &Revision) -> Purpose {
    if last.hooks.contains(&HookEvent::PreInstall) { Purpose::Install } else { Purpose::Upgrade }
}

/// The events that have hooks to run. Those that follow an install are not lost with a revision that was superseded.
pub fn due(desired: &Desired, purpose: Purpose, last: Option<&Revision>) -> Vec<HookEvent> {
    let is_installing = last.is_some_and(|last| last.hooks.contains(&HookEvent::PostInstall));
    let events: &[_] = match purpose {
        Purpose::Adoption => &[],
        Purpose::Install => &[HookEvent::PreInstall, HookEvent::PostInstall],
        Purpose::Upgrade if is_installing => &[HookEvent::PreUpgrade, HookEvent::PostInstall],
        Purpose::Upgrade => &[HookEvent::PreUpgrade, HookEvent::PostUpgrade],
    };
    let has_hooks = |event: &HookEvent| {
        desired.objects.iter().filter_map(|it| it.hook.as_ref()).any(|it| it.events.contains(event))
    };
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
    fn hooks_run_by_weight_and_then_as_their_tool_has_them() {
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
            let members = resolve_objects(&desired, &[], |_| Some(true)).listed;
            let order = order(HookEvent::PreUpgrade, &members);
            let names: Vec<_> = order.iter().map(|it| format!("{} {}", it.key.of.kind, it.key.name)).collect();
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
