//! Keeps a config's remote sources rendered, in tasks of their own, so that no pass waits for a remote.
//!
//! One worker has all the config's sources in one remote. It renders them for the same revision and publishes them
//! together, so they are never of different commits. A render that has begun is finished and published even if a newer
//! commit has come meanwhile, or a stream of commits would keep a slow render from ever being applied.

use std::sync::Arc;

use desiredconfig_core::{
    model::Error,
    set::{Purpose, Resolved},
    source::{Renders, chart::Earlier},
};
use parking_lot::Mutex;
use tokio::{sync::Notify, task::AbortHandle};

use super::{
    followed::Followed,
    poller::{RemotePoller, Remotes},
    queries::{QuerySpec, QueryWorker},
    render_spec::RenderSpec,
    task::{Published, Task, WorkerContext},
};
use crate::cluster::signal::{ChangeSignal, Enqueue};

/// The workers of one config. Dropping them ends their work.
#[derive(Default)]
pub struct SourceWorkers {
    workers: Vec<SourceWorker>,
    /// A set has these in place of the others.
    queries: Vec<QueryWorker>,
    /// What the config's last pass has said. It is made on first use, since most configs have no remote source.
    earlier: Option<Arc<Mutex<Arc<Earlier>>>>,
}

struct SourceWorker {
    specs: Arc<[RenderSpec]>,
    /// The task keeps this list, since a render may lead to further remotes.
    pollers: Arc<Mutex<Vec<Arc<RemotePoller>>>>,
    latest: Arc<Mutex<Option<Published>>>,
    /// Tells the task that its result was made on assumptions that no longer hold.
    outdated: Arc<Notify>,
    task: AbortHandle,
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

    /// Has a worker run for each of these queries, and for no other of this purpose. Returns the answer to each so far.
    pub fn query(
        &mut self,
        purpose: Purpose,
        specs: &[QuerySpec],
        remotes: &Arc<Remotes>,
        wake: impl Fn() -> Enqueue,
    ) -> Vec<Option<Result<Resolved, Error>>> {
        let mut former: Vec<_> = self.queries.extract_if(.., |worker| worker.purpose == purpose).collect();
        let mut answers = Vec::new();
        for spec in specs {
            let worker = match former.iter().position(|worker| worker.spec == *spec) {
                Some(position) => former.swap_remove(position),
                None => QueryWorker::start(purpose, spec.clone(), remotes, wake()),
            };
            answers.push(worker.latest());
            self.queries.push(worker);
        }
        answers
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

    pub fn pollers(&self) -> impl Iterator<Item = Arc<RemotePoller>> {
        let of_queries = self.queries.iter().map(|worker| worker.poller.clone());
        self.workers.iter().flat_map(|worker| worker.pollers.lock().clone()).chain(of_queries)
    }
}

impl SourceWorker {
    /// Polls the remotes at once. Returns `None` for no specs.
    fn start(specs: Arc<[RenderSpec]>, earlier: Arc<Mutex<Arc<Earlier>>>, context: WorkerContext) -> Option<Self> {
        let first = specs.first()?;
        let mut followed = Followed::new(&context.remotes, &first.remote);
        followed.set_further(&context.remotes, &specs.iter().flat_map(RenderSpec::values_remotes).collect::<Vec<_>>());
        let pollers = Arc::new(Mutex::new(followed.pollers()));
        let latest = Arc::<Mutex<_>>::default();
        let outdated = Arc::<Notify>::default();
        let lookup_changed = Arc::<Notify>::default();
        let notified = lookup_changed.clone();
        let notify: Enqueue = Arc::new(move || notified.notify_one());
        let task = Task {
            context,
            poller: followed.own_poller().clone(),
            pollers: pollers.clone(),
            tenant: first.tenant.clone(),
            interval: specs.iter().map(|spec| spec.interval).min()?,
            specs: specs.clone(),
            earlier,
            latest: latest.clone(),
            outdated: outdated.clone(),
            lookup_signal: ChangeSignal::new(&notify),
            lookup_changed,
        };
        Some(Self { specs, pollers, latest, outdated, task: tokio::spawn(task.run(followed)).abort_handle() })
    }
}

impl Drop for SourceWorker {
    fn drop(&mut self) {
        self.task.abort();
    }
}
