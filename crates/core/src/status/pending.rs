//! How the conditions show that a config waits for a person or a window.

use jiff::Timestamp;

use super::{budget::truncate_message, entry::format_timestamp};
use crate::{
    api::{Pending, PendingReason, READY, RECONCILING, STALLED, Status},
    model::ConfigId,
};

/// Says what waits, and how to let it go. It quotes no value.
pub fn describe(config: &ConfigId, pending: &Pending) -> String {
    let Pending { id, changes, .. } = pending;
    let target = format!("{} -n {}", config.command_name(), config.namespace);
    let approve = format!("desiredconfig approve {target} --id {id}");
    match (pending.reason, &pending.until) {
        (PendingReason::AwaitingApproval, _) => {
            format!("a change waits for approval: {changes}. `{approve}` lets it go")
        }
        (PendingReason::OutsideWindow, until) => {
            let window = until.as_ref().map_or("a window".to_owned(), |until| format!("the window at {until}"));
            format!("a change waits for {window}: {changes}. `{approve} --now` starts it at once")
        }
    }
}

/// Lets the conditions say that `status.pending` waits. They come in as those of the revision that is enforced, and what
/// is wrong with that stays in the message.
pub fn show_own(config: &ConfigId, status: &mut Status, previous: &Status, now: Timestamp) {
    let (Some(pending), Some(ready)) = (&status.pending, status.condition(READY)) else { return };
    let (reason, mut message) = (pending.reason, describe(config, pending));
    if ready.status != "True" {
        message = format!("{message}; meanwhile, {}", ready.message);
    }
    show(status, previous, reason, &message, now);
}

/// Makes the config neither Ready, Reconciling nor Stalled.
pub fn show(status: &mut Status, previous: &Status, reason: PendingReason, message: &str, now: Timestamp) {
    status.last_progress_time = None;
    for condition in status.conditions.iter_mut().filter(|it| [READY, RECONCILING, STALLED].contains(&&*it.type_)) {
        let unchanged = previous.condition(&condition.type_).filter(|before| before.status == "False");
        "False".clone_into(&mut condition.status);
        reason.name().clone_into(&mut condition.reason);
        condition.message = if condition.type_ == READY { truncate_message(message) } else { String::new() };
        condition.last_transition_time =
            unchanged.map_or_else(|| format_timestamp(now), |before| before.last_transition_time.clone());
    }
}

/// Returns why the config waits, if it or a config further down has a change that does.
pub fn reason_of(status: &Status) -> Option<PendingReason> {
    let ready = status.condition(READY)?;
    PendingReason::ALL.into_iter().find(|reason| reason.name() == ready.reason)
}
