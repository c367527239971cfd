//! Two replicas share three other clusters. While commits move objects between the configs of each, the clusters go down,
//! and the replicas are stopped, killed, frozen and cut off from the Leases.

use std::time::Duration;

use super::{
    super::{
        replicas::{Fleet, REPLICAS},
        run::Run,
        seeds::Scenario,
        tally::Seen::*,
        users,
        wish::Manifest,
    },
    ORDINARY_OBJECTS, finish, moves, pick,
};
use crate::{
    api::{CLUSTER_UNREACHABLE, READY},
    plan::sharing::LeaseKey,
};

const CLUSTERS: usize = 3;
const CONFIGS: usize = 2;

#[test]
fn a_cluster_has_one_writer_and_a_move_writes_nothing() {
    let must_see = &[ClusterGivenUp, Delete, Handover, MissedRenewal, Outage, PassCutOff];
    Scenario { play, runs: 60, must_see }.check();
}

fn play(run: &mut Run) {
    let mut others: Vec<_> = (1..CLUSTERS).map(|_| Run::new(run.roll(..) as u64)).collect();
    let mut fleet = Fleet::new([run].into_iter().chain(&mut others).collect());
    for cluster in &fleet.clusters {
        let world = &mut *cluster.world();
        // Only the replicas crash here.
        world.faults.crashes = false;
        world.edits[0].wishes.iter_mut().for_each(|wish| wish.settings.has_cluster = true);
        moves::begin(world, CONFIGS);
    }
    fleet.start(0);
    fleet.wait(fleet.clusters[0].roll(..10) as u64);
    fleet.has_faults = true;
    for _ in 0..fleet.clusters[0].roll(4..12) {
        fleet.clusters.iter().for_each(|cluster| edit(cluster));
        fleet.wait(fleet.clusters[0].roll(..4) as u64);
        disturb(&mut fleet);
        fleet.wait(fleet.clusters[0].roll(..20) as u64);
    }

    fleet.has_faults = false;
    for place in 0..REPLICAS {
        if fleet.processes[place].is_none() {
            fleet.start(place);
        }
    }
    fleet.wait(60);
    assert_shared_evenly(&fleet);
    for cluster in &mut fleet.clusters {
        users::set_cluster_down(&mut cluster.world(), false);
        finish(cluster);
    }
    assert_moves_write_nothing(&mut fleet);
}

fn edit(run: &Run) {
    let world = &mut *run.world();
    let (slot, object) = (world.random.usize(..CONFIGS), pick(world, &ORDINARY_OBJECTS));
    let manifest = Manifest::of(world.random.u8(1..4));
    match world.random.u8(..12) {
        0..=3 => users::move_object(world, object, slot, manifest),
        4..=5 => users::edit(world, slot, |wish| wish.manifests[object] = None),
        6 => users::delete_config(world, slot),
        7 => users::edit_object(world, object),
        8..=9 => users::set_cluster_down(world, world.server.outage.is_none()),
        _ => {}
    }
}

fn disturb(fleet: &mut Fleet) {
    let run = &fleet.clusters[0];
    let (place, what) = (run.roll(..REPLICAS), run.roll(..6));
    let until = fleet.now + Duration::from_secs(run.roll(..30) as u64);
    let Some(process) = &mut fleet.processes[place] else { return fleet.start(place) };
    let name = process.name.clone();
    let happens = match what {
        0 => {
            process.frozen_until = until;
            "is frozen"
        }
        1 => {
            process.blind_until = until;
            "sees no Leases"
        }
        2 => {
            fleet.processes[place] = None;
            "is killed"
        }
        3 => {
            fleet.start(place);
            "is killed and starts again"
        }
        4 => {
            fleet.stop(place);
            "has stopped"
        }
        _ => {
            fleet.store(LeaseKey::Replica(name.clone()), None);
            "has its Lease deleted by a person"
        }
    };
    fleet.clusters[0].world().say(|_| format!("replica {name} {happens}"));
}

fn assert_shared_evenly(fleet: &Fleet) {
    let [one, other] = [0, 1].map(|place| fleet.held_by(place));
    assert!(one.len() + other.len() == CLUSTERS && one.len().abs_diff(other.len()) == 1, "held: {one:?} and {other:?}");
    assert!(fleet.leases.len() == CLUSTERS + REPLICAS, "Leases are left: {:?}", fleet.leases);
}

/// One cluster is down meanwhile, and must be shown as unreachable by whichever replica has it.
fn assert_moves_write_nothing(fleet: &mut Fleet) {
    let run = &fleet.clusters[0];
    let (down, place, is_killed) = (run.roll(..CLUSTERS), run.roll(..REPLICAS), run.one_in(2));
    users::set_cluster_down(&mut fleet.clusters[down].world(), true);
    fleet.wait(5);
    let writes = |fleet: &Fleet| Vec::from_iter(fleet.clusters.iter().map(|cluster| cluster.world().server.writes));
    let before = writes(fleet);
    if is_killed {
        fleet.processes[place] = None;
    } else {
        fleet.stop(place);
    }
    fleet.wait(if is_killed { 20 } else { 2 });
    assert!(fleet.held_by(1 - place).len() == CLUSTERS, "the other replica has not taken over in time");
    fleet.start(place);
    fleet.wait(10);
    assert_shared_evenly(fleet);
    assert!(writes(fleet) == before, "a move writes");
    for config in fleet.clusters[down].world().server.configs.iter().flatten() {
        let ready = config.status.as_ref().and_then(|status| status.condition(READY));
        assert!(ready.is_some_and(|ready| ready.reason == CLUSTER_UNREACHABLE), "an outage is not shown: {ready:?}");
    }
}
