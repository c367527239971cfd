//! The verdict on one config. A status that is about an earlier spec, source or request is never taken for one.

use desiredconfig_core::{
    api::{
        CLUSTER_UNREACHABLE, DRIFTED, Mode, PendingReason, READY, SOURCE_READY, STALLED, Status,
        names::{APPROVED, APPROVED_NOW, RECONCILE_REQUESTED_AT, ROLLBACK},
    },
    model::ConfigId,
};
use jiff::Timestamp;
use serde::Serialize;

use super::{
    configs::{ConfigKind, StoredConfig},
    sources::Sources,
};

/// What `status` shows of one config. This is also the output of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConfigReport {
    pub kind: ConfigKind,
    pub namespace: String,
    pub name: String,
    pub generation: i64,
    pub mode: Mode,
    /// The Secret of the other cluster that the objects are in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// This is set only while the pause lasts.
    pub pause_until: Option<String>,
    pub state: ConfigState,
    pub message: String,
    /// Why a remote source can't be fetched or rendered. A config that is Ready then runs what it fetched last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_error: Option<String>,
    pub status: Status,
}

/// Where a config stands, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum ConfigState {
    /// The operator has yet to report on the present spec, sources or reconcile request.
    Pending,
    Progressing,
    Ready,
    AwaitingApproval,
    OutsideWindow,
    ClusterUnreachable,
    Stalled,
    Suspended,
    Deleting,
}

impl ConfigReport {
    pub fn new(config: &StoredConfig, sources: Sources, now: Timestamp) -> Self {
        let (state, message) = verdict(config, sources);
        let is_status_current = !matches!(state, ConfigState::Pending | ConfigState::Suspended | ConfigState::Deleting);
        let source_error = match config.status.condition(SOURCE_READY) {
            Some(source) if source.status == "False" && is_status_current => Some(source.message.clone()),
            _ => None,
        };
        Self {
            kind: config.kind,
            cluster: config.spec.cluster.as_ref().map(|cluster| cluster.secret_ref.name.clone()),
            namespace: config.metadata.namespace.clone().unwrap_or_default(),
            name: config.metadata.name.clone().unwrap_or_default(),
            generation: config.metadata.generation.unwrap_or_default(),
            mode: config.spec.mode,
            pause_until: if config.spec.is_paused(now) { config.spec.pause_until.clone() } else { None },
            state,
            message,
            source_error,
            status: config.status.clone(),
        }
    }

    pub fn id(&self) -> ConfigId {
        self.kind.id(&self.namespace, &self.name)
    }
}

/// Returns the config's state, and the message that explains it.
fn verdict(config: &StoredConfig, sources: Sources) -> (ConfigState, String) {
    let status = &config.status;
    let message_of = |type_| status.condition(type_).map(|condition| condition.message.clone()).unwrap_or_default();
    if config.metadata.deletion_timestamp.is_some() {
        (ConfigState::Deleting, message_of(READY))
    } else if config.spec.suspend {
        (ConfigState::Suspended, "spec.suspend is set, so nothing is checked or applied".into())
    } else if let Some(change) = unobserved_change(config, sources) {
        (ConfigState::Pending, format!("waiting for the operator to see {change}"))
    } else if status.condition(SOURCE_READY).is_some_and(|source| source.status == "Unknown") {
        // A stall or a rollback is of the earlier content, and what is being rendered may end it.
        (ConfigState::Progressing, message_of(SOURCE_READY))
    } else if status.holds(STALLED) {
        (ConfigState::Stalled, message_of(STALLED))
    } else if status.condition(READY).is_some_and(|ready| ready.reason == CLUSTER_UNREACHABLE) {
        (ConfigState::ClusterUnreachable, message_of(READY))
    } else if let Some(pending) = &status.pending {
        let state = match pending.reason {
            PendingReason::AwaitingApproval => ConfigState::AwaitingApproval,
            PendingReason::OutsideWindow => ConfigState::OutsideWindow,
        };
        (state, message_of(READY))
    } else if status.holds(READY) {
        (ConfigState::Ready, message_of(READY))
    } else {
        (ConfigState::Progressing, message_of(READY))
    }
}

