//! Whether a change goes ahead, or waits for an approval or a window.
//!
//! A *change* is content or [`Rules`] other than those that were last let through. Its id is drawn when it is first seen,
//! and the status keeps it for as long as the same change waits. So an approval fits no other content, no other config,
//! and not even the same content when that comes back later.

#[cfg(test)]
mod tests;

use super::{
    effects::{Effects, Novelty},
    history::History,
};
use crate::{
    api::{Approval, ApprovalRequest, Approved, Pending, PendingReason, Rules, Spec},
    model::{Config, hash::digest},
    plan::{
        desired::Desired,
        identity::Identity,
        options::ReconcileOptions,
        windows::{self, Opening},
    },
};

/// What the choice needs to know of a config whose changes may have to wait.
#[derive(Clone, Copy, Default)]
pub struct Review<'a> {
    pub request: Option<&'a ApprovalRequest>,
    /// What was last let through. Where `approval` has just been turned on, that is what ran until then.
    pub approved: Option<&'a Approved>,
    /// Identifies its content, if that is at hand.
    pub approved_identity: Option<&'a Identity>,
    /// The [`whole_change_digest`] of the change that the status has as pending, if an earlier pass knew it.
    pub pending_digest: Option<&'a str>,
    /// The sources are being rendered for a new spec or input, so the loaded content is only a part of the change.
    pub is_incomplete: bool,
    /// The answer to [`Verdict::Try`].
    pub effects: Option<&'a Effects>,
}

#[derive(Debug)]
pub(super) enum Verdict {
    /// A question: what would the change do to the cluster?
    Try,
    Wait(Option<Box<Pending>>),
    Go(Box<Approved>),
}

pub(super) fn decide(
    options: &ReconcileOptions,
    history: &History,
    identity: &Identity,
    novelty: Novelty,
    review: &Review,
) -> Verdict {
    let spec = options.spec;
    let rules = Rules::of(spec);
    let has_other_content = has_other_content(history, identity, novelty, review);
    let kept = review.approved.filter(|_| !has_other_content);
    // The time makes the value new even if the status, and with it the last value, was lost.
    let draw = |last: &str| {
        let request = review.request.map_or("", |request| &request.id);
        digest(&[&options.owner.uid, &options.now.to_string(), last, request, &public_change_digest(identity, &rules)])
    };
    let go = |request: Option<&ApprovalRequest>| {
        let new_version = || draw(review.approved.map_or("", |approved| &approved.version));
        Verdict::Go(Box::new(Approved {
            version: kept.map_or_else(new_version, |kept| kept.version.clone()),
            by: request.map_or_else(|| kept?.by.clone(), |request| request.by.clone()),
            rules: rules.clone(),
            copy: kept.and_then(|kept| kept.copy.clone()),
        }))
    };
    if !has_other_content && review.approved.is_none_or(|approved| approved.rules == rules) {
        return go(None);
    }
    if review.is_incomplete {
        return Verdict::Wait(history.pending.clone());
    }

    let content = public_change_digest(identity, &rules);
    let shown = history.pending.as_deref().filter(|pending| match review.pending_digest {
        Some(known) => known == whole_change_digest(identity, &rules),
        None => pending.content == content,
    });
    let request = review.request.filter(|request| shown.is_some_and(|shown| shown.id == request.id));
    let opening = match request {
        Some(ApprovalRequest { overrides_windows: true, .. }) => Opening::Now,
        _ => windows::opening(&spec.windows, options.now),
    };
    if opening == Opening::Now && (request.is_some() || !spec.asks_for_approval()) {
        return go(request);
    }
    let Some(effects) = review.effects else { return Verdict::Try };
    let (reason, until) = match opening {
        _ if !effects.writes => return go(request),
        _ if request.is_none() && needs_approval(spec, effects) => (PendingReason::AwaitingApproval, None),
        Opening::Now => return go(request),
        Opening::At(time) => (PendingReason::OutsideWindow, Some(time.to_string())),
        Opening::Unknown => (PendingReason::OutsideWindow, None),
    };
    let id = match shown {
        Some(shown) => shown.id.clone(),
        None => draw(history.pending.as_ref().map_or("", |pending| &pending.id)),
    };
    let changes = shown.map_or(&effects.changes, |shown| &shown.changes).clone();
    Verdict::Wait(Some(Box::new(Pending { id, reason, changes, until, content })))
}

/// Helm's delete and rollback hooks make no revision, but they are run all the same.
fn has_other_content(history: &History, identity: &Identity, novelty: Novelty, review: &Review) -> bool {
    let Some(approved) = review.approved_identity else { return novelty != Novelty::None };
    // A first revision may take several passes to begin after it has been let through.
    let is_new = match history.newest() {
        Some(_) => novelty != Novelty::None,
        None => approved.whole_digest() != identity.whole_digest(),
    };
    is_new || approved.other_hooks_digest != identity.other_hooks_digest
}

fn needs_approval(spec: &Spec, effects: &Effects) -> bool {
    match spec.approval.unwrap_or_default() {
        Approval::Manual => true,
        Approval::Deletions => effects.deletions > 0,
        Approval::Automatic => spec.set.as_ref().is_some_and(|set| effects.deletions > set.max_deletions()),
    }
}

/// Of a secret manifest this has only where it came from, so it may differ although the change is the same.
fn public_change_digest(identity: &Identity, rules: &Rules) -> String {
    let other_hooks = identity.other_hooks_version.as_deref().unwrap_or_default();
    digest(&[&identity.public_digest, &identity.public_extras_digest, other_hooks, &rules_digest(rules)])
}

/// Identifies a change with its secret values, and so is kept only in memory.
pub fn whole_change_digest(identity: &Identity, rules: &Rules) -> String {
    digest(&[&identity.whole_digest(), &identity.other_hooks_digest, &rules_digest(rules)])
}

pub fn rules_digest(rules: &Rules) -> String {
    // The rules have no maps, so they always serialize.
    digest(&[&serde_json::to_string(rules).unwrap_or_default()])
}

/// Whether this content under this spec is the change that waits.
pub fn is_pending(pending: &Pending, desired: &Desired, spec: &Spec) -> bool {
    pending.content == public_change_digest(&desired.identity, &Rules::of(spec))
}

/// Returns the change to show for a deleted config that is about to run its delete hooks, unless it may. A config is
/// deleted only once, so its UID is enough for an id.
pub fn deletion_awaiting_approval(config: &Config, spec: &Spec) -> Option<Box<Pending>> {
    let id = digest(&[&config.owner.uid, "deletion"]);
    if !spec.asks_for_approval() || config.approval.as_ref().is_some_and(|request| request.id == id) {
        return None;
    }
    let changes = "the config is deleted, which runs its delete hooks".to_owned();
    Some(Box::new(Pending {
        id,
        reason: PendingReason::AwaitingApproval,
        changes,
        until: None,
        content: String::new(),
    }))
}
