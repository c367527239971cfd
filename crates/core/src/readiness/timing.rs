//! The waits for a controller that may never write. Each of them ends by itself.

use std::time::Duration;

use super::verdict::Verdict;
use crate::api::Readiness;

/// How long a controller has to react to a new or edited object.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a new object waits for a verdict, where there are signs that one will come.
pub(super) const VERDICT_TIMEOUT: Duration = Duration::from_secs(60);

/// How long ago things happened to an object. The default is an object that has been there for long.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub(super) since_creation: Option<Duration>,
    /// It is set only while the status may be from before the edit.
    pub(super) since_unanswered_edit: Option<Duration>,
    pub(super) progress_deadline: Option<Duration>,
}

impl Timing {
    /// Returns Progressing until the object is `timeout` old, and Ready from then on.
    pub(super) fn wait_while_new(self, timeout: Duration, message: &str) -> Verdict {
        match self.time_left(self.since_creation, timeout) {
            Some(left) => Verdict::progressing(message).with_recheck_after(left),
            None => Verdict::ready(),
        }
    }

    /// Withholds a Ready or a Failed that may describe the spec before an edit.
    pub(super) fn unless_just_edited(self, verdict: Verdict) -> Verdict {
        match self.time_left(self.since_unanswered_edit, ANSWER_TIMEOUT) {
            Some(left) if verdict.readiness != Readiness::Progressing => {
                Verdict::progressing("waiting for its controller to answer the last edit").with_recheck_after(left)
            }
            _ => verdict,
        }
    }

    /// No wait takes more than half of the deadline, so that a silent controller alone never fails a revision.
    fn time_left(self, elapsed: Option<Duration>, timeout: Duration) -> Option<Duration> {
        let timeout = self.progress_deadline.map_or(timeout, |deadline| timeout.min(deadline / 2));
        timeout.checked_sub(elapsed?).filter(|left| !left.is_zero())
    }
}
