//! Work that is cut off at a random write: by `kill -9`, or by a reply that never arrives.

use testbed::{Call, Fault, PATIENCE, until};

use super::stack::Stack;
use super::trial::Trial;

const ROUNDS: usize = 4;

fn is_delete(call: &Call) -> bool {
    call.verb == "delete"
}

/// Makes a change, and returns once one of the `writes` that follow the first `start` has met the first
/// fault. Every later request meets the second.
fn cut_off(
    trial: &mut Trial,
    (start, writes): (fn(&Call) -> bool, usize),
    (first, later): (Fault, Fault),
    change: impl FnOnce(&mut Trial),
) {
    let (chosen, earlier) = (trial.random.usize(..writes), trial.proxy.calls().len());
    println!("{first:?} at write {chosen}");
    let mut seen = 0;
    trial.proxy.inject(move |call| {
        if seen > chosen {
            return Some(later);
        }
        seen += usize::from(call.writes() && (seen > 0 || start(call)));
        (seen > chosen).then_some(first)
    });
    change(trial);
    let reached = until(PATIENCE, || {
        let calls = trial.proxy.calls().split_off(earlier);
        let on_its_way = |call: &Call| call.writes() && call.code.is_none() && call.fault != Some(later);
        calls.iter().any(|call| call.fault.is_some()) && !calls.iter().any(on_its_way)
    });
    assert!(reached, "write {chosen} never came\n{}", trial.describe());
}

/// Kills the operator just before or just after a write.
fn crash(trial: &mut Trial, phase: (fn(&Call) -> bool, usize), change: impl FnOnce(&mut Trial)) {
    let fault = if trial.random.bool() { Fault::HangAfterwards } else { Fault::Hang };
    cut_off(trial, phase, (fault, Fault::Hang), change);
    trial.operator.kill();
    trial.proxy.heal();
}

/// Takes away what the interrupted work was about, which is how objects get orphaned.
fn move_on(trial: &mut Trial, index: usize) {
    match trial.random.u8(0..3) {
        0 => {}
        1 => trial.edit(index),
        _ => {
            trial.remove(index);
            trial.add();
        }
    }
}

#[test]
fn a_kill_during_a_first_apply_orphans_nothing() {
    let mut trial = Trial::start("kill-apply", &[]);
    for _ in 0..ROUNDS {
        // The finalizer with the inventory, each object, the adopted one and the status.
        crash(&mut trial, (|_| true, Stack::SIZE + 3), |trial| _ = trial.add());
        let newest = trial.stacks.len() - 1;
        move_on(&mut trial, newest);
        trial.operator.restart();
        trial.converge();
    }
    trial.finish();
}

#[test]
fn a_kill_during_a_prune_orphans_nothing() {
    let mut trial = Trial::start("kill-prune", &[]);
    for _ in 0..ROUNDS {
        crash(&mut trial, (is_delete, Stack::TURNOVER + 1), |trial| trial.edit(0));
        move_on(&mut trial, 0);
        trial.operator.restart();
        trial.converge();
    }
    trial.finish();
}

#[test]
fn a_kill_during_a_deletion_orphans_nothing() {
    let mut trial = Trial::start("kill-deletion", &[]);
    for _ in 0..ROUNDS {
        // Each object, the release of the adopted one, which may have come first, and the finalizer.
        crash(&mut trial, (is_delete, Stack::SIZE + 1), |trial| trial.remove(0));
        trial.add();
        trial.operator.restart();
        trial.converge();
    }
    trial.finish();
}

#[test]
fn an_object_whose_creation_was_never_confirmed_is_deleted_with_its_config() {
    let mut trial = Trial::start("unconfirmed", &[]);
    let creates = |call: &Call| matches!(call.resource.as_str(), "configmaps" | "secrets");
    for _ in 0..2 {
        cut_off(&mut trial, (creates, Stack::SIZE), (Fault::ResetAfterwards, Fault::Reset), |trial| _ = trial.add());
        trial.remove(trial.stacks.len() - 1);
        trial.proxy.heal();
        trial.converge();
    }
    trial.finish();
}