/// Names the first change that the status does not reflect yet.
fn unobserved_change(config: &StoredConfig, sources: Sources) -> Option<String> {
    let status = &config.status;
    let generation = config.metadata.generation.unwrap_or_default();
    if status.observed_generation != generation {
        return Some(format!("generation {generation}"));
    }
    if sources == Sources::Changed {
        return Some("a change to the sources".into());
    }
    let is_unhandled = |annotation: &str, last_handled: Option<&String>| {
        let request = config.annotation(annotation);
        request.is_some() && request != last_handled
    };
    if is_unhandled(RECONCILE_REQUESTED_AT, status.last_handled_reconcile_at.as_ref()) {
        return Some("the reconcile request".into());
    }
    // A rollback request waits for manifests that can be read, and must not hide why they can't.
    let has_manifests = status.condition(DRIFTED).is_none_or(|drifted| drifted.status != "Unknown");
    if has_manifests && is_unhandled(ROLLBACK, status.last_handled_rollback.as_ref()) {
        return Some("the request about a rollback".into());
    }
    let pending = status.pending.as_ref().filter(|_| !status.holds(STALLED))?;
    let is_in = |annotation| config.annotation(annotation) == Some(&pending.id);
    let is_let_go = is_in(APPROVED) && (pending.reason == PendingReason::AwaitingApproval || is_in(APPROVED_NOW));
    is_let_go.then(|| "the approval".into())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn state(metadata: Value, spec: Value, condition: &str, sources: Sources) -> ConfigState {
        let status = json!({"observedGeneration": 2, "lastHandledReconcileAt": "then", "conditions": [
            {"type": condition, "status": "True", "observedGeneration": 2, "lastTransitionTime": "", "reason": "", "message": ""},
        ]});
        let config = serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap();
        ConfigReport::new(&config, sources, Timestamp::now()).state
    }

    #[test]
    fn neither_ready_nor_stalled_is_taken_from_a_status_that_is_behind() {
        let requested = |at| json!({"generation": 2, "annotations": {RECONCILE_REQUESTED_AT: at}});
        for (condition, current) in
            [(READY, ConfigState::Ready), (STALLED, ConfigState::Stalled), ("Other", ConfigState::Progressing)]
        {
            assert_eq!(state(requested("then"), json!({}), condition, Sources::Current), current);
            assert_eq!(state(requested("now"), json!({}), condition, Sources::Current), ConfigState::Pending);
            assert_eq!(state(json!({"generation": 3}), json!({}), condition, Sources::Current), ConfigState::Pending);
            assert_eq!(state(json!({"generation": 2}), json!({}), condition, Sources::Changed), ConfigState::Pending);
        }
    }

    #[test]
    fn a_change_that_was_just_approved_is_not_shown_as_waiting() {
        for (reason, annotations, expected) in [
            ("AwaitingApproval", json!({}), ConfigState::AwaitingApproval),
            ("AwaitingApproval", json!({APPROVED: "earlier"}), ConfigState::AwaitingApproval),
            ("AwaitingApproval", json!({APPROVED: "a"}), ConfigState::Pending),
            ("OutsideWindow", json!({APPROVED: "a"}), ConfigState::OutsideWindow),
            ("OutsideWindow", json!({APPROVED: "a", APPROVED_NOW: "a"}), ConfigState::Pending),
        ] {
            let status = json!({"observedGeneration": 1, "pending": {"id": "a", "reason": reason, "changes": ""}});
            let config = json!({"metadata": {"generation": 1, "annotations": annotations}, "status": status});
            let report =
                ConfigReport::new(&serde_json::from_value(config).unwrap(), Sources::Current, Timestamp::now());
            assert_eq!(report.state, expected, "{reason} {annotations}");
        }
    }

    #[test]
    fn a_pause_is_shown_whenever_the_operator_obeys_it() {
        let now = "2020-01-01T00:00:00Z".parse().unwrap();
        for (until, is_shown) in [("2019-01-01T00:00:00Z", false), ("2021-01-01T00:00:00Z", true), ("no time", true)] {
            let config = serde_json::from_value(json!({"metadata": {}, "spec": {"pauseUntil": until}})).unwrap();
            assert_eq!(ConfigReport::new(&config, Sources::Current, now).pause_until.is_some(), is_shown, "{until}");
        }
    }

    #[test]
    fn a_config_that_is_suspended_or_on_its_way_out_is_not_ready() {
        let deleted = json!({"generation": 2, "deletionTimestamp": "2020-01-01T00:00:00Z"});
        assert_eq!(state(deleted, json!({}), READY, Sources::Current), ConfigState::Deleting);
        assert_eq!(
            state(json!({"generation": 2}), json!({"suspend": true}), READY, Sources::Current),
            ConfigState::Suspended
        );
    }
}
