//! One node of the model: its file, its kubelet and its agent.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use super::{INSTALLED, POD_SCHEMA, file, mirror};
use crate::plan::static_pods::*;

/// How long a pod takes to start after its file is written.
const START_SECONDS: u64 = 3;
/// How long a mirror pod must stay as it is to count as steady.
const STEADY_SECONDS: u64 = 2;
/// The agent's `--recover-after`.
const PHASE_TIMEOUT_SECONDS: u64 = 10;

pub struct Node {
    pub name: String,
    pub file: PodFile,
    pub has_agent: bool,
    /// The pod is down, whatever its file says.
    pub is_forced_down: bool,
    /// Admission changes a flag of the mirror pod.
    pub has_mutating_webhook: bool,
    /// How often the agent has written the file.
    pub agent_writes: usize,
    /// The agent, and not the installer, wrote the file last.
    pub is_written_by_agent: bool,
    written_at: u64,
    /// The file has a flag with which the pod never starts.
    is_broken: bool,
    pub mirror: Value,
    pub is_mirror_ready: bool,
    /// The file has been written since the kubelet last updated the mirror pod.
    is_mirror_outdated: bool,
    mirror_changed_at: u64,
    /// The key is the config.
    applied_edits: HashMap<String, AppliedEdit>,
    pub trial: Option<Trial>,
    phase_started_at: u64,
    pub last_report: Option<AgentReport>,
}

impl Node {
    pub fn new(name: &str) -> Self {
        let file = file(INSTALLED);
        Self {
            name: name.into(),
            mirror: mirror(&file, name, true),
            file,
            has_agent: true,
            is_forced_down: false,
            has_mutating_webhook: false,
            agent_writes: 0,
            is_written_by_agent: false,
            written_at: 0,
            is_broken: false,
            is_mirror_ready: true,
            is_mirror_outdated: true,
            mirror_changed_at: 0,
            applied_edits: HashMap::new(),
            trial: None,
            phase_started_at: 0,
            last_report: None,
        }
    }

    /// Returns whether the pod really runs, whatever the mirror pod says.
    pub fn is_running(&self, second: u64) -> bool {
        !self.is_forced_down && !self.is_broken && second >= self.written_at + START_SECONDS
    }

    /// Writes the file as an installer does.
    pub fn install(&mut self, text: &str, second: u64) {
        self.write(file(text), second);
        self.is_written_by_agent = false;
    }

    fn write_as_agent(&mut self, file: PodFile, second: u64) {
        self.write(file, second);
        self.is_written_by_agent = true;
        self.agent_writes += 1;
    }

    fn write(&mut self, file: PodFile, second: u64) {
        self.is_broken = file.text.contains("--broken");
        self.file = file;
        self.written_at = second;
        self.is_mirror_outdated = true;
    }

    /// Brings the mirror pod up to date, as the kubelet does. Returns whether that changed it.
    pub fn update_mirror(&mut self, second: u64) -> bool {
        let is_running = self.is_running(second);
        if !self.is_mirror_outdated && self.is_mirror_ready == is_running {
            return false;
        }
        self.is_mirror_outdated = false;
        self.is_mirror_ready = is_running;
        let mut pod = mirror(&self.file, &self.name, is_running);
        if self.has_mutating_webhook {
            pod["spec"]["containers"][0]["command"][1] = "--v=9".into();
        }
        if pod == self.mirror {
            return false;
        }
        self.mirror = pod;
        self.mirror_changed_at = second;
        true
    }

    /// Acts on an order, as the agent does, and returns the report.
    pub fn start_order(&mut self, order: &Order, are_peers_ready: bool, second: u64) -> AgentReport {
        let plan = plan_order(&OrderInput {
            order,
            file: &self.file,
            file_age: Duration::from_secs(second - self.written_at),
            mirror: Some(&self.mirror),
            earlier_edit: self.applied_edits.get(&order.key.config),
            pod_schema: &POD_SCHEMA,
            deadline: Timestamp::MAX,
        });
        match plan.unwrap() {
            OrderPlan::Unchanged { report, applied_edit } => {
                self.set_applied_edit(&order.key, applied_edit.map(|edit| *edit));
                report
            }
            OrderPlan::Try(trial) if are_peers_ready => {
                self.write_as_agent(trial.after.clone(), second);
                self.phase_started_at = second;
                self.trial.insert(*trial).report()
            }
            OrderPlan::Try(_) | OrderPlan::Wait(_) => AgentReport::new(&order.id, OrderStep::Waiting, "waiting"),
        }
    }

    /// Takes the trial one action further, as the agent does.
    pub fn advance_trial(&mut self, is_api_up: bool, second: u64) {
        let Some(mut trial) = self.trial.take() else { return };
        let action = trial.next_action(&TrialObservation {
            file: Some(&self.file),
            mirror: if is_api_up { Ok(Some(&self.mirror)) } else { Err("no API server") },
            is_steady: second >= self.mirror_changed_at + STEADY_SECONDS,
            is_overdue: second >= self.phase_started_at + PHASE_TIMEOUT_SECONDS,
        });
        match action {
            TrialAction::Wait => self.trial = Some(trial),
            TrialAction::EnterPhase { phase, write } => {
                if let Some(file) = write {
                    self.write_as_agent(file, second);
                }
                trial.phase = phase;
                self.phase_started_at = second;
                self.trial = Some(trial);
            }
            TrialAction::End(report) => {
                if report.step == OrderStep::Changed {
                    self.set_applied_edit(&trial.key, trial.applied_edit);
                }
                self.last_report = Some(report);
            }
        }
    }

    fn set_applied_edit(&mut self, key: &StaticPodKey, edit: Option<AppliedEdit>) {
        match edit {
            Some(edit) => self.applied_edits.insert(key.config.clone(), edit),
            None => self.applied_edits.remove(&key.config),
        };
    }
}
