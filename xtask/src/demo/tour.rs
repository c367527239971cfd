//! One config on one cluster: a correction, a rollout, a rollback and an approval.

use std::path::Path;
use std::time::Duration;

use anstream::println;
use anyhow::{Result, ensure};
use testbed::{Cluster, Config, Kubelet, Operator, Pace, eventually, items, text};

use super::narration::{desiredconfig, heading, kubectl, print_indented, print_progress, stay_up};

const CONFIG: &str = include_str!("tour.yaml");
const NODES: usize = 3;

pub fn run(binary: &Path, keep: bool) -> Result<()> {
    heading("Starting a control plane on loopback");
    println!("etcd, kube-apiserver, the controller manager and the scheduler are real; {NODES} nodes are simulated.");
    let cluster = Cluster::builder().controllers().start();
    let kubelet = Kubelet::start(&cluster, NODES);
    let operator = Operator::builder(&cluster, binary).start();
    println!("The operator is running.");
    let config = Config::new(&operator, "default", "logging");

    apply(&config);
    edit_by_hand(&config);
    kubelet.set_pace("default", Pace { start: Duration::from_millis(1200), stop: Duration::from_millis(1200) });
    roll_out(&config)?;
    kubelet.set_pace("default", Pace { start: Duration::from_millis(200), stop: Duration::from_millis(200) });
    roll_back(&config)?;
    approve(&config)?;

    if keep {
        stay_up(&operator, binary, "kubectl set env daemonset/collector DEBUG=1\nkubectl describe dcfg logging");
    }
    heading("Done");
    println!("The cluster is being removed. `cargo xtask demo --keep` leaves it up for you to try.");
    Ok(())
}

fn apply(config: &Config) {
    heading("1. Apply a DesiredConfig");
    print_indented(CONFIG);
    kubectl(config, "apply -f -", CONFIG);
    kubectl(config, "wait --for=condition=Ready --timeout=60s dcfg/logging", "");
    kubectl(config, "get dcfg", "");
}

fn edit_by_hand(config: &Config) {
    heading("2. Someone edits an object by hand");
    kubectl(config, r#"patch configmap collector -p {"data":{"level":"debug"}}"#, "");
    let status = config.wait("a correction", |status| !items(&status["corrections"]).is_empty());
    println!("\nThe operator has put it back, and status.corrections says what changed and who changed it:");
    let correction = &status["corrections"][0];
    for drift in items(&correction["drift"]) {
        let [path, live, desired, manager] = ["path", "live", "desired", "manager"].map(|field| text(&drift[field]));
        let (kind, name) = (text(&correction["kind"]), text(&correction["name"]));
        print_indented(&format!("{kind} {name}: {path} was set to {live:?} by {manager}, and is {desired:?} again"));
    }
    kubectl(config, "get configmap collector -o jsonpath={.data}", "");
    config.wait_event(".data.level");
    kubectl(config, "events --for dcfg/logging", "");
}

fn roll_out(config: &Config) -> Result<()> {
    heading("3. A new image rolls out, node by node");
    println!("The config now asks for collector:2. It is not Ready while any old pod remains.");
    kubectl(config, "apply -f -", &CONFIG.replace("collector:1", "collector:2"));
    print_progress(config, |ready| ready["status"] == "True");
    ensure!(runs_only(config, "collector:2"), "Ready came too early");
    kubectl(config, "get dcfg", "");
    Ok(())
}

fn roll_back(config: &Config) -> Result<()> {
    heading("4. A bad image is rolled back");
    println!("The config now asks for an image that can't be pulled, with onFailure: RollBack and a deadline of 5 s.");
    let bad = CONFIG.replace("collector:1", "broken:3");
    let bad = bad.replacen("\nspec:\n", "\nspec:\n  onFailure: RollBack\n  progressDeadline: 5s\n", 1);
    kubectl(config, "apply -f -", &bad);
    print_progress(config, |ready| {
        ready["reason"] == "RolledBack" && !text(&ready["message"]).contains("which is not ready")
    });
    println!("\nA GitOps tool applies the same config again, and the rollback holds.");
    kubectl(config, "apply -f -", &bad);
    ensure!(runs_only(config.reconcile(), "collector:2"), "the rollback did not hold");
    desiredconfig(&config.operator, "history logging", 0)?;
    Ok(())
}

fn approve(config: &Config) -> Result<()> {
    heading("5. A change waits for a person, and what runs stays guarded");
    println!("The config goes back to collector:2, and gets approval: Manual. Then it asks for collector:3.");
    let manual = |image| CONFIG.replace("collector:1", image).replacen("\nspec:\n", "\nspec:\n  approval: Manual\n", 1);
    kubectl(config, "apply -f -", &CONFIG.replace("collector:1", "collector:2"));
    config.wait_for("Ready");
    kubectl(config, "apply -f -", &manual("collector:3"));
    let status = config.wait("the change waits", |status| status["pending"].is_object());
    kubectl(config, "get dcfg", "");
    desiredconfig(&config.operator, "diff logging", 1)?;

    println!("\nMeanwhile someone edits an object by hand. That is put back, and the new image still waits.");
    kubectl(config, r#"patch configmap collector -p {"data":{"level":"trace"}}"#, "");
    eventually("the edit is put back", || config.live("v1", "configmaps/collector")["data"]["level"] == "info");
    kubectl(config, "get configmap collector -o jsonpath={.data}", "");
    ensure!(runs_only(config, "collector:2"), "the change did not wait");

    desiredconfig(&config.operator, &format!("approve logging --id {}", text(&status["pending"]["id"])), 0)?;
    print_progress(config, |ready| ready["status"] == "True");
    ensure!(runs_only(config, "collector:3"), "the approved change does not run");
    desiredconfig(&config.operator, "history logging", 0)?;
    Ok(())
}

fn runs_only(config: &Config, image: &str) -> bool {
    let columns = "NODE:.spec.nodeName,IMAGE:.spec.containers[0].image,PHASE:.status.phase";
    let pods = kubectl(config, &format!("get pods --sort-by .spec.nodeName -o custom-columns={columns}"), "");
    pods.matches(image).count() == NODES && pods.lines().count() == NODES + 1
}
