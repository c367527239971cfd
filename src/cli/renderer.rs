//! `desiredconfig renderer`: fetches and renders remote sources for the operator.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{builder::RangedU64ValueParser, value_parser};
use desiredconfig_render::{Limits, Server};

use super::{arguments, shutdown};
use crate::telemetry::logs;

const DEFAULT: Limits = Limits::DEFAULT;
const MIB: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Where to listen for the operator
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// Where to keep checkouts [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// How many programs render at once. One namespace gets at most half, and eight times as many may fetch
    #[arg(long, value_name = "N", default_value_t = DEFAULT.concurrency as u16, value_parser = value_parser!(u16).range(2..=256))]
    concurrency: u16,
    /// The largest download for one source
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT.download_bytes / MIB, value_parser = positive_number())]
    max_download_mib: u64,
    /// The largest size of one source, unpacked
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT.unpacked_bytes / MIB, value_parser = positive_number())]
    max_unpacked_mib: u64,
    /// The most files and folders in one source
    #[arg(long, value_name = "N", default_value_t = DEFAULT.files, value_parser = positive_number())]
    max_files: u64,
    /// The largest size of one source's manifests
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT.output_bytes / MIB, value_parser = positive_number())]
    max_output_mib: u64,
    /// The most memory for one program
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT.memory_bytes / MIB, value_parser = positive_number())]
    max_memory_mib: u64,
    /// The size above which the least recently used checkouts are removed
    #[arg(long, value_name = "MIB", default_value_t = DEFAULT.cache_bytes / MIB, value_parser = positive_number())]
    max_cache_mib: u64,
    /// The longest time for one fetch [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = arguments::duration)]
    fetch_timeout: Option<Duration>,
    /// The longest time for one run of helm, kustomize or sops [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = arguments::duration)]
    render_timeout: Option<Duration>,
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: logs::LogFormat,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

fn positive_number() -> RangedU64ValueParser {
    value_parser!(u64).range(1..=1 << 32)
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    logs::init(args.log_format, args.log_level);
    let limits = Limits {
        concurrency: args.concurrency.into(),
        download_bytes: args.max_download_mib * MIB,
        unpacked_bytes: args.max_unpacked_mib * MIB,
        files: args.max_files,
        output_bytes: args.max_output_mib * MIB,
        memory_bytes: args.max_memory_mib * MIB,
        cache_bytes: args.max_cache_mib * MIB,
        fetch_timeout: args.fetch_timeout.unwrap_or(DEFAULT.fetch_timeout),
        render_timeout: args.render_timeout.unwrap_or(DEFAULT.render_timeout),
    };
    let shutdown = shutdown::on_signal()?;
    let server = Server::bind(&args.socket, args.cache.as_deref(), limits)?;
    tracing::info!(socket = %args.socket.display(), "the renderer is listening");
    server.serve(shutdown).await;
    Ok(ExitCode::SUCCESS)
}
