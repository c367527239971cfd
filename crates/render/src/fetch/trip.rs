//! One look or one fetch: its slot, its deadline, and what it may use.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::{
    credential::Credential,
    limits::Limits,
    order::{Access, Failure},
    slots::Slot,
    workshop::{Job, blocking},
};

pub struct Trip {
    pub job: Job,
    pub access: Access,
    pub credential: Credential,
    pub limits: Limits,
    began: Instant,
    downloaded: AtomicU64,
    is_abandoned: AtomicBool,
    _slot: Slot,
}

/// Dropping it ends the trip's blocking work at its next read. That work keeps the slot until then.
pub struct Underway(Arc<Trip>);

impl Trip {
    pub async fn begin(job: Job, access: Access, credential: Credential) -> Underway {
        let (_slot, limits) = (job.shop.fetches.take(&job.tenant).await, job.limits());
        let (began, downloaded, is_abandoned) = (Instant::now(), AtomicU64::new(0), AtomicBool::new(false));
        Underway(Arc::new(Self { job, access, credential, limits, began, downloaded, is_abandoned, _slot }))
    }

    /// Fails if there is none.
    pub fn time_left(&self) -> Result<Duration, Failure> {
        let most = self.limits.fetch_time;
        most.checked_sub(self.began.elapsed()).filter(|_| !self.is_abandoned.load(Relaxed)).ok_or_else(|| {
            Failure::transient(format!("the fetch took longer than the limit of {most:?} (renderer --fetch-timeout)"))
        })
    }

    pub fn bytes_left(&self) -> u64 {
        self.limits.download.saturating_sub(self.downloaded.load(Relaxed))
    }

    pub fn count(&self, bytes: u64) -> Result<(), Failure> {
        if bytes > self.bytes_left() {
            return Err(self.limits.past_download());
        }
        self.downloaded.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// The certificates to trust beside the public roots. Blocks.
    pub fn private_roots(&self) -> Result<Vec<CertificateDer<'static>>, Failure> {
        let parse = |pem: &[u8], name: &str| {
            let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
            let found = found.filter(|found| !found.is_empty());
            found.ok_or_else(|| Failure::lasting(format!("{name} is not a certificate in PEM")))
        };
        let given = self.credential.entry("ca.crt").map(|text| parse(text.as_bytes(), "ca.crt in secretRef"));
        let mut roots = given.transpose()?.unwrap_or_default();
        if let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) {
            let pem =
                std::fs::read(path).map_err(|it| Failure::transient(format!("cannot read SSL_CERT_FILE: {it}")))?;
            roots.extend(parse(&pem, "SSL_CERT_FILE")?);
        }
        Ok(roots)
    }
}

impl Underway {
    /// Does blocking work.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Trip) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let trip = self.0.clone();
        blocking(move || work(&trip)).await
    }
}

impl Deref for Underway {
    type Target = Trip;

    fn deref(&self) -> &Trip {
        &self.0
    }
}

impl Drop for Underway {
    fn drop(&mut self) {
        self.0.is_abandoned.store(true, Relaxed);
    }
}
