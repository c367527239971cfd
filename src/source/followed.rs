//! The remotes that one worker follows: that of its sources, and the further ones that those lead to.

use std::{sync::Arc, time::Instant};

use desiredconfig_render::{Remote, RenderError, ResolvedRemote};
use futures::{
    FutureExt,
    future::{join_all, select_all},
};
use tokio::sync::watch;

use super::poller::{Poll, RemotePoller, Remotes};

/// The sources' own remote comes first.
pub(super) struct Followed(Vec<FollowedRemote>);

struct FollowedRemote {
    remote: Remote,
    poller: Arc<RemotePoller>,
    polls: watch::Receiver<Option<Poll>>,
    /// A poll from before this time may be behind the revision that a render has found by itself.
    since: Instant,
}

/// The last poll of each followed remote.
pub(super) struct Polls {
    pub own: Poll,
    further: Vec<(Remote, Poll)>,
}

impl FollowedRemote {
    fn new(remotes: &Arc<Remotes>, remote: &Remote) -> Self {
        let poller = remotes.poller(remote);
        Self { remote: remote.clone(), polls: poller.last_poll.subscribe(), poller, since: Instant::now() }
    }
}

impl Followed {
    pub fn new(remotes: &Arc<Remotes>, own: &Remote) -> Self {
        Self(vec![FollowedRemote::new(remotes, own)])
    }

    /// Follows these further remotes and no other. Returns whether one of them is new.
    pub fn set_further(&mut self, remotes: &Arc<Remotes>, further: &[&Remote]) -> bool {
        let mut former = self.0.split_off(1);
        let mut is_any_new = false;
        for &remote in further {
            if self.0[1..].iter().any(|followed| followed.remote == *remote) {
                continue;
            }
            let position = former.iter().position(|followed| followed.remote == *remote);
            is_any_new |= position.is_none();
            self.0.push(position.map_or_else(|| FollowedRemote::new(remotes, remote), |at| former.swap_remove(at)));
        }
        is_any_new
    }

    pub fn began_at(&self) -> Instant {
        self.0[0].since
    }

    pub fn own_poller(&self) -> &Arc<RemotePoller> {
        &self.0[0].poller
    }

    pub fn pollers(&self) -> Vec<Arc<RemotePoller>> {
        self.0.iter().map(|followed| followed.poller.clone()).collect()
    }

    /// Returns once each remote has had a poll that began at this time or later.
    pub async fn poll_since(&mut self, time: Instant, tenant: &str) -> Option<Polls> {
        join_all(self.0.iter().map(|followed| followed.poller.poll_since(time.max(followed.since), tenant))).await;
        let last = |followed: &mut FollowedRemote| {
            Some((followed.remote.clone(), followed.polls.borrow_and_update().clone()?))
        };
        let mut further: Vec<_> = self.0.iter_mut().map(last).collect::<Option<_>>()?;
        Some(Polls { own: further.remove(0).1, further })
    }

    /// Returns once a poll of any of the remotes has had another result.
    pub async fn changed(&mut self) {
        // The senders last as long as the pollers, so no receiver fails.
        let _ = select_all(self.0.iter_mut().map(|followed| followed.polls.changed().boxed())).await;
    }
}

impl Polls {
    pub fn of(&self, remote: &Remote) -> Option<&Poll> {
        self.further.iter().find(|(other, _)| other == remote).map(|(_, poll)| poll)
    }

    /// Returns the further remotes that have answered.
    pub fn resolved(&self) -> Vec<ResolvedRemote> {
        let resolved = |(remote, poll): &(Remote, Poll)| {
            Some(ResolvedRemote { remote: remote.clone(), revision: poll.result.clone().ok()? })
        };
        self.further.iter().filter_map(resolved).collect()
    }

    /// Returns the failure of the first of these remotes whose poll has failed.
    pub fn failure_among<'a>(&self, mut remotes: impl Iterator<Item = &'a Remote>) -> Option<RenderError> {
        remotes.find_map(|remote| self.of(remote)?.result.clone().err())
    }

    /// Whether one of these remotes is known to be at another revision.
    pub fn is_any_past(&self, rendered: &[ResolvedRemote]) -> bool {
        rendered.iter().any(|rendered| {
            let now = self.of(&rendered.remote).and_then(|poll| poll.result.as_ref().ok());
            now.is_some_and(|revision| *revision != rendered.revision)
        })
    }

    pub fn has_failed_further(&self) -> bool {
        self.further.iter().any(|(_, poll)| poll.result.is_err())
    }

    /// Returns when the poll ended that is the first to be due again.
    pub fn earliest_end(&self) -> Instant {
        self.further.iter().map(|(_, poll)| poll.ended_at).fold(self.own.ended_at, Instant::min)
    }

    /// These change whenever a result does.
    pub fn result_numbers(&self) -> Vec<u64> {
        let further = self.further.iter().map(|(_, poll)| poll);
        [&self.own].into_iter().chain(further).map(|poll| poll.result_number).collect()
    }
}
