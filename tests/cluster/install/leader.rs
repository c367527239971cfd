//! Two replicas and their Lease. Times are taken from the Lease, so that a slow test does not count against them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use testbed::{Config, Fault, Operator, Proxy, consistently, eventually, eventually_eq, text};

use super::{Release, assert_corrects, confined, edit_by_hand, guarded, live_mode};
use crate::objects::config_map;
use crate::person::value;

struct Pair {
    release: Release,
    leader: Operator,
    standby: Operator,
    config: Config,
}

impl Pair {
    fn start(namespace: &str) -> Self {
        let release = confined(namespace, &[]);
        let leader = release.operator().start();
        let config = guarded(&leader, namespace);
        Self { standby: release.operator().start(), release, leader, config }
    }

    fn lease(&self) -> Value {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/desiredconfig", self.release.namespace);
        self.release.cluster.get(&path).success()["spec"].clone()
    }

    fn lease_time(&self, field: &str) -> Timestamp {
        text(&self.lease()[field]).parse().unwrap()
    }

    /// Waits until the standby leads and works, and tells how long after `since` it took the Lease.
    fn takeover(&self, since: Timestamp) -> Duration {
        eventually_eq("the standby leads", || self.standby.metric("desiredconfig_leader", &[]), Some(1.0));
        eventually_eq("its view of the config", || self.standby.metric("desiredconfig_ready", &[]), Some(1.0));
        assert_corrects(&self.config);
        let took = self.lease_time("acquireTime").duration_since(since).unsigned_abs();
        println!("the takeover took {took:?}");
        took
    }
}

#[test]
fn a_standby_is_idle_and_takes_over_within_two_seconds_of_a_clean_stop() {
    let mut pair = Pair::start("clean-stop");
    assert_corrects(&pair.config);
    assert_eq!(pair.leader.metric("desiredconfig_leader", &[]), Some(1.0));
    assert_eq!(pair.standby.metric("desiredconfig_leader", &[]), Some(0.0));
    assert!(pair.leader.get_page("/metrics").unwrap().contains("clean-stop"));
    assert!(!pair.standby.get_page("/metrics").unwrap().contains("clean-stop"));
    for _ in 0..3 {
        let (holder, stopped) = (pair.lease()["holderIdentity"].clone(), Timestamp::now());
        assert!(pair.leader.terminate().success());
        assert_ne!(pair.lease()["holderIdentity"], holder, "the Lease was not released");
        let took = pair.takeover(stopped);
        assert!(took < Duration::from_secs(2), "{took:?}");
        pair.leader.restart();
        std::mem::swap(&mut pair.leader, &mut pair.standby);
    }
}

#[test]
fn a_standby_takes_over_within_twenty_seconds_of_a_kill_but_not_while_the_lease_lasts() {
    let pair = Pair::start("killed");
    pair.leader.kill();
    let (killed, renewed) = (Timestamp::now(), pair.lease_time("renewTime"));
    assert!(pair.takeover(killed) < Duration::from_secs(20));
    assert!(pair.lease_time("acquireTime").duration_since(renewed).as_secs() >= 15);
}

#[test]
fn a_leader_that_cannot_renew_is_gone_before_its_lease_ends() {
    let pair = Pair::start("no-renewal");
    // Only the right to the Lease goes; it could still write the config's objects.
    pair.release.cluster.kubectl(&["--namespace=no-renewal-operator", "delete", "rolebinding", "desiredconfig"]);
    eventually("the leader exits", || pair.leader.exited().is_some());
    let since_renewal = Timestamp::now().duration_since(pair.lease_time("renewTime"));
    assert!(since_renewal.as_secs() < pair.lease()["leaseDurationSeconds"].as_i64().unwrap(), "{since_renewal:?}");
    assert!(!pair.leader.exited().unwrap().success());
    assert!(pair.standby.exited().is_none() && pair.standby.log().contains("forbidden"));
}

