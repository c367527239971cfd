//! One confined run of git, helm, kustomize, sops, gpg or cosign.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
};

use crate::{
    confine::{Confinement, EXIT_NOT_STARTED},
    cores,
    error::RenderError,
    job::{Job, run_blocking},
    limits::Limits,
    process_group::ProcessGroup,
    work_dir::TempFolder,
};

/// Any program must be able to read these paths in order to start.
const LIBRARY_PATHS: &str = "/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/zoneinfo /nix/store \
                             /etc/ld.so.cache /dev/urandom";
/// git also needs a shell for ssh, its helper programs, and the files for name lookups and for its TLS library.
const GIT_PATHS: &str = "/bin /usr/bin /usr/libexec /usr/share /usr/local/share/ca-certificates /etc/ssl/certs \
                         /etc/ssl/openssl.cnf /etc/ssl/cert.pem /etc/pki/tls/certs /etc/pki/ca-trust \
                         /etc/ca-certificates /etc/crypto-policies /etc/gnutls /etc/resolv.conf /etc/hosts \
                         /etc/host.conf /etc/gai.conf /etc/nsswitch.conf /etc/services /etc/passwd /etc/group";
const MAX_STDERR_BYTES: u64 = 64 << 10;

/// How to run a program. It starts in a new folder, which is also its home, and inherits no environment.
#[derive(Default)]
pub struct Invocation {
    pub program: &'static str,
    /// Another program that this one starts, such as ssh.
    pub helper: Option<&'static str>,
    pub arguments: Vec<OsString>,
    pub env: Vec<(String, OsString)>,
    /// The files to write into its home folder, each with its name and content.
    pub home_files: Vec<(&'static str, Vec<u8>)>,
    pub readable_paths: Vec<PathBuf>,
    pub writable_paths: Vec<PathBuf>,
    pub has_network: bool,
    /// The program answers requests on its standard input, and its standard error is discarded.
    pub is_interactive: bool,
    /// A program without a network may still connect to this port.
    pub tcp_port: Option<u16>,
    /// The size of the largest file that it may write.
    pub max_file_bytes: u64,
    /// The default is the timeout for a render.
    pub timeout: Option<Duration>,
}

/// What a program left behind when it exited by itself.
pub struct ProgramOutput {
    pub exit_code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl ProgramOutput {
    pub fn is_success(&self) -> bool {
        self.exit_code == 0
    }
}

impl Invocation {
    pub fn new(program: &'static str, arguments: &[&str]) -> Self {
        Self { program, arguments: arguments.iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn add_argument(&mut self, argument: impl Into<OsString>) {
        self.arguments.push(argument.into());
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.to_owned(), value.into()));
    }

    /// Waits for one of the slots for renders, and runs the program in it.
    pub async fn run_in_render_slot(self, job: &Job) -> Result<ProgramOutput, RenderError> {
        let _slot = job.resources.render_slots.acquire(&job.tenant).await;
        cores::on_a_free_core(Box::pin(self.run(job))).await
    }

    /// Runs the program. It fails if the program cannot start, passes a limit or is killed, but not for an exit code.
    /// Dropping the future ends the program and all that it started.
    pub async fn run(self, job: &Job) -> Result<ProgramOutput, RenderError> {
        let Self { program, has_network, .. } = self;
        let limits = job.limits();
        let timeout = self.timeout.unwrap_or(limits.render_timeout);
        let group = self.start(job).await?;
        match tokio::time::timeout(timeout, collect_output(group, program, limits)).await {
            Ok(result) => result,
            Err(_) if has_network => {
                Err(RenderError::transient(format!("the remote did not answer within {timeout:?}")))
            }
            Err(_) => {
                Err(RenderError::permanent(format!("{program} did not end within the time limit of {timeout:?}")))
            }
        }
    }

    /// Starts the program. The caller must watch its time and its memory.
    pub async fn start(self, job: &Job) -> Result<ProcessGroup, RenderError> {
        let (program, timeout) = (self.program, self.timeout.unwrap_or(job.limits().render_timeout));
        let job = job.clone();
        let (command, home) = run_blocking(move || {
            let home = job.new_folder()?;
            Ok((self.prepare(&job, &home, timeout)?, home))
        })
        .await?;
        ProcessGroup::spawn(command, home).await.map_err(|error| cannot_run(program, &error))
    }

