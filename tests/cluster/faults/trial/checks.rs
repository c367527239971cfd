//! What must hold after any fault.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::Value;
use testbed::{QUIET_PERIOD, WAIT_TIMEOUT, is_revision_copy, items, text, wait_until};

use super::{NEVER_READY, Trial};
use crate::faults::stack::{KINDS, Object, Stack};

/// More requests than this to one path within the window are a storm. A loop without a pause makes hundreds.
const STORM: (usize, Duration) = (25, Duration::from_secs(3));

impl Trial {
    /// Waits until the cluster is as declared, and checks how it got there.
    #[track_caller]
    pub fn converge(&self) {
        let mut unmet = None;
        wait_until(WAIT_TIMEOUT, || {
            self.assert_no_wrong_delete();
            unmet = self.unmet();
            unmet.is_none()
        });
        if let Some(unmet) = unmet {
            panic!("no convergence: {unmet}\n{}", self.describe());
        }
        self.assert_no_wrong_delete();
        self.assert_no_false_ready();
        self.assert_no_storm();
    }

    /// Converges, and checks that the operator then sees everything, falls quiet and still corrects drift.
    #[track_caller]
    pub fn finish(&mut self) {
        self.converge();
        self.wait_seeing(&["DesiredConfig", "ConfigMap", "Secret", "Deployment"]);
        self.tamper(0);
        self.converge();
        self.wait_quiet();
        self.converge();
        assert!(!self.operator.log().contains("panicked"), "{}", self.operator.log());
    }

    #[track_caller]
    pub fn wait_quiet(&self) {
        let last_request = || self.proxy.calls().iter().rfind(|call| call.verb != "watch").map(|call| call.at);
        let quiet = wait_until(WAIT_TIMEOUT, || last_request().is_some_and(|at| at.elapsed() > QUIET_PERIOD));
        assert!(quiet, "the operator keeps making requests\n{}", self.describe());
    }

    /// The first way in which the cluster is not yet as declared.
    pub fn unmet(&self) -> Option<String> {
        assert!(self.operator.exited().is_none(), "the operator has ended\n{}", self.describe());
        let mut configs =
            self.list(&format!("/apis/desiredconfig.dev/v1/namespaces/{}/desiredconfigs", self.namespace));
        if !configs.remove(NEVER_READY).is_some_and(|config| in_sync(&config, 1)) {
            return Some(format!("{NEVER_READY} is not in sync"));
        }
        for stack in &self.stacks {
            let config = configs.remove(&stack.name).unwrap_or_default();
            let ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
            if !in_sync(&config, Stack::SIZE + 1) || !items(&config["status"]["conditions"]).iter().any(ready) {
                return Some(format!("not Ready and in sync: {}", self.config(&stack.name).describe()));
            }
        }
        if let Some(name) = configs.keys().next() {
            return Some(format!("a deleted config stays: {}", self.config(name).describe()));
        }

        let of_kind = |(_, plural)| {
            let objects =
                self.list(&self.path(plural)).into_iter().filter(move |(name, _)| !is_revision_copy(plural, name));
            objects.map(move |(name, live)| (format!("{plural}/{name}"), live))
        };
        let mut live: BTreeMap<_, _> = KINDS.into_iter().flat_map(of_kind).collect();
        for (id, uid) in &self.foreign {
            assert!(live.get(id).is_some_and(|live| live["metadata"]["uid"] == *uid), "{id} was deleted");
        }
        for object in self.stacks.iter().flat_map(Stack::declared) {
            if live.remove(&object.id()).is_none_or(|live| live["data"] != object.data()) {
                return Some(format!("{} is not as declared", object.id()));
            }
        }
        live.into_keys().find(|id| !self.foreign.contains_key(id)).map(|id| format!("{id} is an orphan"))
    }

