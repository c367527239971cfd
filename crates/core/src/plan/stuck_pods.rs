//! The pods that hold a StatefulSet's rollout up for ever.
//!
//! The StatefulSet controller replaces no pod while one is not Ready, not even that very pod. So a pod with a bad image
//! outlasts both a rollback and a fix, until someone deletes it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    api::Readiness,
    model::{
        Finding,
        live::{is_terminating, uid},
    },
};

/// A pod is deleted only once it is this old. The controller may bring it back with its old template, and must not be
/// raced in a tight loop then.
const MIN_AGE: Duration = Duration::from_secs(5);

/// What to do about a pod that is not Ready, and whose template has been replaced.
#[derive(Debug, PartialEq)]
pub enum StuckPod {
    /// It was never Ready, so it has served nobody.
    Delete,
    DeleteAfter(Duration),
    /// It may have been Ready once. It may recover or be wanted for a diagnosis, so a person decides.
    Report,
}

fn count(object: &Value, pointer: &str) -> u64 {
    object.pointer(pointer).and_then(Value::as_u64).unwrap_or(0)
}

/// Returns whether the object is a StatefulSet whose pods are worth a look. Under `OnDelete`, its author has reserved the
/// deletion of pods to themselves.
pub fn may_have_stuck_pods(live: &Value, finding: &Finding) -> bool {
    live["kind"] == "StatefulSet"
        && live["apiVersion"] == "apps/v1"
        && finding.readiness != Readiness::Ready
        && !is_terminating(live)
        && live["spec"]["updateStrategy"]["type"] != "OnDelete"
        && live["status"]["updateRevision"].is_string()
        && live["status"]["observedGeneration"] == live["metadata"]["generation"]
}

