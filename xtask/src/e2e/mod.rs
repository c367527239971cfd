//! The image, the chart and the operator on a real node, with real pods.
//!
//! Whatever needs the network comes first, which includes building the images. Then this program starts itself again in namespaces of its own, with
//! no link to the outside, and everything else happens there.

mod cgroups;
mod image;
mod node;
mod sandbox;
mod scenario;
mod signers;
mod sources;
mod static_pods;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cargo;

#[derive(clap::Args)]
pub struct Args {
    /// Use this `docker save` archive of desiredconfig:VERSION instead of building the image
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
    /// Put this binary, such as target/debug/desiredconfig, into the images instead of compiling one
    #[arg(long, value_name = "FILE", conflicts_with = "image")]
    binary: Option<PathBuf>,
}

const PACKAGES: &str =
    "containerd runc buildah mmdebstrap containernetworking-plugins busybox-static iptables iproute2 git gpg gpg-agent";

pub fn run(args: &Args) -> Result<()> {
    let folder = testbed::project_root().join("target/e2e");
    let archives = folder.join("images");
    if !sandbox::is_inside() {
        check_prerequisites(args)?;
        build_images(args, &folder, &archives)?;
        return sandbox::run_self();
    }
    sandbox::set_up()?;
    let images: Vec<_> = fs::read_dir(archives)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    let mut node = node::Node::start(&images)?;
    scenario::run(&node.cluster);
    sources::run(&node.cluster);
    static_pods::run(&mut node);
    scenario::uninstall(&node.cluster);
    Ok(())
}

fn check_prerequisites(args: &Args) -> Result<()> {
    ensure!(cargo::output(Command::new("id").arg("-u"))?.trim() == "0", "e2e runs a kubelet, which needs root");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let installed = |program| std::env::split_paths(&path).any(|folder| folder.join(program).exists());
    let files = [image::BUSYBOX, node::BRIDGE_PLUGIN];
    for program in
        ["containerd", "runc", "buildah", "mmdebstrap", "iptables", "ip", "git", "gpg-agent"].into_iter().chain(files)
    {
        ensure!(installed(program), "{program} is missing; on Debian: apt-get install {PACKAGES}");
    }
    let programs = ["etcd", "kube-apiserver", "kubectl", "kubelet", "kubeadm", "ssh-keygen", "age-keygen"];
    for program in programs.into_iter().chain(image::DOWNLOADED_PROGRAMS) {
        testbed::try_tool(program).map_err(anyhow::Error::msg)?;
    }
    for file in args.image.iter().chain(&args.binary) {
        ensure!(file.is_file(), "{} is not a file", file.display());
    }
    Ok(())
}

/// Leaves in `archives` every image that the node needs, and nothing else.
fn build_images(args: &Args, folder: &Path, archives: &Path) -> Result<()> {
    let images = image::Images::new(folder, archives)?;
    let operator = match (&args.image, &args.binary) {
        (Some(archive), _) => images.add_archive(archive)?,
        (None, Some(binary)) => images.operator_of_binary(binary)?,
        (None, None) => images.operator()?,
    };
    images.renderer(&operator)?;
    images.busybox()?;
    images.apiserver()
}

/// Runs a program that must succeed.
fn exec(program: &str, args: &[&str]) -> Result<()> {
    cargo::run(Command::new(program).args(args))
}
