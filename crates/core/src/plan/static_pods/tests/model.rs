//! Three nodes, their agents and the board, with a clock that the test moves. Every decision is the product's own.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{KIND, TEXT, file, mirror, words};
use crate::{
    api::{Entry, Spec, Status},
    model::{Config, Findings},
    plan::{
        ReconcileOptions,
        fixtures::{config, spec},
        static_pods::*,
    },
};

/// In seconds, each of which is one step.
const STARTING: u64 = 3;
const STEADY: u64 = 2;
const RECOVER_AFTER: u64 = 10;

pub struct Node {
    pub name: String,
    pub file: File,
    pub has_agent: bool,
    pub is_held: bool,
    /// Admission changes a flag of its mirror pod.
    pub is_mutated: bool,
    /// How often its agent has written the file.
    pub writes: usize,
    /// The agent wrote what the file has now.
    pub is_ours: bool,
    written_at: u64,
    /// With the time of its last change.
    pub mirror: (Option<Value>, u64),
    holdings: HashMap<String, Holding>,
    /// With the time at which its phase began.
    trial: Option<(Trial, u64)>,
    last: Option<Report>,
}

pub struct Owner {
    pub config: Config,
    pub spec: Spec,
    pub recall: Recall,
    pub findings: Findings,
}

pub struct Model {
    pub nodes: Vec<Node>,
    pub owners: [Owner; 2],
    pub board: Option<Board>,
    /// Of the board.
    pub version: u64,
    pub is_api_up: bool,
    pub second: u64,
    start: Instant,
}

impl Node {
    /// What really is, whatever the mirror pod says.
    pub fn is_up(&self, second: u64) -> bool {
        !self.is_held && second >= self.written_at + STARTING && !self.file.text.contains("--broken")
    }

    pub fn install(&mut self, text: &str, second: u64) {
        (self.file, self.written_at, self.is_ours) = (file(text), second, false);
    }

    fn write(&mut self, new: &File, second: u64) {
        self.install(&new.text, second);
        (self.writes, self.is_ours) = (self.writes + 1, true);
    }

    /// Takes the trial one move further.
    fn advance(&mut self, is_api_up: bool, second: u64) {
        let Some((trial, began)) = &mut self.trial else { return };
        let mirror = if is_api_up { Ok(self.mirror.0.as_ref()) } else { Err("no API server") };
        let (is_steady, is_overdue) = (second >= self.mirror.1 + STEADY, second >= *began + RECOVER_AFTER);
        match trial.next(&Sight { file: Some(&self.file), mirror, is_steady, is_overdue }) {
            Move::Wait => {}
            Move::Enter(phase, write) => {
                (trial.phase, *began) = (phase, second);
                write.iter().for_each(|new| self.write(new, second));
            }
            Move::End(report) => {
                if let Some((trial, _)) = self.trial.take().filter(|_| report.step == Step::Changed) {
                    self.hold(&trial.place, trial.holding);
                }
                self.last = Some(report);
            }
        }
    }

    fn hold(&mut self, place: &Place, holding: Option<Holding>) {
        self.holdings.remove(&place.config);
        self.holdings.extend(holding.map(|holding| (place.config.clone(), holding)));
    }
}

impl Model {
    pub fn new() -> Self {
        let node = |name: &str| Node {
            name: name.into(),
            file: file(TEXT),
            has_agent: true,
            is_held: false,
            is_mutated: false,
            writes: 0,
            is_ours: false,
            written_at: 0,
            mirror: (Some(mirror(&file(TEXT), name, true)), 0),
            holdings: HashMap::new(),
            trial: None,
            last: None,
        };
        let owner = |name| {
            let (recall, findings) = Default::default();
            Owner { config: config(name, &[]), spec: spec(json!({})), recall, findings }
        };
        let (nodes, owners) = (["x", "y", "z"].map(node).into(), ["a", "b"].map(owner));
        Self { nodes, owners, board: None, version: 0, is_api_up: true, second: 1000, start: Instant::now() }
    }

    pub fn words(&self) -> Vec<String> {
        self.nodes.iter().map(|node| words(&node.file)).collect()
    }

    /// Gives the board this data, unless it has changed since that version.
    pub fn post(&mut self, (version, data): (u64, Value)) -> bool {
        let is_current = version == self.version;
        if is_current {
            (self.board, self.version) = (Some(Board::read(&json!({"data": data})).unwrap()), version + 1);
        }
        is_current
    }

