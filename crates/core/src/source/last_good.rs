//! The *last good content* of a config with remote sources: the last manifests that all of its sources gave together,
//! and that were not refused.
//!
//! It is stored as a snapshot before it is applied, and is enforced until there is another, whatever becomes of the
//! remotes or of the operator.

use std::sync::Arc;

use super::{
    content::Content,
    snapshot::{Snapshot, pinned_digests},
};
use crate::{
    api::{Fetched, FetchedCopy, ObservedSource, Spec, Status},
    model::{Config, Freshness, SpecVersion, hash::digest},
    plan::Desired,
};

pub struct LastGood {
    /// What `status.fetched` is to say.
    fetched: Option<Box<Fetched>>,
    held: Option<Held>,
    has_unsaved_state: bool,
}

struct Held {
    content: Arc<Content>,
    /// The spec whose rules, such as `ignore`, the content has.
    spec_version: SpecVersion,
    version: String,
    /// It is `None` if the status does not say what the snapshot was made from.
    basis: Option<String>,
}

/// Content that is to become the last good one.
pub struct NewContent<'a> {
    pub content: Content,
    pub basis: &'a str,
    /// The request for new generated values that this content carries out.
    pub regenerate_request: Option<&'a str>,
}

impl LastGood {
    /// Begins with what the status says. The content itself comes from [`restore`](Self::restore).
    pub fn of(status: &Status) -> Self {
        Self { fetched: status.fetched.clone(), held: None, has_unsaved_state: false }
    }

    pub fn content(&self) -> Option<&Arc<Content>> {
        self.held.as_ref().map(|held| &held.content)
    }

    pub fn fetched(&self) -> Option<&Fetched> {
        self.fetched.as_deref()
    }

    pub fn snapshot(&self) -> Option<&FetchedCopy> {
        self.fetched.as_ref()?.copy.as_ref()
    }

    pub fn set_snapshot(&mut self, snapshot: Option<FetchedCopy>) {
        self.has_unsaved_state = false;
        if let Some(fetched) = &mut self.fetched {
            fetched.copy = snapshot;
        }
    }

    /// Returns the version of the content that is held.
    pub fn version(&self) -> Option<&str> {
        self.held.as_ref().map(|held| held.version.as_str())
    }

    /// `basis` is that of the spec and its inputs now, if those could be read.
    pub fn freshness(&self, basis: Option<&str>) -> Freshness {
        match &self.held {
            None => Freshness::Missing,
            Some(held) if basis.is_some() && held.basis.as_deref() == basis => Freshness::Current,
            Some(_) => Freshness::Outdated,
        }
    }

    /// Whether the content stays although the sources now give other manifests. A snapshot may lack the state of its charts,
    /// and their render can then not always be repeated. It counts until the spec, an input or a remote changes.
    pub fn outlasts(&self, basis: &str, new: &Content) -> bool {
        self.held.as_ref().is_some_and(|Held { content, basis: own_basis, .. }| {
            let (own, other) = (&content.desired.identity, &new.desired.identity);
            own_basis.as_deref() == Some(basis)
                && content.observed == new.observed
                && content.desired.charts.is_empty()
                && !new.desired.charts.is_empty()
                && (own.full_digest != other.full_digest || other.is(&own.public_digest) == Some(false))
        })
    }

    /// Records that the content stands for this basis too.
    pub fn set_basis(&mut self, basis: &str) {
        if let (Some(held), Some(fetched)) = (&mut self.held, &mut self.fetched) {
            held.basis = Some(basis.to_owned());
            basis.clone_into(&mut fetched.basis);
        }
    }

    /// Whether the snapshot has the same manifests, but an earlier state of their charts.
    pub fn has_unsaved_state(&self) -> bool {
        self.has_unsaved_state
    }

    /// Takes the content from its snapshot, after a restart.
    pub fn restore(&mut self, snapshot: &Snapshot, config: &Config, spec: &Spec, observed: Vec<ObservedSource>) {
        let Some(Fetched { version, basis, copy: Some(copy), .. }) = self.fetched.as_deref() else { return };
        let desired = snapshot.restore(spec, &config.id().namespace, &copy.version, config.generation);
        // If newer content could not be stored, the status says what that was made from, and nothing of the snapshot.
        let is_newest = copy.version == *version;
        let observed = if is_newest { observed } else { Vec::new() };
        self.held = Some(Held {
            content: Content { desired, observed }.into(),
            spec_version: config.spec_version(),
            version: copy.version.clone(),
            basis: is_newest.then(|| basis.clone()),
        });
    }

