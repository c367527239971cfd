//! Waiting for conditions. A limit only bounds how long a failure takes, so it is generous.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything that is expected may take.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// How long something is watched to show that it does not happen.
pub const QUIET: Duration = Duration::from_millis(1500);

/// Whether the condition came true in time.
pub fn until(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        // Slow conditions are asked less often, which leaves the processors to what is being waited for.
        sleep((start.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_millis(250)));
    }
    true
}

/// Panics unless the condition comes true within [`PATIENCE`].
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    eventually_within(PATIENCE, what, condition);
}

/// Panics unless the condition comes true within the limit.
#[track_caller]
pub fn eventually_within(limit: Duration, what: &str, condition: impl FnMut() -> bool) {
    assert!(until(limit, condition), "waited {limit:?} in vain: {what}");
}

/// Panics, with the last value read, unless it comes to equal the wanted one within [`PATIENCE`].
#[track_caller]
pub fn eventually_eq<T: PartialEq<W> + Debug, W: Debug>(what: &str, mut read: impl FnMut() -> T, wanted: W) {
    let mut last = read();
    let reached = until(PATIENCE, || {
        last == wanted || {
            last = read();
            last == wanted
        }
    });
    assert!(reached, "{what} is {last:?}, not {wanted:?}");
}

/// Panics if the condition is ever false during [`QUIET`].
#[track_caller]
pub fn consistently(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(!until(QUIET, || !condition()), "did not stay true: {what}");
}
