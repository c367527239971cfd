//! The last content that was fetched and rendered whole. It is kept before it is applied, and enforced until there is
//! another, whatever becomes of the remotes or the operator.

use std::sync::{Arc, Once};

use desiredconfig_core::{
    api::{Fetched, FetchedCopy, ObservedSource, Spec, names},
    model::{Config, ObjectKey, hash::digest},
    plan::Desired,
};

use super::place::Place;
use crate::{
    cluster::ApiError,
    source::{
        archive::{Shelf, Unrestorable},
        content::Content,
        snapshot::{Snapshot, pinned_marks},
    },
};

#[derive(Default)]
pub(super) struct Good {
    /// What the status is to have.
    fetched: Option<Box<Fetched>>,
    held: Option<Held>,
    /// The status has been read, and with it the copy.
    is_restored: bool,
    /// The version of which no copy can be kept.
    refused: Option<String>,
}

struct Held {
    /// The spec whose rules the content has.
    spec: Arc<Spec>,
    content: Arc<Content>,
    version: String,
    basis: String,
}

fn unread(config: &Config, error: ApiError) -> (ObjectKey, ApiError) {
    (ObjectKey::new(names::API_VERSION, names::KIND, &config.id().namespace, &config.id().name), error)
}

impl Good {
    /// With the basis that it was made on.
    pub fn content(&self) -> Option<(Arc<Content>, String)> {
        self.held.as_ref().map(|held| (held.content.clone(), held.basis.clone()))
    }

    pub fn fetched(&self) -> Option<Box<Fetched>> {
        self.fetched.clone()
    }

    /// A request that is older than the first content, as on a config from a backup, renews nothing.
    pub fn is_new_request(&self, request: &str) -> bool {
        self.fetched.as_ref().is_some_and(|fetched| fetched.regenerated.as_deref() != Some(request))
    }

    /// Reads the copy after a restart, and puts the content under this spec's rules.
    pub async fn restore(&mut self, place: &Place<'_>, spec: &Arc<Spec>) -> Result<(), (ObjectKey, ApiError)> {
        let Place { config, archive, .. } = place;
        let hold = |copy: Snapshot, observed, version: String, basis| {
            let restore = || copy.restore(spec, &config.id().namespace, &version, config.generation);
            let content = Content { observed, desired: Ok(copy.at_length(restore)), lacks_source: false };
            Held { spec: spec.clone(), content: content.into(), version, basis }
        };
        if let Some(Held { content, version, basis, .. }) = self.held.take_if(|held| !Arc::ptr_eq(&held.spec, spec)) {
            let copy = content.desired.as_ref().ok().map(Snapshot::of);
            self.held = copy.map(|copy| hold(copy, content.observed.clone(), version, basis));
        }
        let Some(status) = config.status.as_ref().filter(|_| !self.is_restored) else { return Ok(()) };
        self.fetched.clone_from(&status.fetched);
        if let Some(fetched) = &mut self.fetched
            && let Some(FetchedCopy { version, slot, kept }) = fetched.copy.clone()
        {
            match archive.fetch(Shelf::Fetched(slot), &kept).await {
                Ok(copy) => {
                    let basis = if version == fetched.version { fetched.basis.clone() } else { String::new() };
                    self.held = Some(hold(copy, status.observed_sources.clone(), version, basis));
                }
                Err(Unrestorable::Unread(error)) if error.is_transient() => return Err(unread(config, error)),
                Err(error) => {
                    tracing::warn!(%error, "the last good content of the sources is lost");
                    fetched.copy = None;
                }
            }
        }
        self.is_restored = true;
        Ok(())
    }

    /// `regenerate` is the request that this content carries out.
    pub fn replace(
        &mut self,
        config: &Config,
        spec: &Arc<Spec>,
        (desired, observed): (Desired, Vec<ObservedSource>),
        (basis, regenerate): (&str, Option<&String>),
    ) {
        let first = || Box::new(Fetched { regenerated: config.regenerate_requested_at.clone(), ..Fetched::default() });
        let fetched = self.fetched.get_or_insert_with(first);
        let is_same =
            |held: &&Held| held.content.desired.as_ref().is_ok_and(|it| it.identity.whole == desired.identity.whole);
        // With no copy of it, the last content is known only by what it was made from.
        let is_known = self.held.as_ref().is_none_or(|held| held.basis.is_empty())
            && fetched.basis == basis
            && config.status.as_ref().is_some_and(|status| status.observed_sources == observed);
        if let Some(held) = self.held.as_ref().filter(is_same) {
            fetched.version.clone_from(&held.version);
        } else if !is_known {
            let revisions = observed.iter().map(|source| source.revision.as_str());
            fetched.version = digest(&[&*fetched.version, basis].into_iter().chain(revisions).collect::<Vec<_>>());
        }
        basis.clone_into(&mut fetched.basis);
        fetched.regenerated = regenerate.cloned().or(fetched.regenerated.take());
        let desired = Ok(desired.marked(pinned_marks(&fetched.version, config.generation)));
        let content = Content { observed, desired, lacks_source: false }.into();
        self.held =
            Some(Held { spec: spec.clone(), content, version: fetched.version.clone(), basis: basis.to_owned() });
    }

    /// Stores a copy of the content, unless there is one.
    pub async fn keep(&mut self, place: &Place<'_>) -> Result<(), (ObjectKey, ApiError)> {
        static TOLD: Once = Once::new();
        let (Some(held), Some(fetched), true) = (&self.held, &mut self.fetched, place.writes) else { return Ok(()) };
        let mut settled = fetched.copy.iter().map(|copy| &copy.version).chain(&self.refused);
        let (Ok(desired), false) = (&held.content.desired, settled.any(|version| *version == held.version)) else {
            return Ok(());
        };
        let stored = place.config.status.as_ref().and_then(|status| status.fetched.as_ref()?.copy.as_ref());
        let slot = u32::from(stored.is_some_and(|copy| copy.slot == 0));
        fetched.copy = match place.archive.keep(Shelf::Fetched(slot), desired).await {
            Ok(kept) => Some(FetchedCopy { version: held.version.clone(), slot, kept }),
            Err(error) if error.is_transient() => return Err(unread(place.config, error)),
            Err(error) => {
                let error = error.redacted();
                TOLD.call_once(|| {
                    tracing::warn!(error, "fetched content can't be kept, so it won't outlast a restart")
                });
                self.refused = Some(held.version.clone());
                None
            }
        };
        Ok(())
    }
}