    /// Fills the home folder, and returns the `desiredconfig confine` command that becomes the program. It blocks.
    fn prepare(mut self, job: &Job, home: &TempFolder, timeout: Duration) -> Result<Command, RenderError> {
        let home = home.path();
        let executable = find_on_path(self.program)?;
        let helper = self.helper.map(find_on_path).transpose()?;
        for (name, content) in &self.home_files {
            fs::File::options().write(true).create_new(true).mode(0o600).open(home.join(name))?.write_all(content)?;
        }

        let is_git = self.program == "git";
        self.readable_paths.extend(LIBRARY_PATHS.split(' ').map(PathBuf::from));
        if is_git {
            self.readable_paths.extend(GIT_PATHS.split(' ').map(PathBuf::from));
        }
        let installation_folders: &[&str] = if is_git { &["lib", "libexec", "bin"] } else { &["lib"] };
        let mut search_path = Vec::new();
        for executable in helper.iter().chain([&executable]) {
            self.readable_paths.extend(installation_paths(executable, installation_folders));
            search_path.extend(executable.parent());
        }
        search_path.extend(["/usr/bin", "/bin"].map(Path::new));
        let search_path = env::join_paths(search_path).map_err(|error| cannot_run(self.program, &error))?;
        self.writable_paths.extend([home.to_owned(), "/dev/null".into()]);

        let memory = job.limits().memory_bytes;
        let confinement = Confinement {
            read: self.readable_paths,
            write: self.writable_paths,
            network: self.has_network,
            tcp_port: self.tcp_port,
            trusted: job.is_trusted,
            memory,
            file_size: self.max_file_bytes,
            // The timeout comes first. This limit only ends a process that outlives the renderer.
            cpu_seconds: timeout.as_secs().saturating_mul(4).saturating_add(4),
            command: [executable.into_os_string()].into_iter().chain(self.arguments).collect(),
        };
        // This link still leads to the running binary after an upgrade has replaced its file.
        let own_binary = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { env::current_exe()? };
        let mut command = Command::new(own_binary);
        command.arg("confine").args(confinement.into_arguments()).current_dir(home).process_group(0);
        command.env_clear().env("HOME", home).env("TMPDIR", home).envs(self.env).env("PATH", search_path);
        // Go collects its garbage before it reaches the hard limit only if it is told of that limit.
        command.env("GOMEMLIMIT", (memory / 4 * 3).to_string()).env("GOMAXPROCS", "2");
        let pipe_if = |is_needed: bool| if is_needed { Stdio::piped() } else { Stdio::null() };
        command.stdin(pipe_if(self.is_interactive)).stdout(Stdio::piped()).stderr(pipe_if(!self.is_interactive));
        Ok(command)
    }
}

/// Reads the program's output until it ends, and watches its memory meanwhile.
async fn collect_output(mut group: ProcessGroup, program: &str, limits: Limits) -> Result<ProgramOutput, RenderError> {
    let io_error = |error: io::Error| cannot_run(program, &error);
    let mut stdout = group.take_stdout();
    let mut stderr = group.take_stderr();
    let read_stdout = async {
        let bytes = read_at_most(stdout.as_mut(), limits.output_bytes + 1).await.map_err(io_error)?;
        if bytes.len() as u64 > limits.output_bytes {
            return Err(limits.output_exceeded(&format!("the output of {program}")));
        }
        Ok(bytes)
    };
    let read_stderr = async {
        let bytes = read_at_most(stderr.as_mut(), MAX_STDERR_BYTES).await.map_err(io_error)?;
        // The rest is discarded, since a full pipe would block the program.
        if let Some(rest) = &mut stderr {
            tokio::io::copy(rest, &mut tokio::io::sink()).await.map_err(io_error)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let wait_for_exit = async {
        tokio::select! {
            () = group.memory_exceeds(limits.memory_bytes) => Err(limits.memory_exceeded(program)),
            exit_code = group.wait() => exit_code.map_err(io_error),
        }
    };
    let (stdout, stderr, exit_code) = tokio::try_join!(read_stdout, read_stderr, wait_for_exit)?;
    match exit_code {
        Some(exit_code) if exit_code == i32::from(EXIT_NOT_STARTED) => Err(RenderError::permanent(stderr)),
        Some(1..) | None if stderr.lines().any(reports_out_of_memory) => Err(limits.memory_exceeded(program)),
        Some(exit_code) => Ok(ProgramOutput { exit_code, stdout, stderr }),
        None => Err(RenderError::transient(format!("{program} was killed, as when the renderer is out of memory"))),
    }
}

async fn read_at_most(pipe: Option<impl AsyncRead + Unpin>, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(max_bytes).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

/// Whether this is a line with which git or Go's runtime dies at the memory limit.
fn reports_out_of_memory(line: &str) -> bool {
    let is_go_allocation =
        line.starts_with("fatal error: ") && (line.contains("out of memory") || line.contains("cannot allocate"));
    is_go_allocation
        || line.starts_with("fatal: Out of memory")
        || line.starts_with("runtime/cgo: pthread_create failed")
}

fn cannot_run(program: &str, cause: &impl std::fmt::Display) -> RenderError {
    RenderError::transient(format!("cannot run {program}: {cause}"))
}

/// As a shell does, this passes over a folder on `PATH` that cannot be read.
fn find_on_path(program: &str) -> Result<PathBuf, RenderError> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    for folder in env::split_paths(&search_path) {
        if let Ok(path) = std::path::absolute(folder.join(program))
            && let Ok(metadata) = path.metadata()
            && metadata.is_file()
            && metadata.permissions().mode() & 0o111 != 0
        {
            return Ok(path);
        }
    }
    Err(RenderError::transient(format!("{program} is needed, and is not on the PATH")))
}

/// Returns the real file of an executable in `PREFIX/bin`, and the named folders in that `PREFIX`.
fn installation_paths(executable: &Path, folders: &[&str]) -> Vec<PathBuf> {
    let real = executable.canonicalize().unwrap_or_else(|_| executable.to_owned());
    let mut paths = Vec::new();
    if let Some(prefix) = real.parent().and_then(Path::parent) {
        paths.extend(folders.iter().map(|name| prefix.join(name)));
    }
    paths.push(real);
    paths
}
