//! The renderer alone, asked over its socket, against real servers on loopback.

mod charts;
mod confinement;
mod cosign;
mod costs;
mod downloads;
mod git;
mod guards;
mod image;
mod kustomize;
mod network;
mod registries;
mod signatures;
mod sops;

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{Process, Remotes, TempFolder, eventually, items, run, text};

/// This stands for a secret, or for content that must stay out of reach. No error may show it.
const CANARY: &str = "canary-5520917";

static REMOTES: LazyLock<Remotes> = LazyLock::new(Remotes::start);
static RENDERER: LazyLock<Renderer> = LazyLock::new(|| Renderer::start(&[]));

struct Renderer {
    socket: PathBuf,
    process: Process,
    scratch: TempFolder,
}

impl Renderer {
    fn start(flags: &[&str]) -> Self {
        Self::start_with(Command::new(crate::BINARY).env("PATH", Remotes::search_path()), flags)
    }

    fn start_with(command: &mut Command, flags: &[&str]) -> Self {
        let scratch = TempFolder::new("renderer");
        let socket = scratch.path().join("socket");
        command.arg("renderer").arg("--socket").arg(&socket).arg("--cache").arg(scratch.path().join("cache"));
        let process = Process::spawn(command.args(flags), scratch.path().join("log"));
        eventually("the renderer listens", || UnixStream::connect(&socket).is_ok());
        Self { socket, process, scratch }
    }

    fn send(&self, request: Value) -> UnixStream {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        stream.write_all(format!("{request}\n").as_bytes()).unwrap();
        stream
    }

    fn call(&self, request: Value) -> Result<Value, RenderError> {
        let mut answer = String::new();
        self.send(request).read_to_string(&mut answer).unwrap();
        serde_json::from_str::<Result<Value, Value>>(&answer).unwrap().map_err(RenderError)
    }

    /// Counts the files of this name in the renderer's folder. Files that vanish during the walk are not counted.
    fn count_files(&self, name: &str) -> usize {
        let entries = walkdir::WalkDir::new(self.scratch.path()).into_iter().flatten();
        entries.filter(|entry| entry.file_name() == name).count()
    }
}

#[derive(Debug)]
struct RenderError(Value);

/// A render request from a tenant that may use all of [`REMOTES`]. Its methods change the request or send it.
#[derive(Clone)]
struct Source<'a> {
    renderer: &'a Renderer,
    request: Value,
}

fn source(location: Value) -> Source<'static> {
    // Each test is a tenant of its own.
    let namespace = format!("{:?}", std::thread::current().id()).to_lowercase().replace(['(', ')'], "");
    let prefixes = [&REMOTES.url, &REMOTES.secure_url];
    let request = json!({
        "remote": {"location": location, "credential": {}, "access": {"prefixes": prefixes, "is_trusted": false}},
        "path": "",
        "options": {"task": "Build", "age_keys": [], "directory": null, "kustomize": null, "resolved": []},
        "signers": null,
        "release": {
            "name": "shop", "namespace": namespace,
            "values": [], "has_secret_values": false, "kube_version": "", "api_versions": [],
        },
    });
    Source { renderer: &RENDERER, request }
}

fn git_at(url: &str, at: Value) -> Source<'static> {
    source(json!({"Git": {"url": url, "at": at}}))
}

fn git(name: &str) -> Source<'static> {
    git_at(&format!("{}/{name}.git", REMOTES.url), json!("Head"))
}

fn url(path: &str) -> Source<'static> {
    source(json!({"Url": {"url": format!("{}/{path}", REMOTES.url)}}))
}

fn chart(repository: &str, version: Option<&str>) -> Source<'static> {
    source(
        json!({"Chart": {"repository": repository, "name": "web", "version": version, "ignores_index_digest": false}}),
    )
}

impl Source<'_> {
    fn on(self, renderer: &Renderer) -> Source<'_> {
        Source { renderer, request: self.request }
    }

    fn with(mut self, pointer: &str, value: Value) -> Self {
        *self.request.pointer_mut(pointer).unwrap() = value;
        self
    }

    fn path(self, path: &str) -> Self {
        self.with("/path", json!(path))
    }

    fn secret(self, entries: Value) -> Self {
        self.with("/remote/credential", entries)
    }

    fn signed_by(self, entries: Value) -> Self {
        self.with("/signers", entries)
    }

    fn allow_only(self, prefixes: &[&str]) -> Self {
        self.with("/remote/access/prefixes", json!(prefixes))
    }

    fn resolve(&self) -> Result<Value, RenderError> {
        self.renderer.call(self.resolve_request())
    }

    fn resolve_request(&self) -> Value {
        json!({"Look": {"tenant": self.request["release"]["namespace"], "remote": self.request["remote"]}})
    }

    #[track_caller]
    fn revision(&self) -> String {
        text(&self.resolve().unwrap()["name"]).to_owned()
    }

    fn render_request(&self, revision: Value) -> Value {
        let mut request = self.request.clone();
        request["revision"] = revision;
        request["tenant"] = request["release"]["namespace"].clone();
        json!({"Render": request})
    }

    fn render(&self) -> Result<Value, RenderError> {
        self.renderer.call(self.render_request(self.resolve()?))
    }

    /// Returns the texts of all rendered files, joined.
    #[track_caller]
    fn text(&self) -> String {
        items(&self.render().unwrap()["files"]).iter().map(|file| text(&file["text"])).collect()
    }

    /// Asserts that the render fails permanently, with this cause and no secret in its message.
    #[track_caller]
    fn fails(&self, cause: &str) {
        self.render().expect_err(cause).assert_permanent(cause);
    }

    #[track_caller]
    fn fails_transiently(&self, cause: &str) {
        let error = self.render().expect_err(cause);
        error.assert_cause(cause);
        assert_eq!(error.0["is_transient"], true, "{error:?}");
    }
}

impl RenderError {
    #[track_caller]
    fn assert_permanent(&self, cause: &str) {
        self.assert_cause(cause);
        assert_eq!(self.0["is_transient"], false, "{self:?}");
    }

    #[track_caller]
    fn assert_cause(&self, cause: &str) {
        let message = text(&self.0["message"]);
        assert!(message.contains(cause), "{cause:?} is not in {self:?}");
        assert!(!message.contains(CANARY) && !message.contains(Remotes::PASSWORD), "{message}");
    }
}

fn login() -> Value {
    json!({"username": Remotes::USERNAME, "password": Remotes::PASSWORD})
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn chart_file(name: &str, version: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: {version}\n")
}

/// Runs a pinned program in a folder, as a user would.
#[track_caller]
fn run_directly(folder: &Path, program: &str, arguments: &[&str]) -> String {
    run(REMOTES.program(program).args(arguments).current_dir(folder), "").success()
}

#[track_caller]
fn tar(folder: &Path, arguments: &[&str]) {
    run(Command::new("tar").args(arguments).current_dir(folder), "").success();
}

fn link(folder: &Path, name: &str, target: impl AsRef<Path>) {
    std::os::unix::fs::symlink(target, folder.join(name)).unwrap();
}

fn requests_under(prefix: &str) -> Vec<testbed::WebRequest> {
    REMOTES.requests().into_iter().filter(|request| request.path.starts_with(prefix)).collect()
}

/// Redirects every request under the path `from` to the same place under the URL `to`.
fn redirect(from: &'static str, to: String) {
    REMOTES.route(move |request| {
        let target = format!("{to}{}?{}", request.path.strip_prefix(from)?, request.query);
        Some(testbed::WebResponse::new(302, "").with_header("Location", &target))
    });
}
