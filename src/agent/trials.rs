//! Watches over a change until it has proven itself or is taken back. None of this needs the API server to answer.

use std::time::{Duration, Instant};

use desiredconfig_core::{
    model::{hash::hash, live::uid},
    plan::static_pods::{Move, Sight, Step, is_up},
};
use jiff::Timestamp;
use serde_json::Value;

use super::{folder::Folder, orders::end, state::Store};

/// The clocks of the phase that is under way.
pub struct Clocks {
    recover_after: Duration,
    /// Bounds the phase if the wall clock is set back.
    began: Instant,
    /// The mirror pod's state, and since when it has been seen so.
    seen: Option<(u64, Instant)>,
}

impl Clocks {
    pub fn new(recover_after: Duration) -> Self {
        Self { recover_after, began: Instant::now(), seen: None }
    }

    pub fn deadline(&self) -> Timestamp {
        Timestamp::now().checked_add(self.recover_after).unwrap_or(Timestamp::MAX)
    }

    fn is_steady(&mut self, mirror: Option<&Value>) -> bool {
        let restarts = |pod: &Value| {
            let containers = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
            containers.filter_map(|container| container["restartCount"].as_u64()).sum::<u64>()
        };
        let state = hash(mirror.map(|pod| (uid(pod), is_up(pod), restarts(pod))));
        let (_, since) =
            *self.seen.insert(self.seen.filter(|(known, _)| *known == state).unwrap_or((state, Instant::now())));
        since.elapsed() >= (self.recover_after / 20).min(Duration::from_secs(10))
    }
}

/// Takes the trial as far as it goes with what is seen now.
pub fn advance(folder: &Folder, store: &mut Store, clocks: &mut Clocks, mirror: Result<Option<&Value>, &str>) {
    while let Some(trial) = store.state.trial.clone() {
        let file = folder.find_again(&trial.after.name, &trial.place);
        let is_overdue = Timestamp::now() >= trial.deadline || clocks.began.elapsed() >= clocks.recover_after;
        let is_steady = clocks.is_steady(mirror.ok().flatten());
        match trial.next(&Sight { file: file.as_ref(), mirror, is_steady, is_overdue }) {
            Move::Wait => return,
            Move::End(report) => {
                if report.step == Step::Changed {
                    store.state.hold(&trial.place, trial.holding);
                }
                end(store, report);
            }
            Move::Enter(phase, write) => {
                match file.zip(write).map_or(Ok(true), |(file, new)| folder.replace(&file, &new)) {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(error) => {
                        return tracing::error!(%error, file = trial.after.name, "cannot restore the file yet");
                    }
                }
                *clocks = Clocks::new(clocks.recover_after);
                let mut trial = trial;
                (trial.phase, trial.deadline) = (phase, clocks.deadline());
                tracing::warn!(file = trial.after.name, "{}", trial.report().message.escape_debug());
                if let Err(error) = store.change(|state| state.trial = Some(trial)) {
                    tracing::error!(error, "cannot store the step");
                }
            }
        }
    }
}
