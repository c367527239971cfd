//! The first step of every program run: this binary limits itself, and then becomes the program.
//!
//! Landlock and seccomp bind the calling thread, which is the only one that `exec` keeps.

use std::{ffi::OsString, os::unix::process::CommandExt, path::PathBuf, process::Command};

use anyhow::{Context, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The exit code when the program never started. None of the programs uses it.
pub const EXIT_NOT_STARTED: u8 = 125;

// The arguments of `desiredconfig confine`. A doc comment here would become the command's help.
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
    /// Without --network, the one port that it may connect to
    #[arg(long)]
    pub tcp_port: Option<u16>,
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
    /// Returns the command line that parses back into this value.
    pub(crate) fn into_arguments(self) -> Vec<OsString> {
        let flag = |name: &str, path: PathBuf| OsString::from_iter([name.as_ref(), path.as_os_str()]);
        let mut arguments: Vec<OsString> = vec![
            format!("--memory={}", self.memory).into(),
            format!("--file-size={}", self.file_size).into(),
            format!("--cpu-seconds={}", self.cpu_seconds).into(),
        ];
        if self.network {
            arguments.push("--network".into());
        }
        arguments.extend(self.tcp_port.map(|port| format!("--tcp-port={port}").into()));
        if self.trusted {
            arguments.push("--trusted".into());
        }
        arguments.extend(self.read.into_iter().map(|path| flag("--read=", path)));
        arguments.extend(self.write.into_iter().map(|path| flag("--write=", path)));
        arguments.push("--".into());
        arguments.extend(self.command);
        arguments
    }

    /// Confines this process and replaces it with the program. It returns only if that fails.
    pub fn exec(&self) -> anyhow::Result<std::convert::Infallible> {
        let (program, arguments) = self.command.split_first().context("no program is named")?;
        // Both are tried, since a trusted run should keep whichever the kernel has.
        let landlock = kernel::apply_landlock(self);
        let seccomp = kernel::apply_seccomp(self);
        if let Err(cause) = landlock.and(seccomp)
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
        for (resource, wanted) in limits {
            // A process may not raise its hard limit.
            let limit = Some(getrlimit(resource).maximum.map_or(wanted, |hard_limit| hard_limit.min(wanted)));
            setrlimit(resource, Rlimit { current: limit, maximum: limit }).context("cannot set a limit")?;
        }
        Err(command.exec()).with_context(|| format!("cannot start {}", program.display()))
    }
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::collections::BTreeMap;

    use anyhow::ensure;
    use landlock::{
        ABI, Access, AccessFs, AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
        RulesetStatus, Scope, path_beneath_rules,
    };
    use rustix::process::{Signal, set_parent_process_death_signal};
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };

    use super::Confinement;

    /// An older kernel enforces the part that it knows.
    const NEWEST_ABI: ABI = ABI::V9;
    /// On x86-64 each system call has a second number, which has this bit set.
    const X32_BIT: i64 = 0x4000_0000;
    // ARM64 and RISC-V share their numbers of system calls, and no filter can be made for any other architecture.
    const IS_X86_64: bool = cfg!(target_arch = "x86_64");
    const SYS_SOCKET: i64 = if IS_X86_64 { 41 } else { 198 };
    const SYS_IO_URING_SETUP: i64 = 425;
    const SYS_TRUNCATE: i64 = if IS_X86_64 { 76 } else { 45 };
    const SYS_SETSID: i64 = if IS_X86_64 { 112 } else { 157 };
    const SYS_SETPGID: i64 = if IS_X86_64 { 109 } else { 154 };
    /// These are `AF_INET`, `AF_INET6` and `AF_NETLINK`. Name lookups use the last to learn the machine's addresses.
    const NETWORK_FAMILIES: [u64; 3] = [AF_INET, 10, 16];
    const AF_INET: u64 = 2;
    /// Go opens a TCP socket as `SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC`.
    const GO_TCP_SOCKET_TYPE: u64 = 0x1 | 0x800 | 0x8_0000;

    pub fn apply_landlock(confinement: &Confinement) -> anyhow::Result<()> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        let denied_tcp = if confinement.network { AccessNet::BindTcp.into() } else { AccessNet::from_all(NEWEST_ABI) };
        let status = Ruleset::default()
            .handle_access(AccessFs::from_all(NEWEST_ABI))?
            .handle_access(denied_tcp)?
            .scope(Scope::from_all(NEWEST_ABI))?
            .create()?
            .add_rules(path_beneath_rules(&confinement.read, AccessFs::from_read(NEWEST_ABI)))?
            .add_rules(path_beneath_rules(&confinement.write, AccessFs::from_all(NEWEST_ABI) & !AccessFs::Execute))?
            .add_rules(
                confinement.tcp_port.map(|port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::ConnectTcp))),
            )?
            .restrict_self()?;
        ensure!(status.ruleset != RulesetStatus::NotEnforced, "it needs Linux 5.13 or later with Landlock enabled");
        Ok(())
    }

    /// Denies what Landlock leaves open on some or all kernels: sockets other than TCP, also by way of io_uring;
    /// `truncate`; and leaving the process group, through which a run is killed.
    pub fn apply_seccomp(confinement: &Confinement) -> anyhow::Result<()> {
        // A system call with an empty list of rules is always denied.
        let mut socket_rules = Vec::new();
        if confinement.network {
            let other_than = |family| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family);
            let conditions = NETWORK_FAMILIES.into_iter().map(other_than).collect::<Result<_, _>>()?;
            socket_rules.push(SeccompRule::new(conditions)?);
        } else if confinement.tcp_port.is_some() {
            // The arguments are the family, the type and the protocol. Any one that differs denies the call.
            for (position, allowed) in [(0, AF_INET), (1, GO_TCP_SOCKET_TYPE), (2, 0)] {
                let differs = SeccompCondition::new(position, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, allowed)?;
                socket_rules.push(SeccompRule::new(vec![differs])?);
            }
        }
        let mut rules = BTreeMap::from([(SYS_SOCKET, socket_rules), (SYS_SOCKET | X32_BIT, Vec::new())]);
        for call in [SYS_IO_URING_SETUP, SYS_TRUNCATE, SYS_SETSID, SYS_SETPGID] {
            rules.insert(call, Vec::new());
            rules.insert(call | X32_BIT, Vec::new());
        }
        let refusal = SeccompAction::Errno(rustix::io::Errno::ACCESS.raw_os_error().cast_unsigned());
        let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
        Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    pub use apply_landlock as apply_seccomp;

    pub fn apply_landlock(_: &super::Confinement) -> anyhow::Result<()> {
        anyhow::bail!("it needs Linux")
    }
}
