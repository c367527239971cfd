//! Follows a change until its pod is Ready or the change is taken back. None of this needs the API server to answer.

use std::time::{Duration, Instant};

use desiredconfig_core::{
    model::live::uid,
    plan::static_pods::{OrderStep, Trial, TrialAction, TrialObservation, TrialPhase, is_ready},
};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    folder::{ManifestFolder, Replacement},
    orders,
    state::StateStore,
};

/// A mirror pod counts as steady after this time, or after a twentieth of `--recover-after` if that is less.
const MAX_STEADY_TIME: Duration = Duration::from_secs(10);

/// Times the present phase of a trial.
pub struct PhaseTimer {
    timeout: Duration,
    /// It limits the phase even if the wall clock is set back.
    started: Instant,
    last_seen: Option<SeenMirror>,
}

/// The mirror pod's health, and since when it has been seen so.
struct SeenMirror {
    /// It is `None` if there is no mirror pod, or if that could not be read.
    health: Option<PodHealth>,
    since: Instant,
}

/// The parts of a pod that must stay the same for it to count as steady.
#[derive(PartialEq)]
struct PodHealth {
    uid: String,
    is_ready: bool,
    restarts: u64,
}

impl PodHealth {
    fn read(pod: &Value) -> Self {
        let containers = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
        let restarts = containers.filter_map(|container| container["restartCount"].as_u64()).sum();
        Self { uid: uid(pod).to_owned(), is_ready: is_ready(pod), restarts }
    }
}

impl PhaseTimer {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, started: Instant::now(), last_seen: None }
    }

    /// Starts a new phase, and returns its deadline.
    pub fn restart(&mut self) -> Timestamp {
        *self = Self::new(self.timeout);
        self.deadline_from_now()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn deadline_from_now(&self) -> Timestamp {
        Timestamp::now().checked_add(self.timeout).unwrap_or(Timestamp::MAX)
    }

    fn is_overdue(&self, trial: &Trial) -> bool {
        Timestamp::now() >= trial.deadline || self.started.elapsed() >= self.timeout
    }

    /// Records the mirror pod as it is now, and returns whether it has been so for long enough.
    fn check_steady(&mut self, mirror: Option<&Value>) -> bool {
        let health = mirror.map(PodHealth::read);
        let since = match &self.last_seen {
            Some(seen) if seen.health == health => seen.since,
            _ => Instant::now(),
        };
        self.last_seen = Some(SeenMirror { health, since });
        since.elapsed() >= (self.timeout / 20).min(MAX_STEADY_TIME)
    }
}

/// Takes the trial as far as it can go now. `mirror` is the mirror pod, or the reason why it could not be read.
pub fn advance(
    folder: &ManifestFolder,
    store: &mut StateStore,
    timer: &mut PhaseTimer,
    mirror: Result<Option<&Value>, &str>,
) {
    while let Some(mut trial) = store.state.trial.clone() {
        let file = match folder.find_again(&trial.after.name, &trial.key) {
            Ok(file) => file,
            // The file may still have the change that failed, so the restore must not be skipped.
            Err(error) if matches!(trial.phase, TrialPhase::Restoring(_)) => {
                tracing::error!(%error, file = trial.after.name, "cannot restore the file yet");
                return;
            }
            // In the other phases, a file that is not seen means only that the agent waits for the deadline.
            Err(_) => None,
        };
        let is_overdue = timer.is_overdue(&trial);
        let is_steady = timer.check_steady(mirror.unwrap_or(None));
        match trial.next_action(&TrialObservation { file: file.as_ref(), mirror, is_steady, is_overdue }) {
            TrialAction::Wait => return,
            TrialAction::End(report) => {
                if report.step == OrderStep::Changed {
                    store.state.repaired.remove(&trial.after.name);
                    store.state.set_applied_edit(&trial.key, trial.applied_edit);
                }
                orders::finish(store, &report);
            }
            TrialAction::EnterPhase { phase, write } => {
                if let (Some(file), Some(restored)) = (&file, &write) {
                    match folder.replace(file, restored) {
                        Ok(Replacement::Written) => {}
                        Ok(Replacement::FileChanged) => return,
                        Err(error) => {
                            tracing::error!(%error, file = trial.after.name, "cannot restore the file yet");
                            return;
                        }
                    }
                }
                trial.phase = phase;
                trial.deadline = timer.restart();
                tracing::warn!(file = trial.after.name, "{}", trial.report().message.escape_debug());
                if let Err(error) = store.update(|state| state.trial = Some(trial)) {
                    tracing::error!(error, "cannot store the step");
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use desiredconfig_core::plan::static_pods::PodFile;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_file_that_cannot_be_read_for_a_while_is_restored_afterwards() {
        let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: api}\n";
        let before = PodFile::parse("api.yaml", pod.to_owned()).unwrap();
        let after = PodFile::parse("api.yaml", format!("{pod}spec: {{hostPID: true}}\n")).unwrap();
        let stored = json!({"holdings": {}, "last": null, "trial": {
            "order": "1", "place": {"config": "n/a", "node": "x", "namespace": "default", "name": "api"},
            "before": before, "after": after, "former": {}, "mutated": [],
            "phase": {"Restoring": "it failed"}, "deadline": "2000-01-01T00:00:00Z",
        }});
        let state_folder = tempfile::tempdir().unwrap();
        fs::write(state_folder.path().join("state.json"), stored.to_string()).unwrap();
        let mut store = StateStore::open(state_folder.path()).unwrap();
        let manifests = tempfile::tempdir().unwrap();
        let folder = ManifestFolder { path: manifests.path().to_owned(), standby_pod: None };
        let mut timer = PhaseTimer::new(Duration::from_secs(300));

        // A link to itself gives an I/O error, even for root.
        let path = manifests.path().join("api.yaml");
        symlink(&path, &path).unwrap();
        assert!(folder.find(&store.state.trial.as_ref().unwrap().key).is_err());
        advance(&folder, &mut store, &mut timer, Err("no API server"));

        fs::remove_file(&path).unwrap();
        fs::write(&path, &after.text).unwrap();
        advance(&folder, &mut store, &mut timer, Err("no API server"));
        assert_eq!(fs::read_to_string(&path).unwrap(), before.text);
    }
}
