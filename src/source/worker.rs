//! Keeps a config's remote sources rendered, in tasks of their own, so that no pass waits for a remote.
//!
//! One worker has all the config's sources in one remote. It renders them for the same revision and publishes them
//! together, so they are never of different commits. A render that has begun is finished and published even if a newer
//! commit has come meanwhile, or a stream of commits would keep a slow render from ever being applied.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    model::Error,
    source::{Render, RenderedSource, Renders},
};
use desiredconfig_render::{RenderError, Revision};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::{
    poller::{Poll, RemotePoller, Remotes},
    render_spec::RenderSpec,
};
use crate::{
    cluster::{Capabilities, signal::Enqueue},
    telemetry::metrics::{METRICS, SourceOperation},
};

const FIRST_RETRY: Duration = Duration::from_secs(2);

/// The workers of one config. Dropping them ends their work.
#[derive(Default)]
pub struct SourceWorkers(Vec<SourceWorker>);

struct SourceWorker {
    specs: Arc<[RenderSpec]>,
    poller: Arc<RemotePoller>,
    latest: Arc<Mutex<Option<Published>>>,
    task: AbortHandle,
}

/// The result for one result of the poller, with one render for each of the worker's specs.
struct Published {
    result_number: u64,
    renders: Result<Vec<Render>, Error>,
}

impl SourceWorkers {
    /// Has a worker run for each remote of these specs, and for no other. `wake` is called whenever a result is another.
    pub fn update(&mut self, remotes: &Arc<Remotes>, specs: Vec<RenderSpec>, wake: impl Fn() -> Enqueue) {
        let mut by_remote: Vec<Vec<RenderSpec>> = Vec::new();
        for spec in specs {
            match by_remote.iter_mut().find(|group| group.iter().any(|other| other.remote == spec.remote)) {
                Some(group) => group.push(spec),
                None => by_remote.push(vec![spec]),
            }
        }
        // The former workers keep their pollers alive until the new ones have them.
        let mut former = std::mem::take(&mut self.0);
        for specs in by_remote {
            match former.iter().position(|worker| *worker.specs == *specs) {
                Some(position) => self.0.push(former.swap_remove(position)),
                None => self.0.extend(SourceWorker::start(remotes, specs.into(), wake())),
            }
        }
    }

    pub fn renders(&self) -> Renders {
        let mut by_index = Vec::new();
        let mut is_under_way = false;
        for worker in &self.0 {
            match &*worker.latest.lock() {
                None => is_under_way = true,
                Some(Published { renders: Err(error), .. }) => return Renders::Failed(error.clone()),
                Some(Published { renders: Ok(renders), .. }) => {
                    by_index.extend(worker.specs.iter().map(|spec| spec.index).zip(renders.iter().cloned()));
                }
            }
        }
        if is_under_way {
            return Renders::UnderWay;
        }
        by_index.sort_by_key(|(index, _)| *index);
        Renders::Done(by_index.into_iter().map(|(_, render)| render).collect())
    }

    pub fn pollers(&self) -> impl Iterator<Item = &Arc<RemotePoller>> {
        self.0.iter().map(|worker| &worker.poller)
    }
}

impl SourceWorker {
    /// Polls the remote at once. Returns `None` for no specs.
    fn start(remotes: &Arc<Remotes>, specs: Arc<[RenderSpec]>, wake: Enqueue) -> Option<Self> {
        let first = specs.first()?;
        let poller = remotes.poller(&first.remote);
        let latest = Arc::<Mutex<_>>::default();
        let task = Task {
            remotes: remotes.clone(),
            poller: poller.clone(),
            tenant: first.tenant.clone(),
            interval: specs.iter().map(|spec| spec.interval).min()?,
            specs: specs.clone(),
            latest: latest.clone(),
            wake,
        };
        Some(Self { specs, poller, latest, task: tokio::spawn(task.run(Instant::now())).abort_handle() })
    }
}

