//! The cluster as a preview sees it: direct reads, dry runs for writes, and nothing to wait for.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use desiredconfig_core::{
    api::{Mode, SnapshotRef, names},
    compare::openapi,
    model::{
        Blame, Config, ConfigId, Error, Findings, GroupKind, ObjectKey, Owner, Record, Refusal, Severity,
        live::annotate,
    },
    plan::{
        Desired, ReconcileOptions, Reply, Write, acting_mode,
        object::ObjectInput,
        ownership::{OtherConfig, Peer},
        pods::Pod,
        show_warnings,
    },
    readiness::{Rule, Verdict},
};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use super::{bundle::Input, session::Session};
use crate::{
    cluster::{Actor, Kind, KindInfo, Resource, Unresolved},
    reconcile::{
        Executor, explain_copy,
        world::{Copies, Doubt, Objects, Peers, Target, Watch},
    },
    source::{Archive, Shelf, Snapshot},
};

/// What a preview has taken to be written so far. The server knows nothing of it.
#[derive(Default)]
pub struct Assumed {
    written: HashSet<ObjectKey>,
    has_deleted_a_service: bool,
    /// The objects as their heirs would find them.
    pub handed_over: HashMap<ObjectKey, Value>,
    /// Kinds that only a CRD in the input serves.
    kinds: HashSet<Arc<Resource>>,
    /// Objects that have just been read for another purpose.
    pub read_ahead: HashMap<ObjectKey, Option<Value>>,
    /// Plain manifests are only compared, and no write is rehearsed.
    pub only_observes: bool,
}

#[derive(Clone, Copy)]
pub struct World<'a> {
    pub session: &'a Session,
    pub input: &'a Input,
    pub assumed: &'a Mutex<Assumed>,
    /// The config whose pass this is, unless the manifests are plain.
    pub own: Option<&'a ConfigId>,
}

/// A preview has one pass, so there is nothing to keep in view.
pub struct Unwatched;

impl Watch for Unwatched {
    fn take_change(&self) -> bool {
        false
    }

    fn is_blind(&self) -> bool {
        false
    }

    fn last_seen(&self) -> Option<Value> {
        None
    }

    fn stop(&mut self) {}
}

impl World<'_> {
    /// Whether a dry run's refusal may not hold for the operator, which has other rights and has made the earlier writes.
    fn is_inconclusive(&self, Target { kind, key, .. }: Target, refusal: &Refusal) -> bool {
        let Assumed { written, has_deleted_a_service, .. } = &*self.assumed.lock();
        let namespace = ObjectKey::new("v1", "Namespace", "", &key.namespace);
        let definition = Resource::crds().key("", &format!("{}.{}", kind.resource.plural, key.of.group));
        let is_given = || {
            self.input
                .desired()
                .flat_map(|all| &all.items)
                .any(|it| it.key.of == namespace.of && it.key.name == namespace.name)
        };
        match refusal.blame {
            Blame::Sender => true,
            Blame::MissingNamespace => self.own.is_none_or(|own| own.namespace == key.namespace) || is_given(),
            Blame::MissingReference => !written.is_empty(),
            Blame::Taken => *has_deleted_a_service,
            Blame::Object => refusal.error.severity == Severity::Transient || written.contains(&definition),
        }
    }

    fn warn(&self, target: Target, warnings: &[String]) {
        if !warnings.is_empty() {
            (self.session.warn)(&format!(
                "{}: the API server warns: {}",
                target.key,
                show_warnings(warnings, target.secrecy)
            ));
        }
    }

    /// The input's version of a config counts, and not the stored one.
    async fn neighbour(&self, config: Arc<Config>, key: &ObjectKey) -> OtherConfig {
        let lists = |desired: &Desired| {
            let is_same = |other: &ObjectKey| {
                other.name == key.name
                    && other.of == key.of
                    && (key.namespace.is_empty() || other.namespace == key.namespace)
            };
            desired.items.iter().any(|item| item.role().is_none() && is_same(&item.key))
        };
        let spec = config.spec.clone().ok();
        let is_current = config.status.as_ref().is_some_and(|status| status.observed_generation == config.generation);
        let lists = match (self.input.bundle(config.id()), &spec) {
            (Some(bundle), _) => lists(&bundle.desired),
            (None, Some(spec)) if config.records(key) || !is_current => {
                let desired =
                    self.session.content(&config, spec, &HashMap::new()).await.and_then(|content| content.desired);
                desired.map_or_else(|_| config.records(key), |desired| lists(&desired))
            }
            (None, _) => false,
        };
        OtherConfig { mode: spec.map_or(Mode::Observe, |spec| acting_mode(&spec, Timestamp::now())), config, lists }
    }
}

