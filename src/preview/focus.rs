//! Which of a cluster's configs can matter to the preview of one. The others need not be kept in memory.

use std::collections::HashSet;

use desiredconfig_core::{
    api::{SOURCE_READY, STALLED},
    model::{Config, ObjectKey, Stall},
    source::Content,
};

/// The objects that one config has, or wants.
pub(super) struct Focus(HashSet<ObjectKey>);

impl Focus {
    /// Returns `None` for a set, whose configs have further objects, and for a new commit, which other configs get too.
    pub fn of(config: &Config, content: &Content) -> Option<Self> {
        let status = config.status.as_ref().filter(|status| status.observed_sources == content.observed)?;
        // A manifest's key has a namespace even if its kind has none.
        let listed = content.desired.objects.iter().map(|object| &object.key);
        let listed = listed.flat_map(|key| [key.clone(), ObjectKey { namespace: "".into(), ..key.clone() }]);
        let keys = status.resources.iter().map(ObjectKey::of_entry).chain(listed);
        (!config.id().is_set()).then(|| Self(keys.collect()))
    }

    /// Whether the other config may list one of the objects, or hold up its prune.
    pub fn includes(&self, other: &Config) -> bool {
        has_failing_source(other)
            || other.status.as_ref().is_none_or(|status| {
                status.rollback.is_some()
                    || status.observed_generation != other.generation
                    || status.resources.iter().any(|entry| self.0.contains(&ObjectKey::of_entry(entry)))
            })
    }
}

/// Whether the operator has reported that it cannot load the config's sources.
pub(super) fn has_failing_source(config: &Config) -> bool {
    config.status.as_ref().is_some_and(|status| {
        let stalled = status.condition(STALLED).filter(|stalled| stalled.status == "True");
        status.condition(SOURCE_READY).is_some_and(|source| source.status == "False")
            || stalled.is_some_and(|stalled| stalled.reason == Stall::InvalidSource.reason())
    })
}
