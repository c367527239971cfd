//! Has a release store one of everything that it can, and keeps that for `tests/cluster/upgrade`.

mod scenes;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::{Cluster, EtcdSnapshot, Kubelet, Operator, Proxy, Remotes, StaticPodNode, TempFolder};

use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// The release's `desiredconfig`
    binary: PathBuf,
    /// The release's version [default: the one that the binary prints]
    #[arg(long, value_name = "VERSION")]
    release: Option<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let binary = args.binary.canonicalize().with_context(|| format!("cannot find {}", args.binary.display()))?;
    let version = match &args.release {
        Some(version) => version.clone(),
        None => printed_version(&binary)?,
    };
    ensure!(is_version(&version), "{version:?} is not a version such as 1.2.0");
    let name = format!("tests/cluster/upgrade/releases/{version}.jsonl");
    let path = testbed::project_root().join(&name);
    ensure!(
        !path.exists(),
        "{name} exists, and what a release stored does not change; if this is another release, name it with --release"
    );

    crate::tool::fetch_control_plane()?;
    let lines = record(&binary)?;
    fs::write(&path, &lines).with_context(|| format!("cannot write {name}"))?;
    println!("wrote {name}: {} objects and files", lines.lines().count());
    Ok(())
}

fn printed_version(binary: &Path) -> Result<String> {
    let printed = cargo::output(Command::new(binary).arg("--version"))?;
    Ok(printed.split_whitespace().last().context("the binary prints no version")?.to_owned())
}

fn is_version(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || ".-+".contains(letter))
}

/// Plays every scene with this binary, and returns the recording.
fn record(binary: &Path) -> Result<String> {
    let cluster = Cluster::builder().controllers().apiserver_flag(EtcdSnapshot::STORE_JSON).start();
    let _kubelet = Kubelet::start(&cluster, 1);
    let node = StaticPodNode::start(&cluster, "node-0", TempFolder::new("node"));
    let other = Cluster::builder().apiserver_flag(EtcdSnapshot::STORE_JSON).start();
    let remotes = Remotes::start();
    let proxy = Proxy::start(&cluster);
    let kubeconfig = cluster.write_kubeconfig("proxied", &proxy.url(), cluster.operator_token(), "default");
    let operator = Operator::builder(&cluster, binary)
        .kubeconfig(kubeconfig)
        .env("PATH", Remotes::search_path().to_str().context("PATH is not UTF-8")?)
        .flags(&["--allow-source", &format!("{}/", remotes.url)])
        .trust_all()
        .start();

    // The agent's deadline must not pass while the last scene is played.
    let mut agent = node.start_agent(binary, "2m");
    let namespaces = scenes::play(&operator, &proxy, &remotes, &node, &other);
    agent.kill();
    operator.kill();

    let mut snapshot = EtcdSnapshot::take(&cluster, |key| is_recorded_key(key, &namespaces));
    snapshot.add_other_cluster(&EtcdSnapshot::take(&other, |key| is_recorded_key(key, &namespaces)));
    snapshot.add_files("node", node.folder(), &|_| true);
    snapshot.add_files("remotes", remotes.root(), &is_served_file);
    let lines = snapshot.to_lines().replace(&remotes.url, EtcdSnapshot::REMOTES_URL);

    let temporary_folder = cluster.dir().parent().context("the cluster's folder has no parent")?.to_string_lossy();
    ensure!(!lines.contains(&*temporary_folder), "the recording would hold the local path {temporary_folder}");
    Ok(lines)
}

/// Accepts the CRDs, the node, the static pod board, the namespace that identifies the cluster, and the scenes' namespaces.
/// Leaves out Events, the other cluster's credential, and what the control plane puts into every namespace.
fn is_recorded_key(key: &str, namespaces: &[String]) -> bool {
    match key.split('/').skip(2).collect::<Vec<_>>()[..] {
        ["apiextensions.k8s.io" | "minions", ..] | ["configmaps", "kube-system", "desiredconfig-static-pods"] => true,
        ["namespaces", "kube-system"] => true,
        ["secrets", _, EtcdSnapshot::OTHER_CLUSTER] => false,
        ["events", ..] | ["serviceaccounts", _, "default"] | [.., "kube-root-ca.crt"] => false,
        ["namespaces", namespace] | [.., namespace, _] => namespaces.iter().any(|recorded| recorded == namespace),
        _ => false,
    }
}

/// Leaves out the files of a Git repository that neither a fetch nor a further commit needs.
fn is_served_file(name: &str) -> bool {
    match name.split_once("/.git/") {
        Some((_, inner)) => inner == "HEAD" || inner.starts_with("refs/") || inner.starts_with("objects/"),
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_named_by_a_version_and_never_by_a_path() {
        assert!(is_version("0.2.0") && is_version("1.0.0-rc.1"));
        assert!(!is_version("") && !is_version("../0.1.0") && !is_version("1/2"));
    }
}
