//! Leader election on a Lease, and the [`sharing`] of other clusters among the replicas.
//!
//! Every write is a compare-and-swap, and no clock is compared with another machine's. A standby takes the Lease once
//! it has itself seen it unchanged for [`LEASE_DURATION`]. The leader stops writing [`RENEW_DEADLINE`] after it *sent*
//! its last successful renewal. The difference allows for writes in flight and for clocks that run at unequal rates.

mod claim;
mod lease_lock;
pub mod sharing;

use std::time::{Duration, Instant};

use desiredconfig_core::plan::sharing::{LEASE_DURATION, RENEW_DEADLINE};
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{sleep, timeout, timeout_at},
};
use tracing::{info, warn};

use self::lease_lock::{ClaimOutcome, LeaseError, LeaseLock};

const RENEW_INTERVAL: Duration = Duration::from_secs(2);
/// A standby polls the Lease at this interval, and the leader retries a failed renewal after it.
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// A held Lease, renewed in the background. Dropping it ends the renewals and leaves the Lease to expire.
pub struct Leadership {
    lock: LeaseLock,
    deadline: watch::Receiver<Instant>,
    renewal_task: JoinHandle<()>,
}

/// Waits as a standby until this process holds the Lease. Cancelling it at worst leaves a Lease to expire.
pub async fn acquire(client: kube::Client, namespace: &str, name: &str) -> Leadership {
    let mut lock = LeaseLock::new(client, namespace, name);
    let sent_at = stand_by(&mut lock, namespace, name).await;
    info!(identity = lock.identity(), "leading");
    let (deadline_sender, deadline) = watch::channel(sent_at + RENEW_DEADLINE);
    let renewal_task = tokio::spawn(keep_renewing(lock.clone(), WriteDeadline(deadline_sender)));
    Leadership { lock, deadline, renewal_task }
}

/// Polls the Lease until this process has acquired it. Returns when the successful write was sent.
async fn stand_by(lock: &mut LeaseLock, namespace: &str, name: &str) -> Instant {
    // A standby polls twice a second, so a leader or an error is logged only if it differs from the last one logged.
    let mut last_logged = String::new();
    loop {
        match lock.try_claim().await {
            Ok(ClaimOutcome::Held { sent_at }) => return sent_at,
            Ok(ClaimOutcome::HeldByOther(leader)) if leader != last_logged => {
                info!(?leader, "standing by");
                last_logged = leader;
            }
            Err(error) if error.to_string() != last_logged => {
                warn!(%error, "cannot take part in the election on Lease {namespace}/{name}; still trying");
                last_logged = error.to_string();
            }
            _ => {}
        }
        sleep(RETRY_INTERVAL).await;
    }
}

impl Leadership {
    /// Resolves once the Lease is someone else's or could not be renewed in time. That is final.
    ///
    /// This method is cancel-safe.
    pub async fn wait_until_lost(&mut self) {
        // The channel closes when the renewal task ends.
        while self.deadline.changed().await.is_ok() {}
    }

    /// Returns the time until which writes are safe. It moves into the past when leadership ends, for whatever reason.
    pub fn write_deadline(&self) -> watch::Receiver<Instant> {
        self.deadline.clone()
    }

    /// Lets a standby take over at once. Call it only after the last write has been answered.
    pub async fn release(mut self) {
        self.renewal_task.abort();
        self.wait_until_lost().await;
        match timeout(RELEASE_TIMEOUT, self.lock.release()).await.unwrap_or(Err(LeaseError::Timeout)) {
            Ok(()) => info!("no longer leading"),
            Err(error) => warn!(%error, "cannot release the Lease; a standby takes over when it expires"),
        }
    }
}

impl Drop for Leadership {
    fn drop(&mut self) {
        self.renewal_task.abort();
    }
}

/// Publishes the time until which writes are safe. Dropping it forbids further writes, and that also happens when the
/// renewal task is aborted.
struct WriteDeadline(watch::Sender<Instant>);

impl Drop for WriteDeadline {
    fn drop(&mut self) {
        self.0.send_modify(|deadline| *deadline = Instant::now().min(*deadline));
    }
}

/// Renews the Lease and extends the deadline, until the Lease is taken over or the deadline passes.
async fn keep_renewing(mut lock: LeaseLock, deadline: WriteDeadline) {
    let mut delay = RENEW_INTERVAL;
    loop {
        let expires_at = *deadline.0.borrow();
        let attempt = async {
            sleep(delay).await;
            lock.try_claim().await
        };
        let result = match timeout_at(expires_at.into(), attempt).await {
            // A process that was frozen can find both the reply and the timeout ready. The timeout must win.
            Ok(result) if Instant::now() < expires_at => result,
            _ => {
                warn!("the Lease was not renewed for {RENEW_DEADLINE:?}; giving up leadership");
                return;
            }
        };
        match result {
            Ok(ClaimOutcome::Held { sent_at }) => {
                deadline.0.send_replace(sent_at + RENEW_DEADLINE);
                delay = RENEW_INTERVAL;
            }
            Ok(ClaimOutcome::Conflict) => delay = RETRY_INTERVAL,
            Ok(ClaimOutcome::HeldByOther(leader)) => {
                warn!(?leader, "the Lease was taken over");
                return;
            }
            Err(error) => {
                warn!(%error, "cannot renew the Lease");
                delay = RETRY_INTERVAL;
            }
        }
    }
}
