//! A config has a CRD that is marked to be deleted, and a resource of that kind. It lets go of the CRD, and the resource
//! is dropped too, stays, is marked to be kept, or moves to another config.

use super::{
    super::{
        run::Run,
        seeds::Scenario,
        server::{CONFIG_MAP, CRD, STORE},
        tally::Seen::{self, *},
        users,
        wish::Manifest,
    },
    finish, pick,
};
use crate::model::live::uid;

#[test]
fn a_crd_is_deleted_only_if_it_takes_no_wanted_resource_along() {
    Scenario { play, runs: 200, must_see: &[Crash, CrdDeleted, CrdSpared, Handover, Refusal, Terminating] }.check();
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Dropped,
    StillListed,
    KeptByManifest,
    KeptByHand,
    Moved,
}

fn play(run: &mut Run) {
    let fates = [Fate::Dropped, Fate::StillListed, Fate::KeptByManifest, Fate::KeptByHand, Fate::Moved];
    let fate = pick(&mut run.world(), &fates);
    let store = Manifest { is_kept: fate == Fate::KeptByManifest, wave: run.roll(..2) as i32, ..Manifest::of(1) };
    run.world().server.needs_crd = true;
    users::edit(&mut run.world(), 0, |wish| {
        wish.manifests[CONFIG_MAP] = Some(Manifest::of(1));
        wish.manifests[CRD] = Some(Manifest::of(1));
        wish.manifests[STORE] = Some(store);
    });
    run.stumble(40);
    run.settle();
    let store_uid = |run: &Run| run.world().server.live(STORE).map(|live| uid(live).to_owned());
    let before = store_uid(run);
    assert!(before.is_some(), "not at rest: the custom resource is missing");

    match fate {
        Fate::KeptByHand => users::mark_to_keep(&mut run.world(), STORE),
        Fate::Moved => users::edit(&mut run.world(), 1, |wish| wish.manifests[STORE] = Some(store)),
        _ => {}
    }
    if fate != Fate::StillListed && run.one_in(3) {
        users::delete_config(&mut run.world(), 0);
    } else {
        users::edit(&mut run.world(), 0, |wish| {
            wish.manifests[CRD] = None;
            wish.manifests[STORE] = (fate == Fate::StillListed).then_some(store);
        });
    }
    run.stumble(120);
    finish(run);

    if fate != Fate::Dropped {
        assert!(store_uid(run) == before, "the custom resource did not outlast its CRD's removal");
        run.world().tally.note(Seen::CrdSpared);
    }
}
