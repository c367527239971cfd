//! The set, its repository, its clusters and its configs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    api::{CLUSTER_UNREACHABLE, READY, RECONCILING, STALLED, Status, names},
    model::{Config, live::is_terminating},
    plan::revision::History,
    source::{Snapshot, SnapshotSlot},
};

pub const SOAK: Duration = Duration::from_secs(10);
pub const STAGES: usize = 3;
/// Each stage has this many clusters from the start, and one more that joins and leaves.
pub const PERMANENT: usize = 2;
const CLUSTERS: usize = STAGES * (PERMANENT + 1);

pub struct World {
    pub random: fastrand::Rng,
    pub start: Instant,
    pub elapsed: Duration,
    pub has_faults: bool,
    /// No request of the pass that is under way arrives any more, and its memory is lost.
    pub has_crashed: bool,
    /// Something that the set watches has changed.
    pub has_news: bool,
    pub writes: usize,
    serial: u64,

    pub set: Arc<Config>,
    pub max_unavailable: usize,
    pub snapshots: Vec<(SnapshotSlot, String, Snapshot)>,
    /// Says of each commit whether a config stalls with it. A commit's name is its position.
    pub is_bad: Vec<bool>,
    pub is_repository_down: bool,
    /// A cluster's number is also the name of its config.
    pub clusters: BTreeSet<usize>,
    down: BTreeSet<usize>,
    pub configs: BTreeMap<usize, ModelConfig>,
    /// The configs as the operator's watch on them has brought them. It catches up whenever time passes.
    pub cached: BTreeMap<usize, Arc<Config>>,

    /// The clusters, each with a commit that it has been Ready with for a whole soak.
    pub soaked: BTreeSet<(usize, usize)>,
    pub have_left: BTreeSet<usize>,
    /// The commits that a rollback has asked for.
    pub rolled_back_to: BTreeSet<usize>,
}

pub struct ModelConfig {
    pub live: Value,
    ready_since: Option<Duration>,
    /// It has a new commit, and has been neither Ready nor Stalled with that.
    pub is_updating: bool,
}

pub fn stage_of(cluster: usize) -> usize {
    cluster % STAGES
}

