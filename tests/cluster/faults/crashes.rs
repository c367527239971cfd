//! Work that is cut off at a write: by `kill -9`, or by a reply that never arrives.

use testbed::{Call, Fault, PATIENCE, until};

use super::stack::Stack;
use super::trial::Trial;

/// The write at which some work begins, and how many writes after that one it is cut off.
type Moment = (fn(&Call) -> bool, usize);

fn is_delete(call: &Call) -> bool {
    call.verb == "delete"
}

/// Each of the first `writes` from `start` on, in random order. A mere sample can miss the one that would orphan.
fn moments(trial: &mut Trial, start: fn(&Call) -> bool, writes: usize) -> Vec<Moment> {
    let mut moments: Vec<_> = (0..writes).map(|chosen| (start, chosen)).collect();
    trial.random.shuffle(&mut moments);
    moments
}

/// Makes a change, and returns once the write at that moment has met the first fault. Every later request meets the
/// second.
fn cut_off(
    trial: &mut Trial,
    (start, chosen): Moment,
    (first, later): (Fault, Fault),
    change: impl FnOnce(&mut Trial),
) {
    let earlier = trial.proxy.calls().len();
    println!("{first:?} at write {chosen}");
    let mut seen = 0;
    trial.proxy.inject(move |call| {
        if seen > chosen {
            return Some(later);
        }
        seen += usize::from(call.writes() && call.resource != "events" && (seen > 0 || start(call)));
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
fn crash(trial: &mut Trial, moment: Moment, change: impl FnOnce(&mut Trial)) {
    let fault = if trial.random.bool() { Fault::HangAfterwards } else { Fault::Hang };
    cut_off(trial, moment, (fault, Fault::Hang), change);
    trial.operator.kill();
    trial.proxy.heal();
}

/// Takes away what the interrupted work was about, which is how objects get orphaned, and starts the operator again.
fn move_on(trial: &mut Trial, index: usize) {
    if trial.random.bool() {
        trial.replace_newest(index);
    } else {
        trial.remove(index);
        trial.add();
    }
    trial.operator.restart();
    trial.converge();
}

#[test]
fn a_kill_during_a_first_apply_orphans_nothing() {
    let mut trial = Trial::start("kill-apply", &[]);
    // The finalizer with the inventory, each object, the adopted one and the status.
    for moment in moments(&mut trial, |_| true, Stack::SIZE + 3) {
        crash(&mut trial, moment, |trial| _ = trial.add());
        let newest = trial.stacks.len() - 1;
        move_on(&mut trial, newest);
    }
    trial.finish();
}

#[test]
fn a_kill_during_an_edit_orphans_nothing() {
    let mut trial = Trial::start("kill-edit", &[]);
    // The inventory, each new object, the changed one and the status.
    for moment in moments(&mut trial, |_| true, Stack::TURNOVER + 3) {
        crash(&mut trial, moment, |trial| trial.edit(0));
        move_on(&mut trial, 0);
    }
    trial.finish();
}

#[test]
fn a_kill_during_a_prune_orphans_nothing() {
    let mut trial = Trial::start("kill-prune", &[]);
    // Each dropped object, and the status.
    for moment in moments(&mut trial, is_delete, Stack::TURNOVER + 1) {
        crash(&mut trial, moment, |trial| trial.edit(0));
        move_on(&mut trial, 0);
    }
    trial.finish();
}

#[test]
fn a_kill_during_a_deletion_orphans_nothing() {
    let mut trial = Trial::start("kill-deletion", &[]);
    // Each object, the release of the adopted one, which may have come first, and the finalizer.
    for moment in moments(&mut trial, is_delete, Stack::SIZE + 1) {
        crash(&mut trial, moment, |trial| trial.remove(0));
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
    for moment in moments(&mut trial, creates, Stack::SIZE) {
        cut_off(&mut trial, moment, (Fault::ResetAfterwards, Fault::Reset), |trial| _ = trial.add());
        trial.remove(trial.stacks.len() - 1);
        trial.proxy.heal();
        trial.converge();
    }
    trial.finish();
}
