//! The loop of one [worker](super::worker): it polls, renders what has changed, publishes the result, and waits.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    model::{Error, LastConfirmed, Severity},
    source::{
        Render, RenderedSource,
        chart::{Assumptions, Earlier},
    },
};
use desiredconfig_render::{Location, RenderError, ResolvedRemote, Revision};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    cached_render::{CachedRender, Watching},
    entry::source_error,
    followed::{Followed, Polls},
    lookups::LookupReader,
    poller::{RemotePoller, Remotes},
    render::{Background, RenderJob},
    render_slot::RenderSlot,
    render_spec::RenderSpec,
};
use crate::{
    cluster::{
        Capabilities,
        cache::WatchCache,
        signal::{ChangeSignal, Enqueue},
    },
    telemetry::metrics::{METRICS, SourceOperation},
};

const FIRST_RETRY: Duration = Duration::from_secs(2);
/// A change of what a chart has looked up is acted on this much later at least, so that a busy object costs few renders.
const LOOKUP_DELAY: Duration = Duration::from_millis(500);

/// What a new worker is given.
pub struct WorkerContext {
    pub remotes: Arc<Remotes>,
    pub reader: LookupReader,
    pub cache: Arc<WatchCache>,
    /// It is called whenever a result is another.
    pub wake: Enqueue,
}

/// The result for one result of each poller, with one render for each of the worker's specs.
pub(super) struct Published {
    result_numbers: Vec<u64>,
    pub renders: Result<Vec<Render>, Error>,
    pub assumptions: Vec<Assumptions>,
}

pub(super) struct Task {
    pub context: WorkerContext,
    /// The poller of the sources' own remote.
    pub poller: Arc<RemotePoller>,
    pub pollers: Arc<Mutex<Vec<Arc<RemotePoller>>>>,
    pub tenant: String,
    pub interval: Duration,
    pub specs: Arc<[RenderSpec]>,
    pub earlier: Arc<Mutex<Arc<Earlier>>>,
    pub latest: Arc<Mutex<Option<Published>>>,
    pub outdated: Arc<Notify>,
    pub lookup_signal: Arc<ChangeSignal>,
    pub lookup_changed: Arc<Notify>,
}

impl Task {
    pub async fn run(self, mut followed: Followed) {
        let mut cached: Vec<Option<CachedRender>> = self.specs.iter().map(|_| None).collect();
        let mut poll_since = followed.began_at();
        let mut retry_delay = FIRST_RETRY;
        let mut is_awaited = false;
        loop {
            let Some(polls) = followed.poll_since(poll_since, &self.tenant).await else { continue };
            let poll = &polls.own;
            self.lookup_signal.take();
            let began_at = Instant::now();
            let rendering = self.specs.iter().zip(&mut cached).map(|(spec, cached)| self.render(spec, &polls, cached));
            let renders: Result<Vec<_>, Error> = join_all(rendering).await.into_iter().collect();
            let is_transient = renders.as_ref().is_err_and(|error| error.stall().is_none());
            // After a failed poll or a transient error, the cached renders are of an earlier revision, and say nothing
            // of this result.
            let has_failed_poll = poll.result.is_err() || renders.is_err() && polls.has_failed_further();
            let charts = cached.iter().flatten().filter_map(|cached| cached.output.chart.as_ref());
            let assumptions = if is_transient || has_failed_poll {
                Vec::new()
            } else {
                charts.map(|chart| chart.assumptions.clone()).collect()
            };
            let has_new_remote = self.follow(&mut followed, &cached);
            let published = Published { result_numbers: polls.result_numbers(), renders, assumptions };
            self.publish(published, std::mem::take(&mut is_awaited));
            if has_new_remote {
                // Only its poller can keep confirming the render.
                poll_since = poll.began_at;
                continue;
            }

            let pause = if is_transient { retry_delay.min(self.interval) } else { self.interval };
            retry_delay = if is_transient { pause.saturating_mul(2) } else { FIRST_RETRY };
            let time_left = if is_transient { pause } else { pause.saturating_sub(polls.earliest_end().elapsed()) };
            let lookup_delay = LOOKUP_DELAY.max(began_at.elapsed());
            let lookup_changed = async {
                self.lookup_changed.notified().await;
                tokio::time::sleep(lookup_delay).await;
            };
            poll_since = tokio::select! {
                biased;
                () = followed.changed() => poll.began_at,
                // Any poll that another worker has made in the second half of the pause will do.
                () = tokio::time::sleep(time_left) => polls.earliest_end() + pause / 2,
                () = self.outdated.notified() => {
                    is_awaited = true;
                    poll.began_at
                }
                () = lookup_changed => poll.began_at,
            };
        }
    }

