//! What Linux says of a process and of the machine.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, available_parallelism, sleep};
use std::time::Duration;

use anyhow::{Context, Result, bail};

/// The unit of /proc's times, which is fixed whatever the kernel's own tick.
const TICKS_A_SECOND: f64 = 100.0;
const SAMPLING_INTERVAL: Duration = Duration::from_millis(50);

/// Returns the sum of a figure over these processes.
pub fn total(pids: &[u32], read: fn(u32) -> Result<f64>) -> Result<f64> {
    pids.iter().copied().map(read).sum()
}

/// Returns a process's user and system time, including that of its finished children such as git.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    Ok(times(pid)?.iter().sum())
}

/// Returns the user and system time of the programs that this process has run to their end.
pub fn cpu_seconds_of_children() -> Result<f64> {
    Ok(times(std::process::id())?.iter().skip(2).sum())
}

/// Returns the user and the system time of a process, and then those of its finished children.
fn times(pid: u32) -> Result<Vec<f64>> {
    let stat = read(&format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(')').context("no process name in /proc")?;
    after_name.split_whitespace().skip(11).take(4).map(|ticks| Ok(ticks.parse::<f64>()? / TICKS_A_SECOND)).collect()
}

/// Returns the highest resident memory since the process started.
pub fn peak_mib(pid: u32) -> Result<f64> {
    mib(&format!("/proc/{pid}/status"), "VmHWM")
}

pub fn resident_mib(pid: u32) -> Result<f64> {
    mib(&format!("/proc/{pid}/status"), "VmRSS")
}

/// Does the work, and returns the most memory that these processes and all their descendants held at one time meanwhile.
pub fn peak_with_children_mib<T>(pids: &[u32], work: impl FnOnce() -> T) -> (T, f64) {
    thread::scope(|scope| {
        let (working, ended) = mpsc::channel::<()>();
        let sampler = scope.spawn(move || {
            let mut peak = Memory::of(pids);
            while ended.recv_timeout(SAMPLING_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(Memory::of(pids));
            }
            peak
        });
        let result = work();
        drop(working);
        (result, sampler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// The resident memory of some processes, in MiB. All processes of one program share the pages of its files.
#[derive(Default)]
struct Memory {
    private: f64,
    files_by_program: HashMap<PathBuf, f64>,
}

impl Memory {
    fn of(pids: &[u32]) -> f64 {
        let mut memory = Self::default();
        for pid in pids {
            memory.add(&pid.to_string(), None);
        }
        memory.private + memory.files_by_program.values().sum::<f64>()
    }

    /// Adds a process and its descendants. Returns `None` if it has ended.
    fn add(&mut self, pid: &str, parents_program: Option<&Path>) -> Option<()> {
        let program = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
        // Until a child has started its own program, Linux shows its parent's memory for it.
        if parents_program != Some(program.as_path()) {
            let status = format!("/proc/{pid}/status");
            self.private += mib(&status, "RssAnon").ok()?;
            let files = self.files_by_program.entry(program.clone()).or_default();
            *files = files.max(mib(&status, "RssFile").ok()?);
        }
        for task in fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten() {
            for child in fs::read_to_string(task.path().join("children")).unwrap_or_default().split_whitespace() {
                self.add(child, Some(&program));
            }
        }
        Some(())
    }
}

/// Returns after a second in which the process did next to nothing.
pub fn wait_idle(pid: u32) -> Result<()> {
    for _ in 0..300 {
        let before = cpu_seconds(pid)?;
        sleep(Duration::from_secs(1));
        if cpu_seconds(pid)? - before < 0.025 {
            return Ok(());
        }
    }
    bail!("the operator was still busy after five minutes")
}

/// Describes the hardware and the version of Kubernetes in one line.
pub fn machine() -> Result<String> {
    let model = field("/proc/cpuinfo", "model name").unwrap_or_else(|_| std::env::consts::ARCH.into());
    let cores = available_parallelism()?;
    let memory = mib("/proc/meminfo", "MemTotal")? / 1024.0;
    let server = testbed::run(std::process::Command::new(testbed::tool("kube-apiserver")).arg("--version"), "");
    Ok(format!("{cores} cores ({model}), {memory:.0} GiB, {}.", server.success().trim()))
}

fn mib(path: &str, name: &str) -> Result<f64> {
    Ok(field(path, name)?.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

fn field(path: &str, name: &str) -> Result<String> {
    let text = read(path)?;
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(found.with_context(|| format!("no {name} in {path}"))?.1.trim().into())
}

fn read(path: &str) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {path}"))
}
