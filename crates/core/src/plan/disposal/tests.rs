use serde_json::json;

use super::*;
use crate::{
    api::Mode,
    plan::{
        fixtures::{config, created_by, other_config, owned, owner, record, spec},
        moves::Lag,
    },
};

fn describe(disposal: &Disposal) -> String {
    match disposal {
        Disposal::Write(_, verb) => verb.to_string(),
        Disposal::AskRights(heir) => format!("ask about {heir}"),
        Disposal::AskUsage => "ask about pods".into(),
        Disposal::AskUndoSecret => "ask for the earlier values".into(),
        Disposal::Wait(_) => "wait".into(),
        Disposal::Forget => "forget".into(),
        Disposal::Fail(_) => "fail".into(),
    }
}

#[test]
fn a_protected_kind_is_deleted_only_when_it_says_so() {
    let (namespace, map) = (GroupKind::new("v1", "Namespace"), GroupKind::new("v1", "ConfigMap"));
    for (of, prune_override, origin, policy, deleted) in [
        (&namespace, None, Origin::Created, Policy::Delete, false),
        (&namespace, Some(PruneOverride::Delete), Origin::Adopted, Policy::Orphan, true),
        (&map, None, Origin::Created, Policy::DeleteIfCreated, true),
        (&map, None, Origin::Adopted, Policy::DeleteIfCreated, false),
        (&map, None, Origin::Adopted, Policy::Delete, true),
        (&map, Some(PruneOverride::Keep), Origin::Created, Policy::Delete, false),
    ] {
        assert_eq!(is_deleted(of, prune_override, origin, policy), deleted, "{of:?} {prune_override:?} {policy:?}");
    }
}

#[test]
fn an_object_goes_to_an_heir_that_may_write_it_and_else_by_the_policy() {
    let (us, spec, record, live) = (owner("us"), spec(json!({})), owned("a", Origin::Created), created_by("us", "1"));
    let (ours, prunes) = (Claim::Ours(Origin::Created), Some(Policy::DeleteIfCreated));
    let (heir, id) = (|mode| vec![other_config("heir", &[], mode, true)], owner("heir").id);
    for (claim, listers, may_write, policy, expected) in [
        (ours.clone(), vec![], None, prunes, "deleted"),
        (Claim::Ours(Origin::Adopted), vec![], None, prunes, "released"),
        (ours.clone(), vec![], None, None, "wait"),
        (ours.clone(), heir(Mode::Enforce), None, prunes, "ask about n/heir"),
        (ours.clone(), heir(Mode::Enforce), Some(true), prunes, "handed over to n/heir"),
        (ours.clone(), heir(Mode::Apply), Some(true), None, "handed over to n/heir"),
        (ours.clone(), heir(Mode::Enforce), Some(false), prunes, "deleted"),
        (ours.clone(), heir(Mode::Observe), None, prunes, "deleted"),
        (Claim::Offered(id.clone()), heir(Mode::Enforce), None, prunes, "wait"),
        (Claim::Theirs(id.clone()), vec![], None, Some(Policy::Delete), "forget"),
        (Claim::Nobody, vec![], None, Some(Policy::Delete), "forget"),
    ] {
        let options = &ReconcileOptions::new(&us, &spec, Mode::Enforce);
        let dropped = Dropped {
            options,
            record: &record,
            live: &live,
            claim: &claim,
            listers: &listers,
            awaited: &[],
            is_wait_ended: false,
            removal: Removal { policy, ..Removal::HAND_OVER_ONLY },
        };
        let rights = HashMap::from_iter(may_write.map(|may_write| (id.clone(), may_write)));
        assert_eq!(
            describe(&decide(&dropped, &Answers { may_write: rights, usage: Some(Usage::Unused), undo_secret: None })),
            expected,
            "{claim:?} {may_write:?} {policy:?}"
        );
    }
}

