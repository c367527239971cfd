//! Has a release store one of everything that it can, and keeps that for `tests/cluster/upgrade`.

mod scenes;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::{Cluster, Kubelet, Operator, Proxy, Snapshot};

use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// The release's `desiredconfig`
    binary: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let binary = args.binary.canonicalize().with_context(|| format!("cannot find {}", args.binary.display()))?;
    let version = cargo::output(Command::new(&binary).arg("--version"))?;
    let version = version.split_whitespace().last().context("the binary prints no version")?;
    let name = format!("tests/cluster/upgrade/releases/{version}.jsonl");
    let path = testbed::project_root().join(&name);
    ensure!(!path.exists(), "{name} exists, and what a release stored does not change; is this the new release?");

    crate::tool::fetch_control_plane()?;
    let cluster = Cluster::builder().controllers().apiserver_flag(Snapshot::STORE_JSON).start();
    let _kubelet = Kubelet::start(&cluster, 1);
    let proxy = Proxy::start(&cluster);
    let kubeconfig = cluster.write_kubeconfig("proxied", &proxy.url(), cluster.operator_token(), "default");
    let operator = Operator::builder(&cluster, &binary).kubeconfig(kubeconfig).trust_all().start();
    let namespaces = scenes::play(&operator, &proxy);
    operator.kill();

    let snapshot = Snapshot::take(&cluster, |key| is_kept(key, &namespaces));
    fs::write(&path, snapshot.to_lines()).with_context(|| format!("cannot write {name}"))?;
    println!("wrote {name}: {} objects", snapshot.objects().count());
    Ok(())
}

/// The CRD, the node and the scenes' namespaces, without Events and what the control plane puts into every namespace.
fn is_kept(key: &str, namespaces: &[String]) -> bool {
    let is_ours = |name: &str| namespaces.iter().any(|namespace| namespace == name);
    match key.split('/').skip(2).collect::<Vec<_>>()[..] {
        ["apiextensions.k8s.io" | "minions", ..] => true,
        ["events", ..] | ["serviceaccounts", _, "default"] | [.., "kube-root-ca.crt"] => false,
        ["namespaces", namespace] | [.., namespace, _] => is_ours(namespace),
        _ => false,
    }
}
