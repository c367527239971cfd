//! A narrated tour on a throwaway control plane. Each claim that it prints is checked first.

use std::path::Path;
use std::time::{Duration, Instant};

use anstream::println;
use anstyle::{AnsiColor, Style};
use anyhow::{Result, ensure};
use serde_json::Value;
use testbed::{Cluster, Config, Kubelet, Operator, Pace, items, text, tool};

use crate::cargo;

const CONFIG: &str = include_str!("demo.yaml");
const NODES: usize = 3;
const HEADING: Style = Style::new().bold();
const COMMAND: Style = AnsiColor::Cyan.on_default();

#[derive(clap::Args)]
pub struct Args {
    /// Stay up afterwards, until Ctrl-C, and print a kubeconfig
    #[arg(long)]
    keep: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let binary = cargo::build_operator("dev")?;
    crate::tool::fetch_control_plane()?;

    heading("Starting a control plane on loopback");
    println!("etcd, kube-apiserver, the controller manager and the scheduler are real; {NODES} nodes are simulated.");
    let cluster = Cluster::builder().controllers().start();
    let kubelet = Kubelet::start(&cluster, NODES);
    let operator = Operator::builder(&cluster, &binary).start();
    println!("The operator is running.");
    let config = Config::new(&operator, "default", "logging");

    apply(&config);
    edit_by_hand(&config);
    kubelet.set_pace("default", Pace { start: Duration::from_millis(1200), stop: Duration::from_millis(1200) });
    roll_out(&config)?;
    kubelet.set_pace("default", Pace { start: Duration::from_millis(200), stop: Duration::from_millis(200) });
    roll_back(&config)?;

    if args.keep {
        stay_up(&operator, &binary);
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
    println!("\n  {COMMAND}$ desiredconfig history logging{COMMAND:#}");
    print_indented(&config.operator.cli(&["history", "logging", "-n", "default"], "").success());
    Ok(())
}

/// Shows each change of the Ready condition, until it is as wanted.
fn print_progress(config: &Config, is_wanted: impl Fn(&Value) -> bool) {
    println!();
    let start = Instant::now();
    let mut shown = String::new();
    config.wait("the end of the rollout", |status| {
        let ready = items(&status["conditions"]).iter().find(|condition| condition["type"] == "Ready");
        let ready = ready.unwrap_or(&Value::Null);
        let line = format!("Ready={:<5}  {}", text(&ready["status"]), text(&ready["message"]));
        if line != shown {
            print_indented(&format!("{:4.1} s  {line}", start.elapsed().as_secs_f32()));
            shown = line;
        }
        is_wanted(ready)
    });
}

fn runs_only(config: &Config, image: &str) -> bool {
    let columns = "NODE:.spec.nodeName,IMAGE:.spec.containers[0].image,PHASE:.status.phase";
    let pods = kubectl(config, &format!("get pods --sort-by .spec.nodeName -o custom-columns={columns}"), "");
    pods.matches(image).count() == NODES && pods.lines().count() == NODES + 1
}

fn stay_up(operator: &Operator, binary: &Path) -> ! {
    heading("The cluster stays up until Ctrl-C. In another terminal:");
    let folder = |program: &Path| program.parent().unwrap_or(program).display().to_string();
    let kubeconfig = operator.cluster().kubeconfig();
    print_indented(&format!("export KUBECONFIG={}", quote(&kubeconfig.display().to_string())));
    print_indented(&format!("export PATH={}:{}:\"$PATH\"", quote(&folder(binary)), quote(&folder(&tool("kubectl")))));
    print_indented("kubectl set env daemonset/collector DEBUG=1\nkubectl describe dcfg logging");
    println!("\nMetrics: http://127.0.0.1:{}/metrics", operator.port());
    println!("Logs: {}", operator.cluster().dir().display());
    loop {
        std::thread::park();
    }
}

fn heading(title: &str) {
    println!("\n{HEADING}{title}{HEADING:#}\n");
}

/// Shows a command as it would be typed, runs it, and shows and returns its output.
fn kubectl(config: &Config, words: &str, stdin: &str) -> String {
    let args: Vec<_> = words.split(' ').collect();
    println!("\n  {COMMAND}$ kubectl {}{COMMAND:#}", args.iter().map(|arg| quote(arg)).collect::<Vec<_>>().join(" "));
    let output = config.try_kubectl(&args, stdin).success();
    print_indented(&output);
    output
}

fn print_indented(lines: &str) {
    for line in lines.lines() {
        println!("  {line}");
    }
}

fn quote(word: &str) -> String {
    let plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_=./:,".contains(letter));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
