//! One set on three clusters: a DaemonSet goes out in stages, and a bad image stops at the first.

use std::path::Path;
use std::time::Duration;

use anstream::println;
use anyhow::{Result, ensure};
use testbed::{Cluster, Config, Kubelet, Operator, Pace, items, text};

use super::narration::{desiredconfig, heading, kubectl, print_command, print_indented, print_progress, stay_up};

const SET: &str = include_str!("fleet.yaml");
const NODES: usize = 2;
/// The name and the ring of each cluster, in the order of the rollout.
const CLUSTERS: [(&str, &str); 3] = [("edge-1", "canary"), ("edge-2", "main"), ("edge-3", "main")];
const POD_TIME: Duration = Duration::from_millis(600);

struct Edge {
    name: &'static str,
    cluster: Cluster,
    kubelet: Kubelet,
}

pub fn run(binary: &Path, keep: bool) -> Result<()> {
    heading("Starting four control planes on loopback");
    println!("The operator runs on one, and manages the other three. Each of those has {NODES} simulated nodes.");
    let operator = Operator::builder(&Cluster::start(), binary).trust_all().start();
    let set = Config::new(&operator, "default", "set/logging");

    heading("1. Three clusters join");
    let edges = CLUSTERS.map(|(name, ring)| join(&set, name, ring));

    heading("2. One set makes a config for each");
    print_indented(SET);
    kubectl(&set, "apply -f -", SET);
    desiredconfig(&operator, "status set/logging --wait --timeout 2m", 0)?;
    desiredconfig(&operator, "status", 0)?;

    roll_out(&set, &edges)?;
    stop_a_bad_image(&set, &edges)?;

    if keep {
        stay_up(&operator, binary, "kubectl edit dcfgset logging\ndesiredconfig status set/logging --wait");
    }
    heading("Done");
    println!("The clusters are being removed. `cargo xtask demo fleet --keep` leaves them up for you to try.");
    Ok(())
}

fn join(set: &Config, name: &'static str, ring: &str) -> Edge {
    let cluster = Cluster::builder().controllers().start();
    let kubelet = Kubelet::start(&cluster, NODES);
    let words = format!("join {name} -l fleet=edge -l ring={ring}");
    print_command(&format!("desiredconfig --kubeconfig {name}.kubeconfig {words} | kubectl apply --server-side -f -"));
    let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig().display());
    let args: Vec<_> = words.split(' ').chain([kubeconfig.as_str()]).collect();
    let secret = set.operator.cli(&args, "").success();
    print_indented(&set.try_kubectl(&["apply", "--server-side", "-f", "-"], &secret).success());
    Edge { name, cluster, kubelet }
}

fn roll_out(set: &Config, edges: &[Edge]) -> Result<()> {
    heading("3. A new image goes out, cluster by cluster");
    for edge in edges {
        edge.kubelet.set_pace("default", Pace { start: POD_TIME, stop: POD_TIME });
    }
    let new = SET.replace("collector:1", "collector:2");
    print_command("desiredconfig diff -f -");
    let diff = set.operator.cli(&["diff", "-f", "-"], &new);
    ensure!(diff.code == 1, "the diff has not found the change: {diff:?}");
    print_indented(&diff.stdout);
    kubectl(set, "apply -f -", &new);
    print_progress(set, |ready| {
        // The later cluster is read first, since the earlier one may finish between the two reads.
        for pair in edges.windows(2) {
            let has_begun = pair[1].images().iter().any(|image| image == "collector:2");
            assert!(!has_begun || pair[0].runs_only("collector:2"), "{} began too early", pair[1].name);
        }
        ready["status"] == "True"
    });
    print_images(edges);
    ensure!(edges.iter().all(|edge| edge.runs_only("collector:2")), "Ready came too early");
    Ok(())
}

fn stop_a_bad_image(set: &Config, edges: &[Edge]) -> Result<()> {
    heading("4. A bad image stops at the first cluster");
    kubectl(set, "apply -f -", &SET.replace("collector:1", "broken:3"));
    desiredconfig(&set.operator, "status set/logging --wait --timeout 2m", 1)?;
    ensure!(set.status()["stages"][0]["phase"] == "Halted", "the rollout has not halted");
    print_images(edges);
    ensure!(edges[1..].iter().all(|edge| edge.runs_only("collector:2")), "the bad image has left the first stage");

    heading("5. A rollback takes back what had changed");
    desiredconfig(&set.operator, "rollback set/logging --wait --timeout 2m", 0)?;
    print_images(edges);
    ensure!(edges.iter().all(|edge| edge.runs_only("collector:2")), "the rollback is not complete");
    desiredconfig(&set.operator, "history set/logging", 0)?;
    Ok(())
}

fn print_images(edges: &[Edge]) {
    println!("\nThe pods' images are now:");
    for edge in edges {
        print_indented(&format!("{}  {}", edge.name, edge.images().join("  ")));
    }
}

impl Edge {
    /// Returns the image of each pod, without its registry.
    fn images(&self) -> Vec<String> {
        let pods = self.cluster.get("/api/v1/namespaces/default/pods").success();
        let images = items(&pods["items"]).iter().map(|pod| text(&pod["spec"]["containers"][0]["image"]));
        images.map(|image| image.trim_start_matches("example.com/").to_owned()).collect()
    }

    fn runs_only(&self, image: &str) -> bool {
        self.images() == [image; NODES]
    }
}
