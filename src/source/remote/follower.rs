//! Keeps one remote source of one config rendered, in a task of its own, so that no pass waits for a remote.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use desiredconfig_core::model::Error;
use desiredconfig_render::{Failure, Revision};
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::{
    looks::{Look, Remotes},
    output::{Output, render},
    wanted::Wanted,
};
use crate::{
    cluster::{Capabilities, signal::Signal},
    telemetry::metrics::METRICS,
};

const FIRST_RETRY: Duration = Duration::from_secs(2);

pub(super) struct Follower {
    pub wanted: Arc<Wanted>,
    id: u64,
    look: Arc<Look>,
    latest: Arc<Mutex<Option<Latest>>>,
    task: AbortHandle,
}

type Rendering = Result<Arc<Output>, Failure>;

#[derive(Clone)]
struct Latest {
    /// The [`Seen::changed`](super::looks::Seen::changed) of the look that it goes by.
    of: Instant,
    output: Rendering,
    /// When it was first had.
    time: Instant,
}

impl Follower {
    /// Looks at the remote at once, and raises the signal whenever the result is another.
    pub fn start(remotes: &Arc<Remotes>, wanted: Wanted, signal: &Arc<Signal>) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let (id, look) = (IDS.fetch_add(1, Ordering::Relaxed), remotes.look_at(&wanted.remote));
        look.unread.lock().insert(id, Some(Instant::now()));
        let (wanted, latest) = (Arc::new(wanted), Arc::<Mutex<_>>::default());
        let task = Task {
            remotes: remotes.clone(),
            look: look.clone(),
            wanted: wanted.clone(),
            latest: latest.clone(),
            signal: signal.clone(),
            good: None,
        };
        Self { wanted, id, look, latest, task: tokio::spawn(task.run(Instant::now())).abort_handle() }
    }

    /// `None` until it is of the last look, so that two sources in one repository are never of different commits.
    pub fn result(&self) -> Option<Result<Arc<Output>, Error>> {
        let latest = self.latest.lock().clone()?;
        let is_current = self.look.seen.borrow().as_ref().is_some_and(|seen| seen.changed == latest.of);
        is_current.then(|| latest.output.map_err(|failure| self.wanted.explain(&failure)))
    }

    /// The config has made known what it lists, going by results that it took at this time.
    pub fn note_read(&self, at: Instant) {
        if self.result().is_some() && self.latest.lock().as_ref().is_some_and(|latest| latest.time <= at) {
            self.look.unread.lock().insert(self.id, None);
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.task.abort();
        self.look.unread.lock().remove(&self.id);
    }
}

struct Task {
    remotes: Arc<Remotes>,
    look: Arc<Look>,
    wanted: Arc<Wanted>,
    latest: Arc<Mutex<Option<Latest>>>,
    signal: Arc<Signal>,
    /// The last render that would give the same again, and the cluster that it was for.
    good: Option<(Revision, Arc<Capabilities>, Rendering)>,
}

impl Task {
    async fn run(mut self, mut not_before: Instant) {
        let (mut changes, mut retry) = (self.look.seen.subscribe(), FIRST_RETRY);
        loop {
            self.look.since(not_before, &self.wanted.tenant).await;
            let Some(seen) = changes.borrow_and_update().clone() else { continue };
            let output = match &seen.result {
                Ok(revision) => Box::pin(self.render(revision)).await,
                Err(failure) => Err(failure.clone()),
            };
            let is_transient = output.as_ref().is_err_and(|failure| failure.is_transient);
            let pause = if is_transient { retry.min(self.wanted.interval) } else { self.wanted.interval };
            retry = if is_transient { pause.saturating_mul(2) } else { FIRST_RETRY };
            self.publish(Latest { of: seen.changed, output, time: Instant::now() });
            let left = if is_transient { pause } else { pause.saturating_sub(seen.ended.elapsed()) };
            // Any look that another follower has made since will do.
            not_before = match tokio::time::timeout(left, changes.changed()).await {
                Ok(_) => seen.began,
                Err(_) => seen.ended + pause / 2,
            };
        }
    }

    fn publish(&self, new: Latest) {
        let mut latest = self.latest.lock();
        let is_same = latest.as_ref().is_some_and(|last| match (&last.output, &new.output) {
            (Ok(one), Ok(other)) => last.of == new.of && Arc::ptr_eq(one, other),
            (Err(one), Err(other)) => last.of == new.of && one == other,
            _ => false,
        });
        if !is_same {
            *latest = Some(new);
            self.signal.raise();
        }
    }

    async fn render(&mut self, revision: &Revision) -> Rendering {
        let is_same = |good: &&(Revision, _, _)| good.0 == *revision;
        if let Some((.., Ok(output))) = self.good.as_ref().filter(is_same)
            && !output.is_chart
        {
            return Ok(output.clone());
        }
        let cluster = self.remotes.cluster.catalog.capabilities().await.map_err(|error| Failure {
            message: format!("cannot read the cluster's version and APIs: {error}"),
            is_transient: true,
        })?;
        if let Some((.., output)) = self.good.as_ref().filter(is_same).filter(|good| good.1 == cluster) {
            return output.clone();
        }
        let renderer = self.remotes.renderer.as_ref().map_err(Failure::clone)?;
        let (_turn, began) = (self.look.renders.acquire().await, Instant::now());
        let output = render(renderer, &self.wanted, revision, &cluster).await.map(Arc::new);
        METRICS.count_source_work("render", output.is_ok(), began.elapsed());
        if !output.as_ref().is_err_and(|failure| failure.is_transient) {
            self.good = Some((revision.clone(), cluster, output.clone()));
        }
        output
    }
}
