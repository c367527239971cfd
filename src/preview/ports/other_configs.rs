//! The other configs as a preview sees them: those of the command's input, and the stored ones.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::Mode,
    compare::Secrecy,
    model::{Config, ConfigId, Error, ObjectKey, Stall},
    pass::ports::{Listing, OtherConfigs, Target},
    plan::{
        acting_mode,
        dependency_graph::Component,
        moves::{Children, ContentProgress, ListProgress, RelatedConfig, Relation},
        ownership::{OtherConfig, Peer, is_possible_heir},
    },
    source::Content,
};
use jiff::Timestamp;

use super::{
    content::{load_as_operator, load_newest},
    shared::{PreviewPorts, lists},
};
use crate::{
    preview::{
        focus::has_failing_source,
        identity::{Access, Failure, Identity},
        session::ContentVersion,
    },
    source::Repositories,
};

impl PreviewPorts<'_> {
    /// Returns the stored configs of the same cluster that the input neither replaces nor deletes.
    async fn stored_others(&self, own: &Config) -> Result<Vec<&Arc<Config>>, Error> {
        let all = self.session.all(&own.id().namespace).await;
        let all =
            all.map_err(|error| self.session.explain(&error, Secrecy::Public).context("cannot list DesiredConfigs"))?;
        let is_left = |id: &ConfigId| id != own.id() && self.given.config(id).is_none() && !self.given.deletes(id);
        Ok(all.iter().filter(|other| other.target() == own.target() && is_left(other.id())).collect())
    }

    fn relation(&self, other: &Config) -> Option<Relation> {
        let own = self.own?;
        if !Repositories::of(own).all.is_disjoint(&Repositories::of(other).followed) {
            Some(Relation::SameRepository)
        } else {
            (own.parent.is_some() && own.parent == other.parent).then_some(Relation::Sibling)
        }
    }

    /// Whether the other config is about to get the same commit as the one that is previewed.
    fn gets_same_commit(&self, other: &Config) -> bool {
        if self.session.reads_a_checkout(other) {
            return is_possible_heir(other);
        }
        let is_at_new_revision = self.own_given().is_some_and(|own| {
            own.config.status.as_ref().is_none_or(|status| status.observed_sources != own.content.observed)
        });
        is_at_new_revision && is_possible_heir(other) && self.relation(other) == Some(Relation::SameRepository)
    }

    /// Loads a stored config's content, once for each command. Returns `None`, after a warning, if that fails.
    async fn content_of(&self, config: &Config, version: ContentVersion) -> Option<Arc<Content>> {
        let session = self.session;
        let spec = config.spec.as_ref().ok()?;
        let mut known = session.other_contents.lock().await;
        if let Some(content) = known.get(&(config.id().clone(), version)) {
            return content.clone().ok();
        }
        let content = match version {
            ContentVersion::Loaded => load_as_operator(session, config, spec).await,
            ContentVersion::Newest => load_newest(session, config, spec).await,
        };
        if let Err(error) = &content {
            let id = config.id();
            (session.warn)(&format!("the DesiredConfig {id} is judged by its status, since {}", error.message));
        }
        known.insert((config.id().clone(), version), content.clone());
        content.ok()
    }

    /// The input's version of a config counts, and not the stored one.
    async fn other_config(&self, config: Arc<Config>, key: &ObjectKey, version: ContentVersion) -> OtherConfig {
        let mode = config.spec.as_ref().map_or(Mode::Observe, |spec| acting_mode(spec, Timestamp::now()));
        if let Some(given) = self.given.config(config.id()) {
            let lists = given.lists(key) || (given.is_partial && config.records(key));
            return OtherConfig { config, mode, lists, holds_back: false };
        }
        let is_recorded = config.records(key);
        let status = config.status.as_deref();
        let is_rolled_back = status.is_some_and(|status| status.rollback.is_some());
        let is_status_current = status.is_some_and(|status| status.observed_generation == config.generation);
        // A current status has every object that the config lists, so most configs need no loading.
        let may_list = is_recorded || is_rolled_back || !is_status_current || version == ContentVersion::Newest;
        let content = if may_list { self.content_of(&config, version).await } else { None };
        let is_in_content = content.map_or(is_recorded, |content| lists(&content.desired, key));
        match version {
            ContentVersion::Loaded if is_rolled_back => {
                OtherConfig { config, mode, lists: is_recorded, holds_back: is_in_content && !is_recorded }
            }
            _ => OtherConfig { config, mode, lists: is_in_content, holds_back: false },
        }
    }
}

