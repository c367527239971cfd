//! What a config makes known to the others: which objects it lists, and how current that list is. Their removals go by
//! both; see [`moves`](crate::plan::moves).

use std::collections::HashSet;

use super::{
    context::Pass,
    load::Loaded,
    memory::Memory,
    ports::{Listing, OtherConfigs, Ports},
    resolve::ResolvedConfig,
};
use crate::{
    model::{Cause, ConfigId, Findings, ObjectKey},
    plan::{
        Desired,
        inventory::ResolvedObject,
        moves::{Children, ContentProgress, ListProgress},
        revision::Choice,
    },
};

/// How far a pass has come with the configs that its config lists.
pub(super) enum ChildState {
    /// The pass has no content, so only the inventory tells whether there are any.
    Unknown,
    None,
    Applying,
    JustWritten,
    Applied,
}

impl ChildState {
    pub fn before_pass(resolved: &ResolvedConfig) -> Self {
        let is_applied = |child: &ResolvedObject| {
            let applied = child.previous.and_then(|entry| entry.applied.as_deref());
            applied.is_some_and(|digest| resolved.desired.matches_applied_digest(child.desired, digest))
        };
        let mut children = resolved.objects.listed.iter().filter(|object| is_config(&object.key)).peekable();
        if children.peek().is_none() {
            Self::None
        } else if children.all(is_applied) {
            Self::Applied
        } else {
            Self::Applying
        }
    }

    /// A child that waits for an earlier wave is not waited for, since that wave may be the very config that is pruning.
    pub fn after_pass(resolved: &ResolvedConfig, findings: &Findings) -> Self {
        let is_retried = findings.outcomes.iter().filter(|outcome| is_config(&outcome.record.key)).any(|outcome| {
            let has_passing_error = outcome.finding.severity.is_some_and(|severity| !severity.is_stalling());
            // A child that the server refuses to create can't say yet which objects it wants.
            let is_uncreated = outcome.finding.severity.is_some() && outcome.record.uid.is_none();
            (has_passing_error || is_uncreated) && !findings.dropped.contains(&outcome.record.key)
        });
        let mut written = findings.applied_changes.iter().filter(|change| change.cause != Cause::Removal);
        if !resolved.objects.listed.iter().any(|object| is_config(&object.key)) {
            Self::None
        } else if is_retried {
            Self::Applying
        } else if written.any(|change| is_config(&change.key)) {
            Self::JustWritten
        } else {
            Self::Applied
        }
    }
}

fn is_config(key: &ObjectKey) -> bool {
    ConfigId::of_key(key).is_some()
}

/// Publishes the objects of the enforced revision and, during a rollback or a wait, those of the `newest` content.
pub(super) fn publish<P: Ports>(pass: Pass<'_, P>, resolved: &ResolvedConfig, newest: &Desired, choice: &Choice) {
    let mut listing = Listing::default();
    for object in resolved.objects.listed.iter().filter(|object| object.desired.role().is_none()) {
        match resolved.kind(object.desired) {
            Some(Ok(_)) => listing.enforced.push(object.key.clone()),
            _ => listing.enforced.extend(in_either_scope(&object.desired.key)),
        }
    }
    if choice.history.rollback.is_some() || choice.is_waiting {
        let enforced: HashSet<_> = listing.enforced.iter().collect();
        listing.held_back = keys_of(newest).filter(|key| !enforced.contains(key)).collect();
    }
    pass.ports.other_configs().publish_listing(listing);
}

/// Publishes content that waits while the config enforces none.
pub(super) fn publish_waiting<P: Ports>(pass: Pass<'_, P>, desired: &Desired) {
    pass.ports.other_configs().publish_listing(Listing { enforced: Vec::new(), held_back: keys_of(desired).collect() });
}

/// Publishes content that the config can't enforce now. It still wants those objects.
pub(super) fn publish_refused<P: Ports>(pass: Pass<'_, P>, loaded: &Loaded, desired: &Desired) {
    let configs = pass.ports.other_configs();
    configs.publish_listing(Listing { enforced: Vec::new(), held_back: keys_of(desired).collect() });
    configs.publish_progress(ListProgress {
        spec_version: pass.config.spec_version(),
        loaded_at: loaded.began_at,
        content: ContentProgress::Failed,
        children: if keys_of(desired).any(|key| is_config(&key)) { Children::Applied(None) } else { Children::None },
    });
}

/// Call this only once the listing is that of the loaded content.
pub(super) fn publish_progress<P: Ports>(
    pass: Pass<'_, P>,
    loaded: &Loaded,
    children: ChildState,
    memory: &mut Memory<P::Watch>,
) {
    let has_children = || pass.previous.resources.iter().any(|entry| is_config(&ObjectKey::of_entry(entry)));
    let children = match children {
        ChildState::Unknown if has_children() => Children::Applied(memory.child_written_at),
        ChildState::Unknown | ChildState::None => Children::None,
        ChildState::Applying => Children::Applying,
        ChildState::JustWritten => Children::Applied(Some(*memory.child_written_at.insert(pass.ports.now()))),
        ChildState::Applied => Children::Applied(memory.child_written_at),
    };
    pass.ports.other_configs().publish_progress(ListProgress {
        spec_version: pass.config.spec_version(),
        loaded_at: loaded.began_at,
        content: loaded.progress.clone(),
        children,
    });
}

fn keys_of(desired: &Desired) -> impl Iterator<Item = ObjectKey> {
    desired.objects.iter().filter(|object| object.role().is_none()).flat_map(|object| in_either_scope(&object.key))
}

/// Returns the keys that the object would have if its kind were namespaced, and if not.
fn in_either_scope(key: &ObjectKey) -> [ObjectKey; 2] {
    [key.clone(), ObjectKey { namespace: "".into(), ..key.clone() }]
}
