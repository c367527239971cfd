//! A network namespace with nothing but loopback. Argo CD's controller listens on 0.0.0.0, and no flag changes that.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use testbed::{items, text};

use crate::cargo;

/// Returns a command that runs the program in a new namespace.
pub fn command(program: &Path) -> Result<Command> {
    let mut unshare = Command::new("unshare");
    if std::fs::metadata("/proc/self").context("cannot read /proc/self")?.uid() != 0 {
        unshare.arg("--map-root-user");
    }
    unshare.args(["--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]).arg(program);
    Ok(unshare)
}

pub fn ensure_isolated() -> Result<()> {
    let links = cargo::output(Command::new("ip").args(["-json", "address"]))?;
    let links: Value = serde_json::from_str(&links).context("cannot read what `ip` printed")?;
    for address in items(&links).iter().flat_map(|link| items(&link["addr_info"])).map(|info| text(&info["local"])) {
        ensure!(matches!(address, "127.0.0.1" | "::1"), "Argo CD would listen on {address} too, so it is not started");
    }
    Ok(())
}
