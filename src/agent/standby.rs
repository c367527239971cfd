//! The *standby*: a static pod that takes a change back if the agent is not there to do it.
//!
//! After a reboot, a kubelet that reaches no API server starts only static pods, and so not an agent from a DaemonSet. That
//! agent therefore puts the standby's file into the kubelet's folder for as long as a change is on trial. The standby has no
//! credentials and makes no request. It writes only while it holds the lock on the state, which a running agent has.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use desiredconfig_core::plan::static_pods::{Trial, start_time};
use jiff::Timestamp;
use tokio::time::sleep;

use super::{
    folder::ManifestFolder,
    state::{AgentState, StateStore},
    trials::{self, PhaseTimer},
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Restores the file of a trial whose time is up, and then removes the standby's own file. It never returns, since the
/// kubelet would start it again.
pub async fn stand_by(manifests: &Path, state: &Path, recover_after: Duration) {
    let folder = ManifestFolder { path: manifests.to_owned(), standby_pod: None };
    let mut watched_deadline = None;
    let mut watched_since = Instant::now();
    loop {
        match AgentState::read(state) {
            Ok(stored) => {
                let trial = stored.trial.filter(Trial::may_need_restore);
                let deadline = trial.as_ref().map(|trial| trial.deadline);
                if std::mem::replace(&mut watched_deadline, deadline) != deadline {
                    watched_since = Instant::now();
                }
                // After a reboot, the changed pod gets time to start and to bring the agent back. The clock may be wrong.
                let waited = watched_since.elapsed();
                let is_due = deadline.is_none_or(|deadline| {
                    waited >= recover_after || (waited >= start_time(recover_after) && Timestamp::now() >= deadline)
                });
                // The lock is refused while an agent runs.
                if is_due && let Ok(store) = StateStore::open(state) {
                    take_over(&folder, store, deadline, recover_after);
                }
            }
            Err(error) => tracing::error!(error = format!("{error:#}"), "cannot read the agent's state"),
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// `deadline` is that of the trial whose time is up. An agent may have begun another since that was read.
fn take_over(folder: &ManifestFolder, mut store: StateStore, deadline: Option<Timestamp>, recover_after: Duration) {
    if let Some(trial) = store.state.trial.as_mut().filter(|trial| Some(trial.deadline) == deadline) {
        trial.deadline = Timestamp::UNIX_EPOCH;
        let cause = "the node's agent did not run, as after a reboot with no API server";
        trials::advance(folder, &mut store, &mut PhaseTimer::new(recover_after), Err(cause));
    }
    update_file(folder, &store.state);
}

/// Keeps the standby's file in the kubelet's folder exactly while it is needed. The caller holds the lock on the state.
pub fn update_file(folder: &ManifestFolder, state: &AgentState) {
    let is_needed = state.trial.as_ref().is_some_and(Trial::may_need_restore);
    if let Err(error) = if is_needed { folder.add_standby() } else { folder.remove_standby() } {
        tracing::error!(%error, "cannot update the standby's file");
    }
}