impl OtherConfigs for PreviewPorts<'_> {
    fn publish_listing(&self, _: Listing) {}

    fn publish_progress(&self, _: ListProgress) {}

    async fn peer(&self, id: &ConfigId, key: &ObjectKey) -> Peer {
        // The deletions are previewed first, so such a config has let go of all that it would.
        if self.given.deletes(id) {
            return Peer::Gone;
        }
        let config = match self.given.config(id).filter(|given| !given.is_hidden) {
            Some(given) => Ok(Some(given.config.clone())),
            None => self.session.stored(id).await,
        };
        match config {
            Ok(Some(config)) => Peer::Living(self.other_config(config, key, ContentVersion::Loaded).await),
            Ok(None) => Peer::Gone,
            Err(_) => Peer::Unseen,
        }
    }

    async fn listers(&self, key: &ObjectKey) -> Result<Vec<OtherConfig>, Error> {
        let own = self.own()?;
        let given = self.given.configs.iter().map(|given| &given.config).filter(|other| other.id() != own.id());
        let mut listers = Vec::new();
        for config in given.chain(self.stored_others(own).await?) {
            let version = if self.gets_same_commit(config) { ContentVersion::Newest } else { ContentVersion::Loaded };
            let other = self.other_config(config.clone(), key, version).await;
            if other.lists || other.holds_back {
                listers.push(other);
            }
        }
        Ok(listers)
    }

    /// Yes, unless the server says no. Without a ServiceAccount, the identity depends on how the operator runs.
    async fn may_write(&self, other: &ConfigId, Target { kind, key, .. }: Target<'_>) -> Result<bool, Error> {
        let config = match self.given.config(other) {
            Some(given) => Some(given.config.clone()),
            None => self.stored_others(self.own()?).await?.into_iter().find(|config| config.id() == other).cloned(),
        };
        let spec = config.as_ref().and_then(|config| config.spec.as_ref().ok());
        let Some(spec) = spec.filter(|spec| spec.cluster.is_none()) else { return Ok(true) };
        let access = Access::to("patch", &kind.resource, key);
        match Identity::of(other, spec, None).require(self.session, self.given.grants, access).await {
            Err(Failure::Error(error)) if error.is(Stall::Forbidden) => Ok(false),
            // Whoever runs the command may not be allowed to ask.
            Ok(()) | Err(_) => Ok(true),
        }
    }

    /// Returns only those that the operator would wait for at length: the ones whose sources are failing.
    async fn related(&self) -> Result<Vec<RelatedConfig>, Error> {
        let own = self.own()?;
        if own.parent.is_none() && Repositories::of(own).all.is_empty() {
            return Ok(Vec::new());
        }
        let mut related = Vec::new();
        for config in self.stored_others(own).await?.into_iter().filter(|other| has_failing_source(other)) {
            let Some(relation) = self.relation(config) else { continue };
            if self.gets_same_commit(config) && self.content_of(config, ContentVersion::Newest).await.is_some() {
                continue;
            }
            let progress = ListProgress {
                spec_version: config.spec_version(),
                loaded_at: Instant::now(),
                content: ContentProgress::Failed,
                children: Children::None,
            };
            let progress = Some(progress.into());
            related.push(RelatedConfig { config: config.clone(), relation, progress, input_changed_at: None });
        }
        Ok(related)
    }

    fn request_poll(&self, _: &ConfigId, _: Instant) {}

    fn is_any_unread(&self, _: Instant) -> bool {
        false
    }

    fn get(&self, id: &ConfigId) -> Option<Arc<Config>> {
        self.given.config(id).map(|given| given.config.clone())
    }

    fn follow(&self, _: &ConfigId) {}

    async fn require_read(&self, _: &str, _: Option<&str>) -> Result<(), Error> {
        Err(Error::invalid("a preview takes every dependsOn to hold"))
    }

    fn dependency_cycle(&self, _: &ConfigId) -> Option<Arc<Component>> {
        None
    }
}
