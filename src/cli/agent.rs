//! `desiredconfig agent`: edits one node's static pods.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use super::{arguments, connection::Connection, shutdown};
use crate::{
    agent::{Agent, AgentClient, AgentOptions},
    telemetry::logs,
};

#[derive(clap::Args)]
pub struct Args {
    /// The name of this node
    #[arg(long, value_name = "NAME", value_parser = arguments::name)]
    node: String,
    /// The kubelet's folder of static pods, such as /etc/kubernetes/manifests
    #[arg(long, value_name = "DIR")]
    manifests: PathBuf,
    /// Where to keep what undoes each change. It must outlast a reboot
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// Put the earlier file back if the changed pod is not Ready by then
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = arguments::duration)]
    recover_after: Duration,
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: logs::LogFormat,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let Args { node, manifests, state, recover_after, log_format, log_level } = args;
    logs::init(log_format, log_level);
    let shutdown = shutdown::on_signal()?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), node, "starting");
    let mut agent = Agent::open(AgentOptions { node, manifests, state, recover_after })?;
    let work = async {
        match connection.access().await.and_then(AgentClient::new) {
            Ok(link) => {
                agent.run(&link).await;
                Ok(())
            }
            Err(error) => {
                // A change that is on trial must be undone in time even without a connection to the cluster.
                agent.restore_offline().await;
                Err(error)
            }
        }
    };
    tokio::select! {
        result = work => result?,
        () = shutdown => {}
    }
    Ok(ExitCode::SUCCESS)
}
