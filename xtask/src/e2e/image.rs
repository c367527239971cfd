//! Images, built with buildah and no registry.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::{TempFolder, project_root, text, tool, yaml};

use crate::cargo;

pub const BUSYBOX: &str = "/bin/busybox";
pub const GIT: &str = "/usr/bin/git";
/// Serves as the workload and as the pause image.
pub const BUSYBOX_IMAGE: &str = "busybox:e2e";

/// Where kubeadm is told that its images are.
pub const REPOSITORY: &str = "localhost";
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

const SIZE_LIMIT: u64 = 25_000_000;

/// Stands in for the Rust image. This machine's compilers and the vendored crates are mounted into it.
const BUILDER: &str = "\
FROM scratch
COPY root /
ENV PATH=/rust/bin:/usr/bin CARGO_HOME=/cargo
";
const CARGO_CONFIG: &str = r#"
source.crates-io.replace-with = "vendored"
source.vendored.directory = "/vendor"
"#;

pub fn vendor(folder: &Path) -> Result<()> {
    cargo::run(
        testbed::cargo().args(["vendor", "--locked", "--quiet", "--respect-source-config"]).arg(folder.join("vendor")),
    )
}

/// Builds the project's Dockerfile into an archive. Compiled crates stay in `folder` for the next run.
pub fn operator(folder: &Path, scratch: &TempFolder) -> Result<PathBuf> {
    println!("Building the image from the Dockerfile");
    let tag = format!("desiredconfig:{}", version()?);
    build_builder(scratch)?;
    fs::create_dir_all(folder.join("build"))?;
    let sysroot = cargo::output(Command::new("rustc").args(["--print", "sysroot"]))?;
    let volumes = [
        "/usr:/usr:ro".to_owned(),
        "/etc/alternatives:/etc/alternatives:ro".to_owned(),
        format!("{}:/rust:ro", sysroot.trim()),
        format!("{}:/vendor:ro", folder.join("vendor").display()),
        format!("{}:/src/target", folder.join("build").display()),
    ];
    let mut build = build(scratch, &tag);
    build.arg("--build-arg=BUILDER=builder").args(volumes.map(|volume| format!("--volume={volume}")));
    cargo::run(build.arg(project_root()))?;
    let archive = export(scratch, &tag)?;
    let size = fs::metadata(&archive)?.len();
    println!("The image has {:.1} MB, uncompressed", size as f64 / 1e6);
    ensure!(size < SIZE_LIMIT, "the image must stay under {SIZE_LIMIT} bytes");
    Ok(archive)
}

fn version() -> Result<String> {
    let chart = yaml(&fs::read_to_string(project_root().join("charts/desiredconfig/Chart.yaml"))?);
    Ok(text(&chart["appVersion"]).to_owned())
}

/// Stands in for the Dockerfile's target `renderer`, which needs the network: the operator's image with this machine's Git
/// and the pinned Helm.
pub fn renderer(operator: &Path, scratch: &TempFolder) -> Result<PathBuf> {
    let context = scratch.path().join("renderer");
    let tag = format!("desiredconfig-renderer:{}", version()?);
    let steps = format!("FROM docker-archive:{}\nCOPY root /\nENV PATH=/usr/bin\n", operator.display());
    scratch.write("renderer/Dockerfile", steps);
    let add = |from: &Path, to: &str| {
        let to = context.join("root").join(to.trim_start_matches('/'));
        fs::create_dir_all(to.with_file_name(""))
            .and_then(|()| fs::copy(from, to))
            .with_context(|| from.display().to_string())
    };
    add(&tool("helm"), "/usr/bin/helm")?;
    add(BUSYBOX.as_ref(), "/bin/ls")?;
    let programs = [GIT, "/usr/lib/git-core/git", "/usr/lib/git-core/git-remote-http"];
    let libraries = cargo::output(Command::new("ldd").args(programs))?;
    for path in libraries.split_whitespace().filter(|word| word.starts_with('/')).map(|word| word.trim_end_matches(':'))
    {
        add(path.as_ref(), path)?;
    }
    cargo::output(build(scratch, &tag).arg("--quiet").arg(context))?;
    export(scratch, &tag)
}

fn build_builder(scratch: &TempFolder) -> Result<()> {
    let context = scratch.path().join("builder");
    scratch.write("builder/Dockerfile", BUILDER);
    let jobs = std::env::var("CARGO_BUILD_JOBS").map(|jobs| format!("build.jobs = {jobs}\n")).unwrap_or_default();
    scratch.write("builder/root/cargo/config.toml", format!("{CARGO_CONFIG}{jobs}"));
    fs::create_dir(context.join("root/tmp"))?;
    for link in ["bin", "lib", "lib64"] {
        symlink(format!("usr/{link}"), context.join("root").join(link))?;
    }
    cargo::run(build(scratch, "builder").arg("--quiet").arg(context))
}

pub fn busybox(scratch: &TempFolder) -> Result<PathBuf> {
    let context = scratch.path().join("busybox");
    scratch.write("busybox/Dockerfile", "FROM scratch\nCOPY busybox /\nCMD [\"/busybox\", \"sleep\", \"86400\"]\n");
    fs::copy(BUSYBOX, context.join("busybox")).context(BUSYBOX)?;
    cargo::output(build(scratch, BUSYBOX_IMAGE).arg("--quiet").arg(context))?;
    export(scratch, BUSYBOX_IMAGE)
}

pub fn kubeadm_version() -> String {
    testbed::run(Command::new(tool("kubeadm")).args(["version", "--output=short"]), "").success().trim().to_owned()
}

/// Builds an image of the pinned kube-apiserver, under the name that kubeadm expects. It needs the loader, but no library.
pub fn apiserver(scratch: &TempFolder) -> Result<PathBuf> {
    let context = scratch.path().join("apiserver");
    let tag = format!("{REPOSITORY}/kube-apiserver:{}", kubeadm_version());
    let steps = format!("FROM scratch\nCOPY loader {LOADER}\nCOPY kube-apiserver /bin/\nENV PATH=/bin\n");
    scratch.write("apiserver/Dockerfile", steps);
    fs::copy(LOADER, context.join("loader")).context(LOADER)?;
    fs::copy(tool("kube-apiserver"), context.join("kube-apiserver"))?;
    cargo::output(build(scratch, &tag).arg("--quiet").arg(context))?;
    export(scratch, &tag)
}

fn build(scratch: &TempFolder, tag: &str) -> Command {
    let mut build = buildah(scratch);
    // This runs inside the sandbox, so `host` is the sandbox's network.
    build.args(["build", "--pull-never", "--isolation=chroot", "--network=host", "--tag", tag]);
    build
}

fn export(scratch: &TempFolder, tag: &str) -> Result<PathBuf> {
    let archive = scratch.path().join(format!("{}.tar", tag.replace([':', '/'], "-")));
    let destination = format!("docker-archive:{}:{tag}", archive.display());
    cargo::run(buildah(scratch).args(["push", "--quiet", tag, &destination]))?;
    Ok(archive)
}

fn buildah(scratch: &TempFolder) -> Command {
    let mut buildah = Command::new("nice");
    buildah.args(["-n", "15", "buildah", "--storage-driver=vfs"]);
    // Without this setting, buildah would create /etc/cni.
    buildah.env("CONTAINERS_CONF", scratch.write("containers.conf", "[network]\nnetwork_config_dir = \"/run/cni\"\n"));
    buildah
}
