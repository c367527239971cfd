use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Mode, Origin},
    model::{ObjectKey, Outcome, Severity},
    plan::fixtures::{desired, manifest, owned, owner, record, spec},
};

#[test]
fn nothing_is_pruned_unless_the_config_writes_and_all_else_is_in_order() {
    let with = |mut fields: Value| {
        fields["resources"] = json!([manifest("kept", "1")]);
        fields
    };
    let (done, failed) = (Finding::done(""), Finding::default().failed(Error::new(Severity::Transient, "")));
    let rolling = Finding::new(SyncState::InSync, "rolling");
    let blocked = Finding { needed_addresses: ["30080".to_owned()].into(), ..failed.clone() };
    let broken = json!({"resources": [manifest("kept", "1"), {"kind": "Nameless"}]});
    for (about, fields, mode, finding, (may_begin, is_superseded), expected) in [
        ("all is applied", with(json!({})), Mode::Enforce, &done, (true, false), "Remove(DeleteIfCreated)"),
        (
            "a rollout goes on",
            with(json!({"prunePolicy": "Orphan"})),
            Mode::Apply,
            &rolling,
            (true, false),
            "Remove(Orphan)",
        ),
        ("observing", with(json!({"mode": "Observe"})), Mode::Observe, &done, (true, false), "Some(Unlisted)"),
        ("paused", with(json!({})), Mode::Observe, &done, (true, false), "Some(Pause)"),
        ("a manifest is unreadable", broken, Mode::Enforce, &done, (true, false), "Keep"),
        ("emptied", json!({}), Mode::Enforce, &done, (true, false), "Stalling(Empty)"),
        ("emptied on purpose", json!({"allowEmpty": true}), Mode::Enforce, &done, (true, false), "Remove"),
        ("a newer spec waits", with(json!({})), Mode::Enforce, &done, (true, true), "Keep"),
        ("an edit waits", with(json!({})), Mode::Enforce, &Finding::pending(""), (true, false), "HandOverOnly"),
        ("an address is taken", with(json!({})), Mode::Enforce, &blocked, (true, false), "MakeRoom"),
        ("the same, held back", with(json!({})), Mode::Enforce, &blocked, (false, false), "HandOverOnly"),
        ("an error", with(json!({})), Mode::Enforce, &failed, (true, false), "HandOverOnly"),
        ("dependsOn does not hold", with(json!({})), Mode::Enforce, &done, (false, false), "HandOverOnly"),
    ] {
        let (us, spec, desired) = (owner("us"), spec(fields.clone()), desired(fields));
        let findings =
            &Findings { outcomes: vec![Outcome::new(record("kept"), finding.clone())], ..Findings::default() };
        let progress = Progress { findings, may_begin, is_superseded };
        let pruning =
            decide(&ReconcileOptions::new(&us, &spec, mode), &desired, &[owned("a", Origin::Created)], &progress);
        assert!(format!("{pruning:?}").contains(expected), "{about}: {pruning:?}");
    }
}

#[test]
fn an_observer_keeps_only_the_records_of_what_it_may_have_written() {
    let (us, spec) = (owner("us"), spec(json!({})));
    let seen = Entry { sync: SyncState::InSync, ..record("a").to_entry() };
    let absent = Entry { role: Some(Role::Absent), ..seen.clone() };
    for (about, mode, has_finalizer, entry, stays) in [
        ("it writes", Mode::Enforce, true, &seen, true),
        ("it only ever looked", Mode::Observe, true, &seen, false),
        ("it owns it", Mode::Observe, true, &owned("a", Origin::Created).to_entry(), true),
        ("a pass crashed", Mode::Observe, true, &record("a").to_entry(), true),
        ("it never wrote at all", Mode::Observe, false, &record("a").to_entry(), false),
        ("it was to be absent", Mode::Enforce, true, &absent, false),
    ] {
        assert_eq!(
            must_stay_in_inventory(&ReconcileOptions::new(&us, &spec, mode), has_finalizer, entry),
            stays,
            "{about}"
        );
    }
}

#[test]
fn removal_runs_from_the_highest_wave_down_and_rights_go_late() {
    let object = |api_version: &str, kind: &str, wave| Record {
        wave,
        key: ObjectKey::new(api_version, kind, "n", "a"),
        ..record("a")
    };
    let records = vec![
        object("v1", "Namespace", 0),
        object("v1", "ServiceAccount", 0),
        object("apps/v1", "Deployment", 0),
        object("rbac.authorization.k8s.io/v1", "Role", 0),
        object("v1", "Service", 1),
        object("v1", "Secret", 0),
        object("v1", "PersistentVolume", 0),
        object("v1", "PersistentVolumeClaim", 0),
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", 0),
        object("example.com/v1", "Store", 0),
    ];
    let kinds = |group: &Vec<Record>| group.iter().map(|record| &*record.key.of.kind).collect::<Vec<_>>().join(" ");
    assert_eq!(
        removal_groups(records).iter().map(kinds).collect::<Vec<_>>(),
        [
            "Service",
            "Store",
            "CustomResourceDefinition",
            "Deployment",
            "PersistentVolumeClaim Secret",
            "ServiceAccount",
            "Role",
            "Namespace PersistentVolume"
        ]
    );
}

#[test]
fn removal_waits_a_moment_and_for_configs_that_changed_within_it() {
    let since = Instant::now();
    assert_eq!(grace(since, since, false), Some(since + GRACE));
    assert_eq!(grace(since, since + GRACE, false), None);
    assert!(grace(since, since + GRACE * 5, true).is_some_and(|at| at > since + GRACE * 5));
}

#[test]
fn a_namespace_or_crd_is_kept_if_an_object_in_it_stays() {
    let to_delete = |api_version, kind, name| Record {
        key: ObjectKey::new(api_version, kind, "", name),
        prune: Some(PruneOverride::Delete),
        ..record("a")
    };
    let crd = |name| to_delete("apiextensions.k8s.io/v1", "CustomResourceDefinition", name);
    for (plural, expected) in
        [(Some("stores"), [true, false, true, false, false]), (None, [true, false, true, true, false])]
    {
        let namespace = |name| to_delete("v1", "Namespace", name);
        let mut records = [namespace("n"), namespace("m"), crd("stores.a.io"), crd("shops.a.io"), crd("stores.b.io")];
        let key = ObjectKey::new("a.io/v1", "Store", "n", "m");
        keep_holders(&mut records, &[Staying { key, plural: plural.map(str::to_owned) }]);
        assert_eq!(records.map(|record| record.prune == Some(PruneOverride::Keep)), expected, "{plural:?}");
    }
}
