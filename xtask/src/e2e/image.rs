//! Images, built with buildah and no registry.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::{TempFolder, project_root, text, tool, yaml};

use crate::cargo;

pub const BUSYBOX: &str = "/bin/busybox";
/// Serves as the workload and as the pause image.
pub const BUSYBOX_IMAGE: &str = "busybox:e2e";

/// Where kubeadm is told that its images are.
pub const REPOSITORY: &str = "localhost";
const LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// The Dockerfile's stage `programs` downloads these from their makers. The pinned builds of the same versions stand in.
pub const DOWNLOADED_PROGRAMS: [&str; 4] = ["helm", "kustomize", "sops", "cosign"];
/// The Debian release of the Dockerfile's `RUNTIME`.
const DEBIAN_RELEASE: &str = "trixie";

const SIZE_LIMIT: u64 = 40_000_000;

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

pub struct Images<'a> {
    /// Crates, their compiled forms and Debian's base system stay here for the next run.
    cache: &'a Path,
    archives: &'a Path,
    scratch: TempFolder,
}

impl<'a> Images<'a> {
    /// Empties `archives`, into which each image is then written.
    pub fn new(cache: &'a Path, archives: &'a Path) -> Result<Self> {
        if archives.exists() {
            fs::remove_dir_all(archives)?;
        }
        fs::create_dir_all(archives)?;
        Ok(Self { cache, archives, scratch: TempFolder::new("images") })
    }

    pub fn add_archive(&self, archive: &Path) -> Result<PathBuf> {
        let copy = self.archives.join("given.tar");
        fs::copy(archive, &copy)?;
        Ok(copy)
    }

    /// Builds the Dockerfile's default target, and returns its archive.
    pub fn operator(&self) -> Result<PathBuf> {
        println!("Building the image from the Dockerfile");
        let (vendor, compiled) = (self.cache.join("vendor"), self.cache.join("build"));
        cargo::run(testbed::cargo().args(["vendor", "--locked", "--quiet", "--respect-source-config"]).arg(&vendor))?;
        let tag = format!("desiredconfig:{}", version()?);
        self.builder()?;
        fs::create_dir_all(&compiled)?;
        let sysroot = cargo::output(Command::new("rustc").args(["--print", "sysroot"]))?;
        let volumes = [
            "/usr:/usr:ro".to_owned(),
            "/etc/alternatives:/etc/alternatives:ro".to_owned(),
            format!("{}:/rust:ro", sysroot.trim()),
            format!("{}:/vendor:ro", vendor.display()),
            format!("{}:/src/target", compiled.display()),
        ];
        let mut build = self.build(&tag);
        build.arg("--build-arg=BUILDER=builder").args(volumes.map(|volume| format!("--volume={volume}")));
        cargo::run(build.arg(project_root()))?;
        let archive = self.export(&tag)?;
        let size = fs::metadata(&archive)?.len();
        println!("The image has {:.1} MB, uncompressed", size as f64 / 1e6);
        ensure!(size < SIZE_LIMIT, "the image must stay under {SIZE_LIMIT} bytes");
        Ok(archive)
    }

    /// Builds the default target with this binary in place of the stage `build`, and adds the libraries that it links.
    pub fn operator_of_binary(&self, binary: &Path) -> Result<PathBuf> {
        println!("Building the image from the Dockerfile, with {}", binary.display());
        self.copy(binary, "compiled/desiredconfig")?;
        let stage = format!("--build-context=build={}", self.scratch.path().join("compiled").display());
        cargo::output(self.build("without-libraries").args(["--quiet", &stage]).arg(project_root()))?;
        // For a static binary, ldd names no path.
        let libraries = testbed::run(Command::new("ldd").arg(binary), "").stdout;
        fs::create_dir_all(self.scratch.path().join("operator/root"))?;
        for library in libraries.split_whitespace().filter(|word| word.starts_with('/')) {
            self.copy(library.as_ref(), &format!("operator/root{library}"))?;
        }
        let tag = format!("desiredconfig:{}", version()?);
        self.build_steps("operator", &tag, "FROM without-libraries\nCOPY root /\n")?;
        self.export(&tag)
    }

    /// Builds the Dockerfile's target `renderer`, with the binary from the operator's archive. Its packages come from Debian.
    pub fn renderer(&self, operator: &Path) -> Result<()> {
        println!("Building the renderer's image from the Dockerfile");
        self.debian()?;
        for program in DOWNLOADED_PROGRAMS {
            self.copy(&tool(program), &format!("downloads/programs/{program}"))?;
        }
        let operator = format!("docker-archive:{}", operator.display());
        let operator_id = cargo::output(self.buildah().args(["pull", "--quiet", &operator]))?;
        let tag = format!("desiredconfig-renderer:{}", version()?);
        let mut build = self.build(&tag);
        build.args(["--quiet", "--target=renderer", "--build-arg=RUNTIME=debian-base"]);
        build.arg(format!("--build-context=build=container-image://{}", operator_id.trim()));
        build.arg(format!("--build-context=programs={}", self.scratch.path().join("downloads").display()));
        cargo::output(build.arg(project_root()))?;
        self.export(&tag).map(drop)
    }