    /// Gives what it would post.
    pub fn pass(&mut self, owner: usize) -> Option<(u64, Value)> {
        let Owner { config, spec, recall, findings } = &mut self.owners[owner];
        let (id, known) = (config.id().to_string(), self.board.clone().unwrap_or_default());
        let listed = if config.is_deleted { &[][..] } else { &spec.static_pods };
        let names: Vec<_> = self.nodes.iter().map(|node| node.name.clone()).collect();
        let selected = selectors(&id, listed, &known).into_iter().map(|labels| (labels, names.clone())).collect();
        let mut sites = sites(&id, listed, &known, &selected);
        let find = |name: &str| self.nodes.iter().find(|node| node.name == name);
        sites.iter_mut().for_each(|site| site.mirror = find(&site.place.node).and_then(|node| node.mirror.0.clone()));
        let gone: Vec<_> =
            sites.iter().map(|site| site.place.node.clone()).filter(|name| find(name).is_none()).collect();
        let now = Timestamp::from_second(self.second.cast_signed()).unwrap();
        let scene = Scene {
            options: &ReconcileOptions { now, ..ReconcileOptions::new(&config.owner, spec, spec.mode) },
            config,
            previous: config.status.as_ref().unwrap(),
            authority: Authority::Operator,
            gate: None,
            board: self.board.as_ref(),
            sites: &sites,
            gone_nodes: &gone,
            gone_configs: &[],
            kind: &KIND,
            now: self.start + Duration::from_secs(self.second),
        };
        let (post, found) = loop {
            match decide(&scene, listed, recall) {
                Decision::Ask { content, .. } => drop(recall.objections.insert(content, None)),
                Decision::Done { post, findings } => break (post, findings),
            }
        };
        let resources = found.outcomes.iter().map(|it| Entry {
            sync: it.finding.sync,
            message: it.finding.message.clone(),
            ..it.record.to_entry()
        });
        config.status = Some(Status { resources: resources.collect(), ..Status::default() }.into());
        *findings = found;
        post.map(|data| (self.version, data))
    }

    /// Says whether it began a change.
    pub fn agent(&mut self, index: usize) -> bool {
        let is_up = |name: &str| {
            self.nodes
                .iter()
                .filter_map(|it| it.mirror.0.as_ref())
                .any(|it| it["metadata"]["name"] == name && is_up(it))
        };
        let are_peers_up = self.board.iter().flat_map(|it| &it.order).flat_map(|it| &it.peers).all(|it| is_up(&it.1));
        let (node, second) = (&mut self.nodes[index], self.second);
        node.advance(self.is_api_up, second);
        let Some(mut board) = self.board.clone().filter(|_| self.is_api_up) else { return false };
        let (known, writes) = ((node.trial.as_ref().map(|(trial, _)| trial), node.last.as_ref()), node.writes);
        match duty(&board, &node.name, known, Duration::ZERO) {
            Duty::Rest => {}
            Duty::Announce => drop(board.agents.insert(node.name.clone())),
            Duty::Tell(report) => board.report = Some(report),
            Duty::Begin(order) => {
                let (age, held) =
                    (Duration::from_secs(second - node.written_at), node.holdings.get(&order.place.config));
                let beginning = begin(order, (&node.file, age), node.mirror.0.as_ref(), held, (&KIND, Timestamp::MAX));
                board.report = Some(match beginning.unwrap() {
                    Beginning::Leave(report, holding) => {
                        node.hold(&order.place, holding.map(|it| *it));
                        report
                    }
                    Beginning::Try(trial) if are_peers_up => {
                        node.write(&trial.after, second);
                        node.trial.insert((*trial, second)).0.report()
                    }
                    Beginning::Try(_) | Beginning::Wait(_) => Report::new(&order.id, Step::Waiting, "waiting"),
                });
            }
        }
        let has_begun = node.writes > writes;
        if self.board.as_ref().is_some_and(|before| before.data() != board.data()) {
            self.post((self.version, board.data()));
        }
        has_begun
    }

    pub fn kubelet(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let mut pod = mirror(&node.file, &node.name, node.is_up(self.second));
        if node.is_mutated {
            pod["spec"]["containers"][0]["command"][1] = "--v=9".into();
        }
        let pod = Some(pod);
        if self.is_api_up && node.mirror.0 != pod {
            node.mirror = (pod, self.second);
        }
    }

    /// Everyone does their part, with no delay.
    pub fn run(&mut self, seconds: u64) -> &mut Self {
        for _ in 0..seconds {
            self.second += 1;
            (0..self.nodes.len()).for_each(|index| self.kubelet(index));
            for owner in 0..self.owners.len() {
                self.pass(owner).map(|post| self.post(post));
            }
            for index in 0..self.nodes.len() {
                if self.nodes[index].has_agent {
                    self.agent(index);
                }
            }
        }
        self
    }
}
