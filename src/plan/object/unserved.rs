//! An object of a kind that the cluster does not serve.

use crate::{
    api::SyncState,
    model::{Finding, Hold, Trouble},
    plan::{
        desired::Desired,
        item::{Item, Task},
        terms::Terms,
        waves::Gate,
    },
};

/// It is an error only if nothing is on its way that could bring the kind.
pub fn unserved(terms: &Terms, desired: &Desired, item: &Item, gate: Option<Gate>, why: Trouble) -> Finding {
    match (&item.task, gate, desired.provider(item)) {
        (Task::Absent { .. }, ..) => Finding::done(""),
        (_, None, None) => Finding::default().failed(why),
        _ if !terms.writes() => Finding { hold: Some(Hold::Mode), ..Finding::new(SyncState::Missing, why.message) },
        (_, Some(gate), _) => Finding::pending(gate.to_string()),
        (_, None, Some(_)) => {
            Finding { hold: Some(Hold::Definition), ..Finding::pending("waiting for its CRD to be served") }
        }
    }
}
