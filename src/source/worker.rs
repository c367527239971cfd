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
    model::{Error, Severity},
    source::{
        Render, RenderedSource, Renders,
        chart::{Assumptions, Earlier},
    },
};
use desiredconfig_render::Revision;
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::{sync::Notify, task::AbortHandle};

use super::{
    cached_render::{CachedRender, Watching},
    lookups::LookupReader,
    poller::{Poll, RemotePoller, Remotes},
    render::RenderJob,
    render_spec::{RenderSpec, source_error},
};
use crate::{
    cluster::{
        cache::WatchCache,
        signal::{ChangeSignal, Enqueue},
    },
    telemetry::metrics::{METRICS, SourceOperation},
};

const FIRST_RETRY: Duration = Duration::from_secs(2);
/// A change of what a chart has looked up is acted on this much later at least, so that a busy object costs few renders.
const LOOKUP_DELAY: Duration = Duration::from_millis(500);

/// The workers of one config. Dropping them ends their work.
#[derive(Default)]
pub struct SourceWorkers {
    workers: Vec<SourceWorker>,
    /// What the config's last pass has said. It is made on first use, since most configs have no remote source.
    earlier: Option<Arc<Mutex<Arc<Earlier>>>>,
}

/// What a new worker is given.
pub struct WorkerContext {
    pub remotes: Arc<Remotes>,
    pub reader: LookupReader,
    pub cache: Arc<WatchCache>,
    /// It is called whenever a result is another.
    pub wake: Enqueue,
}

struct SourceWorker {
    specs: Arc<[RenderSpec]>,
    poller: Arc<RemotePoller>,
    latest: Arc<Mutex<Option<Published>>>,
    /// Tells the task that its result was made on assumptions that no longer hold.
    outdated: Arc<Notify>,
    task: AbortHandle,
}

/// The result for one result of the poller, with one render for each of the worker's specs.
struct Published {
    result_number: u64,
    renders: Result<Vec<Render>, Error>,
    assumptions: Vec<Assumptions>,
}

impl SourceWorkers {
    /// Has a worker run for each remote of these specs, and for no other.
    pub fn update(&mut self, specs: Vec<RenderSpec>, earlier: Arc<Earlier>, context: impl Fn() -> WorkerContext) {
        let shared_earlier = self.earlier.get_or_insert_default();
        *shared_earlier.lock() = earlier;
        let mut by_remote: Vec<Vec<RenderSpec>> = Vec::new();
        for spec in specs {
            match by_remote.iter_mut().find(|group| group.iter().any(|other| other.remote == spec.remote)) {
                Some(group) => group.push(spec),
                None => by_remote.push(vec![spec]),
            }
        }
        // The former workers keep their pollers alive until the new ones have them.
        let mut former = std::mem::take(&mut self.workers);
        for specs in by_remote {
            match former.iter().position(|worker| *worker.specs == *specs) {
                Some(position) => self.workers.push(former.swap_remove(position)),
                None => self.workers.extend(SourceWorker::start(specs.into(), shared_earlier.clone(), context())),
            }
        }
    }

    /// Sets what the next render starts from.
    pub fn set_earlier(&self, earlier: Arc<Earlier>) {
        if let Some(shared) = &self.earlier {
            *shared.lock() = earlier;
        }
    }

    pub fn renders(&self, earlier: &Earlier) -> Renders {
        let mut by_index = Vec::new();
        let mut is_under_way = false;
        for worker in &self.workers {
            let latest = worker.latest.lock();
            let Some(Published { renders, assumptions, .. }) = &*latest else {
                is_under_way = true;
                continue;
            };
            if !assumptions.iter().all(|assumptions| earlier.meets(assumptions)) {
                worker.outdated.notify_one();
                is_under_way = true;
            }
            match renders {
                Ok(renders) => by_index.extend(worker.specs.iter().map(|spec| spec.index).zip(renders.iter().cloned())),
                Err(error) => return Renders::Failed(error.clone()),
            }
        }
        if is_under_way {
            return Renders::UnderWay;
        }
        by_index.sort_by_key(|(index, _)| *index);
        Renders::Done(by_index.into_iter().map(|(_, render)| render).collect())
    }

    pub fn pollers(&self) -> impl Iterator<Item = &Arc<RemotePoller>> {
        self.workers.iter().map(|worker| &worker.poller)
    }
}

impl SourceWorker {
    /// Polls the remote at once. Returns `None` for no specs.
    fn start(specs: Arc<[RenderSpec]>, earlier: Arc<Mutex<Arc<Earlier>>>, context: WorkerContext) -> Option<Self> {
        let first = specs.first()?;
        let poller = context.remotes.poller(&first.remote);
        let latest = Arc::<Mutex<_>>::default();
        let outdated = Arc::<Notify>::default();
        let lookup_changed = Arc::<Notify>::default();
        let notified = lookup_changed.clone();
        let notify: Enqueue = Arc::new(move || notified.notify_one());
        let task = Task {
            context,
            poller: poller.clone(),
            tenant: first.tenant.clone(),
            interval: specs.iter().map(|spec| spec.interval).min()?,
            specs: specs.clone(),
            earlier,
            latest: latest.clone(),
            outdated: outdated.clone(),
            lookup_signal: ChangeSignal::new(&notify),
            lookup_changed,
        };
        Some(Self { specs, poller, latest, outdated, task: tokio::spawn(task.run(Instant::now())).abort_handle() })
    }
}

