//! How often a status is written.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::{Config, Operator, consistently, eventually};

use super::{operator_for, status_writes};
use crate::bare;
use crate::objects::{config_map, deployment, workload};
use crate::person::{edit, wait_value};

const NOTICE: &str = "another operator";

#[test]
fn the_counts_of_a_rollout_are_written_once_a_second_and_the_last_is_not_lost() {
    let config = bare().config("rollout-counts");
    config.set(json!({"resources": [workload("DaemonSet", "app:1", json!({}))]})).wait_in_sync();
    let update = |nodes: usize| {
        let status = json!({"status": {
            "observedGeneration": 1, "desiredNumberScheduled": 200, "currentNumberScheduled": 200,
            "numberMisscheduled": 0, "updatedNumberScheduled": nodes, "numberReady": nodes, "numberAvailable": nodes,
        }});
        config.cluster().merge(&config.object_path("apps/v1", "daemonsets/app/status"), &status).success();
    };
    let (mark, start) = (config.cluster().audit_mark(), Instant::now());
    for nodes in 101..=150 {
        update(nodes);
        sleep(Duration::from_millis(40));
    }
    config.wait_condition("Ready", "False", "150");
    let (writes, seconds) = (status_writes(&config, mark), start.elapsed().as_secs() as usize);
    assert!(writes <= seconds + 1, "{writes} writes in {seconds} s");
    update(200);
    config.wait_for("Ready");
}

fn both_notice_and_calm_down(config: &Config, second: &Operator, mark: usize) {
    eventually("both say so", || [&config.operator, second].iter().all(|operator| operator.log().contains(NOTICE)));
    assert_eq!(config.wait_event(NOTICE)["reason"], "StatusContested");
    consistently("the status is left alone", || status_writes(config, mark) <= 16);
}

#[test]
fn two_operators_that_disagree_say_so_and_stop_rewriting_the_status() {
    let config = operator_for(&["two-minds"]).trust_all().start().config("two-minds");
    config.set(json!({"resources": [config_map("a", "1")]})).wait_for("Ready");
    let mark = config.cluster().audit_mark();
    both_notice_and_calm_down(&config, &operator_for(&["two-minds"]).start(), mark);
    edit(&config, "a", "2");
    wait_value(&config, "a", "1");
}

#[test]
fn two_operators_that_are_alike_say_so_too() {
    let [first, second] = [(); 2].map(|()| operator_for(&["twins"]).trust_all().start());
    let (config, mark) = (first.config("twins"), first.cluster().audit_mark());
    config.set(json!({"resources": [deployment("app:1")]})).wait_in_sync();
    both_notice_and_calm_down(&config, &second, mark);
}

#[test]
fn a_status_that_is_erased_once_is_put_back_without_a_word() {
    let config = operator_for(&["erased-once"]).trust_all().start().config("erased-once");
    config.set(json!({"resources": [config_map("a", "1")]})).wait_for("Ready");
    config.cluster().merge(&format!("{}/status", config.path()), &json!({"status": Value::Null})).success();
    config.wait_for("Ready");
    consistently("no second operator is suspected", || !config.operator.log().contains(NOTICE));
}
