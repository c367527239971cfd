//! The agent's main loop.

use std::{
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use desiredconfig_core::plan::static_pods::{AgentAction, AgentStatus, Board, Trial, TrialPhase, next_agent_action};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    atomic_write,
    client::{AgentClient, BoardWrite},
    folder::ManifestFolder,
    orders::{self, Prepared},
    state::StateStore,
    trials::{self, PhaseTimer},
};

/// The time between polls while there is work.
const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(300);
/// The time between polls after an error.
const ERROR_POLL_INTERVAL: Duration = Duration::from_millis(900);
/// The time between polls otherwise, in case the watch has stopped delivering events.
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(60);
/// How long a request may take during a trial. A server that hangs must not delay a restore.
const TRIAL_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

/// The flags of `desiredconfig agent`.
pub struct AgentOptions {
    pub node: String,
    /// The kubelet's folder of static pods.
    pub manifests: PathBuf,
    /// The folder for the agent's own state.
    pub state: PathBuf,
    /// How long a changed pod has to become Ready.
    pub recover_after: Duration,
}

/// The agent of one node.
pub struct Agent {
    node: String,
    folder: ManifestFolder,
    store: StateStore,
    timer: PhaseTimer,
    /// The order that was last seen on the board.
    order_id: Option<String>,
    order_first_seen: Instant,
}

/// Whether the agent has work that makes it poll again soon.
enum Activity {
    Busy,
    Idle,
}

impl Agent {
    /// Checks both folders, and reads the state. It makes no request.
    pub fn open(options: AgentOptions) -> anyhow::Result<Self> {
        let AgentOptions { node, manifests, state, recover_after } = options;
        let manifests = manifests.canonicalize().with_context(|| format!("cannot open {}", manifests.display()))?;
        ensure!(manifests.is_dir(), "--manifests must be the kubelet's folder, and {} is a file", manifests.display());
        let must_be_outside = "--state must be outside --manifests, where the kubelet reads everything";
        // The first check avoids creating the folder in the wrong place. Only the second one follows links.
        if let Ok(absolute) = std::path::absolute(&state) {
            ensure!(!absolute.starts_with(&manifests), must_be_outside);
        }
        fs::create_dir_all(&state).with_context(|| format!("cannot create {}", state.display()))?;
        ensure!(!state.canonicalize()?.starts_with(&manifests), must_be_outside);
        let store = StateStore::open(&state)?;
        atomic_write::remove_leftover(&manifests);
        Ok(Self {
            node,
            folder: ManifestFolder { path: manifests },
            store,
            timer: PhaseTimer::new(recover_after),
            order_id: None,
            order_first_seen: Instant::now(),
        })
    }

    /// Takes back a change that was under way, once its time is up. This is for an agent that has no credentials.
    pub async fn restore_offline(&mut self) {
        let needs_restore = |trial: &Trial| matches!(trial.phase, TrialPhase::Trying | TrialPhase::Restoring(_));
        while self.store.state.trial.as_ref().is_some_and(needs_restore) {
            trials::advance(&self.folder, &mut self.store, &mut self.timer, Err("the agent has no credentials"));
            sleep(BUSY_POLL_INTERVAL).await;
        }
    }

    /// Carries out the node's orders. It never returns.
    pub async fn run(&mut self, client: &AgentClient) {
        let wake = Arc::new(Notify::new());
        tokio::spawn(client.watch_board(&self.node, wake.clone()));
        let mut last_error = None;
        loop {
            let result = self.poll(client).await;
            let interval = match &result {
                Ok(Activity::Busy) => BUSY_POLL_INTERVAL,
                Ok(Activity::Idle) => IDLE_POLL_INTERVAL,
                Err(_) => ERROR_POLL_INTERVAL,
            };
            if let Err(error) = &result
                && last_error.as_ref() != Some(error)
            {
                tracing::warn!(error, "cannot talk to the operator");
            }
            last_error = result.err();
            tokio::select! {
                () = wake.notified() => {}
                () = sleep(interval) => {}
            }
        }
    }

    /// Advances the trial if there is one, and then acts on the board.
    async fn poll(&mut self, client: &AgentClient) -> Result<Activity, String> {
        let Some(trial) = &self.store.state.trial else { return self.poll_board(client).await };
        let mirror = with_trial_timeout(client.get_mirror_pod(&trial.key)).await;
        let observed = mirror.as_ref().map(Option::as_ref).map_err(String::as_str);
        trials::advance(&self.folder, &mut self.store, &mut self.timer, observed);
        // The trial has advanced even without the API server. The board needs that server.
        mirror?;
        if self.store.state.trial.is_some() {
            with_trial_timeout(self.poll_board(client)).await?;
        } else {
            self.poll_board(client).await?;
        }
        Ok(Activity::Busy)
    }

    /// Reads the board once, and does what it asks of this node.
    async fn poll_board(&mut self, client: &AgentClient) -> Result<Activity, String> {
        let Some(live_board) = client.get_board().await? else { return Ok(Activity::Idle) };
        let board = Board::read(&live_board)?;
        let order_id = board.order.as_ref().map(|order| order.id.clone());
        if self.order_id != order_id {
            self.order_id = order_id;
            self.order_first_seen = Instant::now();
        }
        let status = AgentStatus {
            node: &self.node,
            trial: self.store.state.trial.as_ref(),
            last_report: self.store.state.last_report.as_ref(),
            order_age: self.order_first_seen.elapsed(),
        };
        let report = match next_agent_action(&board, &status) {
            AgentAction::Register => {
                client.register(&live_board, &self.node).await?;
                return Ok(Activity::Busy);
            }
            AgentAction::Idle => return Ok(Activity::Idle),
            AgentAction::Report(report) => report,
            AgentAction::Start(order) => {
                let deadline = self.timer.deadline_from_now();
                match orders::prepare(client, &self.folder, &mut self.store, order, deadline).await? {
                    Prepared::Report(report) => report,
                    Prepared::Trial(trial) => {
                        self.report_and_start(client, &live_board, *trial).await?;
                        return Ok(Activity::Busy);
                    }
                }
            }
        };
        let is_on_board = board.report.as_ref() == Some(&report);
        if !is_on_board && client.write_report(&live_board, &report).await? == BoardWrite::Stale {
            return Ok(Activity::Busy);
        }
        Ok(if report.step.is_final() { Activity::Idle } else { Activity::Busy })
    }

    /// Starts the trial only if the board takes its report, which proves that the order has not been withdrawn.
    async fn report_and_start(
        &mut self,
        client: &AgentClient,
        live_board: &Value,
        mut trial: Trial,
    ) -> Result<(), String> {
        if client.write_report(live_board, &trial.report()).await? == BoardWrite::Written {
            trial.deadline = self.timer.restart();
            orders::start_trial(&self.folder, &mut self.store, &trial);
        }
        Ok(())
    }
}

async fn with_trial_timeout<T>(request: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    timeout(TRIAL_REQUEST_TIMEOUT, request).await.unwrap_or_else(|_| Err("the API server does not answer".to_owned()))
}
