//! The agent's main loop.

use std::{
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use desiredconfig_core::plan::static_pods::{
    AgentAction, AgentStatus, Board, PodFile, PodState, Trial, enforced_files, next_agent_action,
};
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
    repairs, standby,
    state::StateStore,
    trials::{self, PhaseTimer},
};

/// The time between polls while there is work.
const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(300);
/// The time between polls after an error.
const ERROR_POLL_INTERVAL: Duration = Duration::from_millis(900);
/// The time between polls otherwise, in case the watch has stopped delivering events.
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(60);
/// The time between two checks of the files that have changes.
const FILE_POLL_INTERVAL: Duration = Duration::from_secs(2);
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
    /// The manifest of the [standby](standby), for an agent that is not itself started after a reboot.
    pub standby_pod: Option<String>,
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
    /// Since when every poll has failed.
    failing_since: Option<Instant>,
}

/// Whether the agent has work that makes it poll again soon.
enum Activity {
    Busy,
    Idle,
}

impl Agent {
    /// Checks both folders, and reads the state. It makes no request.
    pub fn open(options: AgentOptions) -> anyhow::Result<Self> {
        let AgentOptions { node, manifests, state, recover_after, standby_pod } = options;
        if let Some(text) = &standby_pod {
            PodFile::parse("--standby-pod", text.clone()).map_err(anyhow::Error::msg)?;
        }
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
            folder: ManifestFolder { path: manifests, standby_pod },
            store,
            timer: PhaseTimer::new(recover_after),
            order_id: None,
            order_first_seen: Instant::now(),
            failing_since: None,
        })
    }

    /// Takes back a change that was under way, once its time is up. This is for an agent that has no credentials.
    pub async fn restore_offline(&mut self) {
        while self.store.state.trial.as_ref().is_some_and(Trial::may_need_restore) {
            trials::advance(&self.folder, &mut self.store, &mut self.timer, Err("the agent has no credentials"));
            sleep(BUSY_POLL_INTERVAL).await;
        }
        standby::update_file(&self.folder, &self.store.state);
    }

    /// Carries out the node's orders. It never returns.
    pub async fn run(&mut self, client: &AgentClient) {
        let wake = Arc::new(Notify::new());
        tokio::spawn(client.watch_board(&self.node, wake.clone()));
        let mut last_error = None;
        loop {
            let result = self.poll(client).await;
            self.failing_since = if result.is_ok() { None } else { self.failing_since.or(Some(Instant::now())) };
            self.repair(client).await;
            standby::update_file(&self.folder, &self.store.state);
            let interval = match &result {
                Ok(_) if self.store.state.trial.is_some() => BUSY_POLL_INTERVAL,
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
                () = self.wait_for_rewrite() => {}
            }
        }
    }

    /// Returns once a file lacks changes that a config enforces. It makes no request.
    async fn wait_for_rewrite(&self) {
        loop {
            sleep(FILE_POLL_INTERVAL).await;
            if !repairs::find_rewritten(&self.folder, &self.store.state).is_empty() {
                return;
            }
        }
    }

    /// Puts lost changes back into a file whose pod is down, unless another change is under way.
    async fn repair(&mut self, client: &AgentClient) {
        for rewritten in repairs::find_rewritten(&self.folder, &self.store.state) {
            if self.store.state.trial.is_some() {
                return;
            }
            let mirror = with_trial_timeout(client.get_mirror_pod(&rewritten.key)).await;
            let pod = match (&mirror, self.failing_since) {
                (Ok(mirror), _) => PodState::Seen(mirror.as_ref()),
                (Err(_), Some(since)) => PodState::Unreachable(since.elapsed()),
                (Err(_), None) => continue,
            };
            repairs::start_if_due(&self.folder, &mut self.store, &mut self.timer, &rewritten, pod);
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
        let enforced = enforced_files(&board, &self.node);
        if enforced != self.store.state.enforced
            && let Err(error) = self.store.update(|state| state.enforced = enforced)
        {
            tracing::error!(error, "cannot store which files are enforced");
        }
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