impl Drop for SourceWorker {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Task {
    context: WorkerContext,
    poller: Arc<RemotePoller>,
    tenant: String,
    interval: Duration,
    specs: Arc<[RenderSpec]>,
    earlier: Arc<Mutex<Arc<Earlier>>>,
    latest: Arc<Mutex<Option<Published>>>,
    outdated: Arc<Notify>,
    lookup_signal: Arc<ChangeSignal>,
    lookup_changed: Arc<Notify>,
}

impl Task {
    async fn run(self, started_at: Instant) {
        let mut polls = self.poller.last_poll.subscribe();
        let mut cached: Vec<Option<CachedRender>> = self.specs.iter().map(|_| None).collect();
        let mut poll_since = started_at;
        let mut retry_delay = FIRST_RETRY;
        let mut is_awaited = false;
        loop {
            self.poller.poll_since(poll_since, &self.tenant).await;
            let Some(poll) = polls.borrow_and_update().clone() else { continue };
            self.lookup_signal.take();
            let began_at = Instant::now();
            let rendering = self.specs.iter().zip(&mut cached).map(|(spec, cached)| self.render(spec, &poll, cached));
            let renders: Result<Vec<_>, Error> = join_all(rendering).await.into_iter().collect();
            let is_transient = renders.as_ref().is_err_and(|error| error.stall().is_none());
            // After a transient error the cached renders are of an earlier revision, and say nothing of this result.
            let charts = cached.iter().flatten().filter_map(|cached| cached.output.chart.as_ref());
            let assumptions = if is_transient || poll.result.is_err() {
                Vec::new()
            } else {
                charts.map(|chart| chart.assumptions.clone()).collect()
            };
            self.publish(
                Published { result_number: poll.result_number, renders, assumptions },
                std::mem::take(&mut is_awaited),
            );

            let pause = if is_transient { retry_delay.min(self.interval) } else { self.interval };
            retry_delay = if is_transient { pause.saturating_mul(2) } else { FIRST_RETRY };
            let time_left = if is_transient { pause } else { pause.saturating_sub(poll.ended_at.elapsed()) };
            let lookup_delay = LOOKUP_DELAY.max(began_at.elapsed());
            let lookup_changed = async {
                self.lookup_changed.notified().await;
                tokio::time::sleep(lookup_delay).await;
            };
            poll_since = tokio::select! {
                            biased;
                            _ = polls.changed() => poll.began_at,
                            // Any poll that another worker has made in the second half of the pause will do.
                            () = tokio::time::sleep(time_left) => poll.ended_at + pause / 2,
                            () = self.outdated.notified() => {
             is_awaited = true;
             poll.began_at
            }
                            () = lookup_changed => poll.began_at,
                        };
        }
    }

    /// Brings a pass if the result is another, or if a pass is waiting for it.
    fn publish(&self, new: Published, is_awaited: bool) {
        let mut latest = self.latest.lock();
        let is_same = latest.as_ref().is_some_and(|last| last.is_same_as(&new));
        *latest = Some(new);
        drop(latest);
        if is_awaited || !is_same {
            (self.context.wake)();
        }
    }

    async fn render(&self, spec: &RenderSpec, poll: &Poll, cached: &mut Option<CachedRender>) -> Result<Render, Error> {
        let revision = poll.result.clone().map_err(|failure| spec.locate(source_error(failure)))?;
        let source = Box::pin(self.render_unless_cached(spec, revision, cached)).await?;
        Ok(Render { source, last_confirmed: poll.last_confirmed.clone() })
    }

    async fn render_unless_cached(
        &self,
        spec: &RenderSpec,
        revision: Revision,
        cached: &mut Option<CachedRender>,
    ) -> Result<Arc<RenderedSource>, Error> {
        let WorkerContext { remotes, reader, cache, .. } = &self.context;
        let of_revision = cached.as_ref().filter(|cached| cached.revision == revision);
        if let Some(cached) = of_revision.filter(|cached| !cached.depends_on_cluster()) {
            return cached.output.result.clone();
        }
        let cluster = remotes.cluster.catalog.capabilities().await.map_err(|error| {
            spec.locate(Error::new(Severity::Transient, format!("cannot read the cluster's version and APIs: {error}")))
        })?;
        let earlier = self.earlier.lock().clone();
        if let Some(cached) = of_revision.filter(|cached| cached.cluster == cluster)
            && cached.is_current(reader, &earlier).await
        {
            return cached.output.result.clone();
        }

        let renderer = remotes.renderer.as_ref().map_err(|failure| spec.locate(source_error(failure.clone())))?;
        let _slot = self.poller.render_slots.acquire().await;
        let began_at = Instant::now();
        let earlier = self.earlier.lock().clone();
        let output =
            RenderJob { spec, revision: &revision, renderer, cluster: &cluster, reader, earlier: &earlier }.run().await;
        METRICS.observe_source_duration(SourceOperation::Render, &output.result, began_at.elapsed());
        let watching = Watching { reader, cache, signal: &self.lookup_signal };
        cached.insert(CachedRender::new(revision, cluster, output, watching).await).output.result.clone()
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
