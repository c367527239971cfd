//! Logs on standard error.

use std::{
    io::{IsTerminal, Write},
    sync::OnceLock,
};

use serde_json::Value;
use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Set if the format is JSON.
static JSON_LEVEL: OnceLock<Level> = OnceLock::new();

/// Only this crate logs: libraries may print the bodies of requests, and so Secrets.
pub fn init(format: Format, level: Level) {
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level).with_default(LevelFilter::OFF);
    let layer = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let registry = tracing_subscriber::registry().with(own);
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    match format {
        Format::Text => registry.with(layer.with_ansi(colour)).init(),
        Format::Json => {
            JSON_LEVEL.get_or_init(|| level);
            registry.with(layer.json().flatten_event(true)).init();
        }
    }
}

pub fn is_json() -> bool {
    JSON_LEVEL.get().is_some()
}

/// A JSON line whose fields may be objects and lists, which tracing would turn into strings.
pub fn nested(level: Level, message: &str, mut fields: Value) {
    if JSON_LEVEL.get().is_some_and(|most| level <= *most) {
        fields["timestamp"] = format!("{:.6}", jiff::Timestamp::now()).into();
        fields["level"] = level.as_str().into();
        fields["message"] = message.into();
        let _ = std::io::stderr().write_all(format!("{fields}\n").as_bytes());
    }
}