impl Drop for SourceWorker {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Task {
    remotes: Arc<Remotes>,
    poller: Arc<RemotePoller>,
    tenant: String,
    interval: Duration,
    specs: Arc<[RenderSpec]>,
    latest: Arc<Mutex<Option<Published>>>,
    wake: Enqueue,
}

/// The last render of one source that would give the same again.
struct CachedRender {
    revision: Revision,
    /// The cluster that it was for, if the result may depend on that.
    cluster: Option<Arc<Capabilities>>,
    result: Result<Arc<RenderedSource>, RenderError>,
}

impl Task {
    async fn run(self, started_at: Instant) {
        let mut polls = self.poller.last_poll.subscribe();
        let mut cached: Vec<Option<CachedRender>> = self.specs.iter().map(|_| None).collect();
        let mut poll_since = started_at;
        let mut retry_delay = FIRST_RETRY;
        loop {
            self.poller.poll_since(poll_since, &self.tenant).await;
            let Some(poll) = polls.borrow_and_update().clone() else { continue };
            let rendering = self.specs.iter().zip(&mut cached).map(|(spec, cached)| self.render(spec, &poll, cached));
            let renders: Result<Vec<_>, Error> = join_all(rendering).await.into_iter().collect();
            let is_transient = renders.as_ref().is_err_and(|error| error.stall().is_none());
            self.publish(Published { result_number: poll.result_number, renders });

            let pause = if is_transient { retry_delay.min(self.interval) } else { self.interval };
            retry_delay = if is_transient { pause.saturating_mul(2) } else { FIRST_RETRY };
            let time_left = if is_transient { pause } else { pause.saturating_sub(poll.ended_at.elapsed()) };
            // Any poll that another worker has made in the second half of the pause will do.
            poll_since = match tokio::time::timeout(time_left, polls.changed()).await {
                Ok(_) => poll.began_at,
                Err(_) => poll.ended_at + pause / 2,
            };
        }
    }

    fn publish(&self, new: Published) {
        let mut latest = self.latest.lock();
        if latest.as_ref().is_none_or(|last| !last.is_same_as(&new)) {
            *latest = Some(new);
            drop(latest);
            (self.wake)();
        }
    }

    async fn render(&self, spec: &RenderSpec, poll: &Poll, cached: &mut Option<CachedRender>) -> Result<Render, Error> {
        let source = match &poll.result {
            Ok(revision) => Box::pin(self.render_unless_cached(spec, revision, cached)).await,
            Err(failure) => Err(failure.clone()),
        };
        let source = source.map_err(|failure| spec.explain(&failure))?;
        Ok(Render { source, last_confirmed: poll.last_confirmed.clone() })
    }

    async fn render_unless_cached(
        &self,
        spec: &RenderSpec,
        revision: &Revision,
        cached: &mut Option<CachedRender>,
    ) -> Result<Arc<RenderedSource>, RenderError> {
        let of_revision = cached.as_ref().filter(|cached| cached.revision == *revision);
        if let Some(CachedRender { cluster: None, result, .. }) = of_revision {
            return result.clone();
        }
        let cluster = self.remotes.cluster.catalog.capabilities().await;
        let cluster = cluster
            .map_err(|error| RenderError::transient(format!("cannot read the cluster's version and APIs: {error}")))?;
        if let Some(cached) = of_revision.filter(|cached| cached.cluster.as_ref() == Some(&cluster)) {
            return cached.result.clone();
        }

        let renderer = self.remotes.renderer.as_ref().map_err(RenderError::clone)?;
        let _slot = self.poller.render_slots.acquire().await;
        let began_at = Instant::now();
        let output = spec.render(renderer, revision, &cluster).await;
        METRICS.observe_source_duration(SourceOperation::Render, &output, began_at.elapsed());
        let depends_on_cluster = output.as_ref().map_or(true, |output| output.is_chart);
        let result = output.map(|output| output.source);
        if !result.as_ref().is_err_and(|failure| failure.is_transient) {
            let cluster = depends_on_cluster.then_some(cluster);
            *cached = Some(CachedRender { revision: revision.clone(), cluster, result: result.clone() });
        }
        result
    }
}

impl Published {
    fn is_same_as(&self, other: &Self) -> bool {
        let id = |render: &Render| render.source.id;
        self.result_number == other.result_number
            && match (&self.renders, &other.renders) {
                (Ok(own), Ok(others)) => own.iter().map(id).eq(others.iter().map(id)),
                (Err(own), Err(others)) => own == others,
                _ => false,
            }
    }
}