#[test]
fn a_leader_whose_renewals_hang_is_gone_before_the_standby_leads() {
    let release = confined("hanging", &[]);
    let (proxy, token) =
        (Proxy::start(&release.cluster), release.cluster.service_account_token(&release.namespace, "desiredconfig"));
    let kubeconfig = release.cluster.write_kubeconfig("hanging", &proxy.url(), &token, &release.namespace);
    let leader = release.operator().kubeconfig(kubeconfig).start();
    let pair = Pair { config: guarded(&leader, "hanging"), standby: release.operator().start(), release, leader };
    proxy.inject(|call| (call.resource == "leases").then_some(Fault::Hang));
    let hung = Timestamp::now();
    eventually("the leader exits", || pair.leader.exited().is_some());
    let gone = Timestamp::now();
    assert!(pair.takeover(hung) < Duration::from_secs(20));
    assert!(gone < pair.lease_time("acquireTime"));
}

#[test]
fn a_frozen_leader_writes_nothing_when_it_wakes_after_a_takeover() {
    let pair = Pair::start("frozen");
    pair.leader.signal("STOP");
    pair.takeover(Timestamp::now());
    // With the new leader dead and its Lease still standing, any correction could only be the old one's.
    pair.standby.kill();
    edit_by_hand(&pair.config, "debug");
    pair.leader.signal("CONT");
    eventually("the old leader exits", || pair.leader.exited().is_some());
    assert!(!pair.leader.exited().unwrap().success());
    consistently("the edit stays", || live_mode(&pair.config) == "debug");
}

#[test]
fn a_write_that_a_frozen_leader_had_sent_cannot_land_on_its_successors() {
    let release = confined("held", &[]);
    let (proxy, token) =
        (Proxy::start(&release.cluster), release.cluster.service_account_token(&release.namespace, "desiredconfig"));
    let leader = release
        .operator()
        .kubeconfig(release.cluster.write_kubeconfig("held", &proxy.url(), &token, &release.namespace))
        .start();
    let guard = guarded(&leader, "held");
    let account = guard.object()["spec"]["serviceAccountName"].clone();
    // One config for each kind of write, since a pass waits for its first.
    let [applying, deleting, reporting] =
        ["applying", "deleting", "reporting"].map(|name| Config::new(&leader, "held", name));
    let list = |config: &Config, maps: &[(&str, &str)]| {
        let resources: Vec<_> = maps.iter().map(|(name, value)| config_map(name, value)).collect();
        config.set(json!({"mode": "Apply", "serviceAccountName": account, "allowEmpty": true, "resources": resources}));
    };
    let stage = |applied: &str, pruned: &[(&str, &str)], deadline: &str| {
        list(&applying, &[("applied", applied)]);
        list(&deleting, pruned);
        list(&reporting, &[]);
        reporting.set(json!({"progressDeadline": deadline}));
    };
    let wait_ready = || [&applying, &deleting, &reporting].map(|config| config.wait_for("Ready"));
    stage("1", &[("pruned", "1")], "1m");
    wait_ready();

    proxy.inject(|call| {
        (call.is_write() && (call.resource == "configmaps" || call.name == "reporting")).then_some(Fault::Hold)
    });
    stage("2", &[], "2m");
    let held = || proxy.calls().into_iter().filter(|call| call.fault.is_some()).collect::<Vec<_>>();
    eventually("an apply, a delete and a status are held", || held().len() == 3);
    leader.signal("STOP");
    stage("3", &[("pruned", "3")], "3m");
    let successor = release.operator().start();
    wait_ready();
    successor.kill();

    proxy.release();
    eventually_eq("their answers", || held().iter().map(|call| call.code).collect::<Vec<_>>(), [Some(409); 3]);
    leader.signal("CONT");
    eventually("the old leader exits", || leader.exited().is_some());
    assert_eq!(["applied", "pruned"].map(|name| value(&applying, name)), ["3", "3"]);
    assert!(reporting.condition_is_true("Ready"));
}
