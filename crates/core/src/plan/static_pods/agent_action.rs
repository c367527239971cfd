//! What the board asks of one node's agent.

use std::time::Duration;

use super::{
    board::{AgentReport, Board, Order, OrderStep},
    trial::Trial,
};

/// An order that has not started by then expires, because its config may have been suspended or orphaned meanwhile.
/// The operator gives the order again if it is still wanted.
pub(super) const ORDER_START_TIMEOUT: Duration = Duration::from_secs(150);

/// What an agent knows besides the board.
pub struct AgentStatus<'a> {
    pub node: &'a str,
    /// The change that is under way on the node.
    pub trial: Option<&'a Trial>,
    /// How the agent's last order ended.
    pub last_report: Option<&'a AgentReport>,
    /// For how long the agent has seen the order that is on the board now.
    pub order_age: Duration,
}

/// What an agent does next.
#[derive(Debug)]
pub enum AgentAction<'a> {
    /// Put the agent's key on the board.
    Register,
    Idle,
    /// Put this report on the board.
    Report(AgentReport),
    /// Read the file, and call [`plan_order`](super::plan_order).
    Start(&'a Order),
}

/// Decides what the agent does about the board as it is now.
pub fn next_agent_action<'a>(board: &'a Board, agent: &AgentStatus) -> AgentAction<'a> {
    if !board.agents.contains(agent.node) {
        return AgentAction::Register;
    }
    let Some(order) = &board.order else { return AgentAction::Idle };
    if order.key.node != agent.node || board.step().is_some_and(OrderStep::is_final) {
        return AgentAction::Idle;
    }
    let report = match (agent.trial, agent.last_report) {
        (Some(trial), _) if trial.order_id == order.id => trial.report(),
        (_, Some(last_report)) if last_report.order_id == order.id => last_report.clone(),
        (Some(_), _) => AgentReport::new(&order.id, OrderStep::Waiting, "an earlier change is still under way"),
        (None, _) if agent.order_age >= ORDER_START_TIMEOUT => {
            AgentReport::new(&order.id, OrderStep::Superseded, "the order has lapsed")
        }
        (None, _) => return AgentAction::Start(order),
    };
    AgentAction::Report(report)
}
