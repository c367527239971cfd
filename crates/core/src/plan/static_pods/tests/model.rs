//! Two configs, three nodes and the board, with a clock that the test moves. Every decision is the product's own.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{POD_SCHEMA, image_and_flags, node::Node};
use crate::{
    api::{Entry, Spec, Status},
    model::{Config, Findings},
    plan::{
        ReconcileOptions,
        fixtures::{config, spec},
        static_pods::{
            mirror::{DiffMirror, diff_mirror},
            rollout::decide_with,
            *,
        },
    },
};

/// A config, and what the operator keeps of it.
pub struct ModelConfig {
    pub config: Config,
    pub spec: Spec,
    pub cache: RolloutCache,
    /// The findings of the last pass.
    pub findings: Findings,
    /// The spec, the board or a mirror pod has changed since the last pass.
    pub has_event: bool,
}

/// A write of the operator to the board, which may land late.
pub struct BoardWrite {
    read_version: u64,
    data: Value,
}

pub struct Model {
    pub nodes: Vec<Node>,
    pub configs: [ModelConfig; 2],
    pub board: Option<Board>,
    board_version: u64,
    pub is_api_up: bool,
    pub second: u64,
    pub diff_mirror: DiffMirror,
    start: Instant,
}

impl Model {
    pub fn new() -> Self {
        let new_config = |name| ModelConfig {
            config: config(name, &[]),
            spec: spec(json!({})),
            cache: RolloutCache::default(),
            findings: Findings::default(),
            has_event: true,
        };
        Self {
            nodes: ["x", "y", "z"].map(Node::new).into(),
            configs: ["a", "b"].map(new_config),
            board: None,
            board_version: 0,
            is_api_up: true,
            second: 1000,
            diff_mirror,
            start: Instant::now(),
        }
    }

    /// Returns the image and the flags in each node's file.
    pub fn files(&self) -> Vec<String> {
        self.nodes.iter().map(|node| image_and_flags(&node.file.pod)).collect()
    }

    fn now(&self) -> Instant {
        self.start + Duration::from_secs(self.second)
    }

    fn notify_configs(&mut self) {
        for config in &mut self.configs {
            config.has_event = true;
        }
    }

    /// Makes the operator forget all that it has not stored.
    pub fn restart_operator(&mut self) {
        for config in &mut self.configs {
            config.cache = RolloutCache::default();
        }
        self.notify_configs();
    }

    /// Writes the board, unless it has changed since it was read. Returns whether it was written.
    pub fn write_board(&mut self, write: BoardWrite) -> bool {
        if write.read_version != self.board_version {
            return false;
        }
        self.board = Some(Board::read(&Value::from_iter([("data", write.data)])).unwrap());
        self.board_version += 1;
        self.notify_configs();
        true
    }

    /// Returns whether the operator would run a pass now: after an event, or at the time that the last pass asked for.
    pub fn is_pass_due(&self, config_index: usize) -> bool {
        let config = &self.configs[config_index];
        config.has_event || config.findings.retry.is_some_and(|retry| retry <= self.now())
    }