    /// Stands in for Debian's image, which is made from the same minimal set of packages.
    fn debian(&self) -> Result<()> {
        let system = self.cache.join(format!("{DEBIAN_RELEASE}.tar"));
        if !system.exists() {
            let partial = self.cache.join("partial.tar");
            cargo::run(
                Command::new("mmdebstrap").args(["--quiet", "--variant=minbase", DEBIAN_RELEASE]).arg(&partial),
            )?;
            fs::rename(partial, &system)?;
        }
        self.copy(&system, "debian/system.tar")?;
        let path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        self.build_steps("debian", "debian-base", &format!("FROM scratch\nADD system.tar /\nENV PATH={path}\n"))
    }

    fn builder(&self) -> Result<()> {
        let root = self.scratch.path().join("builder/root");
        let jobs = std::env::var("CARGO_BUILD_JOBS").map(|jobs| format!("build.jobs = {jobs}\n")).unwrap_or_default();
        self.scratch.write("builder/root/cargo/config.toml", format!("{CARGO_CONFIG}{jobs}"));
        fs::create_dir(root.join("tmp"))?;
        for link in ["bin", "lib", "lib64"] {
            symlink(format!("usr/{link}"), root.join(link))?;
        }
        self.build_steps("builder", "builder", BUILDER)
    }

    pub fn busybox(&self) -> Result<()> {
        self.copy(BUSYBOX.as_ref(), "busybox/busybox")?;
        let steps = "FROM scratch\nCOPY busybox /\nCMD [\"/busybox\", \"sleep\", \"86400\"]\n";
        self.build_steps("busybox", BUSYBOX_IMAGE, steps)?;
        self.export(BUSYBOX_IMAGE).map(drop)
    }

    /// Builds an image of the pinned kube-apiserver, under the name that kubeadm expects. It needs the loader, but no library.
    pub fn apiserver(&self) -> Result<()> {
        let tag = format!("{REPOSITORY}/kube-apiserver:{}", kubeadm_version());
        self.copy(LOADER.as_ref(), "apiserver/loader")?;
        self.copy(&tool("kube-apiserver"), "apiserver/kube-apiserver")?;
        let steps = format!("FROM scratch\nCOPY loader {LOADER}\nCOPY kube-apiserver /bin/\nENV PATH=/bin\n");
        self.build_steps("apiserver", &tag, &steps)?;
        self.export(&tag).map(drop)
    }

    /// Copies a file to a path in the scratch folder.
    fn copy(&self, from: &Path, to: &str) -> Result<()> {
        let to = self.scratch.path().join(to);
        fs::create_dir_all(to.with_file_name(""))?;
        fs::copy(from, to).map(drop).with_context(|| from.display().to_string())
    }

    /// Builds an image from these lines of a Dockerfile. `context` is a folder in the scratch folder.
    fn build_steps(&self, context: &str, tag: &str, steps: &str) -> Result<()> {
        let dockerfile = self.scratch.write(&format!("{context}/Dockerfile"), steps);
        cargo::output(self.build(tag).arg("--quiet").arg(dockerfile.with_file_name(""))).map(drop)
    }

    fn build(&self, tag: &str) -> Command {
        let mut build = self.buildah();
        build.args(["build", "--pull-never", "--isolation=chroot", "--network=host", "--tag", tag]);
        build
    }

    fn export(&self, tag: &str) -> Result<PathBuf> {
        let archive = self.archives.join(format!("{}.tar", tag.replace([':', '/'], "-")));
        let destination = format!("docker-archive:{}:{tag}", archive.display());
        cargo::run(self.buildah().args(["push", "--quiet", tag, &destination]))?;
        Ok(archive)
    }

    /// Returns a buildah that keeps its images apart from the machine's.
    fn buildah(&self) -> Command {
        let folder = self.scratch.path();
        let mut buildah = Command::new("nice");
        buildah.args(["-n", "15", "buildah", "--storage-driver=vfs"]);
        buildah.arg("--root").arg(folder.join("storage")).arg("--runroot").arg(folder.join("run"));
        // Without this setting, buildah would create /etc/cni.
        let settings = format!("[network]\nnetwork_config_dir = \"{}/cni\"\n", folder.display());
        buildah.env("CONTAINERS_CONF", self.scratch.write("containers.conf", settings));
        buildah
    }
}

fn version() -> Result<String> {
    let chart = yaml(&fs::read_to_string(project_root().join("charts/desiredconfig/Chart.yaml"))?);
    Ok(text(&chart["appVersion"]).to_owned())
}

pub fn kubeadm_version() -> String {
    testbed::run(Command::new(tool("kubeadm")).args(["version", "--output=short"]), "").success().trim().to_owned()
}
