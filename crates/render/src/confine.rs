//! The first step of every program run: this binary limits itself, and then becomes the program.
//!
//! Landlock and seccomp bind the calling thread, which is the only one that `exec` keeps.

use std::{ffi::OsString, os::unix::process::CommandExt, path::PathBuf, process::Command};

use anyhow::{Context, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The exit code when the program never started. None of the programs uses it.
pub const REFUSED: u8 = 125;

#[derive(clap::Args)]
pub struct Confinement {
    /// What it may read and run
    #[arg(long)]
    pub read: Vec<PathBuf>,
    /// What it may read and change
    #[arg(long)]
    pub write: Vec<PathBuf>,
    #[arg(long)]
    pub network: bool,
    /// Run it also where the kernel can't confine it
    #[arg(long)]
    pub trusted: bool,
    #[arg(long)]
    pub memory: u64,
    #[arg(long)]
    pub file_size: u64,
    #[arg(long)]
    pub cpu_seconds: u64,
    #[arg(last = true, required = true)]
    pub command: Vec<OsString>,
}

impl Confinement {
    pub(super) fn arguments(self) -> Vec<OsString> {
        let flag = |name: &str, path: PathBuf| OsString::from_iter([name.as_ref(), path.as_os_str()]);
        let mut arguments: Vec<OsString> = vec![
            format!("--memory={}", self.memory).into(),
            format!("--file-size={}", self.file_size).into(),
            format!("--cpu-seconds={}", self.cpu_seconds).into(),
        ];
        arguments.extend(self.network.then(|| "--network".into()));
        arguments.extend(self.trusted.then(|| "--trusted".into()));
        arguments.extend(self.read.into_iter().map(|path| flag("--read=", path)));
        arguments.extend(self.write.into_iter().map(|path| flag("--write=", path)));
        arguments.push("--".into());
        arguments.extend(self.command);
        arguments
    }

    /// Returns only if it fails.
    pub fn exec(&self) -> anyhow::Result<std::convert::Infallible> {
        let (program, arguments) = self.command.split_first().context("no program is named")?;
        // Each is tried, since a trusted run should keep whichever the kernel has.
        if let Err(cause) = kernel::restrict_files(self).and(kernel::restrict_calls(self))
            && !self.trusted
        {
            bail!("this node can't confine a program ({cause}), so only trusted namespaces may use this source");
        }
        // Go reserves far more address space than it uses, so the limit is on what is writable.
        let limits = [
            (Resource::Core, 0),
            (Resource::Fsize, self.file_size),
            (Resource::Cpu, self.cpu_seconds),
            (Resource::Data, self.memory),
        ];
        let mut command = Command::new(program);
        command.args(arguments);
        for (resource, most) in limits {
            let most = Some(getrlimit(resource).maximum.map_or(most, |ceiling| ceiling.min(most)));
            setrlimit(resource, Rlimit { current: most, maximum: most }).context("cannot set a limit")?;
        }
        Err(command.exec()).with_context(|| format!("cannot start {}", program.display()))
    }
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::collections::BTreeMap;

    use anyhow::ensure;
    use landlock::{
        ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
        path_beneath_rules,
    };
    use rustix::process::{Signal, set_parent_process_death_signal};
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };

    use super::Confinement;

    /// An older kernel enforces the part that it knows.
    const NEWEST: ABI = ABI::V9;
    /// On x86-64 each call has a second number, with this bit.
    const X32: i64 = 0x4000_0000;
    /// The numbers of `socket`, and of `io_uring_setup`, `truncate`, `setsid` and `setpgid`. ARM64 and RISC-V share theirs,
    /// and no filter can be made for any other architecture.
    const CALLS: (i64, [i64; 4]) =
        if cfg!(target_arch = "x86_64") { (41, [425, 76, 112, 109]) } else { (198, [425, 45, 157, 154]) };
    /// `AF_INET`, `AF_INET6` and `AF_NETLINK`, which name lookups ask for the machine's addresses.
    const FAMILIES: [u64; 3] = [2, 10, 16];

    pub fn restrict_files(confinement: &Confinement) -> anyhow::Result<()> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        let tcp = if confinement.network { AccessNet::BindTcp.into() } else { AccessNet::from_all(NEWEST) };
        let status = (Ruleset::default().handle_access(AccessFs::from_all(NEWEST))?)
            .handle_access(tcp)?
            .scope(Scope::from_all(NEWEST))?
            .create()?
            .add_rules(path_beneath_rules(&confinement.read, AccessFs::from_read(NEWEST)))?
            .add_rules(path_beneath_rules(&confinement.write, AccessFs::from_all(NEWEST) & !AccessFs::Execute))?
            .restrict_self()?;
        ensure!(status.ruleset != RulesetStatus::NotEnforced, "it needs Linux 5.13 or later with Landlock enabled");
        Ok(())
    }

    /// What Landlock leaves open on some kernel or on all: sockets of other kinds, also by way of io_uring; `truncate`;
    /// and leaving the process group, by which a run is ended.
    pub fn restrict_calls(confinement: &Confinement) -> anyhow::Result<()> {
        let other_than = |family| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family);
        let mut sockets = Vec::new();
        if confinement.network {
            sockets.push(SeccompRule::new(FAMILIES.into_iter().map(other_than).collect::<Result<_, _>>()?)?);
        }
        let (socket, always) = CALLS;
        let denied = always.into_iter().map(|call| (call, Vec::new())).chain([(socket, sockets)]);
        let rules: BTreeMap<_, _> =
            denied.flat_map(|(call, rules)| [(call | X32, Vec::new()), (call, rules)]).collect();
        let refusal = SeccompAction::Errno(rustix::io::Errno::ACCESS.raw_os_error().cast_unsigned());
        let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
        Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub use restrict_files as restrict_calls;

    pub fn restrict_files(_: &super::Confinement) -> anyhow::Result<()> {
        anyhow::bail!("it needs Linux")
    }
}