pub fn commit_of(config: &Value) -> usize {
    config["spec"]["resourcesFrom"][0]["git"]["commit"].as_str().unwrap().parse().unwrap()
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let max_unavailable = random.usize(..2);
        let stage = |ring: usize| {
            let filter = format!("it.labels.ring == '{ring}'");
            json!({"where": filter, "soak": "10s", "maxConcurrent": 1, "maxUnavailable": max_unavailable})
        };
        let source = json!({"git": {"url": "repository"}, "path": "app"});
        let spec = json!({
            "generators": [{"name": "it", "clusters": {}}],
            "template": {"metadata": {"name": "${{ it.name }}"}, "spec": {"resourcesFrom": [source]}},
            "stages": [stage(0), stage(1)],
        });
        let metadata = json!({"namespace": "n", "name": "all", "uid": "set", "generation": 1});
        let set = json!({"kind": names::SET_KIND, "metadata": metadata, "spec": spec});
        Self {
            random,
            start: Instant::now(),
            elapsed: Duration::ZERO,
            has_faults: false,
            has_crashed: false,
            has_news: true,
            writes: 0,
            serial: 0,
            set: Config::decode(&set.to_string(), None).unwrap().into(),
            max_unavailable,
            snapshots: Vec::new(),
            is_bad: vec![false],
            is_repository_down: false,
            clusters: (0..STAGES * PERMANENT).collect(),
            down: BTreeSet::new(),
            configs: BTreeMap::new(),
            cached: BTreeMap::new(),
            soaked: BTreeSet::new(),
            have_left: BTreeSet::new(),
            rolled_back_to: BTreeSet::new(),
        }
    }

    pub fn timestamp(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.elapsed
    }

    pub fn status(&self) -> Arc<Status> {
        self.set.status.clone().unwrap()
    }

    pub fn next_serial(&mut self) -> String {
        self.serial += 1;
        self.serial.to_string()
    }

    pub fn say(&self, what: std::fmt::Arguments) {
        if std::env::var_os("DESIREDCONFIG_TEST_SEED").is_some() {
            println!("{:>5} {what}", self.elapsed.as_secs());
        }
    }

    /// Does one thing that users and outages do, and returns the time until the next.
    pub fn act(&mut self) -> Duration {
        let cluster = self.random.usize(..CLUSTERS);
        match self.random.u8(..11) {
            0..=3 => self.is_bad.push(self.random.u8(..3) == 0),
            4 => self.down.extend([cluster]),
            5 => self.down.clear(),
            6 => {
                let cluster = STAGES * PERMANENT + stage_of(cluster);
                if !self.clusters.insert(cluster) {
                    self.clusters.remove(&cluster);
                    self.have_left.insert(cluster);
                }
            }
            7 => self.is_repository_down = !self.is_repository_down && self.random.bool(),
            8 => self.edit_by_hand(cluster),
            9 => self.roll_back(),
            _ => self.has_crashed = true,
        }
        self.say(format_args!("bad commits {:?}, clusters {:?}, down {:?}", self.is_bad, self.clusters, self.down));
        self.has_news = true;
        Duration::from_secs(self.random.u64(1..25))
    }

    pub fn mend_everything(&mut self) {
        self.down.clear();
        self.is_bad.push(false);
        (self.has_faults, self.is_repository_down, self.has_news) = (false, false, true);
    }

    fn edit_by_hand(&mut self, cluster: usize) {
        let Some(mut live) = self.configs.get(&cluster).map(|config| config.live.clone()) else { return };
        live["spec"]["resourcesFrom"][0]["path"] = "edited".into();
        let own = &mut live["metadata"]["managedFields"][0];
        let Some(spec) = own["fieldsV1"].as_object_mut().unwrap().remove("f:spec") else { return };
        let entry = json!({"manager": "kubectl-edit", "operation": "Update", "apiVersion": names::API_VERSION, "fieldsV1": {"f:spec": spec}});
        live["metadata"]["managedFields"].as_array_mut().unwrap().push(entry);
        self.store(cluster, live);
    }

    fn roll_back(&mut self) {
        let history = History::of(&self.status());
        let (Some(newest), Ok(target)) = (history.newest(), history.target(None)) else { return };
        self.rolled_back_to.insert(target.sources[0].revision.parse().unwrap());
        let request = json!({"from": newest.revision, "to": target.revision, "time": self.next_serial()});
        self.say(format_args!("rollback: {request}"));
        Arc::make_mut(&mut self.set).rollback_request = Some(request.to_string());
    }

    /// Stores a config as the server does, and returns it.
    pub fn store(&mut self, cluster: usize, mut live: Value) -> Value {
        let version = self.next_serial();
        let config = self.configs.entry(cluster).or_insert_with(|| {
            live["metadata"]["uid"] = version.as_str().into();
            live["status"] = json!({"observedGeneration": -1});
            ModelConfig { live: Value::Null, ready_since: None, is_updating: false }
        });
        if config.live["spec"] != live["spec"] {
            live["metadata"]["generation"] = (config.live["metadata"]["generation"].as_u64().unwrap_or(0) + 1).into();
            config.is_updating |= config.live.is_null() || commit_of(&config.live) != commit_of(&live);
            config.ready_since = None;
        }
        live["metadata"]["resourceVersion"] = version.into();
        config.live = live.clone();
        self.has_news = true;
        live
    }

    pub fn tick(&mut self) {
        for (cluster, config) in &self.configs {
            if self
                .cached
                .get(cluster)
                .is_none_or(|it| config.live["metadata"]["resourceVersion"] != *it.resource_version)
            {
                self.cached.insert(*cluster, Config::decode(&config.live.to_string(), None).unwrap().into());
                self.has_news = true;
            }
        }
        self.cached.retain(|cluster, _| self.configs.contains_key(cluster));
        self.elapsed += Duration::from_secs(1);
        for (cluster, config) in &self.configs {
            if config.ready_since.is_some_and(|since| self.elapsed >= since + SOAK) {
                self.soaked.insert((*cluster, commit_of(&config.live)));
            }
        }
        for cluster in 0..CLUSTERS {
            if self.random.u8(..4) > 0 {
                self.run_config(cluster);
            }
        }
    }

    /// Takes one step of the replica that runs this config.
    pub fn run_config(&mut self, cluster: usize) {
        let now = self.timestamp().to_string();
        let Some(config) = self.configs.get_mut(&cluster) else { return };
        let mut live = config.live.clone();
        if is_terminating(&live) {
            self.configs.remove(&cluster);
            self.has_news = true;
            return;
        }
        let generation = live["metadata"]["generation"].clone();
        let is_current = live["status"]["observedGeneration"] == generation;
        let last_reason = live["status"]["conditions"][0]["reason"].clone();
        let (holding, reason) = match () {
            () if self.down.contains(&cluster) => ("", CLUSTER_UNREACHABLE),
            () if !is_current || last_reason == CLUSTER_UNREACHABLE => (RECONCILING, "Progressing"),
            () if self.is_bad[commit_of(&live)] => (STALLED, "ObjectFailed"),
            () => (READY, "Ready"),
        };
        if is_current && last_reason == reason {
            return;
        }
        config.ready_since = (holding == READY).then_some(self.elapsed);
        config.is_updating &= holding != READY && holding != STALLED;
        let conditions = [READY, RECONCILING, STALLED].map(|type_| {
            json!({"type": type_, "status": if type_ == holding { "True" } else { "False" }, "reason": reason, "message": "",
                   "observedGeneration": generation, "lastTransitionTime": now})
        });
        live["status"] = json!({"observedGeneration": generation, "conditions": conditions});
        self.say(format_args!("  {cluster} is {reason} with commit {}", commit_of(&live)));
        self.store(cluster, live);
    }
}
