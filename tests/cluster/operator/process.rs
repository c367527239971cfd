//! The operator as a process: its start, its logs, its stop, and what holds while it is away.

use serde_json::{Value, json};
use testbed::{Cluster, Operator, consistently, eventually, run};

use crate::objects::config_map;
use crate::person::{edit, value, wait_value};
use crate::{BARE, BINARY};

#[test]
fn it_stops_cleanly_answers_for_no_generation_it_missed_and_catches_up() {
    let operator = Operator::builder(&Cluster::start(), BINARY).trust_all().flags(&["--log-format", "json"]).start();
    let config = operator.config("away");
    let resources = |edited| json!({"resources": [config_map("drifts", "a"), config_map("edited", edited)]});
    let kubectl_says_ready =
        || config.try_kubectl(&["wait", "--for=condition=Ready", "--timeout=0", "dcfg/config"], "").ok();
    config.set(resources("a")).wait_for("Ready");
    assert!(kubectl_says_ready());

    assert_eq!(operator.terminate().code(), Some(0), "{}", operator.log());
    assert_eq!(value(&config, "drifts"), "a");
    edit(&config, "drifts", "by hand");
    config.set(resources("b"));
    assert!(!kubectl_says_ready(), "kubectl wait accepted the Ready of an old generation");
    let unseen = operator.config("unseen");
    assert_eq!(unseen.set(resources("a")).object()["status"]["observedGeneration"], -1);

    operator.restart();
    wait_value(&config, "drifts", "a");
    wait_value(&config, "edited", "b");
    eventually("kubectl wait is satisfied", kubectl_says_ready);
    unseen.wait_for("Ready");

    operator.terminate();
    let log = operator.log();
    for line in log.lines() {
        let record: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        assert!(record["level"].is_string() && record["timestamp"].is_string(), "{line}");
    }
    assert!(log.lines().any(|line| line.contains("drifts") && line.contains(".data.key")), "no correction in {log}");
}

#[test]
fn without_a_server_it_is_alive_but_not_ready_and_still_stops_cleanly() {
    let nowhere = format!("https://127.0.0.1:{}", testbed::free_port());
    let kubeconfig = BARE.write_kubeconfig("nowhere", &nowhere, "none", "default");
    let operator = Operator::builder(&BARE, BINARY).kubeconfig(kubeconfig).without_crd().spawn();
    eventually("/healthz answers", || operator.get_page("/healthz").is_some());
    consistently("not ready", || operator.get_page("/readyz").is_none());
    assert_eq!(operator.terminate().code(), Some(0), "{}", operator.log());
}

#[test]
fn an_address_that_is_taken_is_a_clear_error() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let output = run(BARE.command(BINARY).args(["run", "--listen", &address]), "");
    assert!(!output.ok() && output.stderr.contains(&address) && !output.stderr.contains("panicked"), "{output:?}");
}
