//! The renderer alone, asked over its socket, against real servers on loopback.

mod charts;
mod confinement;
mod downloads;
mod git;
mod guards;
mod image;
mod kustomize;
mod registries;
mod sops;

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{Process, Remotes, Scratch, eventually, items, run, text};

const CANARY: &str = "canary-5520917";

static REMOTES: LazyLock<Remotes> = LazyLock::new(Remotes::start);
static RENDERER: LazyLock<Renderer> = LazyLock::new(|| Renderer::start(&[]));

struct Renderer {
    socket: PathBuf,
    process: Process,
    scratch: Scratch,
}

impl Renderer {
    fn start(flags: &[&str]) -> Self {
        Self::start_with(Command::new(crate::BINARY).env("PATH", Remotes::path()), flags)
    }

    fn start_with(command: &mut Command, flags: &[&str]) -> Self {
        let scratch = Scratch::new("renderer");
        let socket = scratch.path().join("socket");
        command.arg("renderer").arg("--socket").arg(&socket).arg("--cache").arg(scratch.path().join("cache"));
        let process = Process::spawn(command.args(flags).env("NO_PROXY", "*"), scratch.path().join("log"));
        eventually("the renderer listens", || UnixStream::connect(&socket).is_ok());
        Self { socket, process, scratch }
    }

    fn send(&self, request: Value) -> UnixStream {
        let mut stream = UnixStream::connect(&self.socket).unwrap();
        stream.write_all(format!("{request}\n").as_bytes()).unwrap();
        stream
    }

    fn ask(&self, request: Value) -> Result<Value, Failure> {
        let mut answer = String::new();
        self.send(request).read_to_string(&mut answer).unwrap();
        serde_json::from_str::<Result<Value, Value>>(&answer).unwrap().map_err(Failure)
    }

    /// How many files of this name it keeps.
    fn cached(&self, name: &str) -> usize {
        let entries = walkdir::WalkDir::new(self.scratch.path()).into_iter().flatten();
        entries.filter(|entry| entry.file_name() == name).count()
    }
}

#[derive(Debug)]
struct Failure(Value);

/// An order of a tenant that may use all of [`REMOTES`].
#[derive(Clone)]
struct Source<'a> {
    renderer: &'a Renderer,
    order: Value,
}

fn source(location: Value) -> Source<'static> {
    // Each test is a tenant of its own.
    let namespace = format!("{:?}", std::thread::current().id()).to_lowercase().replace(['(', ')'], "");
    let prefixes = [&REMOTES.url, &REMOTES.secure_url];
    let order = json!({
        "remote": {"location": location, "credential": {}, "access": {"prefixes": prefixes, "is_trusted": false}},
        "path": "",
        "age_keys": [],
        "release": {
            "name": "shop", "namespace": namespace,
            "values": [], "has_secret_values": false, "kube_version": "", "api_versions": [],
        },
    });
    Source { renderer: &RENDERER, order }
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
    source(json!({"Chart": {"repository": repository, "name": "web", "version": version}}))
}

impl Source<'_> {
    fn on(self, renderer: &Renderer) -> Source<'_> {
        Source { renderer, order: self.order }
    }

    fn with(mut self, pointer: &str, value: Value) -> Self {
        *self.order.pointer_mut(pointer).unwrap() = value;
        self
    }

    fn path(self, path: &str) -> Self {
        self.with("/path", json!(path))
    }

    fn secret(self, entries: Value) -> Self {
        self.with("/remote/credential", entries)
    }

    fn within(self, prefixes: &[&str]) -> Self {
        self.with("/remote/access/prefixes", json!(prefixes))
    }

    fn look(&self) -> Result<Value, Failure> {
        self.renderer
            .ask(json!({"Look": {"tenant": self.order["release"]["namespace"], "remote": self.order["remote"]}}))
    }

    #[track_caller]
    fn revision(&self) -> String {
        text(&self.look().unwrap()["name"]).to_owned()
    }

    fn request(&self, revision: Value) -> Value {
        let mut order = self.order.clone();
        order["revision"] = revision;
        order["tenant"] = order["release"]["namespace"].clone();
        json!({"Render": order})
    }

    fn render(&self) -> Result<Value, Failure> {
        self.renderer.ask(self.request(self.look()?))
    }

    /// All of its manifests.
    #[track_caller]
    fn text(&self) -> String {
        items(&self.render().unwrap()["files"]).iter().map(|file| text(&file["text"])).collect()
    }

    /// It fails for good, with this in its message and no secret.
    #[track_caller]
    fn fails(&self, cause: &str) {
        self.render().expect_err(cause).is(cause, false);
    }

    #[track_caller]
    fn fails_for_now(&self, cause: &str) {
        self.render().expect_err(cause).is(cause, true);
    }
}

impl Failure {
    #[track_caller]
    fn is(&self, cause: &str, is_transient: bool) {
        let message = text(&self.0["message"]);
        assert!(message.contains(cause) && self.0["is_transient"] == is_transient, "{cause:?} is not {self:?}");
        assert!(!message.contains(CANARY) && !message.contains(Remotes::PASSWORD), "{message}");
    }
}

fn login() -> Value {
    json!({"username": Remotes::USERNAME, "password": Remotes::PASSWORD})
}

fn map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

fn chart_file(name: &str, version: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: {version}\n")
}

/// Runs a pinned program in a folder, as a user would.
#[track_caller]
fn by_hand(folder: &Path, program: &str, arguments: &[&str]) -> String {
    run(REMOTES.program(program).args(arguments).current_dir(folder), "").success()
}

#[track_caller]
fn tar(folder: &Path, arguments: &[&str]) {
    run(Command::new("tar").args(arguments).current_dir(folder), "").success();
}

fn link(folder: &Path, name: &str, target: impl AsRef<Path>) {
    std::os::unix::fs::symlink(target, folder.join(name)).unwrap();
}

fn requests_under(prefix: &str) -> Vec<testbed::Asked> {
    REMOTES.requests().into_iter().filter(|asked| asked.path.starts_with(prefix)).collect()
}

/// Redirects all that is under one path to a URL.
fn redirect(from: &'static str, to: String) {
    REMOTES.route(move |asked| {
        let target = format!("{to}{}?{}", asked.path.strip_prefix(from)?, asked.query);
        Some(testbed::Answer::new(302, "").with("Location", &target))
    });
}
