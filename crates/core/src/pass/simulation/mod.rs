//! The operator's own passes, against a small model of the API server.
//!
//! Each run has two or three configs that are edited, deleted and made again while their passes are under way, one
//! request at a time in a random order. Reads are stale, requests fail or lose their replies, and the operator crashes
//! between any two of them, with writes that land long afterwards. [`checks`] has what must hold all the same.
//!
//! A failure names its seed. `DESIREDCONFIG_TEST_SEED` runs that one alone, and prints every step.

mod checks;
mod nodes;
mod releases;
mod run;
mod server;
mod state;
mod users;
mod world;

use std::{panic::catch_unwind, thread};

use state::Tally;

/// Gives nothing if one seed was asked for.
fn play_all(runs: u64, play: fn(u64, bool) -> Tally) -> Option<Tally> {
    if let Some(seed) = std::env::var("DESIREDCONFIG_TEST_SEED").ok().and_then(|seed| seed.parse().ok()) {
        play(seed, true);
        return None;
    }
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let share = |first: u64| {
        let play = |seed| catch_unwind(|| play(seed, false)).unwrap_or_else(|_| panic!("seed {seed} fails"));
        (first..runs).step_by(threads).map(play).fold(Tally::default(), Tally::add)
    };
    let tally = thread::scope(|scope| {
        let shares: Vec<_> = (0..threads as u64).map(|first| scope.spawn(move || share(first))).collect();
        shares.into_iter().map(|share| share.join().unwrap()).fold(Tally::default(), Tally::add)
    });
    println!("{tally:?}");
    Some(tally)
}

#[test]
fn no_crash_skips_a_hook_runs_one_twice_or_loses_a_rollback() {
    let Some(tally) = play_all(1_000, releases::play) else { return };
    assert!([tally.hooks, tally.rollbacks, tally.crashes].iter().all(|count| *count >= 100), "{tally:?}");
}

#[test]
fn nothing_is_orphaned_or_wrongly_deleted_and_every_run_comes_to_rest() {
    let Some(tally) = play_all(10_000, run::play) else { return };
    // Runs in which nothing happens would pass too.
    let Tally { deletes, handovers, swaps_undone_midway, crashes, late_writes, stale_reads, .. } = tally;
    let counts = [deletes, handovers, swaps_undone_midway, crashes, late_writes, stale_reads];
    assert!(counts.iter().all(|count| *count >= 100), "{tally:?}");
}
