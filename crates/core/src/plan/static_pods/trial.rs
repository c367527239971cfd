//! The agent's decisions after it has changed a file: whether the change stays or is taken back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    board::{AgentReport, OrderStep, StaticPodKey},
    edit::AppliedEdit,
    file::PodFile,
    mirror::{config_hash, is_ready},
    normalize::unmirrored_paths,
};
use crate::{plan::patch::Undo, readiness};

/// Stands for the id of an order in the trial of a [repair](super::plan_repair).
pub(super) const REPAIR_ID: &str = "repair";

/// A change to a file whose new pod has yet to become Ready. The agent stores it before it touches the file, and needs
/// no API server to take the change back.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Trial {
    #[serde(rename = "order")]
    pub order_id: String,
    #[serde(rename = "place")]
    pub key: StaticPodKey,
    pub before: PodFile,
    pub after: PodFile,
    /// The config's changes to the file if the trial succeeds.
    #[serde(rename = "holding")]
    pub applied_edit: Option<AppliedEdit>,
    /// The config's changes to the file before the trial.
    #[serde(rename = "former")]
    pub(super) earlier_undo: Undo,
    /// The `config.hash` of the mirror pod before the trial.
    #[serde(rename = "hash")]
    pub(super) earlier_config_hash: Option<String>,
    /// The paths at which that mirror pod differed from its file. The new mirror pod may differ there too.
    #[serde(rename = "mutated")]
    pub(super) mutated_paths: Vec<String>,
    pub phase: TrialPhase,
    /// When the present phase times out.
    pub deadline: Timestamp,
}

/// Where a trial stands. In `Restored` and `Superseded` the pod restarts, and no other node may start a change until it
/// is back.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum TrialPhase {
    /// The file is changed, and the agent waits for the new pod.
    Trying,
    /// The change has failed, for this reason. The phase is stored before the file is put back, so that after a crash
    /// the failure is not mistaken for somebody else's rewrite.
    Restoring(String),
    /// The earlier file is back. The message is for the report.
    Restored(String),
    /// Something else has rewritten the file, and nothing of the change is left in it.
    #[serde(rename = "Overtaken")]
    Superseded,
}

/// What the agent sees during a trial.
pub struct TrialObservation<'a> {
    /// The file that has the pod now. It is `None` if no file that can be read has it.
    pub file: Option<&'a PodFile>,
    /// The mirror pod if there is one, or the reason why the API server could not be asked.
    pub mirror: Result<Option<&'a Value>, &'a str>,
    /// The mirror pod has not changed for a moment. A pod without probes that crashes is Ready for an instant.
    pub is_steady: bool,
    /// The phase has timed out.
    pub is_overdue: bool,
}

/// What the agent does next in a trial.
#[derive(Debug, PartialEq)]
pub enum TrialAction {
    Wait,
    /// Write the file if there is one, and then enter the phase.
    EnterPhase {
        phase: TrialPhase,
        write: Option<PodFile>,
    },
    /// End the trial. If the step is `Changed`, the agent keeps [`Trial::applied_edit`] as the config's changes.
    End(AgentReport),
}

impl Trial {
    /// Decides what follows from the observation.
    pub fn next_action(&self, observed: &TrialObservation) -> TrialAction {
        let end = |step, message: &str| TrialAction::End(AgentReport::new(&self.order_id, step, message));
        let is_done_waiting = || observed.is_overdue || self.runs_the_file(observed);
        match &self.phase {
            TrialPhase::Trying => self.next_while_trying(observed),
            TrialPhase::Restoring(cause) => match observed.file {
                Some(file) => TrialAction::EnterPhase {
                    phase: TrialPhase::Restored(format!("{cause}; the earlier file is restored")),
                    write: self.without_the_change(file),
                },
                None => TrialAction::EnterPhase {
                    phase: TrialPhase::Restored(format!("{cause}; its file is gone or unreadable, and was left so")),
                    write: None,
                },
            },
            TrialPhase::Restored(message) if is_done_waiting() => end(OrderStep::Restored, message),
            TrialPhase::Superseded if is_done_waiting() => end(OrderStep::Superseded, "its file was rewritten"),
            TrialPhase::Restored(_) | TrialPhase::Superseded => TrialAction::Wait,
        }
    }