/// Returns `None` for a pod that is not stuck, or whose deletion would not help.
pub fn assess(stateful_set: &Value, pod: &Value, now: Timestamp) -> Option<StuckPod> {
    let mut owners = pod["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let is_own = owners.any(|owner| owner["controller"] == true && owner["uid"] == uid(stateful_set));
    let is_ready = ready_condition(pod).is_some_and(|ready| ready["status"] == "True");
    if !is_own || is_ready || is_terminating(pod) || !would_get_other_template(stateful_set, pod) {
        return None;
    }
    if !was_never_ready(pod) {
        // Under `Parallel`, the controller does replace a pod that is not Ready.
        return (stateful_set["spec"]["podManagementPolicy"] != "Parallel").then_some(StuckPod::Report);
    }
    let age = Duration::try_from(now.duration_since(time(&pod["metadata"]["creationTimestamp"])?)).unwrap_or_default();
    Some(if age < MIN_AGE { StuckPod::DeleteAfter(MIN_AGE - age) } else { StuckPod::Delete })
}

/// Returns whether the pod is outdated, and the controller would make its successor from another template.
fn would_get_other_template(stateful_set: &Value, pod: &Value) -> bool {
    let Some(revision) = pod["metadata"]["labels"]["controller-revision-hash"].as_str() else { return false };
    let ordinal = pod["metadata"]["name"].as_str().and_then(|name| name.rsplit_once('-')?.1.parse::<u64>().ok());
    let position = ordinal.and_then(|ordinal| ordinal.checked_sub(count(stateful_set, "/spec/ordinals/start")));
    let Some(position) = position.filter(|position| *position < count(stateful_set, "/spec/replicas")) else {
        return false;
    };
    // This many pods come back with the current revision. Without `rollingUpdate`, the controller counts those that
    // have it, and a pod that is being deleted is no longer among them.
    let held_back = match &stateful_set["spec"]["updateStrategy"]["rollingUpdate"] {
        Value::Null => count(stateful_set, "/status/currentReplicas").saturating_sub(1),
        rolling_update => count(rolling_update, "/partition"),
    };
    let status = &stateful_set["status"];
    status["updateRevision"] != revision && (position >= held_back || status["currentRevision"] != revision)
}

fn ready_condition(pod: &Value) -> Option<&Value> {
    pod["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == "Ready")
}

fn time(text: &Value) -> Option<Timestamp> {
    text.as_str()?.parse().ok()
}

/// A pod keeps no history, but its Ready condition says since when it has been false.
fn was_never_ready(pod: &Value) -> bool {
    let status = &pod["status"];
    let containers = || status["containerStatuses"].as_array().into_iter().flatten();
    let is_first_run =
        |container: &&Value| count(container, "/restartCount") == 0 && container["lastState"]["terminated"].is_null();
    let has_never_run = |container: &Value| is_first_run(&container) && container["state"]["waiting"].is_object();
    if status["phase"] == "Pending" && containers().all(has_never_run) {
        return true;
    }
    let Some(unready_since) = ready_condition(pod).and_then(|ready| time(&ready["lastTransitionTime"])) else {
        return false;
    };
    // The pod can't have been Ready before any of these times.
    let first_starts = containers().filter(is_first_run).map(|container| &container["state"]["running"]["startedAt"]);
    let mut beginnings = first_starts.chain([&status["startTime"], &pod["metadata"]["creationTimestamp"]]);
    beginnings.any(|beginning| time(beginning).is_some_and(|beginning| unready_since <= beginning))
}

/// Returns the names of the pods that a StatefulSet's manifest asks for. Returns `None` if it leaves their number to
/// someone else, or if they are too many to list in a role.
pub fn pod_names(manifest: &Value) -> Option<Vec<String>> {
    const MAX_NAMES: u64 = 100;
    let name = manifest["metadata"]["name"].as_str()?;
    let replicas = manifest["spec"]["replicas"].as_u64().filter(|replicas| *replicas <= MAX_NAMES)?;
    let first = count(manifest, "/spec/ordinals/start");
    Some((first..first.saturating_add(replicas)).map(|ordinal| format!("{name}-{ordinal}")).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{StuckPod::*, *};

    fn at(second: i64) -> String {
        Timestamp::from_second(second).unwrap().to_string()
    }

    /// Returns a StatefulSet of three that has been given the template `fixed`.
    fn stateful_set() -> Value {
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "uid": "set", "generation": 3},
               "spec": {"replicas": 3, "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}},
               "status": {"observedGeneration": 3, "currentRevision": "old", "currentReplicas": 3, "updateRevision": "fixed"}})
    }

    fn pod(name: &str, revision: &str, status: &Value) -> Value {
        json!({"status": status, "metadata": {
            "name": name, "creationTimestamp": at(0), "labels": {"controller-revision-hash": revision},
            "ownerReferences": [{"uid": "set", "controller": true}]}})
    }

    fn assessed(stateful_set: &Value, pod: &Value, now: i64) -> Option<StuckPod> {
        assess(stateful_set, pod, Timestamp::from_second(now).unwrap())
    }

    #[test]
    fn only_a_pod_that_was_never_ready_is_deleted() {
        let status = |phase: &str, ready: &str, since: i64, container: Value| {
            json!({"phase": phase, "startTime": at(2), "containerStatuses": [container],
                   "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": at(since)}]})
        };
        let waiting = |restarts: u64| json!({"restartCount": restarts, "state": {"waiting": {}}});
        let running = || json!({"restartCount": 0, "state": {"running": {"startedAt": at(10)}}});
        for (about, status, expected) in [
            ("it is not scheduled", json!({"phase": "Pending"}), Some(Delete)),
            ("its image is not pulled", status("Pending", "False", 30, waiting(0)), Some(Delete)),
            ("it has always crashed", status("Running", "False", 2, waiting(5)), Some(Delete)),
            ("its probe has never passed", status("Running", "False", 2, running()), Some(Delete)),
            ("it began to crash later", status("Running", "False", 30, waiting(5)), Some(Report)),
            ("its node has restarted", status("Pending", "False", 30, waiting(1)), Some(Report)),
            ("its node is lost", status("Running", "False", 30, running()), Some(Report)),
            ("it is Ready", status("Running", "True", 2, running()), None),
        ] {
            assert_eq!(assessed(&stateful_set(), &pod("db-2", "bad", &status), 60), expected, "{about}");
        }
    }

    #[test]
    fn a_pod_is_deleted_only_if_its_successor_gets_another_template() {
        let pending = json!({"phase": "Pending"});
        for (about, rolling_update, name, revision, expected) in [
            ("a replaced template", json!({}), "db-0", "old", Some(Delete)),
            ("the newest template", json!({}), "db-2", "fixed", None),
            ("the partition holds it back", json!({"partition": 2}), "db-1", "old", None),
            ("the partition takes it back", json!({"partition": 2}), "db-1", "bad", Some(Delete)),
            ("the controller's count holds it back", Value::Null, "db-1", "old", None),
            ("it is the last that the controller counts", Value::Null, "db-2", "old", Some(Delete)),
            ("it is surplus", json!({}), "db-3", "bad", None),
        ] {
            let mut stateful_set = stateful_set();
            stateful_set["spec"]["updateStrategy"]["rollingUpdate"] = rolling_update;
            assert_eq!(assessed(&stateful_set, &pod(name, revision, &pending), 60), expected, "{about}");
        }
        let mut stuck = pod("db-2", "bad", &pending);
        assert_eq!(assessed(&stateful_set(), &stuck, 2), Some(DeleteAfter(Duration::from_secs(3))));
        stuck["metadata"]["ownerReferences"][0]["uid"] = "another set".into();
        assert_eq!(assessed(&stateful_set(), &stuck, 60), None);
    }

    #[test]
    fn pods_are_left_alone_under_on_delete_and_while_the_status_is_of_an_earlier_template() {
        assert!(may_have_stuck_pods(&stateful_set(), &Finding::default()));
        assert!(!may_have_stuck_pods(&stateful_set(), &Finding::done("")));
        for (pointer, value) in [("/spec/updateStrategy/type", json!("OnDelete")), ("/metadata/generation", json!(4))] {
            let mut stateful_set = stateful_set();
            *stateful_set.pointer_mut(pointer).unwrap() = value;
            assert!(!may_have_stuck_pods(&stateful_set, &Finding::default()), "{pointer}");
        }
    }
}
