//! Scenes for a set and for another cluster.

use serde_json::json;
use testbed::{Cluster, Config, EtcdSnapshot, Operator};

use super::manifests::config_map;

pub fn play(operator: &Operator, other: &Cluster) -> Vec<Config> {
    vec![staged_set(operator), in_other_cluster(operator, other)]
}

/// Returns the set, which has one config, in its first stage.
fn staged_set(operator: &Operator) -> Config {
    let set = Config::new(operator, "staged-set", "set/all");
    set.set(json!({
        "generators": [{"name": "ring", "list": [{"name": "canary"}]}],
        "template": {"metadata": {"name": "${{ ring.name }}"}, "spec": {"resources": [config_map("created", "1")]}},
        "stages": [{"where": "ring.name == 'canary'"}],
    }));
    set.wait_for("Ready");
    set
}

/// The Secret is not recorded, since it has a token and a port that last only for this run.
fn in_other_cluster(operator: &Operator, other: &Cluster) -> Config {
    let config = operator.config(EtcdSnapshot::OTHER_CLUSTER);
    let cluster = other.join(config.cluster(), &config.namespace, EtcdSnapshot::OTHER_CLUSTER);
    config.set(json!({"cluster": cluster, "resources": [config_map("created", "1")]})).wait_for("Ready");
    config
}
