//! Which hooks a revision runs, and in which order. [`object`](super::object) decides for each one.
//!
//! The events that are due are stored with the revision before any hook is written, and one is struck off only once all
//! its hooks have finished. Until then no finished hook is deleted, and each says which run it is of. So after a crash
//! the hooks themselves tell how far the event has come.

use super::{desired::Desired, inventory::ResolvedObject, pods::may_have_pods};
use crate::{
    api::{HookEvent, Revision},
    model::Outcome,
};

/// The hooks of the event, which run one after the other.
pub fn order<'a>(event: HookEvent, members: &'a [ResolvedObject<'a>]) -> Vec<&'a ResolvedObject<'a>> {
    let mut hooks: Vec<_> = members.iter().filter(|member| runs_at(member, event)).collect();
    hooks.sort_by_key(|ResolvedObject { item, key, .. }| {
        item.hook.as_ref().map(|hook| (hook.weight, Some(item.stage).filter(|_| !hook.is_helms), &key.name, item.stage))
    });
    hooks
}

pub fn runs_at(member: &ResolvedObject, event: HookEvent) -> bool {
    member.item.hook.as_ref().is_some_and(|hook| hook.events.contains(&event))
}

/// The new Namespaces that these hooks live in. Nothing else of a revision comes before its pre hooks.
pub fn new_homes<'a>(hooks: &[&ResolvedObject], members: &'a [ResolvedObject<'a>]) -> Vec<&'a ResolvedObject<'a>> {
    let is_new =
        |it: &&ResolvedObject| it.item.role().is_none() && it.previous.is_none_or(|entry| entry.applied.is_none());
    let is_home = |it: &&ResolvedObject| {
        it.key.of.is("", "Namespace") && hooks.iter().any(|hook| hook.key.namespace == it.key.name)
    };
    members.iter().filter(|member| member.item.hook.is_none()).filter(is_home).filter(is_new).collect()
}

/// What a revision is to the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Install,
    Upgrade,
    /// It takes over what is there already, and changes nothing.
    Adoption,
}

/// For a first revision, from the outcomes of its ordinary objects in a pass that held back every edit.
pub fn first_purpose<'a>(outcomes: impl Iterator<Item = &'a Outcome> + Clone) -> Purpose {
    let exists = |outcome: &Outcome| outcome.record.uid.is_some() || outcome.finding.is_done();
    let is_workload = |it: &Outcome| it.record.key.of.is_built_in() && may_have_pods(&it.record.key.of);
    let is_unchanged = |outcome: &Outcome| exists(outcome) && outcome.finding.drift.is_empty();
    if outcomes.clone().next().is_some() && outcomes.clone().all(is_unchanged) {
        Purpose::Adoption
    } else if outcomes.clone().any(|outcome| exists(outcome) && is_workload(outcome)) {
        Purpose::Upgrade
    } else {
        Purpose::Install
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
    let has_hooks =
        |event: &HookEvent| desired.items.iter().filter_map(|it| it.hook.as_ref()).any(|it| it.events.contains(event));
    events.iter().copied().filter(has_hooks).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        api::{Drift, Origin},
        model::{Finding, ObjectKey, Record},
        plan::{
            fixtures::{desired, owned, record},
            inventory::roster,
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
            let members = roster(&desired, &[], |_| Some(true)).members;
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
        let (map, missing) = (owned("b", Origin::Adopted), same(&record("c")));
        for (outcomes, expected) in [
            (vec![], Purpose::Install),
            (vec![same(&map), missing.clone()], Purpose::Install),
            (vec![changed(&map)], Purpose::Install),
            (vec![same(&workload), missing], Purpose::Upgrade),
            (vec![changed(&workload)], Purpose::Upgrade),
            (vec![same(&workload), same(&map)], Purpose::Adoption),
        ] {
            assert_eq!(first_purpose(outcomes.iter()), expected, "{outcomes:?}");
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