    /// Whether the file may still have to be put back.
    pub fn may_need_restore(&self) -> bool {
        matches!(self.phase, TrialPhase::Trying | TrialPhase::Restoring(_))
    }

    /// Returns the report for the operator while the trial is under way.
    pub fn report(&self) -> AgentReport {
        let (step, message) = match &self.phase {
            TrialPhase::Trying => (OrderStep::Trying, "its file is changed; waiting for the new pod to be Ready"),
            TrialPhase::Restoring(cause) => (OrderStep::Trying, cause.as_str()),
            TrialPhase::Restored(message) => (OrderStep::Recovering, message.as_str()),
            TrialPhase::Superseded => {
                (OrderStep::Trying, "something else rewrote its file; waiting for that pod to be Ready")
            }
        };
        AgentReport::new(&self.order_id, step, message)
    }

    fn next_while_trying(&self, observed: &TrialObservation) -> TrialAction {
        let is_as_written = observed.file.is_some_and(|file| file.pod == self.after.pod);
        if !is_as_written && observed.file.is_some_and(|file| self.without_the_change(file).is_none()) {
            return TrialAction::EnterPhase { phase: TrialPhase::Superseded, write: None };
        }
        let new_hash = match observed.mirror {
            Ok(Some(mirror)) => self.new_config_hash(mirror),
            Ok(None) | Err(_) => None,
        };
        if let Some(new_hash) = new_hash
            && self.runs_the_file(observed)
        {
            return TrialAction::End(AgentReport {
                undo: self.applied_edit.as_ref().map(|edit| edit.undo.clone()).unwrap_or_default(),
                config_hash: is_as_written.then(|| new_hash.to_owned()),
                ..AgentReport::new(&self.order_id, OrderStep::Changed, "its file is changed, and its new pod is Ready")
            });
        }
        if observed.is_overdue {
            return TrialAction::EnterPhase { phase: TrialPhase::Restoring(self.failure_cause(observed)), write: None };
        }
        TrialAction::Wait
    }

    /// Returns the mirror pod's `config.hash`, unless it is still the one from before the trial.
    fn new_config_hash<'a>(&self, mirror: &'a Value) -> Option<&'a str> {
        config_hash(mirror).filter(|hash| Some(*hash) != self.earlier_config_hash.as_deref())
    }

    /// Returns whether the mirror pod shows the file as it is now, and is Ready. It must also be steady, unless there
    /// is no time left to wait for that.
    fn runs_the_file(&self, observed: &TrialObservation) -> bool {
        let (Some(file), Ok(Some(mirror))) = (observed.file, observed.mirror) else { return false };
        (observed.is_steady || observed.is_overdue)
            && is_ready(mirror)
            // A repair may have had no mirror pod to show what admission changes.
            && (self.order_id == REPAIR_ID
                || unmirrored_paths(&file.pod, mirror).iter().all(|path| self.mutated_paths.contains(path)))
    }

    /// Returns the file without what is left of this change, or `None` if nothing is left. What others have changed
    /// since stays.
    fn without_the_change(&self, file: &PodFile) -> Option<PodFile> {
        if file.pod == self.after.pod {
            return Some(PodFile { name: file.name.clone(), ..self.before.clone() });
        }
        let mut pod = file.pod.clone();
        let new_undo = self.applied_edit.iter().map(|edit| &edit.undo);
        for undo in new_undo.chain([&self.earlier_undo]) {
            undo.still_applied(&self.after.pod, &file.pod).reverting_to(&self.before.pod).revert(&mut pod);
        }
        if pod == file.pod { None } else { Some(file.with_pod(pod)) }
    }

    fn failure_cause(&self, observed: &TrialObservation) -> String {
        let detail = match observed.mirror {
            Err(error) => error.to_owned(),
            Ok(Some(mirror)) if self.new_config_hash(mirror).is_some() => {
                if is_ready(mirror) {
                    "its mirror pod does not match the file".to_owned()
                } else {
                    readiness::evaluate(mirror, None, &readiness::VerdictInputs::default()).message
                }
            }
            Ok(_) => "the kubelet showed no new mirror pod".to_owned(),
        };
        format!("the changed pod was not Ready in time ({detail})")
    }
}
