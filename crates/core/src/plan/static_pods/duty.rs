//! What the board asks of one node's agent.

use std::time::Duration;

use super::{
    board::{Board, Order, Report, Step},
    trial::Trial,
};

/// An order that has waited this long lapses, since its config may have been suspended or orphaned meanwhile. One that
/// is still wanted is given again.
pub(super) const WAITING: Duration = Duration::from_secs(150);

#[derive(Debug)]
pub enum Duty<'a> {
    /// Put its key on the board.
    Announce,
    Rest,
    Tell(Report),
    /// Look at the file, and see what [`begin`](super::begin) makes of it.
    Begin(&'a Order),
}

/// `last` says how the agent's last order ended, and `waited` for how long it has known of the present one.
pub fn duty<'a>(
    board: &'a Board,
    node: &str,
    (trial, last): (Option<&Trial>, Option<&Report>),
    waited: Duration,
) -> Duty<'a> {
    if !board.agents.contains(node) {
        return Duty::Announce;
    }
    let Some(order) = board.order.as_ref().filter(|order| order.place.node == node) else { return Duty::Rest };
    let tell = |step, message| Duty::Tell(Report::new(&order.id, step, message));
    match trial.map(Trial::report).into_iter().chain(last.cloned()).find(|known| known.order == order.id) {
        _ if board.step().is_some_and(Step::is_final) => Duty::Rest,
        Some(known) => Duty::Tell(known),
        None if trial.is_some() => tell(Step::Waiting, "an earlier change is still under way"),
        None if waited >= WAITING => tell(Step::Overtaken, "the order has lapsed"),
        None => Duty::Begin(order),
    }
}
