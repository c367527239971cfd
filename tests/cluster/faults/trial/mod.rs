//! An operator of its own behind a proxy, and the changes that a test makes meanwhile.

mod checks;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{Cluster, Config, History, Operator, Proxy, eventually, text};

use super::CLUSTER;
use super::stack::{Object, Stack};
use crate::BINARY;

const SEED_SETTING: &str = "DESIREDCONFIG_TEST_SEED";
/// Holds a Deployment, which no controller rolls out here.
pub const NEVER_READY: &str = "never-ready";

/// Only for the tests that wait for these to run out: on a busy machine they also cut off honest requests.
pub const SHORT_REQUESTS: &str = "--request-timeout=4s";
pub const SHORT_WATCHES: &str = "--watch-timeout=3s";

pub struct Trial {
    pub random: Rng,
    pub proxy: Proxy,
    pub operator: Operator,
    pub stacks: Vec<Stack>,
    namespace: String,
    history: History,
    made: usize,
    /// What each generation of each config declared.
    generations: BTreeMap<(String, u64), Vec<Object>>,
    /// The only objects that the operator may ask to delete.
    dropped: BTreeSet<String>,
    /// Objects that the operator did not create, with their UIDs.
    foreign: BTreeMap<String, String>,
}

impl Trial {
    /// Returns with two configs in sync.
    pub fn start(name: &str, flags: &[&str]) -> Self {
        Self::start_on(&CLUSTER, name, flags, |server, namespace| {
            CLUSTER.write_kubeconfig(namespace, server, CLUSTER.operator_token(), namespace)
        })
    }

    /// The same, with a kubeconfig made from the proxy's URL and the trial's namespace.
    pub fn start_on(
        cluster: &Cluster,
        name: &str,
        flags: &[&str],
        kubeconfig: impl FnOnce(&str, &str) -> PathBuf,
    ) -> Self {
        let seed = std::env::var(SEED_SETTING).map_or(1, |seed| seed.parse().expect("the seed is a number"));
        println!("{SEED_SETTING}={seed}");
        let namespace = format!("faults-{name}");
        cluster.namespace(&namespace);
        let proxy = Proxy::start(cluster);
        let operator = Operator::builder(cluster, BINARY)
            .without_crd()
            .kubeconfig(kubeconfig(&proxy.url(), &namespace))
            .flags(&["--watch-namespace", &namespace])
            .flags(flags)
            .start();
        let mut trial = Self {
            random: Rng::with_seed(seed),
            proxy,
            operator,
            stacks: Vec::new(),
            history: History::record(cluster, &namespace),
            namespace,
            made: 0,
            generations: BTreeMap::new(),
            dropped: BTreeSet::new(),
            foreign: BTreeMap::new(),
        };
        let labels = json!({"app": NEVER_READY});
        trial.config(NEVER_READY).set(json!({"resources": [{
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": NEVER_READY},
            "spec": {"selector": {"matchLabels": labels}, "template": {
                "metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}}},
        }]}));
        trial.add();
        trial.add();
        trial.converge();
        trial.add_lookalike();
        trial
    }

    pub fn config(&self, name: &str) -> Config {
        Config::new(&self.operator, &self.namespace, name)
    }

    pub fn cluster(&self) -> &Cluster {
        self.operator.cluster()
    }

    /// The path of `configmaps` or `configmaps/name`.
    pub fn path(&self, id: &str) -> String {
        format!("/api/v1/namespaces/{}/{id}", self.namespace)
    }

    /// The index of the config that was added last.
    pub fn newest(&self) -> usize {
        self.stacks.len() - 1
    }

    /// Stores a new config.
    pub fn add(&mut self) {
        let stack = Stack::new(format!("stack{}", self.made), &mut self.random);
        self.made += 1;
        self.create_foreign(&json!({"metadata": {"name": stack.adopted.name}}));
        self.stacks.push(stack);
        self.store(self.newest());
    }

    pub fn edit(&mut self, index: usize) {
        self.random.shuffle(&mut self.stacks[index].objects);
        self.replace_newest(index);
    }

    /// An edit that drops the objects which the change before it added last.
    pub fn replace_newest(&mut self, index: usize) {
        let dropped = self.stacks[index].turn_over(&mut self.random);
        self.dropped.extend(dropped.iter().map(Object::id));
        self.store(index);
    }

    /// Stores the spec of a stack as it is now.
    pub fn store(&mut self, index: usize) {
        let stack = &self.stacks[index];
        let resources: Vec<_> = stack.declared().iter().map(Object::manifest).collect();
        let stored = self.config(&stack.name).try_set(json!({"resources": resources})).success();
        let generation = stored["metadata"]["generation"].as_u64().expect("a config has a generation");
        self.generations.insert((stack.name.clone(), generation), stack.declared());
    }

    /// Deletes a config, without waiting for it to go.
    pub fn remove(&mut self, index: usize) {
        let stack = self.stacks.remove(index);
        self.dropped.extend(stack.objects.iter().map(Object::id));
        self.cluster().delete(&self.config(&stack.name).path()).success();
    }

    /// Changes one object of a config that is in sync, and deletes another.
    pub fn tamper(&mut self, index: usize) {
        let mut objects = self.stacks[index].objects.clone();
        self.random.shuffle(&mut objects);
        self.cluster().merge(&self.path(&objects[0].id()), &json!({"data": {"value": "ZHJpZnQ="}})).success();
        self.cluster().delete(&self.path(&objects[1].id())).success();
    }

    /// The sum of the matching series, 0 if there are none.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.operator.metric(name, labels).unwrap_or_default()
    }

    /// Waits until the metrics say that the watches on these kinds are dead.
    #[track_caller]
    pub fn wait_blind(&self, kinds: &[&str]) {
        for kind in kinds {
            eventually(&format!("the metrics show that the watch on {kind} is dead"), || {
                self.operator.metric("desiredconfig_watch_healthy", &[("kind", kind)]) == Some(0.0)
            });
        }
        assert!(self.metric("desiredconfig_watch_failures_total", &[]) > 0.0, "no watch failure was counted");
    }

    #[track_caller]
    pub fn wait_seeing(&self, kinds: &[&str]) {
        for kind in kinds {
            eventually(&format!("the watch on {kind} is healthy"), || {
                self.metric("desiredconfig_watch_healthy", &[("kind", kind)]) == 1.0
            });
        }
    }

    /// A child that carries its parent's annotations, as many controllers make them.
    fn add_lookalike(&mut self) {
        let parent = self.cluster().get(&self.path(&self.stacks[0].objects[0].id())).success();
        self.create_foreign(
            &json!({"metadata": {"name": "lookalike", "annotations": parent["metadata"]["annotations"]}}),
        );
    }

    fn create_foreign(&mut self, config_map: &Value) {
        let made = self.cluster().post(&self.path("configmaps"), config_map).success();
        let metadata = &made["metadata"];
        self.foreign.insert(format!("configmaps/{}", text(&metadata["name"])), text(&metadata["uid"]).into());
    }
}
