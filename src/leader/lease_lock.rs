//! The requests of the election. Each attempt reads the Lease, and then writes it if it has not changed since.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, ObjectMeta, PostParams};

use super::claim::{LeaseObserver, claimed_by};

/// This is short enough that a renewal which hangs leaves time for another, on a new connection.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum LeaseError {
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Client(Box<kube::Error>),
}

/// The result of an attempt to acquire or renew the Lease.
pub enum ClaimOutcome {
    /// This process holds the Lease, by a write that it sent at this time.
    Held { sent_at: Instant },
    /// The candidate with this identity holds the Lease.
    HeldByOther(String),
    /// The Lease changed between the read and the write.
    Conflict,
}

enum WriteOutcome {
    Written,
    /// Someone else wrote the Lease first.
    Conflict,
}

/// One candidate's access to the Lease.
#[derive(Clone)]
pub struct LeaseLock {
    leases: Api<Lease>,
    name: String,
    identity: String,
    observer: LeaseObserver,
}

impl LeaseLock {
    pub fn new(client: kube::Client, namespace: &str, name: &str) -> Self {
        // The pod's name is for people. The random suffix gives a restarted container an identity of its own.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "desiredconfig".into());
        Self {
            leases: Api::namespaced(client, namespace),
            name: name.into(),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            observer: LeaseObserver::default(),
        }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Acquires or renews the Lease, unless another candidate's claim is still valid.
    pub async fn try_claim(&mut self) -> Result<ClaimOutcome, LeaseError> {
        let read_sent_at = Instant::now();
        let existing = self.read().await?;
        let spec = existing.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        self.observer.observe(spec.as_ref(), Instant::now());
        if let Some(holder) = self.observer.other_holder(&self.identity, read_sent_at) {
            return Ok(ClaimOutcome::HeldByOther(holder.into()));
        }
        let metadata = match existing {
            Some(lease) => lease.metadata,
            None => ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
        };
        let claimed =
            Lease { metadata, spec: Some(claimed_by(spec.unwrap_or_default(), &self.identity, Timestamp::now())) };
        let sent_at = Instant::now();
        match self.write(&claimed).await? {
            WriteOutcome::Written => Ok(ClaimOutcome::Held { sent_at }),
            WriteOutcome::Conflict => Ok(ClaimOutcome::Conflict),
        }
    }

    /// Clears the Lease's holder if that is this process.
    pub async fn release(&self) -> Result<(), LeaseError> {
        loop {
            let Some(mut lease) = self.read().await? else { return Ok(()) };
            match &mut lease.spec {
                Some(spec) if spec.holder_identity.as_ref() == Some(&self.identity) => spec.holder_identity = None,
                _ => return Ok(()),
            }
            match self.write(&lease).await? {
                WriteOutcome::Written => return Ok(()),
                // One of our own renewals may still have been on its way.
                WriteOutcome::Conflict => continue,
            }
        }
    }

    async fn read(&self) -> Result<Option<Lease>, LeaseError> {
        with_timeout(self.leases.get_opt(&self.name)).await
    }

    /// Replaces the Lease if it still has the `resourceVersion` that was read, or creates it if there was none.
    async fn write(&self, lease: &Lease) -> Result<WriteOutcome, LeaseError> {
        let params = PostParams { field_manager: Some("desiredconfig".into()), ..PostParams::default() };
        with_timeout(async {
            let reply = match lease.metadata.resource_version {
                Some(_) => self.leases.replace(&self.name, &params, lease).await,
                None => self.leases.create(&params, lease).await,
            };
            match reply {
                Ok(_) => Ok(WriteOutcome::Written),
                Err(kube::Error::Api(status)) if status.code == 409 => Ok(WriteOutcome::Conflict),
                Err(error) => Err(error),
            }
        })
        .await
    }
}

pub async fn with_timeout<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, LeaseError> {
    match tokio::time::timeout(REQUEST_TIMEOUT, request).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) => Err(LeaseError::Refused(status.message)),
        Ok(Err(error)) => Err(LeaseError::Client(error.into())),
        Err(_) => Err(LeaseError::Timeout),
    }
}
