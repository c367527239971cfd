//! What a wait is for, and whether a config has got there.

use desiredconfig_core::api::{DRIFTED, Entry, ROLLED_BACK, Readiness, STALLED, Status, SyncState, names::ROLLBACK};
use kube::ResourceExt;

use crate::view::{ConfigReport, ConfigState, StoredConfig};

pub enum Goal {
    /// The newest content of the sources is Ready.
    Ready,
    /// The revision `to` runs. `request` is the annotation that has asked for it.
    RolledBack { to: u32, request: String },
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    Reached,
    UnderWay,
    /// Waiting would not help, for this reason.
    Failed(String),
}

impl Goal {
    pub fn progress(&self, config: &StoredConfig, report: &ConfigReport) -> Progress {
        match self {
            Self::Ready => towards_ready(report),
            Self::RolledBack { to, request } => towards_rollback(*to, request, config, report),
        }
    }
}

fn towards_ready(report: &ConfigReport) -> Progress {
    match (report.state, &report.source_error) {
        (ConfigState::Stalled, _) => Progress::Failed("it is stalled".into()),
        (ConfigState::Suspended, _) => Progress::Failed("it is suspended".into()),
        (ConfigState::AwaitingApproval, _) => Progress::Failed("a change waits for an approval".into()),
        (ConfigState::OutsideWindow, _) => Progress::Failed("a change waits for a window".into()),
        // The config stays Ready through an outage, but what is Ready may be an earlier commit.
        (_, Some(error)) => Progress::Failed(format!("its newest content is not known to run: {error}")),
        (ConfigState::Ready, None) => Progress::Reached,
        (
            ConfigState::Pending | ConfigState::Progressing | ConfigState::ClusterUnreachable | ConfigState::Deleting,
            None,
        ) => Progress::UnderWay,
    }
}

/// A config in a rollback is never Ready, so its objects say whether the revision runs. Its sources do not matter.
fn towards_rollback(to: u32, request: &str, config: &StoredConfig, report: &ConfigReport) -> Progress {
    let status = &config.status;
    if config.annotations().get(ROLLBACK).is_none_or(|newest| newest != request) {
        return Progress::Failed("the request was replaced or removed".into());
    }
    if config.spec.is_paused_or_suspended() || report.state == ConfigState::Deleting {
        return Progress::Failed("it is paused, suspended or being deleted".into());
    }
    if report.state == ConfigState::Pending {
        return Progress::UnderWay;
    }
    let is_handled = status.last_handled_rollback.as_deref() == Some(request);
    if is_handled && status.rollback.as_ref().is_none_or(|rollback| rollback.to != to) {
        return Progress::Failed("the operator refused the request, or newer content has ended the rollback".into());
    }
    let is_compared = status.condition(DRIFTED).is_some_and(|drifted| drifted.status != "Unknown");
    if !is_compared && report.state == ConfigState::Stalled {
        return Progress::Failed(format!("nothing is applied: {}", report.message));
    }
    if is_handled && is_compared && is_enforcing(status, to) { of_objects(status) } else { Progress::UnderWay }
}

/// The status that is stored ahead of the writes has the revision already, with the entries of the one before. It is not
/// Stalled. Nor is any status while a change waits, and then only the entries tell.
fn is_enforcing(status: &Status, revision: u32) -> bool {
    let has_reason = status.condition(STALLED).is_some_and(|stalled| stalled.reason == ROLLED_BACK);
    status.revision == Some(revision) && ((status.holds(STALLED) && has_reason) || status.pending.is_some())
}

fn of_objects(status: &Status) -> Progress {
    if let Some(failed) = status.resources.iter().find(|entry| entry.readiness == Readiness::Failed) {
        return Progress::Failed(format!("{} {}: {}", failed.kind, failed.name, failed.message));
    }
    let runs = |entry: &Entry| {
        entry.readiness == Readiness::Ready && matches!(entry.sync, SyncState::InSync | SyncState::Drifted)
    };
    if status.waiting_for.is_empty() && status.resources.iter().all(runs) {
        Progress::Reached
    } else {
        Progress::UnderWay
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::{Value, json};

    use super::*;
    use crate::view::sources::Sources;

    /// Each condition is written as `type=status/reason`. Returns the name of the variant.
    fn progress(goal: &Goal, conditions: &str, mut status: Value) -> &'static str {
        let condition = |word: &str| {
            let [type_, truth, reason] = word.split(['=', '/']).collect::<Vec<_>>()[..] else { panic!("{word}") };
            json!({"type": type_, "status": truth, "reason": reason, "observedGeneration": 1,
                   "lastTransitionTime": "", "message": ""})
        };
        status["conditions"] = conditions.split(' ').map(condition).collect();
        status["observedGeneration"] = json!(1);
        let metadata = json!({"generation": 1, "annotations": {ROLLBACK: "request"}});
        let config = serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap();
        match goal.progress(&config, &ConfigReport::new(&config, Sources::Current, Timestamp::now())) {
            Progress::Reached => "Reached",
            Progress::UnderWay => "UnderWay",
            Progress::Failed(_) => "Failed",
        }
    }

    #[test]
    fn ready_and_stalled_count_only_if_they_are_about_the_newest_content() {
        for (conditions, expected) in [
            ("Ready=True/Ready SourceReady=True/Fetched", "Reached"),
            ("Ready=True/Ready SourceReady=False/Unavailable", "Failed"),
            ("Reconciling=True/Retrying SourceReady=False/Unavailable", "Failed"),
            ("Stalled=True/RolledBack SourceReady=True/Fetched", "Failed"),
            ("Stalled=True/RolledBack SourceReady=Unknown/Fetching", "UnderWay"),
            ("Stalled=True/ObjectFailed SourceReady=Unknown/Fetching", "UnderWay"),
        ] {
            assert_eq!(
                progress(&Goal::Ready, conditions, json!({"lastHandledRollback": "request"})),
                expected,
                "{conditions}"
            );
        }
    }

    #[test]
    fn a_rollback_is_done_once_the_objects_of_that_revision_are_ready() {
        let goal = Goal::RolledBack { to: 1, request: "request".into() };
        let rolled_back = "Stalled=True/RolledBack Drifted=False/InSync";
        for (conditions, handled, to, readiness, expected) in [
            (rolled_back, "request", 1, "Ready", "Reached"),
            (
                "Stalled=True/RolledBack Drifted=False/InSync SourceReady=False/Unavailable",
                "request",
                1,
                "Ready",
                "Reached",
            ),
            (rolled_back, "request", 1, "Progressing", "UnderWay"),
            (rolled_back, "request", 1, "Failed", "Failed"),
            (rolled_back, "earlier", 1, "Ready", "UnderWay"),
            (rolled_back, "request", 2, "Ready", "Failed"),
            ("Reconciling=True/Applying Drifted=False/InSync", "request", 1, "Ready", "UnderWay"),
            ("Stalled=True/RolledBack Drifted=Unknown/NotChecked", "request", 1, "Ready", "Failed"),
        ] {
            let entry =
                json!({"apiVersion": "v1", "kind": "Pod", "name": "a", "sync": "InSync", "readiness": readiness});
            let status = json!({"lastHandledRollback": handled, "revision": to, "resources": [entry],
                                "rollback": {"from": 3, "to": to, "cause": ""}});
            assert_eq!(progress(&goal, conditions, status), expected, "{conditions} {handled} {to} {readiness}");
        }
    }
}
