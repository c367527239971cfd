//! `desiredconfig agent`: edits one node's static pods.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use super::{arguments, connection::Connection, shutdown};
use crate::{
    agent::{Agent, AgentClient, AgentOptions, stand_by},
    telemetry::logs,
};

#[derive(clap::Args)]
pub struct Args {
    /// The name of this node
    #[arg(long, value_name = "NAME", value_parser = arguments::name, required_unless_present = "standby")]
    node: Option<String>,
    /// The kubelet's folder of static pods, such as /etc/kubernetes/manifests
    #[arg(long, value_name = "DIR")]
    manifests: PathBuf,
    /// Where to keep what undoes each change. It must outlast a reboot
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// Put the earlier file back if the changed pod is not Ready by then
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = arguments::duration)]
    recover_after: Duration,
    /// A static pod that runs `agent --standby`. It is put into --manifests while a change is on trial
    #[arg(long, value_name = "JSON")]
    standby_pod: Option<String>,
    /// Only put the earlier file back if no agent runs to do so, as after a reboot. Makes no request
    #[arg(long, conflicts_with_all = ["node", "standby_pod"])]
    standby: bool,
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: logs::LogFormat,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let Args { node, manifests, state, recover_after, standby_pod, standby, log_format, log_level } = args;
    logs::init(log_format, log_level);
    let shutdown = shutdown::on_signal()?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), node, standby, "starting");
    let Some(node) = node else {
        tokio::select! {
            () = stand_by(&manifests, &state, recover_after) => {}
            () = shutdown => {}
        }
        return Ok(ExitCode::SUCCESS);
    };
    let mut agent = Agent::open(AgentOptions { node, manifests, state, recover_after, standby_pod })?;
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
