//! Lets go of one object: deletes it, releases it, hands it over, or takes a patch off it.

use serde_json::Value;

use super::{
    memory::{ObjectMemory, track},
    pass::Pass,
    registry::Topic,
};
use crate::{
    api::{Entry, Mode, Origin, Policy, Role},
    cluster::{ApiError, Resource, Unresolved},
    diff::Secrecy,
    manifest::key::ObjectKey,
    plan::{
        claim::{Claimant, is_deleted, unstamp},
        live::{is_terminating, uid},
        outcome::Trouble,
        undo::Undo,
    },
    sync::explain,
};

pub const HELD_BACK: &str = "no longer listed; it is pruned once all else is applied";

pub enum Step {
    /// With what was done, if anything.
    Done(Option<String>),
    Waits(String),
}

impl Pass<'_> {
    /// Without a policy, the object may only be handed over.
    pub async fn let_go(
        &self,
        entry: &Entry,
        key: &ObjectKey,
        policy: Option<Policy>,
        known: &mut ObjectMemory,
    ) -> Result<Step, Trouble> {
        self.follow_group(key);
        let resource = match self.operator.cluster.catalog.resolve_any(&entry.api_version, &entry.kind).await {
            Ok(resource) if resource.namespaced != key.namespace.is_empty() => resource,
            Ok(_) | Err(Unresolved::NotServed { .. }) => return Ok(Step::Done(None)),
            Err(unavailable) => return Err((&unavailable).into()),
        };
        // Only a digest in the inventory shows that its manifest was no secret.
        let is_public = entry.applied.as_ref().is_some_and(|mark| !mark.starts_with('v'));
        let explain =
            |error: &ApiError| explain(error, &self.actor, if is_public { Secrecy::Public } else { Secrecy::Secret });
        let read = async {
            let tracked =
                track(&mut known.tracked, (&self.operator.cache, &self.actor), &resource, key, &known.signal).await?;
            tracked.read(&self.actor, key, true).await?.map(|live| resource.parse(live.json.text())).transpose()
        };
        let live = match read.await {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(Step::Done(known.deleting.is_some().then(|| "deleted".to_owned()))),
            // What its identity can't even read, it has not written.
            Err(error) if error.code == 403 && entry.origin.is_none() && entry.applied.is_none() => {
                return Ok(Step::Done(None));
            }
            Err(error) => return Err(explain(&error)),
        };
        let step = match (entry.role, self.claimant().origin(&live, Some(entry))) {
            (Some(Role::Patch), _) => self.unpatch(&resource, key, &live, policy).await,
            (_, Some(origin)) => self.dispose(entry, &resource, &live, origin, policy, known).await,
            (_, None) => Ok(Step::Done(None)),
        };
        step.map_err(|error| explain(&error))
    }

    async fn unpatch(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        live: &Value,
        policy: Option<Policy>,
    ) -> Result<Step, ApiError> {
        let undo = Undo::read(live, self.claimant());
        if undo.is_empty() {
            return Ok(Step::Done(None));
        }
        let mut target = live.clone();
        // An object that has found an owning config since is that one's to write.
        let reverts = policy != Some(Policy::Orphan) && self.rival(key, live).is_none();
        if reverts {
            undo.revert(&mut target);
        }
        Undo::default().store(&mut target, self.claimant());
        self.actor.replace(resource, key, (live, &target), &self.manager, false).await?;
        Ok(Step::Done(Some(if reverts { "unpatched" } else { "released" }.to_owned())))
    }

    async fn dispose(
        &self,
        entry: &Entry,
        resource: &Resource,
        live: &Value,
        origin: Origin,
        policy: Option<Policy>,
        known: &mut ObjectMemory,
    ) -> Result<Step, ApiError> {
        let key = &ObjectKey::of_entry(entry);
        let mut target = live.clone();
        let verb = match (self.heir(resource, key).await?, policy) {
            (None, None) => return Ok(Step::Waits(HELD_BACK.to_owned())),
            (Some(heir), _) => {
                heir.stamp(&mut target, origin);
                format!("handed over to {}", heir.id)
            }
            (None, Some(policy)) if is_deleted(&key.of, live, entry.prune, origin, policy) => {
                return self.delete(resource, key, live, known).await;
            }
            (None, Some(_)) => {
                unstamp(&mut target);
                "released".to_owned()
            }
        };
        match self.actor.replace(resource, key, (live, &target), &self.manager, false).await {
            // The stamp stays, and is void once the inventory has forgotten the object.
            Err(error) if !error.is_transient() => Ok(Step::Done(Some("released".to_owned()))),
            result => result.map(|_| Step::Done(Some(verb))),
        }
    }

    async fn delete(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        live: &Value,
        known: &mut ObjectMemory,
    ) -> Result<Step, ApiError> {
        let options = self.spec.delete_options.clone().unwrap_or_default();
        let is_gone = !is_terminating(live) && self.actor.delete(resource, key, live, &options).await?;
        known.deleting = Some(uid(live).to_owned());
        // A config's own namespace waits for the config, so the config must not wait for it.
        if is_gone || (key.of.is("", "Namespace") && key.name == self.config.id().namespace) {
            return Ok(Step::Done(Some("deleted".to_owned())));
        }
        let finalizers: Vec<_> =
            live["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let held =
            if finalizers.is_empty() { String::new() } else { format!("; finalizers: {}", finalizers.join(", ")) };
        Ok(Step::Waits(format!("it is being deleted{held}")))
    }

    /// Another config that lists the object and may write it.
    async fn heir(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<Claimant>, ApiError> {
        for id in self.operator.registry.listers(key) {
            self.operator.registry.follow(Topic::Config(id.clone()), self.config.id());
            let Some(other) =
                self.operator.configs.get(&id).filter(|other| id != *self.config.id() && !other.is_deleted)
            else {
                continue;
            };
            let Some(spec) = other.spec.as_ref().ok().filter(|spec| self.operator.acting_mode(spec) != Mode::Observe)
            else {
                continue;
            };
            match self.operator.actor(&id, spec).require("patch", resource, &key.namespace, &key.name).await {
                Ok(()) => return Ok(Some(other.claimant.clone())),
                Err(error) if error.code == 403 => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}
