//! The credential in use, and its renewal.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::{credential::Credential, user::User};

/// The next renewal waits this long if the last one failed, or gave a credential that is rejected or has expired.
const MIN_RENEWAL_INTERVAL: SignedDuration = SignedDuration::from_secs(5);

/// The error is a text, because every request that comes before the next renewal gets a copy.
type RenewalResult = Result<Arc<Credential>, String>;

pub struct Session {
    /// This lock is held during a renewal, so that only one runs at a time.
    user: tokio::sync::Mutex<User>,
    last_renewal: Mutex<Renewal>,
}

struct Renewal {
    result: RenewalResult,
    finished_at: Timestamp,
    next_due: Timestamp,
}

impl Renewal {
    fn new(result: RenewalResult) -> Self {
        let now = Timestamp::now();
        let expires = match &result {
            Ok(credential) => credential.expires.unwrap_or(Timestamp::MAX),
            Err(_) => now,
        };
        let next_due = if now < expires { expires } else { now + MIN_RENEWAL_INTERVAL };
        Self { result, finished_at: now, next_due }
    }
}

impl Session {
    /// Gets the first credential.
    pub async fn start(mut user: User) -> anyhow::Result<Arc<Self>> {
        let first = Renewal::new(Ok(Arc::new(user.credential().await?)));
        Ok(Arc::new(Self { user: user.into(), last_renewal: first.into() }))
    }

    /// Returns the current credential, after renewing it if that is due.
    pub async fn credential(self: &Arc<Self>) -> RenewalResult {
        if let Some(result) = self.unexpired_result() {
            return result;
        }
        // The renewal is a task, because a request that times out must not cut a login short or lose a new refresh token.
        tokio::spawn(self.clone().renew()).await.map_err(|error| error.to_string())?
    }

    /// Brings the next renewal forward, because the server has answered 401.
    pub fn mark_rejected(&self) {
        let mut last = self.last_renewal.lock();
        last.next_due = last.next_due.min(last.finished_at + MIN_RENEWAL_INTERVAL);
    }

    fn unexpired_result(&self) -> Option<RenewalResult> {
        let last = self.last_renewal.lock();
        if Timestamp::now() < last.next_due { Some(last.result.clone()) } else { None }
    }

    async fn renew(self: Arc<Self>) -> RenewalResult {
        let mut user = self.user.lock().await;
        // Another request may have renewed it while this one waited for the lock.
        if let Some(result) = self.unexpired_result() {
            return result;
        }
        let renewed = user.credential().await;
        let mut last = self.last_renewal.lock();
        let result = match renewed {
            Ok(credential) => Ok(Arc::new(credential)),
            // A file may be half replaced, or removed on purpose once it has been read.
            Err(_) if user.has_only_static_credentials() => last.result.clone(),
            Err(error) => Err(format!("cannot renew the credentials: {error:#}")),
        };
        *last = Renewal::new(result.clone());
        result
    }
}
