//! Asks each remote for its revision, once for all the configs that reach it with the same credential.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use desiredconfig_render::{Failure, Remote, Renderer, Revision};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use crate::{cluster::Cluster, telemetry::metrics::METRICS};

/// Between two looks at one remote, however many configs ask for one.
const SPACING: Duration = Duration::from_millis(500);
/// How many of one remote's followers render at a time.
const RENDERS: usize = 16;
/// How long a config that has yet to render a new revision holds back the pruning of others.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(60);

pub struct Remotes {
    /// Fails with how to get one.
    pub(super) renderer: Result<Renderer, Failure>,
    pub(super) prefixes: Vec<String>,
    pub(super) cluster: Arc<Cluster>,
    looks: Mutex<HashMap<Remote, Weak<Look>>>,
}

pub(super) struct Look {
    remotes: Arc<Remotes>,
    remote: Remote,
    /// Held during a look.
    turn: tokio::sync::Mutex<()>,
    /// Its receivers are told only of a result that differs from the last.
    pub seen: watch::Sender<Option<Seen>>,
    pub renders: Semaphore,
    /// For each follower: since when its config may list objects that nobody knows of yet.
    pub unread: Mutex<HashMap<u64, Option<Instant>>>,
}

#[derive(Clone)]
pub(super) struct Seen {
    pub began: Instant,
    pub ended: Instant,
    /// When the first look with this result began.
    pub changed: Instant,
    pub result: Result<Revision, Failure>,
}

impl Remotes {
    /// `prefixes` are the values of `--allow-source`.
    pub fn new(renderer: Option<Renderer>, prefixes: Vec<String>, cluster: Arc<Cluster>) -> Arc<Self> {
        let message = "remote sources are turned off, since the operator runs without its renderer container; \
            install the chart with sources.enabled=true";
        let renderer = renderer.ok_or_else(|| Failure { message: message.to_owned(), is_transient: false });
        Arc::new(Self { renderer, prefixes, cluster, looks: Mutex::default() })
    }

    pub(super) fn look_at(self: &Arc<Self>, remote: &Remote) -> Arc<Look> {
        let mut looks = self.looks.lock();
        looks.get(remote).and_then(Weak::upgrade).unwrap_or_else(|| {
            let look = Arc::new(Look {
                remotes: self.clone(),
                remote: remote.clone(),
                turn: tokio::sync::Mutex::default(),
                seen: watch::Sender::new(None),
                renders: Semaphore::new(RENDERS),
                unread: Mutex::default(),
            });
            looks.insert(remote.clone(), Arc::downgrade(&look));
            look
        })
    }

    /// One commit may move an object between two configs, and the one that drops it may be rendered first.
    pub fn has_unread_before(&self, before: Instant) -> bool {
        let looks: Vec<_> = self.looks.lock().values().filter_map(Weak::upgrade).collect();
        let holds_back = |since: &Instant| *since < before && since.elapsed() < HANDOVER_PATIENCE;
        looks.iter().any(|look| look.unread.lock().values().flatten().any(holds_back))
    }
}

impl Look {
    /// Returns once there has been a look that began at this time or later.
    pub async fn since(&self, time: Instant, tenant: &str) {
        let known = || self.seen.borrow().clone();
        if known().is_some_and(|seen| seen.began >= time) {
            return;
        }
        let _turn = self.turn.lock().await;
        match known() {
            Some(seen) if seen.began >= time => return,
            Some(seen) => tokio::time::sleep_until((seen.ended + SPACING).into()).await,
            None => {}
        }
        let began = Instant::now();
        let result = match &self.remotes.renderer {
            Ok(renderer) => Box::pin(renderer.look(tenant, &self.remote)).await,
            Err(failure) => Err(failure.clone()),
        };
        METRICS.count_source_work("look", result.is_ok(), began.elapsed());
        let changed = known().filter(|last| last.result == result).map_or(began, |last| last.changed);
        let (is_new, seen) = (changed == began, Seen { began, ended: Instant::now(), changed, result });
        if is_new && seen.result.is_ok() {
            self.unread.lock().values_mut().for_each(|since| *since = since.or(Some(began)));
        }
        self.seen.send_if_modified(|last| {
            *last = Some(seen);
            is_new
        });
    }
}

impl Drop for Look {
    fn drop(&mut self) {
        let mut looks = self.remotes.looks.lock();
        // A new one may have taken the place.
        if looks.get(&self.remote).is_some_and(|look| look.strong_count() == 0) {
            looks.remove(&self.remote);
        }
    }
}