#[test]
fn a_record_stays_until_its_object_is_dealt_with() {
    let (us, spec, stored, live) = (owner("us"), spec(json!({})), owned("a", Origin::Created), created_by("us", "1"));
    let (options, claim) = (&ReconcileOptions::new(&us, &spec, Mode::Enforce), &Claim::Ours(Origin::Created));
    let dropped = Dropped {
        options,
        record: &stored,
        live: &live,
        claim,
        listers: &[],
        awaited: &[],
        is_wait_ended: false,
        removal: Removal::pruning(Policy::Delete),
    };
    let (written, no) =
        (|| Ok(WriteResult::Written(live.clone(), Vec::new())), |severity: Severity| Err(Error::new(severity, "")));
    for (verb, result, expected) in [
        (Verb::Deleted, Ok(WriteResult::Gone), "forget"),
        (Verb::Deleted, Ok(WriteResult::Terminating), "wait"),
        (Verb::Deleted, no(Stall::Forbidden.into()), "fail"),
        (Verb::Deleted, no(Severity::Stale), "decide again"),
        (Verb::Released, written(), "forget"),
        (Verb::Released, no(Stall::Forbidden.into()), "forget"),
        (Verb::Released, no(Severity::Transient), "fail"),
        (Verb::HandedOver(owner("heir").id), written(), "decide again"),
    ] {
        let next = conclude(&dropped, &verb, result.as_ref());
        assert_eq!(next.as_ref().map_or("decide again".into(), describe), expected, "{verb} {result:?}");
    }
    let forbidden = || Error::new(Stall::Forbidden, "");
    assert_eq!([&stored, &record("a")].map(|record| describe(&unreadable(record, forbidden()))), ["fail", "forget"]);
}

#[test]
fn a_mark_a_pod_or_a_successor_that_needs_nothing_of_it_keeps_an_object() {
    let (us, spec) = (owner("us"), spec(json!({})));
    let (options, claim) = (&ReconcileOptions::new(&us, &spec, Mode::Enforce), &Claim::Ours(Origin::Created));
    let (plain, live) = (owned("a", Origin::Created), created_by("us", "1"));
    let mut annotated = live.clone();
    annotated["metadata"]["annotations"]["argocd.argoproj.io/sync-options"] = "Prune=false".into();
    let (insists, on_deletion) = (
        Record { prune: Some(PruneOverride::Delete), ..plain.clone() },
        Record { kept_on: Some(Occasion::Deletion), ..plain.clone() },
    );
    let service = Record { key: ObjectKey::new("v1", "Service", "n", "a"), ..plain.clone() };
    let (holder, addresses) = (json!({"spec": {"clusterIP": "10.0.0.7"}}), ["10.0.0.7".to_owned()]);
    let prune = Removal::pruning(Policy::Delete);
    let (deletion, for_room) =
        (Removal { occasion: Occasion::Deletion, ..prune }, Removal { only_holders_of: &addresses, ..prune });
    for (about, record, live, removal, usage, expected) in [
        ("a live annotation", &plain, &annotated, prune, Some(Usage::Unused), "released"),
        ("an annotation for another occasion", &plain, &annotated, deletion, None, "deleted"),
        ("an annotation against `delete`", &insists, &annotated, prune, Some(Usage::Unused), "deleted"),
        ("the manifest's annotation", &on_deletion, &live, deletion, None, "released"),
        ("pods may use it", &plain, &live, prune, None, "ask about pods"),
        ("pods use it", &plain, &live, prune, Some(Usage::UsedBy(plain.key.clone())), "wait"),
        ("it is in the way", &service, &holder, for_room, None, "deleted"),
        ("another Service is", &service, &live, for_room, None, "wait"),
    ] {
        let dropped =
            Dropped { options, record, live, claim, listers: &[], awaited: &[], is_wait_ended: false, removal };
        assert_eq!(describe(&decide(&dropped, &Answers { usage, ..Answers::default() })), expected, "{about}");
    }
}

#[test]
fn an_object_is_kept_while_a_config_that_may_write_it_has_not_said_that_it_does_not_want_it() {
    let (us, spec, record, live) = (owner("us"), spec(json!({})), owned("a", Origin::Created), created_by("us", "1"));
    let (options, claim) = (&ReconcileOptions::new(&us, &spec, Mode::Enforce), &Claim::Ours(Origin::Created));
    let lagging = |has_children| {
        vec![AwaitedConfig { config: config("heir", &[]).into(), lag: Lag::SourceFailing, has_children }]
    };
    let rolled_back = vec![OtherConfig { holds_back: true, ..other_config("heir", &[], Mode::Enforce, false) }];
    let paused = vec![OtherConfig { mode: Mode::Observe, ..other_config("heir", &[], Mode::Enforce, true) }];
    for (about, listers, awaited, may_write, is_wait_ended, policy, expected) in [
        ("it lags", vec![], lagging(false), None, false, Policy::Delete, "ask about n/heir"),
        ("it lags", vec![], lagging(false), Some(true), false, Policy::Delete, "wait"),
        ("it lacks the right", vec![], lagging(false), Some(false), false, Policy::Delete, "deleted"),
        ("its children may have it", vec![], lagging(true), Some(false), false, Policy::Delete, "wait"),
        ("--prune", rolled_back.clone(), lagging(true), Some(true), true, Policy::Delete, "deleted"),
        ("a release loses nothing", vec![], lagging(false), Some(true), false, Policy::Orphan, "released"),
        ("it is rolled back", rolled_back, vec![], Some(true), false, Policy::Delete, "wait"),
        ("it is paused", paused, vec![], Some(true), false, Policy::Delete, "wait"),
    ] {
        let (listers, awaited, removal) = (&listers, &awaited, Removal::pruning(policy));
        let dropped =
            Dropped { options, record: &record, live: &live, claim, listers, awaited, is_wait_ended, removal };
        let may_write = HashMap::from_iter(may_write.map(|may_write| (owner("heir").id, may_write)));
        assert_eq!(
            describe(&decide(&dropped, &Answers { may_write, usage: Some(Usage::Unused), undo_secret: None })),
            expected,
            "{about}"
        );
    }
}

