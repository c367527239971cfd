//! The requests of the election: read the Lease, then swap it if it has not changed since.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, ObjectMeta, PostParams};

use super::record::{self, Observer};

/// Short enough that a renewal which hangs leaves time for another, on a new connection.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Client(Box<kube::Error>),
}

pub enum Attempt {
    /// The Lease is ours, by a request that left at this time.
    Held {
        sent: Instant,
    },
    HeldBy(String),
    /// The Lease changed between the read and the write.
    Raced,
}

#[derive(Clone)]
pub struct Lock {
    leases: Api<Lease>,
    name: String,
    identity: String,
    observer: Observer,
}

impl Lock {
    pub fn new(client: kube::Client, namespace: &str, name: &str) -> Self {
        // The pod's name is for people. The suffix keeps a restarted container from passing for its predecessor.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "desiredconfig".into());
        Self {
            leases: Api::namespaced(client, namespace),
            name: name.into(),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            observer: Observer::default(),
        }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Takes or renews the Lease, unless another candidate's claim still stands.
    pub async fn hold(&mut self) -> Result<Attempt, Error> {
        let asked = Instant::now();
        let found = answer(self.leases.get_opt(&self.name)).await?;
        let spec = found.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        self.observer.saw(spec.as_ref(), Instant::now());
        if let Some(rival) = self.observer.rival(&self.identity, asked) {
            return Ok(Attempt::HeldBy(rival.into()));
        }
        let spec = Some(record::held(spec.unwrap_or_default(), &self.identity, Timestamp::now()));
        let metadata = match found {
            Some(lease) => lease.metadata,
            None => ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
        };
        let sent = Instant::now();
        Ok(if self.swap(&Lease { metadata, spec }).await? { Attempt::Held { sent } } else { Attempt::Raced })
    }

    /// Clears the holder if it is this process. It may race with a renewal of ours that is still on its way.
    pub async fn release(&self) -> Result<(), Error> {
        while let Some(mut lease) = answer(self.leases.get_opt(&self.name)).await? {
            let ours = lease.spec.as_mut().and_then(|spec| spec.holder_identity.take_if(|id| *id == self.identity));
            if ours.is_none() || self.swap(&lease).await? {
                break;
            }
        }
        Ok(())
    }

    /// False if someone else wrote first.
    async fn swap(&self, lease: &Lease) -> Result<bool, Error> {
        let params = PostParams { field_manager: Some("desiredconfig".into()), ..PostParams::default() };
        answer(async {
            let reply = match lease.metadata.resource_version {
                Some(_) => self.leases.replace(&self.name, &params, lease).await,
                None => self.leases.create(&params, lease).await,
            };
            match reply {
                Err(kube::Error::Api(status)) if status.code == 409 => Ok(false),
                reply => reply.map(|_| true),
            }
        })
        .await
    }
}

async fn answer<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    match tokio::time::timeout(REQUEST_TIMEOUT, request).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) => Err(Error::Refused(status.message)),
        Ok(Err(error)) => Err(Error::Client(error.into())),
        Err(_) => Err(Error::Timeout),
    }
}
