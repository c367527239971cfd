//! A network namespace with nothing but loopback. Argo CD's controller listens on 0.0.0.0, and no flag changes that.

use std::env;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Error, Result, ensure};
use serde_json::Value;
use testbed::{items, text};

use crate::cargo;

/// Replaces this process with the same command, and further arguments, in a new namespace. Returns only if it cannot.
pub fn restart_with(extra_args: &[&OsStr]) -> Error {
    let program = match env::current_exe() {
        Ok(program) => program,
        Err(error) => return error.into(),
    };
    let is_root = match std::fs::metadata("/proc/self") {
        Ok(process) => process.uid() == 0,
        Err(error) => return Error::new(error).context("cannot read /proc/self"),
    };
    let mut unshare = Command::new("unshare");
    if !is_root {
        unshare.arg("--map-root-user");
    }
    unshare.args(["--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]);
    let error = unshare.arg(program).args(env::args_os().skip(1)).args(extra_args).exec();
    Error::new(error).context("cannot start unshare, which Argo CD needs for a network namespace")
}

pub fn ensure_isolated() -> Result<()> {
    let links = cargo::output(Command::new("ip").args(["-json", "address"]))?;
    let links: Value = serde_json::from_str(&links).context("cannot read what `ip` printed")?;
    for address in items(&links).iter().flat_map(|link| items(&link["addr_info"])).map(|info| text(&info["local"])) {
        ensure!(matches!(address, "127.0.0.1" | "::1"), "Argo CD would listen on {address} too, so it is not started");
    }
    Ok(())
}
