use super::*;
use crate::plan::fixtures::{created_by, live, other_config, owned, owner, record};

const OURS: Claim = Claim::Ours(Origin::Created);

fn with_uid(mut live: Value, uid: &str) -> Value {
    live["metadata"]["uid"] = uid.into();
    live
}

#[test]
fn ownership_survives_a_crash_and_a_lost_stamp_but_not_a_replacement() {
    let (us, recorded) = (owner("us"), owned("a", Origin::Created));
    let mut copy = with_uid(live("1", "kubectl-create"), "2");
    us.stamp(&mut copy, Origin::Created);
    for (about, live, record, expected) in [
        ("created just before a crash", created_by("us", "1"), record("a"), OURS),
        ("created again just before a crash", with_uid(created_by("us", "1"), "2"), recorded.clone(), OURS),
        ("its stamp was removed", live("1", "kubectl-replace"), recorded.clone(), OURS),
        ("a later owner released it", released(&created_by("other", "1")), recorded.clone(), Claim::Nobody),
        ("replaced by a copy", copy, recorded.clone(), Claim::Nobody),
        ("replaced", with_uid(live("1", "kubectl-create"), "2"), recorded.clone(), Claim::Nobody),
        ("never seen", live("1", "helm"), record("a"), Claim::Nobody),
        ("handed to us", offered(&owner("other"), &us, &created_by("other", "1"), Origin::Created), record("a"), OURS),
    ] {
        assert_eq!(claim(&us, &record, &live, &Peer::Gone), expected, "{about}");
    }
}

#[test]
fn a_stamp_counts_only_while_its_config_exists_and_has_the_object() {
    let theirs = Claim::Theirs(owner("other").id);
    let living = |inventory: &[Record], lists| Peer::Living(other_config("other", inventory, Mode::Enforce, lists));
    let mut successor = other_config("other", &[record("a")], Mode::Enforce, true);
    Arc::make_mut(&mut successor.config).owner.uid = "later".into();
    for (about, peer, expected) in [
        ("it lists it", living(&[], true), theirs.clone()),
        ("it has yet to prune it", living(&[record("a")], false), theirs.clone()),
        ("it can't be seen", Peer::Unseen, theirs.clone()),
        ("a controller copied the stamp", living(&[record("b")], false), Claim::Nobody),
        ("it is gone", Peer::Gone, Claim::Nobody),
        ("it was made again", Peer::Living(successor), Claim::Nobody),
    ] {
        assert_eq!(claim(&owner("us"), &record("a"), &created_by("other", "1"), &peer), expected, "{about}");
    }
}

#[test]
fn a_handover_ends_when_the_heir_has_recorded_it_and_is_undone_if_it_cannot() {
    let (us, heir) = (owner("us"), owner("heir"));
    let live = offered(&us, &heir, &created_by("us", "1"), Origin::Created);
    let (taken, untaken) = ([owned("a", Origin::Created)], [record("a")]);
    let (waits, over) = (Claim::Offered(heir.id.clone()), Claim::Theirs(heir.id.clone()));
    for (about, inventory, mode, lists, expected) in [
        ("it has yet to look", &untaken[..], Mode::Enforce, true, waits.clone()),
        ("it has recorded it", &taken, Mode::Enforce, true, over.clone()),
        ("it has, and only observes now", &taken, Mode::Observe, false, over.clone()),
        ("it has, and is about to let go", &taken, Mode::Enforce, false, waits.clone()),
        ("it has dropped it unseen", &untaken, Mode::Enforce, false, OURS),
        ("it has forgotten it", &[], Mode::Enforce, false, OURS),
        ("it only observes now", &untaken, Mode::Observe, true, OURS),
    ] {
        let peer = Peer::Living(other_config("heir", inventory, mode, lists));
        assert_eq!(claim(&us, &owned("a", Origin::Created), &live, &peer), expected, "{about}");
    }
}

#[test]
fn a_config_whose_spec_does_not_decode_may_still_take_objects_over() {
    let observer = other_config("heir", &[], Mode::Observe, true).config;
    assert!(!is_possible_heir(&observer));
    assert!(is_possible_heir(&Config { spec: Err("it does not decode".into()), ..Config::clone(&observer) }));
}
