//! Runs git with none of the machine's settings. A credential reaches git through its environment or a file, and never
//! through an argument, which other processes could read.

use std::{path::Path, time::Duration};

use desiredconfig_http::{Proxy, Route};
use http::{HeaderMap, HeaderName, HeaderValue, Method};

use super::errors::{RemoteError, RemoteErrorKind, local_error};
use crate::{
    address::Address,
    error::RenderError,
    fetch::{
        context::{FetchContext, FetchGuard},
        http_client::HttpClient,
        http_errors::Authentication,
    },
    limits::Limits,
    program::Invocation,
};

const BASE_CONFIG: [(&str, &str); 8] = [
    // Redirects are followed by our own client, which checks each of them.
    ("http.followRedirects", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.fsync", "none"),
    // A fetch then stays one pack file, so the limit on a file's size is a limit on the download.
    ("fetch.unpackLimit", "1"),
    ("pack.threads", "1"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("http.lowSpeedLimit", "1"),
];
const SSH_COMMAND: &str = "exec ssh -F /dev/null -i identity -o IdentitiesOnly=yes -o IdentityAgent=none \
                           -o BatchMode=yes -o PreferredAuthentications=publickey -o UserKnownHostsFile=known_hosts \
                           -o GlobalKnownHostsFile=/dev/null -o StrictHostKeyChecking=yes -o UpdateHostKeys=no \
                           -o ServerAliveInterval=10";
const ROOTS_FILE: &str = "roots";
/// Git asks for this path first.
const REFS_PATH: &str = "/info/refs";

pub struct Git<'a> {
    pub fetch: &'a FetchGuard,
    /// The bare repository to work in. `ls-remote` needs none.
    pub repository: Option<&'a Path>,
}

/// The command `git ARGUMENTS -- URL OPERANDS`.
pub struct RemoteCommand<'a> {
    pub arguments: &'a [&'a str],
    pub operands: &'a [&'a str],
    pub timeout: Duration,
}

pub struct RemoteOutput {
    /// The address that answered, after any redirect.
    pub address: Address,
    /// Git's standard output, or why it failed.
    pub result: Result<Vec<u8>, RemoteError>,
}

/// Git's configuration for one run, beside [`BASE_CONFIG`].
type ExtraConfig = Vec<(&'static str, String)>;

impl Git<'_> {
    /// Runs a command without the network, and returns its output. It may write to the repository.
    pub async fn run_local(&self, arguments: &[&str]) -> Result<Vec<u8>, RenderError> {
        let output = self.local_invocation(arguments)?.run(&self.fetch.job).await?;
        if output.is_success() { Ok(output.stdout) } else { Err(local_error(&output.stderr)) }
    }

    /// Whether the repository has an object. It fails if git cannot tell, as when time is up.
    pub async fn has_object(&self, id: &str) -> Result<bool, RenderError> {
        let output = self.local_invocation(&["cat-file", "-e", id])?.run(&self.fetch.job).await?;
        match output.exit_code {
            0 => Ok(true),
            1 => Ok(false),
            _ => Err(local_error(&output.stderr)),
        }
    }

    /// Runs a command that contacts a remote. If the remote redirects, it runs once more with the new address.
    pub async fn run_remote(
        &self,
        command: &RemoteCommand<'_>,
        address: &Address,
    ) -> Result<RemoteOutput, RenderError> {
        let output = self.run_remote_once(command, address).await?;
        let address = address.clone();
        let ask_ourselves = || self.fetch.run_blocking(move |context| follow_redirects(context, &address));
        match output.result.as_ref().map_err(|error| error.kind) {
            Err(RemoteErrorKind::Redirected(_)) => self.run_remote_once(command, &ask_ourselves().await?).await,
            // Git does not show a `Retry-After`.
            Err(RemoteErrorKind::HttpStatus(429 | 503)) => match ask_ourselves().await {
                Err(error) if error.retry_after.is_some() => Err(error),
                _ => Ok(output),
            },
            _ => Ok(output),
        }
    }

    pub fn explain(&self, error: &RemoteError, address: &Address) -> RenderError {
        error.explain(address, Authentication::of(self.fetch.credential.git_authorization(address).as_deref()))
    }

    async fn run_remote_once(
        &self,
        command: &RemoteCommand<'_>,
        address: &Address,
    ) -> Result<RemoteOutput, RenderError> {
        let url = address.git_url();
        let mut invocation =
            invocation(self.repository, &[command.arguments, &["--", &url], command.operands].concat());
        let config = if address.scheme() == "ssh" {
            self.configure_ssh(&mut invocation, address)?
        } else {
            self.configure_http(&mut invocation, address).await?
        };
        set_config(&mut invocation, &config);
        invocation.set_env("GIT_ALLOW_PROTOCOL", address.scheme());
        invocation.has_network = true;
        invocation.timeout = Some(self.fetch.time_left()?.min(command.timeout));
        // The extra byte lets a download that is too large show itself when the pack is counted.
        invocation.max_file_bytes = self.fetch.bytes_left() + 1;
        let output = invocation.run(&self.fetch.job).await.map_err(|error| error.context(address))?;
        let result =
            if output.is_success() { Ok(output.stdout) } else { Err(RemoteError::new(output.stderr, address)) };
        Ok(RemoteOutput { address: address.clone(), result })
    }

    fn configure_ssh(&self, invocation: &mut Invocation, address: &Address) -> Result<ExtraConfig, RenderError> {
        invocation.helper = Some("ssh");
        for name in ["identity", "known_hosts"] {
            let Some(content) = self.fetch.credential.entry(name) else {
                return Err(RenderError::permanent(format!("{address} is over SSH, which needs {name} in secretRef")));
            };
            invocation.home_files.push((name, format!("{content}\n").into()));
        }
        Ok(vec![
            ("core.sshCommand", format!("{SSH_COMMAND} -o ConnectTimeout={}", self.silence_seconds())),
            ("ssh.variant", "ssh".to_owned()),
        ])
    }

    /// Git makes its own connections, so it is handed the proxy and the roots that our own client would use. It does not
    /// get the proxy variables, which its curl reads by other rules.
    async fn configure_http(&self, invocation: &mut Invocation, address: &Address) -> Result<ExtraConfig, RenderError> {
        let mut config = vec![("http.lowSpeedTime", self.silence_seconds().to_string())];
        if let Some(authorization) = self.fetch.credential.git_authorization(address) {
            config.push(("http.extraHeader", format!("Authorization: {authorization}")));
        }
        let origin = address.origin()?;
        let proxy = Proxy::from_environment(&origin)?;
        if let Some(proxy) = &proxy {
            config.push(("http.proxy", proxy.curl_url()));
        }
        if Route::needs_tls(&origin, proxy.as_ref()) {
            let pem = self.fetch.run_blocking(|context| Ok(context.private_roots()?.with_defaults()?.to_pem())).await?;
            invocation.home_files.push((ROOTS_FILE, pem.into()));
            config.push(("http.sslCAInfo", ROOTS_FILE.to_owned()));
            config.push(("http.proxySSLCAInfo", ROOTS_FILE.to_owned()));
        }
        Ok(config)
    }

    fn silence_seconds(&self) -> u64 {
        self.fetch.limits.silence_timeout().as_secs().max(1)
    }

    pub fn local_invocation(&self, arguments: &[&str]) -> Result<Invocation, RenderError> {
        let invocation = local_invocation(self.repository, arguments, self.fetch.limits);
        Ok(Invocation { timeout: Some(self.fetch.time_left()?), ..invocation })
    }
}

