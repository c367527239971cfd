//! The verdict on one config. A status that speaks of anything but the present is no verdict.

use desiredconfig_core::api::{
    DRIFTED, Mode, READY, STALLED, Status,
    names::{RECONCILE_REQUESTED_AT, ROLLBACK},
};
use jiff::Timestamp;
use serde::Serialize;

use super::sources::Sources;
use crate::cli::configs::Stored;

/// This is also the output of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub namespace: String,
    pub name: String,
    pub generation: i64,
    pub mode: Mode,
    /// Only while the pause lasts.
    pub pause_until: Option<String>,
    pub state: State,
    pub message: String,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum State {
    /// The operator has yet to report on the present spec, sources or reconcile request.
    Pending,
    Progressing,
    Ready,
    Stalled,
    Suspended,
    Deleting,
}

impl Report {
    pub fn new(config: &Stored, sources: Sources, now: Timestamp) -> Self {
        let (state, message) = verdict(config, sources);
        let lasts = |until: &String| until.parse::<Timestamp>().is_ok_and(|until| until > now);
        Self {
            namespace: config.metadata.namespace.clone().unwrap_or_default(),
            name: config.metadata.name.clone().unwrap_or_default(),
            generation: config.metadata.generation.unwrap_or_default(),
            mode: config.spec.mode,
            pause_until: config.spec.pause_until.clone().filter(lasts),
            state,
            message,
            status: config.status.clone(),
        }
    }
}

fn verdict(Stored { metadata, spec, status }: &Stored, sources: Sources) -> (State, String) {
    let message = |condition| status.condition(condition).map(|found| found.message.clone()).unwrap_or_default();
    let generation = metadata.generation.unwrap_or_default();
    let [request, rollback] = [RECONCILE_REQUESTED_AT, ROLLBACK].map(|name| metadata.annotations.as_ref()?.get(name));
    // A request waits for manifests that can be read, and must not hide why they can't.
    let has_content = status.condition(DRIFTED).is_none_or(|drifted| drifted.status != "Unknown");
    let pending = |what: &str| (State::Pending, format!("waiting for the operator to see {what}"));
    if metadata.deletion_timestamp.is_some() {
        (State::Deleting, message(READY))
    } else if spec.suspend {
        (State::Suspended, "spec.suspend is set, so nothing is checked or applied".into())
    } else if status.observed_generation != generation {
        pending(&format!("generation {generation}"))
    } else if sources == Sources::Changed {
        pending("a change to the sources")
    } else if request.is_some() && request != status.last_handled_reconcile_at.as_ref() {
        pending("the reconcile request")
    } else if rollback.is_some() && rollback != status.last_handled_rollback.as_ref() && has_content {
        pending("the request about a rollback")
    } else if status.holds(STALLED) {
        (State::Stalled, message(STALLED))
    } else if status.holds(READY) {
        (State::Ready, message(READY))
    } else {
        (State::Progressing, message(READY))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn state(metadata: Value, spec: Value, condition: &str, sources: Sources) -> State {
        let status = json!({"observedGeneration": 2, "lastHandledReconcileAt": "then", "conditions": [
            {"type": condition, "status": "True", "observedGeneration": 2, "lastTransitionTime": "", "reason": "", "message": ""},
        ]});
        verdict(
            &serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap(),
            sources,
        )
        .0
    }

    #[test]
    fn neither_ready_nor_stalled_is_taken_from_a_status_that_is_behind() {
        let requested = |at| json!({"generation": 2, "annotations": {RECONCILE_REQUESTED_AT: at}});
        for (condition, current) in [(READY, State::Ready), (STALLED, State::Stalled), ("Other", State::Progressing)] {
            assert_eq!(state(requested("then"), json!({}), condition, Sources::Current), current);
            assert_eq!(state(requested("now"), json!({}), condition, Sources::Current), State::Pending);
            assert_eq!(state(json!({"generation": 3}), json!({}), condition, Sources::Current), State::Pending);
            assert_eq!(state(json!({"generation": 2}), json!({}), condition, Sources::Changed), State::Pending);
        }
    }

    #[test]
    fn a_config_that_is_suspended_or_on_its_way_out_is_not_ready() {
        let deleted = json!({"generation": 2, "deletionTimestamp": "2020-01-01T00:00:00Z"});
        assert_eq!(state(deleted, json!({}), READY, Sources::Current), State::Deleting);
        assert_eq!(
            state(json!({"generation": 2}), json!({"suspend": true}), READY, Sources::Current),
            State::Suspended
        );
    }
}
