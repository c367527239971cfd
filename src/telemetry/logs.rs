//! Logs on standard error.

use std::io::IsTerminal;

use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Only this crate logs: libraries may print the bodies of requests, and so Secrets.
pub fn init(format: Format, level: Level) {
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level).with_default(LevelFilter::OFF);
    let layer = fmt::layer().with_writer(std::io::stderr).with_target(false);
    let registry = tracing_subscriber::registry().with(own);
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    match format {
        Format::Text => registry.with(layer.with_ansi(colour)).init(),
        Format::Json => registry.with(layer.json().flatten_event(true)).init(),
    }
}
