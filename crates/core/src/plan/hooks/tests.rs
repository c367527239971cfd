use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Drift, Origin},
    model::{Error, Finding, ObjectKey, Record, hash::digest},
    plan::{
        fixtures::{desired, owned, record},
        inventory::{resolve_objects, select_manifests},
    },
};

fn hook(kind: &str, name: &str, annotations: Value) -> Value {
    let api_version = if kind == "Job" { "batch/v1" } else { "v1" };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "annotations": annotations}})
}

#[test]
fn hooks_run_by_weight_and_then_by_kind_and_name() {
    let helm = |kind, name, weight: &str| {
        hook(kind, name, json!({"helm.sh/hook": "pre-upgrade", "helm.sh/hook-weight": weight}))
    };
    let argo = |kind, name| hook(kind, name, json!({"argocd.argoproj.io/hook": "PreSync"}));
    for (resources, expected) in [
        (json!([helm("Job", "a", "10"), helm("Job", "b", "9"), helm("Job", "c", "-1")]), "Job c, Job b, Job a"),
        (json!([helm("Job", "b", ""), helm("Secret", "b", "0"), helm("Job", "a", "0")]), "Secret b, Job a, Job b"),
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

fn helm(kind: &str, name: &str, events: &str) -> Value {
    hook(kind, name, json!({"helm.sh/hook": events}))
}

fn run(event: HookEvent) -> Run {
    Run { revision: 1, event, revision_id: None }
}

#[test]
fn helms_delete_and_rollback_hooks_make_no_revision_and_are_listed_only_when_due() {
    let secret = hook("Secret", "s", json!({}));
    let without = desired(json!({"resources": [secret]}));
    let with =
        desired(json!({"resources": [secret, helm("Job", "a", "pre-delete"), helm("Secret", "b", "post-rollback")]}));
    assert_eq!(with.identity.is(&without.identity.public_digest), Some(true));
    assert_eq!(with.identity.full_digest, without.identity.full_digest);
    assert_ne!(with.identity.other_hooks_digest, without.identity.other_hooks_digest);

    for (due, expected) in [(HookEvent::PreUpgrade, "s"), (HookEvent::PreDelete, "sa"), (HookEvent::PostRollback, "sb")]
    {
        let mut objects = resolve_objects(&with, &[], |_| Some(true));
        select_manifests(&mut objects, Some(run(due)));
        assert_eq!(objects.listed.iter().map(|object| &*object.key.name).collect::<String>(), expected);
    }
}

#[test]
fn a_hook_that_an_earlier_release_applied_stays_in_the_inventory_and_in_the_digest() {
    let wipe = hook("ConfigMap", "a", json!({"argocd.argoproj.io/hook": "PostDelete"}));
    for hooks in [json!(null), json!(false)] {
        let desired = desired(json!({"hooks": hooks, "resources": [wipe]}));
        let manifest_digest = &desired.objects[0].digest;
        assert_eq!(desired.identity.full_digest, digest(&["", "ConfigMap", "n", "a", manifest_digest]));
        let applied = Record { applied: Some(manifest_digest.clone()), ..owned("a", Origin::Created) };
        let ran = Record { hook_run: Some("1/pre-install".into()), ..applied.clone() };
        for (record, was_ordinary) in [(applied, true), (ran, false)] {
            let previous = [record.to_entry()];
            let objects = resolve_objects(&desired, &previous, |_| Some(true));
            assert!(objects.dropped.is_empty() && objects.listed[0].desired.hook.is_some());
            assert_eq!(were_applied_as_ordinary(&desired, &objects.listed), was_ordinary);
        }
    }
}

#[test]
fn one_name_is_the_due_hook_and_otherwise_the_ordinary_object_or_the_hook_that_ran_last() {
    use HookEvent::*;
    let hooks = ["pre-install", "pre-upgrade", "post-upgrade"].map(|event| helm("ConfigMap", "a", event));
    let with_ordinary = [&hooks[..], &[hook("ConfigMap", "a", json!({}))]].concat();
    for (resources, due, last_run, expected) in [
        (&with_ordinary[..], None, "1/pre-install", "resources[3]"),
        (&with_ordinary, Some(PreUpgrade), "", "resources[1]"),
        (&with_ordinary, Some(PostUpgrade), "1/pre-upgrade", "resources[3]"),
        (&with_ordinary, Some(PostUpgrade), "1/post-upgrade", "resources[2]"),
        (&hooks, Some(PostUpgrade), "1/pre-upgrade", "resources[2]"),
        (&hooks, None, "1/pre-upgrade/00000000000000ff", "resources[1]"),
    ] {
        let desired = desired(json!({"resources": resources}));
        let previous = [Record { hook_run: Some(last_run.into()), ..record("a") }.to_entry()];
        let mut objects = resolve_objects(&desired, &previous, |_| Some(true));
        select_manifests(&mut objects, due.map(run));
        let [object] = &objects.listed[..] else { panic!("it is one object") };
        assert_eq!((&*object.desired.listed_at, object.validation_error().is_some()), (expected, false), "{due:?}");
    }

    let clashing = desired(json!({"resources": [hooks[0], helm("ConfigMap", "a", "pre-install,pre-upgrade")]}));
    assert!(resolve_objects(&clashing, &[], |_| Some(true)).listed[0].validation_error().is_some());
}

#[test]
fn a_hook_secret_is_kept_unless_its_manifest_says_otherwise() {
    use crate::api::PruneOverride::{Delete, Keep};
    let deleted = hook("Secret", "b", json!({"helm.sh/hook": "pre-install", "desiredconfig.dev/prune": "delete"}));
    let resources = [helm("Secret", "a", "pre-install"), deleted, helm("ConfigMap", "c", "pre-install")];
    let desired = desired(json!({"resources": resources}));
    let listed = resolve_objects(&desired, &[], |_| Some(true)).listed;
    assert_eq!(Vec::from_iter(listed.iter().map(|object| object.record().prune)), [Some(Keep), Some(Delete), None]);
}

#[test]
fn each_rollback_has_runs_of_its_own_for_the_events_that_its_target_has_hooks_for() {
    let revision = |revision| Revision { revision, outcome: RevisionOutcome::Ready, ..Revision::default() };
    let mut history = History { revisions: vec![revision(2), revision(1)], ..History::default() };
    let target = desired(json!({"resources": [helm("Job", "a", "post-rollback")]}));
    let mut runs = Vec::new();
    for _ in 0..2 {
        history.roll_back(1, String::new());
        drop_void_events(&mut history, &target);
        runs.push(history.due_hooks().unwrap());
        history.finish_hooks();
        history.roll_back(1, String::new());
        assert_eq!(history.due_hooks(), None, "it is rolled back to that revision already");
        history.rollback = None;
    }
    assert!(runs.iter().all(|run| (run.revision, run.event) == (1, HookEvent::PostRollback)));
    assert_ne!(runs[0], runs[1]);
}
