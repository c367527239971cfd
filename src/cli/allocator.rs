//! Keeps glibc's allocator from holding the same peak of memory many times over.
//!
//! glibc gives threads up to eight arenas for each core of the node, and memory that is freed in one arena serves no
//! other. Each render of a large source runs on whichever thread is free, so in time every arena grows to that size.
//! Without `unsafe`, the number of arenas can be set only in the environment that the process starts with.

use std::{env, os::unix::process::CommandExt, process::Command};

const ARENA_MAX: &str = "MALLOC_ARENA_MAX";
/// glibc removes its own variable for a binary with file capabilities, so this one ends the restarts.
const RESTARTED: &str = "DESIREDCONFIG_ARENAS_LIMITED";

/// Replaces the process by itself with two arenas, unless the user has chosen a number.
pub fn limit_arenas() {
    if !cfg!(target_env = "gnu") || [ARENA_MAX, RESTARTED].iter().any(|name| env::var_os(name).is_some()) {
        return;
    }
    let mut arguments = env::args_os();
    let (Ok(program), Some(name)) = (env::current_exe(), arguments.next()) else { return };
    // If that fails, the process goes on as it is.
    drop(Command::new(program).arg0(name).args(arguments).env(ARENA_MAX, "2").env(RESTARTED, "1").exec());
}
