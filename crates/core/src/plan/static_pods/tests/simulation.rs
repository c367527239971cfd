//! Two configs are edited at random, while the operator restarts, its writes land late, agents and the API server come
//! and go, and an installer upgrades nodes. A pass runs only after an event, or when the last one asked for it.
//!
//! `DESIREDCONFIG_TEST_SEED` runs one seed alone, and prints every step.

use std::{collections::HashMap, num::NonZero, sync::LazyLock, thread};

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    INSTALLED, flags, image_and_flags,
    model::{BoardWrite, Model},
};
use crate::{
    compare::KindSchema,
    plan::{
        fixtures::spec,
        patch::Undo,
        static_pods::{
            mirror::{MirrorDiff, diff_mirror},
            target::StaticPodTarget,
        },
    },
};

const SEEDS: u64 = 500;
const RANDOM_SECONDS: usize = 120;
const SETTLE_TIMEOUT_SECONDS: usize = 400;
/// The flag that each config sets.
const FLAGS: [&str; 2] = ["a", "b"];

/// How often one seed reached the cases that the simulation is there for.
#[derive(Default)]
struct Coverage {
    changes: usize,
    restores: usize,
    upgrades_in_mid_change: usize,
    stale_board_writes: usize,
}

/// Calls [`diff_mirror`] once for each distinct input of all seeds. Without that it takes most of the time.
fn memoized_diff_mirror(
    target: &StaticPodTarget,
    mirror: &Value,
    outdated_changes: Option<&Undo>,
    schema: &KindSchema,
) -> Result<MirrorDiff, String> {
    struct Call {
        outdated_changes: Option<Undo>,
        result: Result<MirrorDiff, String>,
    }
    static CALLS: LazyLock<Mutex<HashMap<String, Vec<Call>>>> = LazyLock::new(Mutex::default);
    // The model's pods differ in nothing else that is compared.
    let key = image_and_flags(mirror) + &target.entry_digests.concat();
    if let Some(calls) = CALLS.lock().get(&key)
        && let Some(call) = calls.iter().find(|call| call.outdated_changes.as_ref() == outdated_changes)
    {
        return call.result.clone();
    }
    // The patched pod is only for the dry run, which the model's server always accepts.
    let result = diff_mirror(target, mirror, outdated_changes, schema)
        .map(|diff| MirrorDiff { patched_pod: Value::Null, ..diff });
    let call = Call { outdated_changes: outdated_changes.cloned(), result: result.clone() };
    CALLS.lock().entry(key).or_default().push(call);
    result
}

