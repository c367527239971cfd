//! What the operator remembers of a config between passes. All of it can be lost: it saves requests, and the truth
//! is in the status and on the objects.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Operator, config::Config, load::Sources, queue::Lane, registry::Listing, surroundings::Surroundings,
    waits::WaitMemory,
};
use crate::{
    api::Status,
    cluster::{
        Actor, ApiError, Resource,
        cache::{Cache, Tracked},
        signal::{Signal, Wake},
    },
    manifest::key::ObjectKey,
    plan::{
        outcome::Outcome,
        pacing::{Contest, retry_delay},
        report::Progress,
    },
    sync::Checked,
    telemetry::metrics::ConfigSeries,
};

pub struct Memory {
    pub uid: Arc<str>,
    pub wake: Wake,
    /// The latest status, which is ahead of the stored one while that can't be written.
    pub status: Option<Arc<Status>>,
    pub sources: Sources,
    pub objects: HashMap<ObjectKey, Box<ObjectMemory>>,
    pub waits: Vec<WaitMemory>,
    pub listing: Option<Listing>,
    /// When the objects that are to be removed were first found so, and under which version of the spec.
    pub removing_since: Option<(u64, Instant)>,
    pub progress: Progress,
    pub backoff: Backoff,
    pub dependency_backoff: Backoff,
    pub series: ConfigSeries,
}

impl Memory {
    pub fn new(operator: &Operator, config: &Config) -> Box<Self> {
        let (queue, id) = (operator.queue.clone(), config.id().clone());
        let series = ConfigSeries::new(id.namespace.clone(), id.name.clone());
        let wake: Wake = Arc::new(move || queue.push(&id, Lane::Urgent));
        Box::new(Self {
            uid: config.claimant.uid.clone(),
            status: None,
            sources: Sources::new(&wake),
            objects: HashMap::new(),
            waits: Vec::new(),
            listing: None,
            removing_since: None,
            progress: Progress::default(),
            backoff: Backoff::default(),
            dependency_backoff: Backoff::default(),
            series,
            wake,
        })
    }

    pub fn take_object(&mut self, key: &ObjectKey) -> Box<ObjectMemory> {
        self.objects.remove(key).unwrap_or_else(|| ObjectMemory::new(&self.wake))
    }
}

pub struct ObjectMemory {
    pub signal: Arc<Signal>,
    pub tracked: Option<Tracked>,
    /// The last outcome, which stands until the signal is raised, with a hash of what it was worked out from.
    pub last: Option<(u64, Outcome)>,
    pub comparison: Option<RememberedCheck>,
    /// A hash of the manifest and the live object with which the last attempt failed.
    pub failed_with: Option<u64>,
    pub backoff: Backoff,
    pub contest: Contest,
    /// The digest of a secret manifest that is known to be applied.
    pub applied: Option<String>,
    /// The UID of the object whose deletion was asked for.
    pub deleting: Option<String>,
    pub surroundings: Surroundings,
}

/// A verdict on drift, which status churn does not outdate.
pub struct RememberedCheck {
    pub inputs: u64,
    pub checked: Checked,
    /// When to ask again a server that could not be asked.
    pub until: Option<Instant>,
}

impl ObjectMemory {
    pub fn new(wake: &Wake) -> Box<Self> {
        Box::new(Self {
            signal: Signal::new(wake),
            tracked: None,
            last: None,
            comparison: None,
            failed_with: None,
            backoff: Backoff::default(),
            contest: Contest::default(),
            applied: None,
            deleting: None,
            surroundings: Surroundings::default(),
        })
    }
}

/// Tracks the object in `slot`. No watch is started for an identity that may not see it.
pub async fn track<'a>(
    slot: &'a mut Option<Tracked>,
    (cache, actor): (&Cache, &Actor),
    resource: &Arc<Resource>,
    key: &ObjectKey,
    signal: &Arc<Signal>,
) -> Result<&'a Tracked, ApiError> {
    let tracked = match slot.take() {
        Some(tracked) if tracked.resource() == resource => tracked,
        _ => {
            actor.require("get", resource, &key.namespace, &key.name).await?;
            cache.track(resource, key, signal)
        }
    };
    Ok(slot.insert(tracked))
}

/// Since when something has been failing.
#[derive(Default)]
pub struct Backoff(Option<Instant>);

impl Backoff {
    /// When to try again.
    pub fn fail(&mut self, longest: Duration) -> Instant {
        let now = Instant::now();
        let delay = retry_delay(now.duration_since(*self.0.get_or_insert(now)), longest);
        now + delay.mul_f64(0.9 + fastrand::f64() / 5.0)
    }

    pub fn reset(&mut self) {
        self.0 = None;
    }
}
