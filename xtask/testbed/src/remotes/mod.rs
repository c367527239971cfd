//! Real remotes on loopback: a folder of files and Git repositories over HTTP and HTTPS, and an OCI registry.

mod age;
mod gpg;
mod ssh;
mod web;

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

pub use age::AgeKey;
pub use gpg::Keyring;
pub use ssh::{KeyPair, Sshd};
use web::WebServer;
pub use web::{WebRequest, WebResponse};

use crate::{Certificate, Process, TempFolder, eventually, free_port, http_get, run, tool};

/// One served folder. A path with `.git/` in it goes to `git http-backend`, and one that starts with `/private` needs
/// [`Remotes::USERNAME`] and [`Remotes::PASSWORD`].
pub struct Remotes {
    /// The server's URL, such as `http://127.0.0.1:4711`.
    pub url: String,
    /// The URL of the same folder over HTTPS, with the certificate in `ca`.
    pub secure_url: String,
    pub ca: String,
    web: Arc<WebServer>,
    registry: OnceLock<(String, Process)>,
    scratch: TempFolder,
}

impl Remotes {
    pub const USERNAME: &str = "reader";
    pub const PASSWORD: &str = "remote-password-8063";

    pub fn start() -> Self {
        Self::start_on(Ipv4Addr::LOCALHOST)
    }

    /// Listens on another address, for a caller in a network namespace of its own.
    /// The certificate is still that of loopback.
    pub fn start_on(address: Ipv4Addr) -> Self {
        let scratch = TempFolder::new("remotes");
        let certificate = Certificate::new(&[]);
        let web = WebServer::new(scratch.path().join("served"), Self::USERNAME, Self::PASSWORD);
        let url = format!("http://{}", web.listen(address, None));
        let secure_url = format!("https://{}", web.listen(address, Some(certificate.server_config())));
        Self { url, secure_url, ca: certificate.pem, web, registry: OnceLock::new(), scratch }
    }

    /// Returns a value for `PATH` with the pinned helm, kustomize, sops, ssh, gpg and cosign, and this machine's git.
    pub fn search_path() -> OsString {
        let pinned = ["helm", "kustomize", "sops", "ssh", "gpg", "cosign"].map(|name| tool(name).with_file_name(""));
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        std::env::join_paths(pinned.into_iter().chain(std::env::split_paths(&inherited))).expect("no path has a colon")
    }

    /// Serves the same folder with another certificate, and returns that server's URL.
    pub fn serve_with(&self, certificate: &Certificate) -> String {
        format!("https://{}", self.web.listen(Ipv4Addr::LOCALHOST, Some(certificate.server_config())))
    }

    /// Returns the served folder.
    pub fn root(&self) -> &Path {
        &self.web.root
    }

    /// Writes files that are served at `{url}/{folder}/{name}`, and returns the folder.
    pub fn write(&self, folder: &str, files: &[(&str, &str)]) -> PathBuf {
        for (name, text) in files {
            self.scratch.write(&format!("served/{folder}/{name}"), text);
        }
        let folder = self.root().join(folder);
        std::fs::create_dir_all(&folder).expect("the folder can be made");
        folder
    }

    /// Commits these files, and any other change in the folder `{name}.git`, to the repository at `{url}/{name}.git`.
    /// Its first branch is `main`. Returns the commit.
    #[track_caller]
    pub fn commit(&self, name: &str, files: &[(&str, &str)]) -> String {
        if !self.write(&format!("{name}.git"), files).join(".git").exists() {
            self.git(name, &["init", "--initial-branch=main"]);
        }
        self.git(name, &["add", "--all"]);
        self.git(name, &["commit", "--allow-empty", "--message=change"]);
        self.git(name, &["rev-parse", "HEAD"])
    }

    /// Runs git in that repository, such as `tag v1.0.0` or `rm a.yaml`, and returns what it printed.
    #[track_caller]
    pub fn git(&self, name: &str, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        run(git.current_dir(self.root().join(format!("{name}.git"))), "").success().trim().to_owned()
    }

    /// Packages a chart into the repository at `{url}/{repository}`, and renews its index. Returns the package.
    #[track_caller]
    pub fn publish_chart(&self, repository: &str, files: &[(&str, &str)]) -> PathBuf {
        let source = TempFolder::new("chart");
        let folder = self.write(repository, &[]);
        for (name, text) in files {
            source.write(name, text);
        }
        let printed = run(self.program("helm").arg("package").arg(source.path()).current_dir(&folder), "").success();
        run(self.program("helm").args(["repo", "index", "."]).current_dir(&folder), "").success();
        folder.join(printed.trim().rsplit('/').next().expect("Helm names the package"))
    }

    /// Returns a command for a pinned program, such as `oras`, that does not see the user's own settings.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(tool(name));
        command.env_clear().env("HOME", self.scratch.path().join("home"));
        command
    }

    /// Returns the address of a registry that speaks plain HTTP, such as `127.0.0.1:4712`. It starts on first use.
    pub fn registry(&self) -> &str {
        let start = || {
            let port = free_port();
            let address = format!("127.0.0.1:{port}");
            let mut crane = self.program("crane");
            crane.args(["registry", "serve", "--address", &address]);
            let process = Process::spawn(&mut crane, self.scratch.path().join("registry.log"));
            eventually("the registry answers", || http_get(port, "/v2/").is_some());
            (address, process)
        };
        &self.registry.get_or_init(start).0
    }

    /// While it is down, every path that starts with `/{name}` is answered with 503.
    pub fn set_down(&self, name: &str, is_down: bool) {
        let mut down = self.web.down.lock();
        down.retain(|prefix| prefix != name);
        if is_down {
            down.push(name.to_owned());
        }
    }

    /// Answers the requests for which `route` has an answer. The latest route comes first.
    pub fn route(&self, route: impl Fn(&WebRequest) -> Option<WebResponse> + Send + Sync + 'static) {
        self.web.routes.lock().push(Arc::new(route));
    }

    /// Returns every request so far.
    pub fn requests(&self) -> Vec<WebRequest> {
        self.web.requests.lock().clone()
    }

    /// Counts how often a client has asked that repository for objects, and not only for its references.
    pub fn fetch_count(&self, name: &str) -> usize {
        let path = format!("/{name}.git/git-upload-pack");
        let is_fetch =
            |request: &&WebRequest| request.path == path && request.body.windows(5).any(|part| part == b"want ");
        self.web.requests.lock().iter().filter(is_fetch).count()
    }
}
