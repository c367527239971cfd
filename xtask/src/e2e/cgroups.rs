//! Control groups for the sandbox, so that the kubelet takes them for the root and leaves the machine's alone.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::exec;

const ROOT: &str = "/sys/fs/cgroup";
const NAME: &str = "desiredconfig-e2e";

/// One hierarchy that this process is in.
pub struct Hierarchy {
    /// The controllers, as `mount -o` takes them. Empty for cgroup v2.
    controllers: String,
    mount: PathBuf,
    current: PathBuf,
}

fn is_v2() -> bool {
    Path::new(ROOT).join("cgroup.controllers").exists()
}

pub fn hierarchies() -> Result<Vec<Hierarchy>> {
    let parse = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let mount = Path::new(ROOT).join(controllers.trim_start_matches("name="));
        let current = mount.join(path.trim_start_matches('/'));
        // Beside v1 hierarchies, the v2 one has no controllers and is not needed.
        (controllers.is_empty() == is_v2()).then(|| Hierarchy { controllers: controllers.into(), mount, current })
    };
    Ok(fs::read_to_string("/proc/self/cgroup")?.lines().filter_map(parse).collect())
}

impl Hierarchy {
    /// In v2 a group that holds processes cannot pass controllers on, so ours goes beside the current one.
    fn sandbox_group(&self) -> PathBuf {
        let beside = self.controllers.is_empty() && self.current != self.mount;
        if beside { self.current.with_file_name(NAME) } else { self.current.join(NAME) }
    }

    /// Moves this process into a new group, in place of any that an interrupted run left.
    pub fn enter(&self) -> Result<()> {
        let group = self.sandbox_group();
        remove(&group)?;
        fs::create_dir(&group).with_context(|| format!("cannot create {}", group.display()))?;
        if self.controllers.contains("cpuset") {
            for file in ["cpuset.cpus", "cpuset.mems"] {
                fs::write(group.join(file), fs::read(self.current.join(file))?)?;
            }
        }
        join(&group, std::process::id())
    }

    pub fn leave(&self) -> Result<()> {
        join(&self.current, std::process::id())?;
        remove(&self.sandbox_group())
    }
}

/// Mounts each hierarchy with the sandbox's group as its root. Runs inside the sandbox, on a fresh /sys.
pub fn mount(hierarchies: &[Hierarchy]) -> Result<()> {
    if hierarchies.iter().any(|hierarchy| hierarchy.controllers.is_empty()) {
        return mount_v2();
    }
    exec("mount", &["-t", "tmpfs", "tmpfs", ROOT])?;
    for Hierarchy { controllers, mount, .. } in hierarchies {
        fs::create_dir(mount)?;
        let options =
            if controllers.starts_with("name=") { format!("none,{controllers}") } else { controllers.clone() };
        exec("mount", &["-t", "cgroup", "-o", &options, "cgroup", &mount.to_string_lossy()])?;
    }
    Ok(())
}

fn mount_v2() -> Result<()> {
    exec("mount", &["-t", "cgroup2", "cgroup2", ROOT])?;
    let leaf = Path::new(ROOT).join("init");
    fs::create_dir(&leaf)?;
    for pid in fs::read_to_string(Path::new(ROOT).join("cgroup.procs"))?.lines() {
        join(&leaf, pid.parse()?)?;
    }
    Ok(())
}

fn join(group: &Path, pid: u32) -> Result<()> {
    fs::write(group.join("cgroup.procs"), pid.to_string()).with_context(|| format!("cannot join {}", group.display()))
}

/// Removes a group, if it exists. Its files are removed with it, but its child groups must be removed first.
fn remove(group: &Path) -> Result<()> {
    let entries = match fs::read_dir(group) {
        Ok(entries) => entries,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error).with_context(|| format!("cannot list {}", group.display())),
    };
    for entry in entries {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove(&entry.path())?;
        }
    }
    fs::remove_dir(group).with_context(|| format!("cannot remove {}; is another e2e running?", group.display()))
}
