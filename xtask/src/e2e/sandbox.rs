//! Namespaces in which a kubelet can do as it likes. Processes, mounts and firewall rules go when the first process ends.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::{cgroups, exec};

pub const NODE_ADDRESS: &str = "10.88.0.1";
pub const POD_RANGE: &str = "10.88.0.0/24";
pub const SERVICE_RANGE: &str = "10.96.0.0/16";
pub const BRIDGE: &str = "cni0";

const MARKER: &str = "DESIREDCONFIG_E2E_SANDBOX";

/// Machine-wide settings that the kubelet insists on. It is shown these values in plain files instead.
const KERNEL_SETTINGS: [(&str, &str); 6] = [
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
];

pub fn is_inside() -> bool {
    std::env::var_os(MARKER).is_some()
}

/// Runs this program again, with the same arguments, in the sandbox.
pub fn run_self() -> Result<()> {
    let hierarchies = cgroups::hierarchies()?;
    let outcome = hierarchies.iter().try_for_each(cgroups::Hierarchy::enter).and_then(|()| unshare());
    // Every group is left, also after an error.
    let cleanups: Vec<_> = hierarchies.iter().map(cgroups::Hierarchy::leave).collect();
    outcome.and(cleanups.into_iter().collect())
}

fn unshare() -> Result<()> {
    let mut unshare = Command::new("unshare");
    unshare.args(["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child", "--mount-proc"]);
    // A shell is the first process because it reaps orphans, which containerd's shims are.
    unshare
        .args(["sh", "-c", r#""$@"; exit $?"#, "sh"])
        .arg(std::env::current_exe()?)
        .args(std::env::args_os().skip(1));
    let mut child = unshare.env(MARKER, "1").stdin(Stdio::piped()).spawn().context("cannot start unshare")?;
    // The process inside ends when this pipe closes.
    let _pipe = child.stdin.take();
    ensure!(child.wait()?.success(), "the end-to-end test failed");
    Ok(())
}

/// Runs inside the sandbox. Mounts temporary folders over those that a node writes to, and sets up its network.
pub fn set_up() -> Result<()> {
    ensure!(std::os::unix::process::parent_id() == 1, "{MARKER} is set outside the sandbox");
    // The pipe closes when the process outside ends, however it ends.
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        std::process::exit(1);
    });
    let hierarchies = cgroups::hierarchies()?;
    exec("mount", &["-t", "sysfs", "sysfs", "/sys"])?;
    cgroups::mount(&hierarchies)?;
    for folder in ["/run", "/var/lib", "/var/log", "/var/tmp"] {
        exec("mount", &["-t", "tmpfs", "tmpfs", folder])?;
    }
    // kubeadm writes to /etc/kubernetes, which the machine may lack or use.
    fs::create_dir_all("/run/etc/upper")?;
    fs::create_dir_all("/run/etc/work")?;
    let layers = "lowerdir=/etc,upperdir=/run/etc/upper,workdir=/run/etc/work";
    exec("mount", &["-t", "overlay", "-o", layers, "overlay", "/etc"])?;
    fs::create_dir_all("/etc/kubernetes")?;
    exec("mount", &["-t", "tmpfs", "tmpfs", "/etc/kubernetes"])?;
    for (index, (setting, value)) in KERNEL_SETTINGS.iter().enumerate() {
        let file = format!("/run/setting-{index}");
        fs::write(&file, value)?;
        exec("mount", &["--bind", &file, &format!("/proc/sys/{setting}")])?;
    }
    exec("mount", &["--make-rshared", "/"])?;
    exec("ip", &["link", "set", "lo", "up"])?;
    exec("ip", &["link", "add", BRIDGE, "up", "type", "bridge"])?;
    exec("ip", &["address", "add", &format!("{NODE_ADDRESS}/24"), "dev", BRIDGE])?;
    exec("ip", &["route", "add", SERVICE_RANGE, "dev", BRIDGE])
}
