//! Work that is cut off at a write: by `kill -9`, or by a reply that never arrives.

use testbed::{Fault, ProxiedRequest, WAIT_TIMEOUT, wait_until};

use super::stack::Stack;
use super::trial::Trial;

/// Makes a change, and returns once its chosen write has met the first fault. Every later request meets the second.
///
/// Gives false if the change was carried out in fewer writes.
fn cut_off(trial: &mut Trial, chosen: usize, (first, later): (Fault, Fault), change: fn(&mut Trial)) -> bool {
    let earlier = trial.proxy.calls().len();
    println!("{first:?} at write {chosen}");
    let mut seen = 0;
    trial.proxy.inject(move |call| {
        if seen > chosen {
            return Some(later);
        }
        seen += usize::from(call.is_write() && call.resource != "events");
        (seen > chosen).then_some(first)
    });
    change(trial);
    let mut is_cut_off = false;
    let has_ended = wait_until(WAIT_TIMEOUT, || {
        let is_done = trial.unmet().is_none();
        let calls = trial.proxy.calls().split_off(earlier);
        let on_its_way = |call: &ProxiedRequest| call.is_write() && call.code.is_none() && call.fault != Some(later);
        is_cut_off = calls.iter().any(|call| call.fault.is_some());
        if is_cut_off { !calls.iter().any(on_its_way) } else { is_done }
    });
    assert!(has_ended, "write {chosen} never came\n{}", trial.describe());
    is_cut_off
}

/// Plays a round for the first write, the second and so on, until one is not cut off. A mere sample of the writes can
/// miss the one that would orphan.
fn at_each_write(name: &str, at_least: usize, round: impl Fn(&mut Trial, usize) -> bool) {
    let mut trial = Trial::start(name, &[]);
    let mut writes = 0;
    while round(&mut trial, writes) {
        trial.converge();
        writes += 1;
    }
    assert!(writes >= at_least, "only {writes} writes were cut off\n{}", trial.describe());
    trial.proxy.clear_rule();
    trial.finish();
}

/// Kills the operator just before or just after each write of a change. `meanwhile` happens while it is down.
fn kill_at_each_write(name: &str, at_least: usize, change: fn(&mut Trial), meanwhile: fn(&mut Trial)) {
    at_each_write(name, at_least, |trial, chosen| {
        let fault = if trial.random.bool() { Fault::HangAfterwards } else { Fault::Hang };
        let is_cut_off = cut_off(trial, chosen, (fault, Fault::Hang), change);
        if is_cut_off {
            trial.operator.kill();
            trial.proxy.clear_rule();
            meanwhile(trial);
            trial.operator.restart();
        }
        is_cut_off
    });
}

/// The finalizer with the inventory, each object, the adopted one and the status.
const FIRST_APPLY: usize = Stack::SIZE + 3;
/// The inventory, each new object, the changed one, each dropped one and the status.
const EDIT: usize = 2 * Stack::TURNOVER + 3;
/// Each object, the release of the adopted one and the finalizer.
const DELETION: usize = Stack::SIZE + 2;

fn add(trial: &mut Trial) {
    trial.add();
}

fn edit(trial: &mut Trial) {
    trial.edit(trial.newest());
}

fn remove(trial: &mut Trial) {
    trial.remove(trial.newest());
}

/// Takes away what the interrupted work was about, which is how objects get orphaned.
fn move_on(trial: &mut Trial) {
    if trial.random.bool() {
        trial.replace_newest(trial.newest());
    } else {
        remove(trial);
        add(trial);
    }
}

#[test]
fn a_first_apply_is_finished_after_a_kill() {
    kill_at_each_write("finish-apply", FIRST_APPLY, add, |_| {});
}

#[test]
fn a_first_apply_that_is_given_up_after_a_kill_orphans_nothing() {
    kill_at_each_write("abandon-apply", FIRST_APPLY, add, move_on);
}

#[test]
fn an_edit_and_its_prune_are_finished_after_a_kill() {
    kill_at_each_write("finish-edit", EDIT, edit, |_| {});
}

#[test]
fn an_edit_or_a_prune_that_is_given_up_after_a_kill_orphans_nothing() {
    kill_at_each_write("abandon-edit", EDIT, edit, move_on);
}

#[test]
fn a_deletion_is_finished_after_a_kill() {
    kill_at_each_write("finish-deletion", DELETION, remove, add);
}

#[test]
fn an_object_whose_creation_was_never_confirmed_is_deleted_with_its_config() {
    at_each_write("unconfirmed", FIRST_APPLY, |trial, chosen| {
        let is_cut_off = cut_off(trial, chosen, (Fault::ResetAfterwards, Fault::Reset), add);
        remove(trial);
        trial.proxy.clear_rule();
        is_cut_off
    });
}