    /// Attempts count, whether or not the proxy let them through.
    fn assert_no_wrong_delete(&self) {
        for call in self
            .proxy
            .calls()
            .iter()
            .filter(|call| call.verb == "delete" && !is_revision_copy(&call.resource, &call.name))
        {
            let id = format!("{}/{}", call.resource, call.name);
            assert!(self.dropped.contains(&id), "a wrong delete of {id}\n{}", self.describe());
        }
    }

    fn assert_no_false_ready(&self) {
        let mut complaint = None;
        // The history may lag behind what was just read.
        wait_until(WAIT_TIMEOUT, || {
            complaint = self.unsupported_claim();
            complaint.is_none()
        });
        if let Some(complaint) = complaint {
            panic!("{complaint}\n{}", self.describe());
        }
    }

    fn unsupported_claim(&self) -> Option<String> {
        let changes = self.history.after(0);
        let mut seen = BTreeSet::new();
        for (position, claim) in changes.iter().enumerate().filter(|(_, change)| !change.is_deletion) {
            let conditions = items(&claim.object["status"]["conditions"]);
            let Some(ready) = conditions.iter().find(|it| it["type"] == "Ready" && it["status"] == "True") else {
                continue;
            };
            let generation = ready["observedGeneration"].as_u64().expect("a condition names its generation");
            let config = (claim.name().to_owned(), generation);
            let Some(objects) = self.generations.get(&config) else {
                // Deleting a config raises its generation, and that one is never Ready either.
                return Some(format!("a false Ready, of a generation that cannot be: {config:?}"));
            };
            let was_applied = |object: &&Object| {
                changes[..position].iter().any(|it| it.name() == object.name && it.object["data"] == object.data())
            };
            if let Some(object) = objects.iter().find(|object| !was_applied(object)) {
                return Some(format!("a false Ready, before {} was applied: {config:?}", object.id()));
            }
            seen.insert(config);
        }
        let latest = |stack: &Stack| self.generations.keys().rfind(|(name, _)| *name == stack.name);
        let unseen = self.stacks.iter().filter_map(latest).find(|config| !seen.contains(*config));
        unseen.map(|config| format!("the history lacks the Ready of {config:?}"))
    }

    fn assert_no_storm(&self) {
        let (limit, window) = STORM;
        let mut times = BTreeMap::<String, Vec<Instant>>::new();
        for call in self.proxy.calls() {
            times.entry(call.path).or_default().push(call.at);
        }
        for (path, times) in times {
            let storm = times.windows(limit + 1).any(|run| run[limit].saturating_duration_since(run[0]) < window);
            assert!(!storm, "over {limit} requests to {path} within {window:?}\n{}", self.describe());
        }
    }

    fn list(&self, path: &str) -> BTreeMap<String, Value> {
        let list = self.cluster().get(path).success();
        items(&list["items"]).iter().map(|item| (text(&item["metadata"]["name"]).into(), item.clone())).collect()
    }

    /// The last requests and log lines, for a failure's message.
    pub fn describe(&self) -> String {
        let (calls, log) = (self.proxy.calls(), self.operator.log());
        let telling = calls.iter().filter(|call| call.verb != "watch" || call.fault.is_some());
        let requests = telling.rev().take(40).map(|call| {
            let (ago, dry_run) = (call.at.elapsed(), if call.dry_run { " (dry run)" } else { "" });
            format!("{ago:.2?} ago: {} {}{dry_run}: {:?}, {:?}", call.verb, call.path, call.fault, call.code)
        });
        let mut lines: Vec<_> = log.lines().rev().take(20).map(String::from).chain(requests).collect();
        lines.reverse();
        lines.join("\n")
    }
}

fn in_sync(config: &Value, count: usize) -> bool {
    let entries = items(&config["status"]["resources"]);
    config["status"]["observedGeneration"] == config["metadata"]["generation"]
        && entries.len() == count
        && entries.iter().all(|entry| entry["sync"] == "InSync")
}
