//! The time after which a task sends no write, to any cluster, because another replica may have taken over its work.

use std::time::Instant;

use tokio::sync::watch;

tokio::task_local! {
    static DEADLINE: watch::Receiver<Instant>;
}

/// Runs `work` until it ends or the deadline passes, whichever comes first. The deadline may move either way meanwhile.
pub async fn until_deadline<T>(mut deadline: watch::Receiver<Instant>, work: impl Future<Output = T>) -> Option<T> {
    // A process that is frozen in the middle of a step passes the timer by, so each write checks the deadline too.
    let work = DEADLINE.scope(deadline.clone(), work);
    let passed = async {
        loop {
            let at = *deadline.borrow_and_update();
            if at <= Instant::now()
                || !matches!(tokio::time::timeout_at(at.into(), deadline.changed()).await, Ok(Ok(())))
            {
                return;
            }
        }
    };
    tokio::select! {
        biased;
        () = passed => None,
        result = work => Some(result),
    }
}

/// Whether the current task has a deadline, and that has passed.
pub(super) fn has_passed() -> bool {
    DEADLINE.try_with(|deadline| *deadline.borrow() <= Instant::now()).unwrap_or(false)
}
