//! One run of git, helm, kustomize or sops.

use std::{
    env,
    ffi::OsString,
    fs,
    io::Write,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
};

use super::{
    confine::{Confinement, REFUSED},
    order::Failure,
    running::Running,
    workshop::{Folder, Job, blocking},
};

/// What any program needs in order to start.
const LIBRARIES: &str = "/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/zoneinfo /nix/store /etc/ld.so.cache \
                         /dev/urandom";
/// What git needs besides: a shell for ssh, its helpers, name lookups and the public roots.
const FOR_GIT: &str = "/bin /usr/bin /usr/libexec /usr/share /usr/local/share/ca-certificates /etc/ssl/certs \
                       /etc/ssl/openssl.cnf /etc/ssl/cert.pem /etc/pki/tls/certs /etc/pki/ca-trust /etc/ca-certificates \
                       /etc/crypto-policies /etc/gnutls /etc/resolv.conf /etc/hosts /etc/host.conf /etc/gai.conf \
                       /etc/nsswitch.conf /etc/services /etc/passwd /etc/group";
const MAX_STDERR: u64 = 64 << 10;

/// It starts in a new folder, which is also its home, with no environment but `env`.
#[derive(Default)]
pub struct Run {
    pub program: &'static str,
    /// A program that it starts in turn.
    pub helper: Option<&'static str>,
    pub arguments: Vec<OsString>,
    pub env: Vec<(String, OsString)>,
    /// Written into its folder.
    pub files: Vec<(String, Vec<u8>)>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
    /// The largest file that it may write.
    pub file_size: u64,
    /// By default, the limit for a render.
    pub time: Option<Duration>,
}

pub struct Ended {
    /// None after a signal.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Ended {
    pub fn is_ok(&self) -> bool {
        self.code == Some(0)
    }
}

impl Run {
    pub fn new(program: &'static str, arguments: &[&str]) -> Self {
        Self { program, arguments: arguments.iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.to_owned(), value.into()));
    }

    /// Finishes it in one of the slots for renders.
    pub async fn in_turn(self, job: &Job) -> Result<Ended, Failure> {
        let _slot = job.shop.renders.take(&job.tenant).await;
        self.finish(job).await
    }

    /// Fails if the program can't start or passes a limit. Dropping the future ends it, and all that it started.
    pub async fn finish(self, job: &Job) -> Result<Ended, Failure> {
        let (program, limits, is_fetch, prepared) = (self.program, job.limits(), self.network, job.clone());
        let time = self.time.unwrap_or(limits.render_time);
        let (command, folder) = blocking(move || self.prepare(&prepared, time)).await?;
        let broken = |error| Failure::transient(format!("cannot run {program}: {error}"));
        let mut running = Running::start(command, folder).await.map_err(broken)?;
        let (stdout, stderr) = running.pipes();
        let output = async {
            let bytes = read(stdout, limits.output + 1, false).await.map_err(broken)?;
            if bytes.len() as u64 > limits.output {
                return Err(limits.past_output(&format!("the output of {program}")));
            }
            Ok(bytes)
        };
        let errors = async { read(stderr, MAX_STDERR, true).await.map_err(broken) };
        let end = async {
            tokio::select! {
                () = running.outgrows(limits.memory) => Err(limits.past_memory(program)),
                code = running.wait() => code.map_err(broken),
            }
        };
        let all = async { tokio::try_join!(output, errors, end) };
        let (stdout, stderr, code) = tokio::time::timeout(time, all).await.map_err(|_| match is_fetch {
            true => Failure::transient(format!("the remote did not answer within {time:?}")),
            false => Failure::lasting(format!("{program} did not end within the time limit of {time:?}")),
        })??;
        let stderr = String::from_utf8_lossy(&stderr).into_owned();
        let is_out_of_memory = |line: &str| {
            line.starts_with("fatal: Out of memory")
                || line.starts_with("runtime/cgo: pthread_create failed")
                || line.starts_with("fatal error: ")
                    && (line.contains("out of memory") || line.contains("cannot allocate"))
        };
        match code {
            Some(code) if code == i32::from(REFUSED) => Err(Failure::lasting(stderr)),
            Some(1..) | None if stderr.lines().any(is_out_of_memory) => Err(limits.past_memory(program)),
            None => Err(Failure::transient(format!("{program} was killed, as when the renderer is out of memory"))),
            code => Ok(Ended { code, stdout, stderr }),
        }
    }

    fn prepare(mut self, job: &Job, time: Duration) -> Result<(Command, Folder), Failure> {
        let (program, helper) = (locate(self.program)?, self.helper.map(locate).transpose()?);
        let folder = job.shop.new_folder()?;
        for (name, bytes) in &self.files {
            fs::File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(folder.path().join(name))?
                .write_all(bytes)?;
        }
        let is_git = self.program == "git";
        self.read.extend(LIBRARIES.split(' ').chain(FOR_GIT.split(' ').filter(|_| is_git)).map(PathBuf::from));
        let mut path = Vec::new();
        for found in helper.iter().chain([&program]) {
            let real = found.canonicalize().unwrap_or_else(|_| found.clone());
            let beside = ["lib", "libexec", "bin"].into_iter().take(if is_git { 3 } else { 1 });
            self.read.extend(beside.filter_map(|name| Some(real.parent()?.parent()?.join(name))));
            self.read.push(real);
            path.extend(found.parent());
        }
        path.extend(["/usr/bin", "/bin"].map(Path::new));
        self.write.extend([folder.path().to_owned(), "/dev/null".into()]);
        let memory = job.limits().memory;
        let confinement = Confinement {
            read: self.read,
            write: self.write,
            network: self.network,
            trusted: job.is_trusted,
            memory,
            file_size: self.file_size,
            // Only for a process that outlives the renderer.
            cpu_seconds: time.as_secs().saturating_mul(4).saturating_add(4),
            command: [program.as_os_str().to_owned()].into_iter().chain(self.arguments).collect(),
        };
        // The link still leads to this binary after an upgrade has replaced its file.
        let mut command =
            Command::new(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? });
        command.arg("confine").args(confinement.arguments()).current_dir(folder.path()).process_group(0);
        command.env_clear().env("HOME", folder.path()).env("TMPDIR", folder.path()).envs(self.env);
        command.env("PATH", env::join_paths(path).unwrap_or_default());
        // Go collects its garbage before the hard limit only if it is told of it.
        command.env("GOMEMLIMIT", (memory / 4 * 3).to_string()).env("GOMAXPROCS", "2");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok((command, folder))
    }
}

fn locate(program: &str) -> Result<PathBuf, Failure> {
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    let path = env::var_os("PATH").unwrap_or_default();
    let mut places = env::split_paths(&path).filter_map(|folder| std::path::absolute(folder.join(program)).ok());
    places.find(runs).ok_or_else(|| Failure::transient(format!("{program} is needed, and is not on the PATH")))
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, most: u64, drains: bool) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(most).read_to_end(&mut bytes).await?;
        if drains {
            tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
        }
    }
    Ok(bytes)
}
