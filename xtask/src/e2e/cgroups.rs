//! Control groups for the sandbox, so that the kubelet takes them for the root and leaves the machine's alone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::exec;

const ROOT: &str = "/sys/fs/cgroup";
const NAME: &str = "desiredconfig-e2e";

/// One hierarchy that this process is in.
pub struct Hierarchy {
    /// As `mount -o` takes them; empty for cgroup v2.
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
    fn own(&self) -> PathBuf {
        let beside = self.controllers.is_empty() && self.current != self.mount;
        if beside { self.current.with_file_name(NAME) } else { self.current.join(NAME) }
    }

    /// Moves this process into a new group, in place of any that an interrupted run left.
    pub fn enter(&self) -> Result<()> {
        let own = self.own();
        remove(&own)?;
        fs::create_dir(&own).with_context(|| format!("cannot create {}", own.display()))?;
        if self.controllers.contains("cpuset") {
            for file in ["cpuset.cpus", "cpuset.mems"] {
                fs::write(own.join(file), fs::read(self.current.join(file))?)?;
            }
        }
        join(&own, std::process::id())
    }

    pub fn leave(&self) -> Result<()> {
        join(&self.current, std::process::id())?;
        remove(&self.own())
    }
}

/// Inside the sandbox, on a fresh /sys: mounts each hierarchy with our group as its root.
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

/// A group's files go with it, but its children must go first.
fn remove(group: &Path) -> Result<()> {
    let Ok(entries) = fs::read_dir(group) else { return Ok(()) };
    for entry in entries {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove(&entry.path())?;
        }
    }
    fs::remove_dir(group).with_context(|| format!("cannot remove {}; is another e2e running?", group.display()))
}
