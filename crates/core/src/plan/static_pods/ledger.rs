//! The operator's bookkeeping on the board: closing orders, and dropping what no longer holds.

use std::time::Duration;

use super::{
    board::{Board, Note, Order, Report, Setback, Step},
    duty::WAITING,
    entries::content,
    scene::{Scene, orphans},
};
use crate::{
    api::StaticPod,
    model::{AppliedChange, Cause, Verb},
    plan::patch::Undo,
};

/// For an agent to answer an order.
const ANSWER: Duration = Duration::from_secs(10);
/// For a config to close its own order, and so tell of it, before another does.
const CLOSING: Duration = Duration::from_secs(5);

/// After how long a silence the order is taken off the board. One that is being carried out never is.
pub(super) fn patience(board: &Board, config: &str) -> Option<Duration> {
    let is_own = board.order.as_ref()?.place.config == config;
    match board.step() {
        None => Some(ANSWER),
        Some(Step::Waiting) => Some(WAITING),
        Some(Step::Trying | Step::Recovering) => None,
        Some(_) => Some(if is_own { Duration::ZERO } else { CLOSING }),
    }
}

/// Takes the order off if it is over, and gives what it did for this config.
pub(super) fn close(scene: &Scene, board: &mut Board, config: &str, silence: Duration) -> Option<AppliedChange> {
    let is_over = patience(board, config).is_some_and(|patience| silence >= patience);
    let order = board.order.take_if(|order| is_over || scene.gone_nodes.contains(&order.place.node))?;
    let Some(report) = board.report.take() else {
        board.agents.remove(&order.place.node);
        return None;
    };
    let mut note =
        board.note(&order.place).cloned().unwrap_or_else(|| Note { place: order.place.clone(), ..Note::default() });
    let step = report.step;
    enter(scene, &mut note, &order, report);
    board.notes.retain(|other| other.place != order.place);
    board.notes.push(note);
    let (verb, cause) = match (order.entries.is_empty(), order.is_correction) {
        (true, _) => (Verb::Unpatched, Cause::Removal),
        (false, true) => (Verb::Patched, Cause::Drift),
        (false, false) => (Verb::Patched, Cause::Edit),
    };
    let applied_change =
        AppliedChange { api_version: "v1".into(), key: order.place.mirror(), verb, cause, drift: order.drift.into() };
    (step == Step::Changed && order.place.config == config).then_some(applied_change)
}

fn enter(scene: &Scene, note: &mut Note, order: &Order, Report { step, message, undo, hash, .. }: Report) {
    let content = content(&order.entries);
    let setback =
        |content| Setback { content, message, requested_at: order.requested_at.clone(), ..Setback::default() };
    match step {
        Step::Changed | Step::Unchanged => {
            let selectors = order.entries.iter().map(|entry| entry.node_selector.clone()).collect();
            *note = Note { place: order.place.clone(), content, selectors, undo, hash, setback: None };
        }
        Step::Restored => note.setback = Some(setback(content)),
        Step::Refused => {
            let refusals = note.setback.as_ref().map_or(0, |earlier| earlier.refusals);
            let retry_at = scene.options.now.checked_add(Duration::from_secs(5 << refusals.min(6))).ok();
            note.setback = Some(Setback { retry_at, refusals: refusals.saturating_add(1), ..setback(content) });
        }
        Step::Waiting | Step::Trying | Step::Recovering | Step::Overtaken => {}
    }
}

/// Drops the config's setbacks that have lapsed, and the notes that no longer say anything.
pub(super) fn tidy(scene: &Scene, board: &mut Board, config: &str, entries: &[StaticPod]) {
    let (listed, requested_at) = (content(entries), &scene.config.reconcile_requested_at);
    board.agents.retain(|node| !scene.gone_nodes.contains(node));
    board.notes.retain_mut(|note| {
        if note.place.config != config {
            return true;
        }
        if scene.gone_nodes.contains(&note.place.node) {
            *note = Note { place: note.place.clone(), setback: note.setback.take(), ..Note::default() };
        }
        let site = scene.sites.iter().find(|site| site.place == note.place && site.is_listed());
        if site.is_none() && orphans(scene.options, scene.config) {
            note.undo = Undo::default();
        }
        let holds = note.holds();
        // What broke a node stays refused after that node has left.
        note.setback.take_if(|setback| {
            let is_same = match site {
                Some(site) => site.content == setback.content,
                None if setback.content.is_empty() => holds,
                None => setback.retry_at.is_none() && setback.content.iter().all(|part| listed.contains(part)),
            };
            !is_same || (requested_at.is_some() && *requested_at != setback.requested_at)
        });
        holds || note.setback.is_some() || site.is_some()
    });
}
