//! Two replicas that share two other clusters.

use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator, Remotes, eventually, eventually_eq, eventually_within, items, text};

use super::register;
use crate::objects::config_map;
use crate::{BARE, BINARY};

static SECOND: LazyLock<Cluster> = LazyLock::new(Cluster::start);
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
const TAKEOVER_TIMEOUT: Duration = Duration::from_secs(30);

struct Fleet {
    home: Cluster,
    remotes: Remotes,
    namespace: &'static str,
    leader: Operator,
    /// Each lists the ConfigMap `a`, in the cluster of the same index and through the Secret of its own name.
    configs: [Config; 2],
    edges: [&'static Cluster; 2],
}

fn replica(home: &Cluster, remotes: &Remotes) -> Operator {
    Operator::builder(home, BINARY).trust_all().flags(&["--leader-elect", "--allow-source", &remotes.url]).start()
}

impl Fleet {
    /// Starts one replica, which has both clusters.
    fn start(namespace: &'static str) -> Self {
        let (home, edges) = (Cluster::start(), [&*BARE, &*SECOND]);
        let remotes = Remotes::start();
        let leader = replica(&home, &remotes);
        let configs = ["one", "two"].map(|name| Config::new(&leader, namespace, name));
        let fleet = Self { home, remotes, namespace, leader, configs, edges };
        assert_eq!(fleet.shared_leases(), [] as [Value; 0], "there are no other clusters yet");
        for (config, edge) in fleet.configs.iter().zip(edges) {
            let cluster = register(config, &config.name, edge);
            config.set(json!({"cluster": cluster, "resources": [config_map("a", "1")]})).wait_for("Ready");
        }
        fleet
    }

    /// Returns the configs whose metrics the replica exports, by index.
    fn run_by(&self, replica: &Operator) -> Vec<usize> {
        let exports = |config: &Config| replica.metric("desiredconfig_ready", &[("name", &config.name)]) == Some(1.0);
        (0..2).filter(|index| exports(&self.configs[*index])).collect()
    }

    /// Starts a second replica, and returns it with the index of the cluster that it has taken.
    fn join(&self) -> (Operator, usize) {
        let second = replica(&self.home, &self.remotes);
        eventually(
            "each replica has one cluster",
            || matches!((&self.run_by(&self.leader)[..], &self.run_by(&second)[..]), ([one], [other]) if one != other),
        );
        let taken = self.run_by(&second)[0];
        (second, taken)
    }

    fn shared_leases(&self) -> Vec<Value> {
        items(&self.home.get(&format!("{LEASES}?labelSelector=desiredconfig.dev/lease")).success()["items"]).to_vec()
    }

    fn path(&self, name: &str) -> String {
        format!("/api/v1/namespaces/{}/configmaps/{name}", self.namespace)
    }

    fn assert_corrects(&self, index: usize) {
        self.edges[index].merge(&self.path("a"), &json!({"data": {"key": "edited"}})).success();
        let is_corrected = || self.edges[index].get(&self.path("a")).body["data"]["key"] == "1";
        eventually_within(TAKEOVER_TIMEOUT, "the edit is corrected", is_corrected);
    }
}

#[test]
fn clusters_move_without_a_write_and_a_replica_outlives_the_loss_of_its_share() {
    let fleet = Fleet::start("replicas-move");
    let clusters = [&fleet.home, fleet.edges[0], fleet.edges[1]];
    let marks = clusters.map(Cluster::audit_mark);
    let (second, _) = fleet.join();
    assert!(second.terminate().success());
    eventually_within(Duration::from_secs(10), "the leader has both again", || fleet.run_by(&fleet.leader).len() == 2);
    let (second, taken) = fleet.join();
    let requests = clusters.into_iter().zip(marks).flat_map(|(cluster, mark)| cluster.audit(mark));
    // The Events of the first sync may come late.
    let writes =
        requests.filter(|event| event.is_write() && event.namespace == fleet.namespace && event.resource != "events");
    assert_eq!(writes.map(|event| event.uri).collect::<Vec<_>>(), [] as [String; 0]);
    fleet.assert_corrects(taken);

    let twin = Config::new(&second, fleet.namespace, "twin");
    twin.set(json!({"cluster": register(&twin, "twin", fleet.edges[taken]), "resources": [config_map("b", "1")]}));
    twin.wait_for("Ready");
    eventually_eq("a second Secret's config on the same replica", || twin.metric("desiredconfig_ready"), Some(1.0));
    twin.delete();

    second.signal("STOP");
    fleet.assert_corrects(taken);
    second.signal("CONT");
    eventually("the thawed replica has a share again", || fleet.run_by(&fleet.leader).len() == 1);
    assert_eq!(second.exited(), None);
    eventually_eq("the Leases of two replicas and two clusters", || fleet.shared_leases().len(), 4);

    fleet.configs.iter().for_each(Config::delete);
    eventually_within(2 * TAKEOVER_TIMEOUT, "the Leases are removed", || fleet.shared_leases().is_empty());
}

#[test]
fn a_prune_waits_for_the_config_that_a_parent_on_another_replica_is_about_to_create() {
    let fleet = Fleet::start("replicas-prune");
    let (_second, taken) = fleet.join();
    let remotes = &fleet.remotes;
    let source = |path: &str, interval: &str| json!([{"git": {"url": format!("{}/fleet.git", remotes.url)}, "path": path, "interval": interval}]);
    let child = |name: &str| {
        let spec =
            json!({"cluster": {"secretRef": {"name": fleet.configs[taken].name}}, "resourcesFrom": source(name, "1s")});
        json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": name}, "spec": spec})
            .to_string()
    };
    let [stays, moves, goes] = ["stays", "moves", "goes"].map(|name| config_map(name, "1").to_string());
    let all = [&*stays, &moves, &goes].join("\n---\n");
    remotes.commit("fleet", &[("configs/old.yaml", &child("old")), ("old/all.yaml", &all)]);
    // Only a request from the other replica makes the parent poll again.
    let parent = Config::new(&fleet.leader, fleet.namespace, "parent");
    parent.set(json!({"resourcesFrom": source("configs", "1h")})).wait_for("Ready");
    let metadata = |name| fleet.edges[taken].get(&fleet.path(name)).body["metadata"].clone();
    let before = metadata("moves")["uid"].clone();
    assert!(before.is_string());

    remotes.commit("fleet", &[("configs/new.yaml", &child("new")), ("new/all.yaml", &moves), ("old/all.yaml", &stays)]);
    eventually("the dropped object is pruned", || metadata("goes")["uid"].is_null());
    eventually("the new config has the object", || {
        text(&metadata("moves")["annotations"]["desiredconfig.dev/owner"]).starts_with("replicas-prune/new/")
    });
    assert_eq!(metadata("moves")["uid"], before);
}