impl Objects for World<'_> {
    type Watch = Unwatched;

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn watch(&self) -> Unwatched {
        Unwatched
    }

    async fn kind(&self, api_version: &str, of: &GroupKind, any_version: bool) -> Result<Kind, Error> {
        let mut provided = self.input.desired().flat_map(|desired| &desired.provided);
        let provided = provided.find(|provided| provided.api_version == api_version && provided.kind == *of.kind);
        match (self.session.actor.cluster.catalog.look_up(api_version, &of.kind, any_version).await, provided) {
            (Err(Unresolved::NotServed { .. }), Some(provided)) => {
                let resource = Resource::known(api_version, &of.kind, &provided.plural, provided.namespaced);
                self.assumed.lock().kinds.insert(resource.clone());
                Ok(Kind { resource, info: KindInfo::new(openapi::unknown(), false).into() })
            }
            (found, _) => Ok(found?),
        }
    }

    async fn read(
        &self,
        _: &mut Unwatched,
        Target { kind, key, secrecy }: Target<'_>,
        _: bool,
    ) -> Result<Option<Value>, Error> {
        let known = {
            let mut assumed = self.assumed.lock();
            let handed_over = assumed.handed_over.get(key).cloned().map(Some);
            handed_over
                .or_else(|| assumed.read_ahead.remove(key))
                .or_else(|| assumed.kinds.contains(&kind.resource).then_some(None))
        };
        match known {
            Some(known) => Ok(known),
            None => self
                .session
                .actor
                .get_value(&kind.resource, key)
                .await
                .map_err(|error| self.session.explain(&error, secrecy)),
        }
    }

    async fn dry_run(
        &self,
        options: &ReconcileOptions<'_>,
        target: Target<'_>,
        live: &Value,
        wanted: &Value,
    ) -> Result<Value, Refusal> {
        match (Executor { actor: &self.session.actor, options, target }).dry_run(live, wanted).await {
            Ok((answer, warnings)) => {
                // Where a write follows, its own dry run says the same.
                self.warn(target, if options.writes() { &[] } else { &warnings });
                Ok(answer)
            }
            Err(refusal) if self.is_inconclusive(target, &refusal) => Err(doubt(refusal).into()),
            Err(refusal) => Err(refusal),
        }
    }

    async fn write(
        &self,
        options: &ReconcileOptions<'_>,
        _: &Unwatched,
        target: Target<'_>,
        live: Option<&Value>,
        write: &Write,
    ) -> Result<Reply, Refusal> {
        if let Write::Patch(object) = write
            && Owner::former_of(object).as_ref() == Some(options.owner)
        {
            let mut taken = object.clone();
            annotate(&mut taken, names::FORMER_OWNER, None);
            self.assumed.lock().handed_over.insert(target.key.clone(), taken);
            return Ok(Reply::Assumed(None));
        }
        if self.assumed.lock().kinds.contains(&target.kind.resource) {
            return Ok(Reply::Assumed(Some(Error::new(Severity::Transient, "its CRD is not installed yet"))));
        }
        let reply = match (Executor { actor: &self.session.actor, options, target }).dry_run_write(live, write).await {
            Err(refusal) if self.is_inconclusive(target, &refusal) => Reply::Assumed(Some(doubt(refusal))),
            reply => reply?,
        };
        let mut changes = true;
        if let Reply::Written(after, warnings) = &reply {
            self.warn(target, warnings);
            changes = live.is_none_or(|live| live["spec"] != after["spec"]);
        }
        let mut assumed = self.assumed.lock();
        assumed.written.extend(changes.then(|| target.key.clone()));
        assumed.has_deleted_a_service |= matches!(write, Write::Delete) && target.key.of.is("", "Service");
        Ok(reply)
    }

    /// Everything is taken to become ready, so that the later waves show too.
    async fn judge(
        &self,
        _: &mut Unwatched,
        _: &Kind,
        _: (&ObjectInput<'_>, &Record),
        _: &Value,
        _: Option<&Rule>,
    ) -> Result<(Verdict, Option<Instant>), Error> {
        Ok((Verdict::ready(), None))
    }

    /// The old pods are taken to go, too.
    async fn pods(&self, _: &str) -> Result<Vec<Pod>, Error> {
        Ok(Vec::new())
    }
}