    /// Runs one pass over a config, and returns its write to the board.
    pub fn run_pass(&mut self, config_index: usize) -> Option<BoardWrite> {
        let now = self.now();
        let ModelConfig { config, spec, cache, findings, has_event } = &mut self.configs[config_index];
        let id = config.id().to_string();
        let empty_board = Board::default();
        let board = self.board.as_ref().unwrap_or(&empty_board);
        let entries = if config.is_deleted { &[][..] } else { &spec.static_pods };
        let all_nodes = || self.nodes.iter().map(|node| node.name.clone()).collect();
        let nodes = node_selectors(&id, entries, board).into_iter().map(|labels| (labels, all_nodes())).collect();
        let mut targets = targets(&id, entries, board, &nodes);
        let mut gone_nodes = Vec::new();
        for target in &mut targets {
            match self.nodes.iter().find(|node| node.name == target.key.node) {
                Some(node) => target.mirror = Some(node.mirror.clone()),
                None => gone_nodes.push(target.key.node.clone()),
            }
        }
        let wall_clock = Timestamp::from_second(self.second.cast_signed()).unwrap();
        let input = RolloutInput {
            options: &ReconcileOptions { now: wall_clock, ..ReconcileOptions::new(&config.owner, spec, spec.mode) },
            config,
            previous: config.status.as_ref().unwrap(),
            acting_as: ActingAs::Operator,
            gate: None,
            board: self.board.as_ref(),
            targets: &targets,
            gone_nodes: &gone_nodes,
            gone_configs: &[],
            pod_schema: &POD_SCHEMA,
            now,
        };
        let board_data = loop {
            match decide_with(&input, entries, cache, self.diff_mirror) {
                RolloutDecision::DryRun { entry_digests, .. } => {
                    cache.dry_run_rejections.insert(entry_digests, None);
                }
                RolloutDecision::Done { board_data, findings: new_findings } => {
                    *findings = new_findings;
                    break board_data;
                }
            }
        };
        let resources =
            findings.outcomes.iter().map(|outcome| Entry { sync: outcome.finding.sync, ..outcome.record.to_entry() });
        let status =
            Status { observed_generation: config.generation, resources: resources.collect(), ..Status::default() };
        config.status = Some(status.into());
        *has_event = false;
        board_data.map(|data| BoardWrite { read_version: self.board_version, data })
    }

    /// Lets a node's agent act once, if it runs. Returns whether it started a change.
    pub fn run_agent(&mut self, node_index: usize) -> bool {
        if !self.nodes[node_index].has_agent {
            return false;
        }
        self.nodes[node_index].advance_trial(self.is_api_up, self.second);
        let (Some(board), true) = (&mut self.board, self.is_api_up) else { return false };
        let node = &self.nodes[node_index];
        let agent = AgentStatus {
            node: &node.name,
            trial: node.trial.as_ref(),
            last_report: node.last_report.as_ref(),
            order_age: Duration::ZERO,
        };
        let earlier_writes = node.agent_writes;
        let report = match next_agent_action(board, &agent) {
            AgentAction::Idle => return false,
            AgentAction::Register => {
                board.agents.insert(node.name.clone());
                self.board_version += 1;
                self.notify_configs();
                return false;
            }
            AgentAction::Report(report) => report,
            AgentAction::Start(order) => {
                let is_ready = |name: &String| {
                    self.nodes.iter().any(|peer| peer.is_mirror_ready && peer.mirror["metadata"]["name"] == *name)
                };
                let are_peers_ready = order.peers.iter().all(|(_, name)| is_ready(name));
                self.nodes[node_index].start_order(order, are_peers_ready, self.second)
            }
        };
        if board.report.as_ref() != Some(&report) {
            board.report = Some(report);
            self.board_version += 1;
            self.notify_configs();
        }
        self.nodes[node_index].agent_writes > earlier_writes
    }

    pub fn run_kubelet(&mut self, node_index: usize) {
        if self.is_api_up && self.nodes[node_index].update_mirror(self.second) {
            self.notify_configs();
        }
    }

    /// Lets everyone act once a second, with no delay.
    pub fn run(&mut self, seconds: u64) -> &mut Self {
        for _ in 0..seconds {
            self.run_second(|_, _| true);
        }
        self
    }

    /// Lets the kubelets and the agents act once, and runs a pass over each config for which `runs_pass` is true.
    pub fn run_second(&mut self, runs_pass: impl Fn(&Self, usize) -> bool) {
        self.second += 1;
        for node_index in 0..self.nodes.len() {
            self.run_kubelet(node_index);
        }
        for config_index in 0..self.configs.len() {
            if runs_pass(self, config_index)
                && let Some(write) = self.run_pass(config_index)
            {
                self.write_board(write);
            }
        }
        for node_index in 0..self.nodes.len() {
            self.run_agent(node_index);
        }
    }
}
