//! Configs that follow real remotes. `render` has the tests of fetching and rendering themselves.

mod access;
mod approval;
mod charts;
mod check;
mod commands;
mod copies;
mod costs;
mod example;
mod fixtures;
mod following;
mod last_good;
mod lookups;
mod moves;
mod moving;
mod namespace;
mod releases;
mod secrecy;
mod shared_operator;
mod values;
mod variables;

use std::{process::Command, sync::LazyLock};

use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator, OperatorBuilder, Output, Remotes, run};

use self::shared_operator::operator;
use crate::{BINARY, objects::config_map};

static REMOTES: LazyLock<Remotes> = LazyLock::new(Remotes::start);

fn prefix() -> String {
    format!("{}/", REMOTES.url)
}

fn builder(cluster: &Cluster) -> OperatorBuilder {
    let path = Remotes::search_path().into_string().unwrap();
    Operator::builder(cluster, BINARY).env("PATH", &path).flags(&["--allow-source", &prefix()])
}

fn git(repository: &str, path: &str) -> Value {
    json!({"git": {"url": format!("{}{repository}.git", prefix()), "branch": "main"}, "path": path, "interval": "1s"})
}

/// Commits a [`config_map`] for each `(path, value)`, named after its file.
fn commit(repository: &str, maps: &[(&str, &str)]) -> String {
    let file = |(path, value): &(&str, &str)| {
        (format!("{path}.yaml"), config_map(path.rsplit('/').next().unwrap(), value).to_string())
    };
    let files: Vec<_> = maps.iter().map(file).collect();
    REMOTES.commit(repository, &files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>())
}

fn value(config: &Config, name: &str) -> Value {
    config.live("v1", &format!("configmaps/{name}"))["data"]["key"].take()
}

#[track_caller]
fn wait_ready_at(config: &Config, revision: &str) -> Value {
    config.wait(&format!("it is Ready at {revision}"), |status| {
        let is_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
        status["observedSources"][0]["revision"] == revision
            && testbed::items(&status["conditions"]).iter().any(is_ready)
    })
}

/// With the pinned programs and the binary on `PATH`.
fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let own = std::path::Path::new(BINARY).with_file_name("");
    let path = std::env::join_paths([own].into_iter().chain(std::env::split_paths(&Remotes::search_path()))).unwrap();
    let mut command = operator().cluster().command(program);
    command.env("PATH", path);
    command
}

fn cli(config: &Config, args: &[&str], stdin: &str) -> Output {
    run(command(BINARY).args(args).args(["-n", &config.namespace]), stdin)
}
