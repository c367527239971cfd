//! An object of a kind that the cluster does not serve.

use crate::{
    api::SyncState,
    model::{Error, Finding, Hold},
    plan::{
        desired::Desired,
        item::{DesiredObject, Task},
        options::ReconcileOptions,
        waves::Gate,
    },
};

/// It is an error only if nothing is on its way that could bring the kind.
pub fn unserved(
    options: &ReconcileOptions,
    desired: &Desired,
    item: &DesiredObject,
    gate: Option<Gate>,
    why: Error,
) -> Finding {
    match (&item.task, gate, desired.provider(item)) {
        (Task::Absent { .. }, ..) => Finding::done(""),
        (_, None, None) => Finding::default().failed(why),
        _ if !options.writes() => Finding { hold: Some(Hold::Mode), ..Finding::new(SyncState::Missing, why.message) },
        (_, Some(gate), _) => Finding::pending(gate.to_string()),
        (_, None, Some(_)) => {
            Finding { hold: Some(Hold::Definition), ..Finding::pending("waiting for its CRD to be served") }
        }
    }
}
