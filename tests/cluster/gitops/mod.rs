//! Bundles of real size, their sources, and the commands and tools around them.

mod approve;
mod argocd;
mod commands;
mod pack;
mod renderers;
mod sets;
mod sources;

use serde_json::{Value, json};
use testbed::{Config, Output};

use crate::objects::config_map;

fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"key": value}})
}

/// Text that gzip shrinks by only a quarter.
fn noise(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|_| random.alphanumeric()).collect()
}

fn stream(manifests: &[Value]) -> String {
    manifests.iter().map(|manifest| format!("{manifest}\n")).collect()
}

/// Runs a subcommand on this config.
fn cli(config: &Config, subcommand: &str, flags: &[&str], stdin: &str) -> Output {
    config.operator.cli(&[&[subcommand, &config.name, "-n", &config.namespace], flags].concat(), stdin)
}

fn packed(config: &Config, manifests: &str) -> String {
    cli(config, "pack", &["-f", "-"], manifests).success()
}

fn wait(config: &Config) -> Output {
    cli(config, "status", &["--wait", "--timeout", "5m"], "")
}

/// The value in a live [`config_map`].
fn value(config: &Config, name: &str) -> Value {
    config.live("v1", &format!("configmaps/{name}"))["data"]["key"].take()
}
