//! Writes logs to standard error.

use std::{
    io::{IsTerminal, Write},
    sync::OnceLock,
};

use serde_json::Value;
use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// The value of `--log-format`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// The most verbose level that is logged. It is set only if the format is JSON.
static JSON_MAX_LEVEL: OnceLock<Level> = OnceLock::new();

/// Sets up logging. Libraries are silenced, because they may print the bodies of requests, which can hold Secrets.
pub fn init(format: LogFormat, level: Level) {
    let this_crate_only = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level).with_default(LevelFilter::OFF);
    let layer = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let registry = tracing_subscriber::registry().with(this_crate_only);
    let use_colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    match format {
        LogFormat::Text => registry.with(layer.with_ansi(use_colour)).init(),
        LogFormat::Json => {
            JSON_MAX_LEVEL.get_or_init(|| level);
            registry.with(layer.json().flatten_event(true)).init();
        }
    }
}

/// Returns whether logs are written as JSON.
pub fn is_json() -> bool {
    JSON_MAX_LEVEL.get().is_some()
}

/// Writes a JSON log line whose fields may be maps and lists, which `tracing` would turn into strings. It does nothing
/// if the format is text.
pub fn log_nested_json(level: Level, message: &str, mut fields: Value) {
    let is_enabled = JSON_MAX_LEVEL.get().is_some_and(|max_level| level <= *max_level);
    if !is_enabled {
        return;
    }
    fields["timestamp"] = format!("{:.6}", jiff::Timestamp::now()).into();
    fields["level"] = level.as_str().into();
    fields["message"] = message.into();
    // If standard error can't be written, there is nowhere to report that.
    let _ = std::io::stderr().write_all(format!("{fields}\n").as_bytes());
}