impl Copies for World<'_> {
    async fn fetch(&self, revision: u32, kept: &SnapshotRef) -> Result<Snapshot, Error> {
        let bundle = self.own.and_then(|own| self.input.bundle(own));
        let config = &bundle.ok_or_else(|| Error::invalid("plain manifests have no revisions"))?.config.owner;
        Archive { actor: self.session.actor.clone(), config }
            .fetch(Shelf::Revision(revision), kept)
            .await
            .map_err(explain_copy)
    }
}

/// Why the server could not be asked. The advice on a missing right is for a config's identity, and is left out.
fn doubt(refusal: Refusal) -> Error {
    let message = &refusal.error.message;
    Error::new(
        Severity::Transient,
        message.split_once(". Set serviceAccountName").map_or(&**message, |(cause, _)| cause),
    )
}

impl Peers for World<'_> {
    fn publish<'k>(&mut self, _: impl Iterator<Item = &'k ObjectKey> + Clone) {}

    async fn peer(&self, id: &ConfigId, key: &ObjectKey) -> Peer {
        let config = match self.input.bundle(id).filter(|bundle| !bundle.is_hidden) {
            Some(bundle) => Ok(Some(bundle.config.clone())),
            None => self.session.stored(id).await,
        };
        match config {
            Ok(Some(config)) => Peer::Living(self.neighbour(config, key).await),
            Ok(None) => Peer::Gone,
            Err(_) => Peer::Unseen,
        }
    }

    async fn listers(&self, key: &ObjectKey) -> Vec<OtherConfig> {
        let Some(own) = self.own else { return Vec::new() };
        let stored = self.session.all(&own.namespace).await.iter().filter(|it| self.input.bundle(it.id()).is_none());
        let mut listers = Vec::new();
        for config in self.input.bundles.iter().map(|bundle| &bundle.config).chain(stored).filter(|it| it.id() != own) {
            listers.extend(Some(self.neighbour(config.clone(), key).await).filter(|neighbour| neighbour.lists));
        }
        listers
    }

    /// Yes, unless the server says no. Without a ServiceAccount the identity depends on how the operator runs.
    async fn may_write(&self, other: &Owner, Target { kind, key, .. }: Target<'_>) -> Result<bool, Error> {
        let stored = self.session.stored(&other.id).await.ok().flatten().and_then(|config| config.spec.clone().ok());
        let spec = self.input.bundle(&other.id).map(|bundle| bundle.spec.clone()).or(stored);
        let Some(account) = spec.as_ref().and_then(|spec| spec.service_account_name.as_deref()) else {
            return Ok(true);
        };
        let heir = Actor::service_account(&self.session.actor.cluster, &other.id.namespace, account);
        let answer = heir.require("patch", &kind.resource, &key.namespace, &key.name).await;
        Ok(!answer.is_err_and(|error| error.missing_right().is_some_and(|right| right.contains("cannot patch"))))
    }

    fn is_any_unread(&self, _: Instant) -> bool {
        false
    }

    fn is_superseded(&self) -> bool {
        false
    }

    async fn check_dependencies(&mut self, _: &mut Findings) {}

    async fn check_waits(&mut self, _: &Desired, _: i32, _: Doubt, _: &mut Findings) {}
}