struct Simulation {
    seed: u64,
    is_verbose: bool,
    rng: Rng,
    model: Model,
    /// The image that the installer last gave each node.
    images: [String; 3],
    upgrades: [usize; 3],
    writes_in_flight: Vec<BoardWrite>,
    coverage: Coverage,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut model = Model::new();
        model.diff_mirror = memoized_diff_mirror;
        Self {
            seed,
            is_verbose: false,
            rng: Rng::with_seed(seed),
            model,
            images: ["api:1"; 3].map(String::from),
            upgrades: [0; 3],
            writes_in_flight: Vec::new(),
            coverage: Coverage::default(),
        }
    }

    fn run(mut self) -> Coverage {
        for _ in 0..RANDOM_SECONDS {
            self.model.second += 1;
            self.disturb();
            self.run_kubelets();
            self.run_operator();
            self.run_agents();
            self.print_state();
        }
        self.model.is_api_up = true;
        self.start_agents();
        self.settle(Some("3"));
        self.settle(None);
        self.coverage
    }

    /// Edits a config to set its flag to this value, or to list no static pod.
    fn edit_config(&mut self, config_index: usize, value: Option<&str>) {
        let entries: Vec<_> = value.iter().map(|value| flags(json!({FLAGS[config_index]: value}))).collect();
        let config = &mut self.model.configs[config_index];
        config.spec = spec(json!({"staticPods": entries}));
        config.config.generation += 1;
        config.has_event = true;
    }

    fn start_agents(&mut self) {
        for node in &mut self.model.nodes {
            node.has_agent = true;
        }
    }

    /// Makes at most one random thing happen.
    fn disturb(&mut self) {
        let config_index = self.rng.usize(..2);
        let node_index = self.rng.usize(..3);
        match self.rng.u8(..60) {
            0..4 => {
                let value = [None, Some("1"), Some("2"), Some("--broken")][self.rng.usize(..4)];
                self.edit_config(config_index, value);
            }
            4..6 => self.model.restart_operator(),
            6 => self.model.nodes[node_index].has_agent = false,
            7 => self.model.is_api_up = false,
            8..14 => self.model.is_api_up = true,
            14..20 => self.start_agents(),
            20..22 => self.upgrade(node_index),
            _ => {}
        }
    }

    /// Gives a node a new image. The installer either writes its own file again, or changes only the image.
    fn upgrade(&mut self, node_index: usize) {
        let node = &mut self.model.nodes[node_index];
        if node.is_written_by_agent && !node.is_running(self.model.second) {
            self.coverage.upgrades_in_mid_change += 1;
        }
        self.upgrades[node_index] += 1;
        let new_image = format!("api:{}", self.upgrades[node_index] + 1);
        let text = if self.rng.bool() {
            INSTALLED.replace("api:1", &new_image)
        } else {
            node.file.text.replace(&self.images[node_index], &new_image)
        };
        node.install(&text, self.model.second);
        self.images[node_index] = new_image;
    }

    /// Each kubelet acts every other second, so its mirror pod lags by a second at most.
    fn run_kubelets(&mut self) {
        for node_index in 0..self.model.nodes.len() {
            if (self.model.second + node_index as u64).is_multiple_of(2) {
                self.model.run_kubelet(node_index);
            }
        }
    }

    fn run_operator(&mut self) {
        if !self.model.is_api_up {
            return;
        }
        let config_index = self.rng.usize(..2);
        if self.model.is_pass_due(config_index)
            && let Some(write) = self.model.run_pass(config_index)
        {
            self.writes_in_flight.push(write);
        }
        for write in std::mem::take(&mut self.writes_in_flight) {
            if self.rng.u8(..4) == 0 {
                self.writes_in_flight.push(write);
            } else if !self.model.write_board(write) {
                self.coverage.stale_board_writes += 1;
            }
        }
    }

    fn run_agents(&mut self) {
        for node_index in 0..self.model.nodes.len() {
            let earlier_writes = self.model.nodes[node_index].agent_writes;
            let has_started = self.model.run_agent(node_index);
            if self.model.nodes[node_index].agent_writes == earlier_writes {
                continue;
            }
            if has_started {
                self.coverage.changes += 1;
            } else {
                self.coverage.restores += 1;
            }
            // Only an agent's write can break these invariants.
            self.check_invariants();
        }
    }

    fn check_invariants(&self) {
        let Self { seed, model, .. } = self;
        let taken_down = model.nodes.iter().filter(|node| node.is_written_by_agent && !node.is_running(model.second));
        assert!(taken_down.count() <= 1, "seed {seed}: the agents took two nodes down");
        for (node, image) in model.nodes.iter().zip(&self.images) {
            assert_eq!(node.file.pod["spec"]["containers"][0]["image"], *image, "seed {seed}: an upgrade is undone");
        }
    }

    /// Gives both configs this value, and checks that every file ends up with exactly that.
    fn settle(&mut self, value: Option<&str>) {
        // The inventory of a config that lists nothing must become empty.
        let is_at_rest = |model: &Model| {
            let mut outcomes = model.configs.iter().flat_map(|config| &config.findings.outcomes);
            model.configs.iter().all(|config| !config.has_event)
                && outcomes.all(|outcome| value.is_some() && outcome.finding.is_done())
                && model.board.as_ref().is_none_or(|board| board.order.is_none())
        };
        // Passes during a trial are most of the cost, and the random part has them.
        let runs_pass = |model: &Model, config_index| {
            model.is_pass_due(config_index) && model.nodes.iter().all(|node| node.trial.is_none())
        };
        for config_index in 0..FLAGS.len() {
            self.edit_config(config_index, value);
        }
        for _ in 0..SETTLE_TIMEOUT_SECONDS {
            if is_at_rest(&self.model) {
                break;
            }
            self.model.run_second(runs_pass);
            self.check_invariants();
            self.print_state();
        }
        let Self { seed, model, .. } = &*self;
        assert!(is_at_rest(model), "seed {seed}: no rest: {:?} {:?}", model.files(), model.board);
        for (file, image) in model.files().iter().zip(&self.images) {
            let installed = format!("{image} --v=2 --port 6443");
            let expected = match value {
                Some(value) => {
                    vec![format!("{installed} --a={value} --b={value}"), format!("{installed} --b={value} --a={value}")]
                }
                None => vec![installed],
            };
            assert!(expected.contains(file), "seed {seed}: {file:?} is none of {expected:?}");
        }
    }

    fn print_state(&self) {
        if !self.is_verbose {
            return;
        }
        let model = &self.model;
        let order = model.board.as_ref().and_then(|board| {
            let key = &board.order.as_ref()?.key;
            Some(format!("{} on {}: {:?}", key.config, key.node, board.step()))
        });
        let specs =
            model.configs.each_ref().map(|config| json!(config.spec.static_pods)[0]["options"]["set"].to_string());
        let agents: Vec<_> = model.nodes.iter().map(|node| node.has_agent).collect();
        println!(
            "{} api={} agents={agents:?} {} {:?} {order:?}",
            model.second,
            model.is_api_up,
            specs.join(" "),
            model.files()
        );
    }
}

#[test]
fn one_node_changes_at_a_time_no_upgrade_is_undone_and_all_comes_to_rest() {
    if let Ok(seed) = std::env::var("DESIREDCONFIG_TEST_SEED") {
        Simulation { is_verbose: true, ..Simulation::new(seed.parse().unwrap()) }.run();
        return;
    }
    let thread_count = thread::available_parallelism().map_or(1, NonZero::get);
    let runs: Vec<Coverage> = thread::scope(|scope| {
        let spawn = |first_seed: usize| {
            let seeds = (first_seed as u64..SEEDS).step_by(thread_count);
            scope.spawn(|| seeds.map(|seed| Simulation::new(seed).run()).collect::<Vec<_>>())
        };
        let threads: Vec<_> = (0..thread_count).map(spawn).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let total = |count: fn(&Coverage) -> usize| runs.iter().map(count).sum::<usize>();
    for (case, count) in [
        ("changes", total(|run| run.changes)),
        ("restores", total(|run| run.restores)),
        ("upgrades in mid-change", total(|run| run.upgrades_in_mid_change)),
        ("stale writes to the board", total(|run| run.stale_board_writes)),
    ] {
        println!("{count} {case}");
        assert!(count >= 50, "the seeds had only {count} {case}");
    }
}
