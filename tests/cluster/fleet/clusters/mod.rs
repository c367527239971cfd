//! `spec.cluster`, on two real control planes. Most tests have the bare one as their home, and the shared one as the other.

mod credentials;
mod objects;
mod outages;
mod owners;

use testbed::{Config, Output};

/// Runs a command about the config.
fn run(config: &Config, command: &str, flags: &[&str]) -> Output {
    config.operator.cli(&[&[command, &config.name, "-n", &config.namespace], flags].concat(), "")
}

#[track_caller]
fn wait_stalled(config: &Config, reason: &str, words: &str) {
    assert_eq!(config.wait_condition("Stalled", "True", words)["reason"], reason);
}
