//! What a config has made of its sources so far. A chart's next render depends on that, as a Helm upgrade does on the
//! release.

use std::{collections::HashSet, sync::Arc};

use crate::{
    api::{Entry, ObservedSource, Status},
    model::{
        ObjectKey,
        chart::{ChartState, KeptDraw, ObjectName},
        hash::hash,
    },
    plan::hooks::{Purpose, later_purpose},
    source::content::Content,
};

#[derive(Clone, Default)]
pub struct Earlier {
    /// The last good content. It is missing at first, and after a restart if it had no snapshot.
    pub content: Option<Arc<Content>>,
    /// The content that runs in its place during a rollback.
    pub rolled_back_to: Option<Arc<Content>>,
    pub status: Arc<Status>,
    /// The spec and its inputs are those that the last content was made from.
    pub has_same_basis: bool,
    /// A request for new generated values that has yet to be carried out: a time, and then any number of `KIND/NAME`.
    pub regenerate_request: Option<String>,
}

/// The part of [`Earlier`] that a render of one release was made for.
#[derive(Clone)]
pub struct Assumptions {
    release: String,
    state_before: Option<Arc<ChartState>>,
    /// It is missing if the render failed.
    state_after: Option<Arc<ChartState>>,
    progress: u64,
    regenerate_request: Option<String>,
}

impl Earlier {
    pub(super) fn state(&self, release: &str) -> Option<&Arc<ChartState>> {
        self.content.as_ref()?.desired.charts.iter().find(|state| state.release == release)
    }

    /// Returns the state of the release with this namespace and name, whatever its chart is called.
    pub fn state_of_release(&self, namespace: &str, name: &str) -> Option<&Arc<ChartState>> {
        let prefix = format!("{namespace}/{name}/");
        self.content.as_ref()?.desired.charts.iter().find(|state| state.release.starts_with(&prefix))
    }

    /// Returns the state that the next revision starts from. During a rollback, the values that run come first.
    pub(super) fn with_running_values(&self, newest: &ChartState) -> ChartState {
        let mut charts = self.rolled_back_to.iter().flat_map(|content| &content.desired.charts);
        let Some(running) = charts.find(|state| state.release == newest.release) else { return newest.clone() };
        let revision = newest.version.revision;
        let in_use = running.draws.iter().filter(|kept| kept.last_revision >= running.version.revision);
        let mut draws: Vec<_> = in_use.map(|kept| KeptDraw { last_revision: revision, ..kept.clone() }).collect();
        for kept in &newest.draws {
            if !draws.iter().any(|running| running.draw.value == kept.draw.value) {
                draws.push(KeptDraw {
                    last_revision: kept.last_revision.min(revision.saturating_sub(1)),
                    ..kept.clone()
                });
            }
        }
        ChartState { draws, pins: running.pins.clone(), ..newest.clone() }
    }

    pub(super) fn assumptions(&self, release: &str, state_after: Option<Arc<ChartState>>) -> Assumptions {
        Assumptions {
            release: release.to_owned(),
            state_before: self.state(release).cloned(),
            state_after,
            progress: self.progress(),
            regenerate_request: self.regenerate_request.clone(),
        }
    }

    /// Whether a render that was made on these assumptions still counts. One that was made while another was being applied
    /// does not, since it knows nothing of that one's generated values.
    pub fn meets(&self, assumptions: &Assumptions) -> bool {
        let state = self.state(&assumptions.release);
        let has_same_request = self.regenerate_request == assumptions.regenerate_request;
        if state.is_some() && state == assumptions.state_after.as_ref() {
            return has_same_request || self.regenerate_request.is_none();
        }
        has_same_request && state == assumptions.state_before.as_ref() && self.progress() == assumptions.progress
    }

    fn progress(&self) -> u64 {
        let rolled_back_to = self.rolled_back_to.as_ref().map(|content| &content.desired.identity.full_digest);
        hash((self.has_applied_anything(), self.is_installed(), self.newest_revision(), rolled_back_to))
    }

    pub(super) fn has_applied_anything(&self) -> bool {
        self.status.resources.iter().any(Entry::is_written)
    }

    /// Whether the content has been shown as pending or was let through, so that a new render must give the same bytes.
    pub(super) fn is_under_review(&self) -> bool {
        self.status.pending.is_some() || self.status.approved.is_some()
    }

    /// Whether an install has got past its pre hooks, so that the next revision is an upgrade.
    pub(super) fn is_installed(&self) -> bool {
        let newest = self.status.history.first();
        self.has_applied_anything() && newest.is_none_or(|newest| later_purpose(newest) == Purpose::Upgrade)
    }

    pub(super) fn newest_revision(&self) -> u32 {
        self.status.history.first().map_or(0, |newest| newest.revision)
    }

    /// Whether the config's last content was made from these very sources, with the same values.
    pub(super) fn was_made_from(&self, sources: &[ObservedSource]) -> bool {
        self.has_same_basis && sources.iter().all(|source| self.status.observed_sources.contains(source))
    }

    /// Whether the request for new generated values is about this object.
    pub(super) fn regenerates(&self, object: &ObjectName) -> bool {
        let Some(request) = &self.regenerate_request else { return false };
        let mut named = request.split_whitespace().filter_map(|word| word.split_once('/')).peekable();
        let is_object = |(kind, name): (&str, &str)| {
            kind.eq_ignore_ascii_case(&object.kind)
                && object.stem().map_or(name == object.name, |stem| name.starts_with(stem))
        };
        named.peek().is_none() || named.any(is_object)
    }

    pub(super) fn applied(&self) -> AppliedObjects {
        let applied = self.status.resources.iter().filter(|entry| entry.is_written());
        AppliedObjects(applied.map(ObjectKey::of_entry).collect())
    }
}

/// The objects that the config has written.
pub(super) struct AppliedObjects(HashSet<ObjectKey>);

impl AppliedObjects {
    pub fn contains(&self, object: &ObjectName) -> bool {
        let Some(stem) = object.stem() else {
            let of = object.group_kind();
            let key = |namespace: &str| ObjectKey {
                of: of.clone(),
                namespace: namespace.into(),
                name: object.name.as_str().into(),
            };
            return self.0.contains(&key(&object.namespace)) || self.0.contains(&key(""));
        };
        self.0.iter().any(|key| {
            key.of.is(&object.group, &object.kind)
                && (key.namespace.is_empty() || *key.namespace == object.namespace)
                && key.name.starts_with(stem)
        })
    }
}
