//! Leader election on a Lease.
//!
//! Every write is a compare-and-swap, and no clock is compared with another machine's. A standby takes a Lease
//! once it has itself seen it unchanged for [`LEASE_DURATION`]; the leader stops [`SAFE_FOR`] after it *sent* its
//! last successful renewal. The difference is left for writes in flight and for clocks that run at unequal rates.

mod lock;
mod record;

use std::time::{Duration, Instant};

use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{sleep, timeout, timeout_at},
};
use tracing::{info, warn};

use lock::{Attempt, Lock};

const LEASE_DURATION: Duration = Duration::from_secs(15);
const SAFE_FOR: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// How often a standby looks, and how soon a failed renewal is tried again.
const RETRY_EVERY: Duration = Duration::from_millis(500);
const RELEASE_WITHIN: Duration = Duration::from_secs(3);

/// A held Lease, renewed in the background. Dropping it ends the renewals and leaves the Lease to expire.
pub struct Leadership {
    lock: Lock,
    deadline: watch::Receiver<Instant>,
    renewals: JoinHandle<()>,
}

/// Waits as a standby until this process holds the Lease. Cancelling it at worst leaves a Lease to expire.
pub async fn acquire(client: kube::Client, namespace: &str, name: &str) -> Leadership {
    let mut lock = Lock::new(client, namespace, name);
    let mut last_logged = String::new();
    let sent = loop {
        // A standby asks twice a second, so only news is logged.
        match lock.hold().await {
            Ok(Attempt::Held { sent }) => break sent,
            Ok(Attempt::HeldBy(leader)) if leader != last_logged => {
                info!(?leader, "standing by");
                last_logged = leader;
            }
            Err(error) if error.to_string() != last_logged => {
                warn!(%error, "cannot take part in the election on Lease {namespace}/{name}; still trying");
                last_logged = error.to_string();
            }
            _ => {}
        }
        sleep(RETRY_EVERY).await;
    };
    info!(identity = lock.identity(), "leading");
    let (sender, deadline) = watch::channel(sent + SAFE_FOR);
    let renewals = tokio::spawn(renew(lock.clone(), Deadline(sender)));
    Leadership { lock, deadline, renewals }
}

impl Leadership {
    /// Resolves once the Lease is someone else's or could not be renewed in time. That is final. Cancel-safe.
    pub async fn lost(&mut self) {
        while self.deadline.changed().await.is_ok() {}
    }

    /// The time until which writes are safe. It moves into the past when leadership ends, for whatever reason.
    pub fn deadline(&self) -> watch::Receiver<Instant> {
        self.deadline.clone()
    }

    /// Lets a standby take over at once. Call it only after the last write has been answered.
    pub async fn release(mut self) {
        self.renewals.abort();
        self.lost().await;
        match timeout(RELEASE_WITHIN, self.lock.release()).await.unwrap_or(Err(lock::Error::Timeout)) {
            Ok(()) => info!("no longer leading"),
            Err(error) => warn!(%error, "cannot release the Lease; a standby takes over when it expires"),
        }
    }
}

impl Drop for Leadership {
    fn drop(&mut self) {
        self.renewals.abort();
    }
}

/// Forbids further writes when dropped, so also when the renewing task is aborted.
struct Deadline(watch::Sender<Instant>);

impl Drop for Deadline {
    fn drop(&mut self) {
        self.0.send_modify(|deadline| *deadline = Instant::now().min(*deadline));
    }
}

async fn renew(mut lock: Lock, deadline: Deadline) {
    let mut pause = RENEW_EVERY;
    loop {
        let until = *deadline.0.borrow();
        let attempt = async {
            sleep(pause).await;
            lock.hold().await
        };
        // A process that was frozen can find both the reply and the timeout ready; the timeout must win.
        let outcome = timeout_at(until.into(), attempt).await.ok().filter(|_| Instant::now() < until);
        pause = match outcome {
            Some(Ok(Attempt::Held { sent })) => {
                deadline.0.send_replace(sent + SAFE_FOR);
                RENEW_EVERY
            }
            Some(Ok(Attempt::Raced)) => RETRY_EVERY,
            Some(Err(error)) => {
                warn!(%error, "cannot renew the Lease");
                RETRY_EVERY
            }
            Some(Ok(Attempt::HeldBy(leader))) => return warn!(?leader, "the Lease was taken over"),
            None => return warn!("the Lease was not renewed for {SAFE_FOR:?}; giving up leadership"),
        };
    }
}
