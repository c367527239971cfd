//! The image, the chart and the operator on a real node, with real pods.
//!
//! Whatever needs the network is fetched first. Then this program starts itself again in namespaces of its own, with
//! no link to the outside, and everything else happens there.

mod cgroups;
mod image;
mod node;
mod sandbox;
mod scenario;
mod sources;
mod static_pods;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// Use this `docker save` archive of desiredconfig:VERSION instead of building the image
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
}

const PACKAGES: &str = "containerd runc buildah containernetworking-plugins busybox-static iptables iproute2 git";

pub fn run(args: &Args) -> Result<()> {
    let folder = testbed::project_root().join("target/e2e");
    if !sandbox::is_inside() {
        prepare(args, &folder)?;
        return sandbox::run_self();
    }
    sandbox::set_up()?;
    let scratch = testbed::TempFolder::new("images");
    let operator = match &args.image {
        Some(archive) => archive.clone(),
        None => image::operator(&folder, &scratch)?,
    };
    let renderer = image::renderer(&operator, &scratch)?;
    let mut node = node::Node::start(&[operator, renderer, image::busybox(&scratch)?, image::apiserver(&scratch)?])?;
    scenario::run(&node.cluster);
    sources::run(&node.cluster);
    static_pods::run(&mut node);
    scenario::uninstall(&node.cluster);
    Ok(())
}

fn prepare(args: &Args, folder: &Path) -> Result<()> {
    ensure!(cargo::output(Command::new("id").arg("-u"))?.trim() == "0", "e2e runs a kubelet, which needs root");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let installed = |program| std::env::split_paths(&path).any(|folder| folder.join(program).exists());
    for program in ["containerd", "runc", "buildah", "iptables", "ip", image::GIT, image::BUSYBOX, node::BRIDGE_PLUGIN]
    {
        ensure!(installed(program), "{program} is missing; on Debian: apt-get install {PACKAGES}");
    }
    for program in ["etcd", "kube-apiserver", "kubectl", "kubelet", "kubeadm", "helm"] {
        testbed::try_tool(program).map_err(anyhow::Error::msg)?;
    }
    match &args.image {
        Some(archive) => ensure!(archive.is_file(), "{} is not a file", archive.display()),
        None => image::vendor(folder)?,
    }
    Ok(())
}

/// Runs a program that must succeed.
fn exec(program: &str, args: &[&str]) -> Result<()> {
    cargo::run(Command::new(program).args(args))
}
