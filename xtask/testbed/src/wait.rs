//! Waiting for conditions. A limit only bounds how long a failure takes, so it is generous.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything that is expected may take.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
/// How long something is watched to show that it does not happen.
pub const QUIET_PERIOD: Duration = Duration::from_millis(1500);

/// Polls the condition, and returns whether it came true within the limit.
pub fn wait_until(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        // A condition that takes long is polled less often, which leaves the processors to what is being waited for.
        sleep((start.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_millis(250)));
    }
    true
}

/// Panics unless the condition comes true within [`WAIT_TIMEOUT`].
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    eventually_within(WAIT_TIMEOUT, what, condition);
}

/// Panics unless the condition comes true within the limit.
#[track_caller]
pub fn eventually_within(limit: Duration, what: &str, condition: impl FnMut() -> bool) {
    assert!(wait_until(limit, condition), "waited {limit:?} in vain: {what}");
}

/// Panics, with the last value read, unless it comes to equal the wanted one within [`WAIT_TIMEOUT`].
#[track_caller]
pub fn eventually_eq<T: PartialEq<W> + Debug, W: Debug>(what: &str, mut read: impl FnMut() -> T, wanted: W) {
    let mut last = read();
    let reached = wait_until(WAIT_TIMEOUT, || {
        if last != wanted {
            last = read();
        }
        last == wanted
    });
    assert!(reached, "{what} is {last:?}, not {wanted:?}");
}

/// Panics if the condition is ever false during [`QUIET_PERIOD`].
#[track_caller]
pub fn consistently(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(!wait_until(QUIET_PERIOD, || !condition()), "did not stay true: {what}");
}
