//! The finding for an object of a kind that the cluster does not serve.

use crate::{
    api::SyncState,
    model::{Error, Finding, Hold},
    plan::{
        desired::Desired,
        desired_object::{DesiredObject, Intent},
        options::ReconcileOptions,
        waves::Gate,
    },
};

/// Returns the finding for an object whose kind is not served. That is an error only if the config waits for nothing
/// that could bring the kind.
pub fn unserved_kind_finding(
    options: &ReconcileOptions,
    desired: &Desired,
    object: &DesiredObject,
    gate: Option<Gate>,
    error: Error,
) -> Finding {
    if matches!(object.intent, Intent::Absent { .. }) {
        return Finding::done("");
    }
    let has_crd_in_config = desired.provided_kind(object).is_some();
    if gate.is_none() && !has_crd_in_config {
        return Finding::default().failed(error);
    }
    if !options.writes() {
        return Finding { hold: Some(Hold::Mode), ..Finding::new(SyncState::Missing, error.message) };
    }
    match gate {
        Some(gate) => Finding::pending(gate.to_string()),
        None => Finding { hold: Some(Hold::CrdNotServed), ..Finding::pending("waiting for its CRD to be served") },
    }
}