#[test]
fn a_rollback_releases_what_came_from_another_config() {
    let (us, spec) = (owner("us"), spec(json!({})));
    let (options, claim) = (&ReconcileOptions::new(&us, &spec, Mode::Enforce), &Claim::Ours(Origin::Created));
    let record = &Record { prune: Some(PruneOverride::Delete), ..owned("a", Origin::Created) };
    let own = created_by("us", "1");
    let inherited = offered(&owner("former"), &us, &own, Origin::Created);
    for (live, is_rollback, expected) in [
        (&inherited, true, "released"),
        (&inherited, false, "deleted"),
        (&own, true, "deleted"),
        (&released(&inherited), true, "released"),
    ] {
        let removal = Removal { is_rollback, ..Removal::pruning(Policy::Delete) };
        let dropped =
            Dropped { options, record, live, claim, listers: &[], awaited: &[], is_wait_ended: false, removal };
        assert_eq!(
            describe(&decide(&dropped, &Answers { usage: Some(Usage::Unused), ..Answers::default() })),
            expected
        );
        assert_eq!(must_outlast_removal(&dropped), expected == "released");
    }
}

#[test]
fn what_was_taken_over_is_pruned_like_what_was_created_and_outlasts_the_config() {
    let (us, spec) = (owner("us"), spec(json!({})));
    let (options, claim) = (&ReconcileOptions::new(&us, &spec, Mode::Enforce), &Claim::Ours(Origin::Adopted));
    let mut live = created_by("us", "1");
    live["metadata"]["annotations"][crate::api::names::TAKEN_OVER] = "true".into();
    let plain = owned("a", Origin::Adopted);
    let kept = Record { prune: Some(PruneOverride::Keep), ..plain.clone() };
    let volume_claim = Record { key: ObjectKey::new("v1", "PersistentVolumeClaim", "n", "a"), ..plain.clone() };
    let prune = Removal::pruning(Policy::DeleteIfCreated);
    for (about, record, removal, expected) in [
        ("dropped", &plain, prune, "deleted"),
        ("marked to be kept", &kept, prune, "released"),
        ("a protected kind", &volume_claim, prune, "released"),
        ("the policy is Orphan", &plain, Removal::pruning(Policy::Orphan), "released"),
        ("the takeover is rolled back", &plain, Removal { is_rollback: true, ..prune }, "released"),
        ("the config is deleted", &plain, Removal::deletion(Policy::DeleteIfCreated, false), "released"),
    ] {
        let dropped =
            Dropped { options, record, live: &live, claim, listers: &[], awaited: &[], is_wait_ended: false, removal };
        let answers = Answers { usage: Some(Usage::Unused), ..Answers::default() };
        assert_eq!(describe(&decide(&dropped, &answers)), expected, "{about}");
    }
    assert!(!is_taken_over(&released(&live)));
}

#[test]
fn a_patch_whose_undo_record_does_not_decode_is_not_forgotten() {
    let (us, spec) = (owner("us"), spec(json!({})));
    let options = &ReconcileOptions::new(&us, &spec, Mode::Enforce);
    let record = &Record { role: Some(Role::Patch), ..record("a") };
    let live = &json!({"metadata": {"annotations": {"desiredconfig.dev/undo-uid-us": "{\"fields\": [hunter2"}}});
    let decide_with = |policy| {
        let removal = Removal::pruning(policy);
        let claim = &Claim::Nobody;
        let dropped =
            Dropped { options, record, live, claim, listers: &[], awaited: &[], is_wait_ended: false, removal };
        decide(&dropped, &Answers::default())
    };
    let Disposal::Fail(error) = decide_with(Policy::DeleteIfCreated) else { panic!("the patch must stay recorded") };
    assert!(error.message.contains("desiredconfig.dev/undo-uid-us") && !error.message.contains("hunter2"), "{error:?}");
    let Disposal::Write(Write::Patch(target), Verb::Released) = decide_with(Policy::Orphan) else {
        panic!("an orphaned patch needs no undo record")
    };
    assert_eq!(target, json!({"metadata": {}}));
}