    /// Follows the further remotes that the specs name or the renders have read. Returns whether one of them is new.
    fn follow(&self, followed: &mut Followed, cached: &[Option<CachedRender>]) -> bool {
        let read = cached.iter().flatten().flat_map(|cached| &cached.output.remotes).map(|read| &read.remote);
        let further: Vec<_> = self.specs.iter().flat_map(RenderSpec::values_remotes).chain(read).collect();
        let is_any_new = followed.set_further(&self.context.remotes, &further);
        *self.pollers.lock() = followed.pollers();
        is_any_new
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

    async fn render(
        &self,
        spec: &RenderSpec,
        polls: &Polls,
        cached: &mut Option<CachedRender>,
    ) -> Result<Render, Error> {
        let failed = |failure: RenderError| spec.locate(source_error(failure));
        let revision = polls.own.result.clone().map_err(failed)?;
        if let Some(failure) = polls.failure_among(spec.values_remotes()) {
            return Err(spec.locate(source_error(failure).context("helm.valuesFrom")));
        }
        // Once anything else has changed, only a render can tell whether a remote that fails is still needed.
        let is_cached =
            |cached: &CachedRender| cached.revision == revision && !polls.is_any_past(&cached.output.remotes);
        let last = cached.as_ref().filter(|cached| is_cached(cached));
        let needed = last.iter().filter(|last| last.output.result.is_ok()).flat_map(|last| &last.output.remotes);
        if let Some(failure) = polls.failure_among(needed.map(|needed| &needed.remote)) {
            return Err(failed(failure));
        }

        let began_at = Instant::now();
        let reusable = self.reusable_result(spec, last).await;
        let source = match reusable {
            Some(result) => result?,
            None => {
                let failing_since = last.and_then(CachedRender::failing_since);
                // A render of the same revisions has just been found to be out of date.
                let previous = cached.as_ref().filter(|_| last.is_none());
                let new =
                    Box::pin(self.render_anew(spec, revision, &polls.resolved(), previous, failing_since)).await?;
                cached.insert(new).output.result.clone()?
            }
        };
        let last_confirmed = |read: &ResolvedRemote| match polls.of(&read.remote) {
            Some(poll) if poll.result.is_ok() => poll.last_confirmed.clone(),
            _ => LastConfirmed::new(began_at),
        };
        let further = cached.iter().flat_map(|cached| &cached.output.remotes).map(last_confirmed).collect();
        Ok(Render { source, last_confirmed: polls.own.last_confirmed.with_further(further) })
    }

    /// `last` is the last render, if it is of the same revisions.
    async fn reusable_result(
        &self,
        spec: &RenderSpec,
        last: Option<&CachedRender>,
    ) -> Option<Result<Arc<RenderedSource>, Error>> {
        let last = last.filter(|last| !last.is_due_for_retry())?;
        if last.depends_on_cluster() {
            let cluster = match self.capabilities(spec).await {
                Ok(cluster) => cluster,
                Err(error) => return Some(Err(error)),
            };
            let earlier = self.earlier.lock().clone();
            if last.cluster != cluster || !last.is_current(&self.context.reader, &earlier).await {
                return None;
            }
        }
        Some(last.output.result.clone())
    }

    async fn render_anew(
        &self,
        spec: &RenderSpec,
        revision: Revision,
        resolved: &[ResolvedRemote],
        previous: Option<&CachedRender>,
        failing_since: Option<Instant>,
    ) -> Result<CachedRender, Error> {
        let WorkerContext { remotes, reader, cache, .. } = &self.context;
        let cluster = self.capabilities(spec).await?;
        let renderer = remotes.renderer.as_ref().map_err(|failure| spec.locate(source_error(failure.clone())))?;
        let slot = RenderSlot::acquire(&self.poller.render_slots).await;
        let began_at = Instant::now();
        let earlier = self.earlier.lock().clone();
        let job = RenderJob { spec, revision: &revision, renderer, cluster: &cluster, reader, earlier: &earlier };
        let previous = match previous {
            Some(last) if slot.lend_during(last.may_be_carried_over(&cluster, reader, &earlier)).await => {
                Some(&last.output)
            }
            _ => None,
        };
        let output = job.run_in(Background { resolved, previous, slot: &slot }).await;
        drop(slot);
        if !output.is_carried_over {
            METRICS.observe_source_duration(SourceOperation::Render, &output.result, began_at.elapsed());
        }
        // With Git, it is more likely a dependency's server that has asked, and the repository has other sources too.
        if let Some(retry_after) = output.retry_after
            && !matches!(spec.remote.location, Location::Git { .. })
        {
            self.poller.hold_off(retry_after);
        }
        let watching = Watching { reader, cache, signal: &self.lookup_signal };
        Ok(CachedRender::new(revision, cluster, output, failing_since, watching).await)
    }

    async fn capabilities(&self, spec: &RenderSpec) -> Result<Arc<Capabilities>, Error> {
        self.context.reader.actor.cluster.catalog.capabilities().await.map_err(|error| {
            spec.locate(Error::new(Severity::Transient, format!("cannot read the cluster's version and APIs: {error}")))
        })
    }
}

impl Published {
    fn is_same_as(&self, other: &Self) -> bool {
        let id = |render: &Render| render.source.id;
        self.result_numbers == other.result_numbers
            && match (&self.renders, &other.renders) {
                (Ok(own), Ok(others)) => own.iter().map(id).eq(others.iter().map(id)),
                (Err(own), Err(others)) => own == others,
                _ => false,
            }
    }
}
