//! A config's revisions, and the rollback that it may be in.

use jiff::Timestamp;

use crate::{
    api::{Approved, HookEvent, ObservedSource, Pending, Revision, RevisionOutcome, Rollback, RollbackRequest, Status},
    model::hash::digest,
    plan::{identity::Identity, run::Run},
};

/// How many of its sources a revision lists.
pub(super) const SOURCES_SHOWN: usize = 10;
/// How many revisions that never became Ready are listed.
const UNFINISHED_SHOWN: usize = 5;

/// The part of a status that is about revisions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// The revisions, newest first.
    pub revisions: Vec<Revision>,
    pub rollback: Option<Rollback>,
    /// The last rollback request that was carried out or refused.
    pub handled: Option<String>,
    /// The change that waits. It becomes a revision only when it is let through.
    pub pending: Option<Box<Pending>>,
    pub approved: Option<Box<Approved>>,
}

/// What the rollback annotation asks for.
#[derive(Debug, PartialEq)]
pub enum Request {
    /// Go back to this revision, which became Ready. Its snapshot may be gone.
    RollBack(u32),
    /// End the rollback, and enforce the newest revision again.
    Resume,
    /// The request can't be carried out, for this reason.
    Refused(String),
}

impl History {
    pub fn of(status: &Status) -> Self {
        let (revisions, rollback) = (status.history.clone(), status.rollback.clone());
        let (pending, approved) = (status.pending.clone(), status.approved.clone());
        Self { revisions, rollback, handled: status.last_handled_rollback.clone(), pending, approved }
    }

    pub fn write_to(&self, status: &mut Status) {
        status.revision = self.enforced();
        status.history.clone_from(&self.revisions);
        status.rollback.clone_from(&self.rollback);
        status.last_handled_rollback.clone_from(&self.handled);
        status.pending.clone_from(&self.pending);
        status.approved.clone_from(&self.approved);
    }

    pub fn newest(&self) -> Option<&Revision> {
        self.revisions.first()
    }

    pub fn get(&self, number: u32) -> Option<&Revision> {
        self.revisions.iter().find(|revision| revision.revision == number)
    }

    /// Returns the number of the revision that is enforced: the target of the rollback, or else the newest.
    pub fn enforced(&self) -> Option<u32> {
        self.rollback.as_ref().map(|rollback| rollback.to).or(self.newest().map(|newest| newest.revision))
    }

    /// Adds a revision for new content. That ends a rollback, and supersedes a revision that is still in progress.
    pub fn begin(&mut self, identity: &Identity, sources: &[ObservedSource], now: Timestamp) {
        let time = format!("{now:.0}");
        self.rollback = None;
        if let Some(last) = self.revisions.first_mut().filter(|last| last.outcome == RevisionOutcome::Progressing) {
            last.outcome = RevisionOutcome::Superseded;
        }
        let revision = self.newest().map_or(1, |last| last.revision.saturating_add(1));
        let mut sources = sources.to_vec();
        if sources.len() > SOURCES_SHOWN {
            sources.sort_by_key(|source| !source.is_remote());
            sources.truncate(SOURCES_SHOWN);
        }
        let content = identity.public_digest.clone();
        let approved_by = self.approved.as_ref().and_then(|approved| approved.by.clone());
        self.revisions.insert(0, Revision { revision, time, sources, content, approved_by, ..Revision::default() });
    }

    /// Returns the hooks that are to run now, which are those of the enforced revision.
    pub fn due_hooks(&self) -> Option<Run> {
        Run::next_of(self.get(self.enforced()?)?)
    }

    /// Removes the first event that is due, once its hooks have all finished.
    pub fn finish_hooks(&mut self) {
        if let Some(enforced) = self.enforced().and_then(|number| self.get_mut(number))
            && !enforced.hooks.is_empty()
        {
            enforced.hooks.remove(0);
        }
    }

    /// Returns the revision to roll back to, or why that is not possible. Without a number, it is the last Ready
    /// revision before the one that is enforced.
    pub fn target(&self, number: Option<u32>) -> Result<&Revision, String> {
        let is_earlier = |revision: &&Revision| {
            Some(revision.revision) < self.enforced() && revision.outcome == RevisionOutcome::Ready
        };
        let revision = match number {
            Some(number) => self.get(number).ok_or_else(|| format!("there is no revision {number} in the history"))?,
            None => self.revisions.iter().find(is_earlier).ok_or("no earlier revision that became Ready is kept")?,
        };
        let Revision { revision: number, message, .. } = revision;
        match (revision.outcome, &revision.kept) {
            _ if self.newest() == Some(revision) => {
                Err(format!("revision {number} is the newest, which `resume` goes back to"))
            }
            (RevisionOutcome::Ready, Some(_)) => Ok(revision),
            (RevisionOutcome::Ready, None) if message.is_empty() => Err(format!("revision {number} is not kept")),
            (RevisionOutcome::Ready, None) => Err(format!("revision {number} can't be restored: {message}")),
            _ => Err(format!("revision {number} never became Ready, so it is not kept")),
        }
    }