/// Returns a run of git without the network, which may write to the repository.
pub fn local_invocation(repository: Option<&Path>, arguments: &[&str], limits: Limits) -> Invocation {
    let mut invocation = invocation(repository, arguments);
    set_config(&mut invocation, &[]);
    invocation.max_file_bytes = limits.unpacked_bytes;
    invocation
}

fn invocation(repository: Option<&Path>, arguments: &[&str]) -> Invocation {
    let mut invocation = Invocation::new("git", arguments);
    for name in ["GIT_CONFIG_NOSYSTEM", "GIT_ATTR_NOSYSTEM", "GIT_NO_REPLACE_OBJECTS"] {
        invocation.set_env(name, "1");
    }
    invocation.set_env("GIT_TERMINAL_PROMPT", "0");
    invocation.set_env("GIT_DEFAULT_REF_FORMAT", "files");
    // Without `GIT_DIR`, git would look for a repository above its folder.
    invocation.set_env("GIT_DIR", repository.unwrap_or(Path::new("none")));
    invocation.writable_paths.extend(repository.map(Path::to_owned));
    invocation
}

/// Passes [`BASE_CONFIG`] and the extra configuration through git's environment.
fn set_config(invocation: &mut Invocation, extra: &[(&str, String)]) {
    let extra_pairs = extra.iter().map(|(key, value)| (*key, value.as_str()));
    for (index, (key, value)) in BASE_CONFIG.into_iter().chain(extra_pairs).enumerate() {
        invocation.set_env(&format!("GIT_CONFIG_KEY_{index}"), key);
        invocation.set_env(&format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    invocation.set_env("GIT_CONFIG_COUNT", (BASE_CONFIG.len() + extra.len()).to_string());
}

/// Returns where a repository has moved to, by sending the request that git sends first. It blocks.
fn follow_redirects(context: &FetchContext, address: &Address) -> Result<Address, RenderError> {
    let first = address.join(&format!(".{REFS_PATH}?service=git-upload-pack"))?;
    let headers =
        HeaderMap::from_iter([(HeaderName::from_static("git-protocol"), HeaderValue::from_static("version=2"))]);
    let authorization_for = |target: &Address| context.credential.git_authorization(target);
    let mut moved = HttpClient::new(context)?.send(&Method::GET, &first, &headers, authorization_for)?.address;
    let Some(path) = moved.url.path().strip_suffix(REFS_PATH).map(str::to_owned) else {
        return Err(RenderError::permanent(format!("{address} redirects to {moved}, which is no Git repository")));
    };
    moved.url.set_path(&path);
    moved.url.set_query(None);
    context.access.check(&moved)?;
    Ok(moved)
}
