//! The agent's loop.

use std::{
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use desiredconfig_core::plan::static_pods::{Board, Duty, Phase, Report, duty};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    disk,
    folder::Folder,
    link::Link,
    orders::{self, Prepared},
    state::Store,
    trials::{self, Clocks},
};

/// Between looks while there is work.
const BUSY: Duration = Duration::from_millis(300);
/// Between looks otherwise, in case the watch has fallen silent.
const IDLE: Duration = Duration::from_secs(60);
/// How long a request may hold up a trial. A server that hangs must not put off the way back.
const BRIEFLY: Duration = Duration::from_secs(2);

pub struct Settings {
    pub node: String,
    pub manifests: PathBuf,
    pub state: PathBuf,
    pub recover_after: Duration,
}

pub struct Agent {
    node: String,
    recover_after: Duration,
    folder: Folder,
    store: Store,
    clocks: Clocks,
    /// The order on the board, and since when it has been seen there.
    order: (Option<String>, Instant),
}

impl Agent {
    pub fn open(Settings { node, manifests, state, recover_after }: Settings) -> anyhow::Result<Self> {
        let manifests = manifests.canonicalize().with_context(|| format!("cannot open {}", manifests.display()))?;
        ensure!(manifests.is_dir(), "--manifests must be the kubelet's folder, and {} is a file", manifests.display());
        let is_inside = |state: &PathBuf| state.starts_with(&manifests);
        let apart = "--state must be outside --manifests, where the kubelet reads everything";
        ensure!(!std::path::absolute(&state).is_ok_and(|state| is_inside(&state)), apart);
        fs::create_dir_all(&state).with_context(|| format!("cannot create {}", state.display()))?;
        ensure!(!is_inside(&state.canonicalize()?), apart);
        let store = Store::open(&state)?;
        disk::sweep(&manifests);
        let (clocks, order) = (Clocks::new(recover_after), (None, Instant::now()));
        Ok(Self { node, recover_after, folder: Folder(manifests), store, clocks, order })
    }

    /// For an agent that has no way to the API server: puts back a change that was under way, when its time is up.
    pub async fn recover(&mut self) {
        while self.store.state.trial.as_ref().is_some_and(|it| matches!(it.phase, Phase::Trying | Phase::Restoring(_)))
        {
            trials::advance(&self.folder, &mut self.store, &mut self.clocks, Err("the agent has no credentials"));
            sleep(BUSY).await;
        }
    }

    /// Never returns.
    pub async fn run(&mut self, link: &Link) {
        let bell = Arc::new(Notify::new());
        tokio::spawn(link.watch(&self.node, bell.clone()));
        let mut last_error = None;
        loop {
            let result = self.step(link).await;
            let pause = match &result {
                Ok(true) => BUSY,
                Ok(false) => IDLE,
                Err(_) => BUSY * 3,
            };
            let error = result.err();
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!(error, "cannot talk to the operator");
            }
            last_error = error;
            let _ = timeout(pause, bell.notified()).await;
        }
    }

    /// Says whether to look again soon.
    async fn step(&mut self, link: &Link) -> Result<bool, String> {
        let Some(place) = self.store.state.trial.as_ref().map(|trial| trial.place.clone()) else {
            return self.attend(link).await;
        };
        let mirror = briefly(link.mirror(&place)).await;
        let seen = mirror.as_ref().map(Option::as_ref).map_err(String::as_str);
        trials::advance(&self.folder, &mut self.store, &mut self.clocks, seen);
        if mirror.map(|_| self.store.state.trial.is_some())? {
            briefly(self.attend(link)).await?;
        } else {
            self.attend(link).await?;
        }
        Ok(true)
    }

    /// Looks at the board once. Says whether to look again soon.
    async fn attend(&mut self, link: &Link) -> Result<bool, String> {
        let Some(live) = link.board().await? else { return Ok(false) };
        let board = Board::read(&live)?;
        let id = board.order.as_ref().map(|order| order.id.clone());
        if self.order.0 != id {
            self.order = (id, Instant::now());
        }
        let state = &self.store.state;
        let report = match duty(&board, &self.node, (state.trial.as_ref(), state.last.as_ref()), self.order.1.elapsed())
        {
            Duty::Announce => {
                return link.post(&live, &Board::agent_key(&self.node), String::new()).await.map(|_| true);
            }
            Duty::Rest => return Ok(false),
            Duty::Tell(report) => report,
            Duty::Begin(order) => {
                match orders::prepare(link, (&self.folder, &mut self.store), order, self.clocks.deadline()).await? {
                    Prepared::Report(report) => report,
                    Prepared::Trial(mut trial) => {
                        if tell(link, &live, &trial.report()).await? {
                            self.clocks = Clocks::new(self.recover_after);
                            trial.deadline = self.clocks.deadline();
                            orders::start(&self.folder, &mut self.store, *trial);
                        }
                        return Ok(true);
                    }
                }
            }
        };
        let is_told = board.report.as_ref() == Some(&report) || tell(link, &live, &report).await?;
        Ok(!is_told || !report.step.is_final())
    }
}

async fn briefly<T>(request: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    timeout(BRIEFLY, request).await.unwrap_or_else(|_| Err("the API server does not answer".to_owned()))
}

/// Says whether the board was still as it had been read, and so the order still stands.
async fn tell(link: &Link, live: &Value, report: &Report) -> Result<bool, String> {
    let text = serde_json::to_string(report).map_err(|error| error.to_string())?;
    link.post(live, Board::REPORT, text).await
}