    /// Returns the earlier revisions that became Ready and have a snapshot, newest first.
    pub fn restorable(&self) -> impl Iterator<Item = &Revision> {
        self.revisions.iter().filter(|revision| Some(revision.revision) < self.enforced() && revision.kept.is_some())
    }

    pub fn get_mut(&mut self, number: u32) -> Option<&mut Revision> {
        self.revisions.iter_mut().find(|revision| revision.revision == number)
    }

    /// Returns what the config's rollback annotation asks for, unless that has been handled.
    pub fn request(&self, annotation: Option<&str>) -> Option<Request> {
        let text = annotation.filter(|text| self.handled.as_deref() != Some(text))?;
        Some(match serde_json::from_str(text) {
            Err(_) => Request::Refused("the request is not one that `desiredconfig rollback` made".to_owned()),
            Ok(RollbackRequest { to: None, .. }) => Request::Resume,
            Ok(RollbackRequest { from, .. }) if self.newest().is_none_or(|newest| newest.revision != from) => {
                Request::Refused(format!("it was asked for revision {from}, which is not the newest"))
            }
            Ok(RollbackRequest { to: Some(to), .. }) if self.is_earlier_and_ready(to) => Request::RollBack(to),
            Ok(RollbackRequest { to, .. }) => {
                self.target(to).map_or_else(Request::Refused, |revision| Request::RollBack(revision.revision))
            }
        })
    }

    fn is_earlier_and_ready(&self, number: u32) -> bool {
        self.revisions.iter().skip(1).any(|it| it.revision == number && it.outcome == RevisionOutcome::Ready)
    }

    pub fn roll_back(&mut self, to: u32, cause: String) {
        schedule_rollback(self, to);
        self.rollback = self.newest().map(|newest| Rollback { from: newest.revision, to, cause });
    }

    /// Records that a revision has no snapshot, and why.
    pub fn mark_snapshot_lost(&mut self, number: u32, why: String) {
        if let Some(revision) = self.get_mut(number) {
            revision.kept = None;
            revision.message = why;
        }
    }

    /// Drops old revisions. It keeps `limit` revisions that became Ready, the enforced one, the newest, and a few that
    /// never became Ready.
    pub fn trim(&mut self, limit: usize) {
        let always_listed = [self.enforced(), self.newest().map(|newest| newest.revision)];
        let mut ready = 0;
        let mut unfinished = 0;
        self.revisions.retain(|revision| {
            let is_ready = revision.outcome == RevisionOutcome::Ready;
            let fits = ready < limit && (is_ready || unfinished < UNFINISHED_SHOWN);
            if is_ready {
                ready += 1;
            } else {
                unfinished += 1;
            }
            fits || always_listed.contains(&Some(revision.revision))
        });
        if limit == 0
            && let Some(newest) = self.revisions.first_mut()
        {
            newest.kept = None;
        }
    }

    /// Counts the Secrets that hold the snapshots of other revisions than the enforced one.
    pub fn spare_secrets(&self) -> u64 {
        let others = self.revisions.iter().filter(|revision| Some(revision.revision) != self.enforced());
        others
            .filter_map(|revision| revision.kept.as_ref())
            .filter(|kept| kept.secret)
            .map(|kept| u64::from(kept.parts))
            .sum()
    }

    /// Gives up the oldest snapshot that is (or is not) a Secret, to make room under a quota. The newest `spare`
    /// snapshots stay, and so does that of the enforced revision.
    pub fn give_up_oldest_snapshot(&mut self, is_secret: bool, spare: usize) {
        let enforced = self.enforced();
        let older = self.revisions.iter().filter(|revision| revision.kept.is_some()).skip(spare);
        let frees_room = |revision: &&Revision| {
            Some(revision.revision) != enforced && revision.kept.as_ref().is_some_and(|kept| kept.secret == is_secret)
        };
        if let Some(oldest) = older.filter(frees_room).last() {
            self.mark_snapshot_lost(
                oldest.revision,
                "its copy was deleted to leave room under a ResourceQuota".to_owned(),
            );
        }
    }
}

/// Makes the rollback events due for the revision that a rollback is about to go back to. Its new id tells these runs from
/// those of an earlier rollback to it.
fn schedule_rollback(history: &mut History, to: u32) {
    if history.enforced() == Some(to) {
        return;
    }
    let newest = history.newest().map(|newest| digest(&[&newest.time, &newest.content])).unwrap_or_default();
    if let Some(target) = history.get_mut(to) {
        target.hooks = vec![HookEvent::PreRollback, HookEvent::PostRollback];
        target.id = Some(digest(&[target.id.as_deref().unwrap_or_default(), &newest]));
    }
}