    /// Lets go of the content. Its snapshot stays.
    pub fn forget_content(&mut self) {
        self.held = None;
    }

    /// Whether the content has the rules of an earlier spec.
    pub fn has_earlier_rules(&self, config: &Config) -> bool {
        self.held.as_ref().is_some_and(|held| held.spec_version != config.spec_version())
    }

    /// Puts the same manifests under this spec's rules.
    pub fn update_rules(&mut self, config: &Config, spec: &Spec) {
        let Some(held) = &mut self.held else { return };
        let manifests = Snapshot::of(&held.content.desired);
        let desired = manifests.restore(spec, &config.id().namespace, &held.version, config.generation);
        held.content = Content { desired, observed: held.content.observed.clone() }.into();
        held.spec_version = config.spec_version();
    }

    pub fn replace(&mut self, config: &Config, previous: &Status, new: NewContent) {
        let NewContent { content: Content { desired, observed }, basis, regenerate_request } = new;
        let version = self.version_of(&desired, &observed, basis, previous);
        // A snapshot with no state at all is left as it is, since its manifests give that state again.
        let has_other_state =
            |last: &Arc<Content>| !last.desired.charts.is_empty() && last.desired.charts != desired.charts;
        self.has_unsaved_state |= self.content().is_some_and(has_other_state);
        let first = || Box::new(Fetched { regenerated: config.regenerate_requested_at.clone(), ..Fetched::default() });
        let fetched = self.fetched.get_or_insert_with(first);
        fetched.version.clone_from(&version);
        basis.clone_into(&mut fetched.basis);
        if let Some(request) = regenerate_request {
            fetched.regenerated = Some(request.to_owned());
        }
        let desired = desired.with_applied_digests(pinned_digests(&version, config.generation));
        self.held = Some(Held {
            content: Content { desired, observed }.into(),
            spec_version: config.spec_version(),
            version,
            basis: Some(basis.to_owned()),
        });
    }

    /// The version stays for as long as the manifests do, and derives from no secret value.
    fn version_of(&self, desired: &Desired, observed: &[ObservedSource], basis: &str, previous: &Status) -> String {
        if let Some(held) = &self.held
            && held.content.desired.identity.full_digest == desired.identity.full_digest
            && held.content.desired.identity.other_hooks_digest == desired.identity.other_hooks_digest
        {
            return held.version.clone();
        }
        let last = self.fetched.as_deref().cloned().unwrap_or_default();
        // With no snapshot of it, the last content is known only by what it was made from.
        let lacks_last_content = self.held.as_ref().is_none_or(|held| held.basis.is_none());
        if lacks_last_content && last.basis == basis && previous.observed_sources == observed {
            return last.version;
        }
        let mut parts = vec![last.version.as_str(), basis];
        parts.extend(observed.iter().map(|source| source.revision.as_str()));
        digest(&parts)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        model::{ConfigId, Owner},
        plan::fixtures::{desired, manifest},
    };

    fn content(value: &str, has_chart_state: bool, commit: &str) -> Content {
        let mut desired = desired(json!({"resources": [manifest("a", value)]}));
        desired.charts.resize_with(has_chart_state.into(), Arc::default);
        let source = ObservedSource { revision: commit.to_owned(), ..ObservedSource::stored("Git", "r", "") };
        Content { desired, observed: vec![source] }
    }

    #[test]
    fn content_with_no_state_of_its_chart_stays_until_an_input_changes() {
        let config = Config::new(Owner::new(ConfigId::new("n", "c"), "u"), Arc::default());
        let held = |content| {
            let mut last_good = LastGood::of(&Status::default());
            last_good.replace(
                &config,
                &Status::default(),
                NewContent { content, basis: "old", regenerate_request: None },
            );
            last_good
        };
        let mut last_good = held(content("1", false, "a"));
        assert!(last_good.outlasts("old", &content("2", true, "a")));
        assert!(!last_good.outlasts("old", &content("1", true, "a")), "the same manifests bring their state");
        assert!(!last_good.outlasts("old", &content("2", true, "b")));
        assert!(!last_good.outlasts("new", &content("2", true, "a")));
        last_good.set_basis("new");
        assert!(last_good.outlasts("new", &content("2", true, "a")));
        assert!(!held(content("1", true, "a")).outlasts("old", &content("2", true, "a")));
    }
}
