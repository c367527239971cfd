//! History, rollbacks and hooks.

mod delete_hooks;
mod helm;
mod history;
mod hook_events;
mod hook_runs;
mod hooks;
mod rollback;

use testbed::{Config, Output, items, text};

/// A command about the config.
fn run(config: &Config, command: &str, flags: &[&str]) -> Output {
    config.operator.cli(&[&[command, &config.name, "-n", &config.namespace], flags].concat(), "")
}

/// Newest first, such as `2 Failed, 1 Ready`.
fn outcomes(config: &Config) -> String {
    let status = config.status();
    let told = items(&status["history"]).iter().map(|it| format!("{} {}", it["revision"], text(&it["outcome"])));
    told.collect::<Vec<_>>().join(", ")
}

fn copies(config: &Config) -> Vec<String> {
    let names =
        config.kubectl(&["get", "controllerrevisions,secrets", "-l", "desiredconfig.dev/revision", "-o", "name"]);
    names.lines().map(str::to_owned).collect()
}
