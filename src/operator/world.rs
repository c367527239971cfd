//! The cluster as the operator's passes see it: reads from the shared cache, and real writes.

use std::{
    sync::{Arc, Once},
    time::Instant,
};

use desiredconfig_core::{
    api::{Entry, FetchedCopy, Mode, SnapshotRef, Spec, Status},
    compare::Secrecy,
    model::{self, Config, ConfigId, Error, Findings, GroupKind, ObjectKey, Owner, Refusal, SourceState},
    plan::{
        Desired, ReconcileOptions, Reply, Write,
        deletion::Teardown,
        object::{ObjectInput, unmet_change},
        ownership::{OtherConfig, Peer},
        pods::Pod,
    },
    readiness::{self, Rule, Verdict},
    status::{Change, NotifiedState, Record, events::Event},
};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    context::Context,
    dependencies,
    object_watch::ObjectWatch,
    queue::Lane,
    readiness_inputs::{PODS, unless_forbidden},
    records,
    registry::{Listing, Topic},
    selections::Selections,
    shared::Shared,
    status_writer::StatusWriter,
    waits::Waits,
};
use crate::{
    cluster::{Actor, Kind, cache::Tracked, parse_object, signal::Wake},
    reconcile::{
        BLIND_POLL, Backoff, Executor, explain, explain_copy,
        world::{Copies, Doubt, Home, Objects, Peers, Target},
    },
    source::{
        Archive, Content, Shelf, Snapshot, Sources,
        remote::{Place, Tracker},
    },
    telemetry::metrics::ConfigSeries,
};

/// What the operator holds for one config for as long as that exists, beside the watches on its objects.
pub struct Handles {
    pub wake: Wake,
    pub listing: Option<Listing>,
    sources: Sources,
    /// While the config has a remote source.
    remote: Option<Box<Tracker>>,
    waits: Waits,
    pub(super) selections: Selections,
    dependency_backoff: Backoff,
    series: ConfigSeries,
    /// From the first pass on.
    told: Option<NotifiedState>,
}

impl Handles {
    pub fn new(shared: &Shared, id: &ConfigId) -> Self {
        let series = ConfigSeries::new(id.namespace.clone(), id.name.clone());
        let (queue, id) = (shared.queue.clone(), id.clone());
        let wake: Wake = Arc::new(move || queue.push(&id, Lane::Urgent));
        let (sources, waits) = (Sources::new(&wake), Waits::default());
        Self {
            wake,
            listing: None,
            sources,
            remote: None,
            waits,
            selections: Selections::default(),
            dependency_backoff: Backoff::default(),
            series,
            told: None,
        }
    }
}

pub struct World<'a> {
    pub(super) context: Context<'a>,
    ledger: StatusWriter<'a>,
    pub(super) handles: &'a mut Handles,
    /// These wait for the status that shows the same.
    records: Vec<Record>,
    /// The copy of fetched content that the stored status names.
    copy: Option<FetchedCopy>,
}

impl<'a> World<'a> {
    pub fn new(shared: &'a Shared, config: &'a Config, handles: &'a mut Handles) -> Self {
        Self {
            context: Context::new(shared, config),
            ledger: StatusWriter::new(shared, config),
            handles,
            records: Vec::new(),
            copy: config.status.as_ref().and_then(|status| status.fetched.as_ref()?.copy.clone()),
        }
    }

    fn operator(&self) -> Actor {
        Actor::itself(&self.context.shared.cluster)
    }

    /// The operator keeps the copies as itself, so that a config's identity needs no right for them.
    fn archive(&self) -> Archive<'_> {
        Archive { actor: self.operator(), config: &self.context.config.owner }
    }

    /// One that can't be deleted is overwritten by the next but one, or goes with the config.
    async fn discard_former_copy(&mut self, stored: &Status) {
        let now = stored.fetched.as_ref().and_then(|fetched| fetched.copy.as_ref());
        let place = |copy: &FetchedCopy| (copy.slot, copy.kept.secret);
        if let Some(former) = std::mem::replace(&mut self.copy, now.cloned())
            && now.map(place) != Some(place(&former))
            && let Err(error) = self.archive().discard(Shelf::Fetched(former.slot), &former.kept).await
        {
            tracing::debug!(error = error.redacted(), "cannot delete the former copy of the fetched content");
        }
    }

    fn neighbour(&self, id: &ConfigId, lists: bool) -> Option<OtherConfig> {
        let config = self.context.follow(id)?;
        Some(OtherConfig { mode: self.context.shared.mode(config.spec.as_deref().ok()), config, lists })
    }

    /// Has a change in who lists the object bring a pass.
    fn follow_listers(&self, key: &ObjectKey) -> Vec<ConfigId> {
        let registry = &self.context.shared.registry;
        registry.follow(Topic::Listed(key.clone()), self.context.config.id());
        registry.listers(key)
    }
}

impl Objects for World<'_> {
    type Watch = ObjectWatch;

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn watch(&self) -> ObjectWatch {
        ObjectWatch::new(&self.handles.wake)
    }

    async fn kind(&self, api_version: &str, of: &GroupKind, any_version: bool) -> Result<Kind, Error> {
        self.context.follow_group(of);
        Ok(self.context.shared.cluster.catalog.look_up(api_version, &of.kind, any_version).await?)
    }

    async fn read(&self, watch: &mut ObjectWatch, target: Target<'_>, fresh: bool) -> Result<Option<Value>, Error> {
        let (Context { shared, actor, .. }, resource) = (&self.context, &target.kind.resource);
        let read = async {
            let tracked = shared.cache.track_as(actor, &mut watch.tracked, resource, target.key, &watch.signal).await?;
            tracked
                .read(actor, target.key, fresh)
                .await?
                .map(|live| parse_object(resource, live.json.text()))
                .transpose()
        };
        read.await.map_err(|error| explain(&error, actor, target.secrecy))
    }

    async fn dry_run(
        &self,
        options: &ReconcileOptions<'_>,
        target: Target<'_>,
        live: &Value,
        wanted: &Value,
    ) -> Result<Value, Refusal> {
        Ok(Executor { actor: &self.context.actor, options, target }.dry_run(live, wanted).await?.0)
    }

    async fn write(
        &self,
        options: &ReconcileOptions<'_>,
        watch: &ObjectWatch,
        target: Target<'_>,
        live: Option<&Value>,
        write: &Write,
    ) -> Result<Reply, Refusal> {
        let executor = Executor { actor: &self.context.actor, options, target };
        let awaited = watch.tracked.as_ref().map(Tracked::await_reply);
        executor.perform(live, write, |reply| awaited.iter().for_each(|awaited| awaited.put(reply))).await
    }

    async fn judge(
        &self,
        watch: &mut ObjectWatch,
        kind: &Kind,
        (input, record): (&ObjectInput<'_>, &model::Record),
        live: &Value,
        rule: Option<&Rule>,
    ) -> Result<(Verdict, Option<Instant>), Error> {
        let (declares_replicas, unmet_change) = (input.declares_replicas(), unmet_change(input, record));
        let known = readiness::Context { declares_replicas, unmet_change, ..Default::default() };
        let judged = watch.readiness_inputs.judge(&self.context, &watch.signal, live, &kind.info, (rule, known));
        judged.await.map_err(|error| self.context.explain(&error))
    }

    async fn pods(&self, namespace: &str) -> Result<Vec<Pod>, Error> {
        let pods = self.operator().list(&PODS, namespace, "", |_, json| Pod::read(&json.parse().ok()?)).await;
        unless_forbidden(pods).map(Option::unwrap_or_default).map_err(|error| self.context.explain(&error))
    }
}

impl Peers for World<'_> {
    fn publish<'k>(&mut self, listed: impl Iterator<Item = &'k ObjectKey> + Clone) {
        let (registry, config) = (&self.context.shared.registry, self.context.config);
        if self.handles.listing.as_ref().is_none_or(|listing| !listing.keys().iter().eq(listed.clone())) {
            self.handles.listing = Some(registry.list(config.id(), listed.cloned().collect()));
        }
        registry.note_read(config.id(), config.generation);
        self.handles.remote.iter().for_each(|remote| remote.note_read());
    }

    async fn peer(&self, id: &ConfigId, key: &ObjectKey) -> Peer {
        if !self.context.shared.cache.covers(&id.namespace) {
            return Peer::Unseen;
        }
        self.neighbour(id, self.follow_listers(key).contains(id)).map_or(Peer::Gone, Peer::Living)
    }

    async fn listers(&self, key: &ObjectKey) -> Vec<OtherConfig> {
        let others = self.follow_listers(key).into_iter().filter(|id| id != self.context.config.id());
        others.filter_map(|id| self.neighbour(&id, true)).collect()
    }

    async fn may_write(&self, other: &Owner, Target { kind, key, .. }: Target<'_>) -> Result<bool, Error> {
        let shared = self.context.shared;
        let Some(config) = shared.configs.get(&other.id) else { return Ok(false) };
        let actor = shared.actor(&other.id, config.spec.as_deref().ok());
        match actor.require("patch", &kind.resource, &key.namespace, &key.name).await {
            Err(error) if error.code == 403 => Ok(false),
            answer => answer.map(|()| true).map_err(|error| self.context.explain(&error)),
        }
    }

    fn is_any_unread(&self, before: Instant) -> bool {
        let Shared { registry, settings, .. } = self.context.shared;
        registry.has_unread_before(before) || settings.remotes.has_unread_before(before)
    }

    fn is_superseded(&self) -> bool {
        let Context { shared, config, .. } = self.context;
        shared.configs.get(config.id()).is_none_or(|now| now.generation != config.generation)
    }

    async fn check_dependencies(&mut self, findings: &mut Findings) {
        dependencies::check(&self.context, &mut self.handles.dependency_backoff, findings).await;
    }

    async fn check_waits(&mut self, desired: &Desired, wave: i32, doubt: Doubt, findings: &mut Findings) {
        let Handles { waits, wake, .. } = &mut *self.handles;
        waits.check(&self.context, wake, (&desired.waits, wave), doubt, findings).await;
    }
}

impl Copies for World<'_> {
    async fn fetch(&self, revision: u32, kept: &SnapshotRef) -> Result<Snapshot, Error> {
        self.archive().fetch(Shelf::Revision(revision), kept).await.map_err(explain_copy)
    }
}

impl Home for World<'_> {
    fn time(&self) -> Timestamp {
        Timestamp::now()
    }

    fn is_read_only(&self) -> bool {
        self.context.shared.cluster.read_only
    }

    async fn load(&mut self, spec: &Arc<Spec>, fresh: bool) -> Result<(Arc<Content>, Option<Instant>), Error> {
        let Context { shared, config, actor } = &self.context;
        let Handles { sources, remote, .. } = &mut *self.handles;
        let loaded = if spec.has_remote() {
            let place = Place {
                remotes: &shared.settings.remotes,
                cache: &shared.cache,
                actor,
                archive: Archive { actor: Actor::itself(&shared.cluster), config: &config.owner },
                config,
                is_trusted: shared.trusts(config.id()),
                writes: shared.mode(Some(spec)) != Mode::Observe,
            };
            let remote = remote.get_or_insert_with(|| {
                // A commit may change a thousand configs, and must not delay a correction.
                let (queue, id) = (shared.queue.clone(), config.id().clone());
                Tracker::new(&(Arc::new(move || queue.push(&id, Lane::Bulk)) as Wake)).into()
            });
            Box::pin(remote.load(&place, sources, spec, fresh)).await
        } else {
            *remote = None;
            sources.load((&shared.cache, actor), config, spec, fresh).await.map(|content| (content, None))
        };
        let are_watched = sources.are_watched() && remote.as_ref().is_none_or(|remote| remote.are_watched());
        let (content, again) = loaded.map_err(|(source, error)| {
            let error = explain(&error, actor, Secrecy::Secret);
            Error { message: format!("resourcesFrom: {source}: {}", error.message), ..error }
        })?;
        if spec.wait_for.is_empty() {
            self.handles.waits = Waits::default();
        }
        Ok((content, again.or((!are_watched).then(|| Instant::now() + BLIND_POLL))))
    }

    fn standing(&self) -> Option<SourceState> {
        self.handles.remote.as_ref()?.standing().cloned()
    }

    fn stop_waiting(&mut self) {
        // A deletion still has changes to undo on those nodes.
        if !self.context.config.is_deleted {
            self.handles.selections = Selections::default();
        }
        (self.handles.waits, self.handles.remote) = (Waits::default(), None);
    }

    async fn teardown(&self) -> Result<Teardown, Error> {
        self.ledger.teardown().await
    }

    async fn hold(&mut self, first_inventory: &[Entry]) -> Result<(), Error> {
        self.ledger.hold(first_inventory).await
    }

    async fn release(&mut self) -> Result<(), Error> {
        self.ledger.release().await
    }

    async fn store(&mut self, status: &Arc<Status>) -> Result<(), Error> {
        self.handles.remote.iter().for_each(|remote| remote.note_read());
        let stored = self.ledger.store(status).await;
        if stored.is_ok() {
            self.discard_former_copy(status).await;
        }
        // Also if that failed: the next pass goes by the status in memory, and would not give them again.
        for record in self.records.drain(..) {
            records::log(&record);
            if let Some(notifier) = &self.context.shared.settings.notifier {
                notifier.send(record);
            }
        }
        stored
    }

    async fn keep(&self, revision: u32, desired: &Desired) -> Result<SnapshotRef, Error> {
        static TOLD: Once = Once::new();
        self.archive().keep(Shelf::Revision(revision), desired).await.map_err(|error| {
            if let Some(right) = error.missing_right() {
                TOLD.call_once(|| {
                    tracing::warn!("revisions can't be kept, so there is nothing to roll back to: {right}")
                });
            }
            explain_copy(error.into())
        })
    }

    async fn discard(&self, revision: u32, kept: &SnapshotRef) -> Result<(), Error> {
        self.archive().discard(Shelf::Revision(revision), kept).await.map_err(|error| explain_copy(error.into()))
    }

    fn show(&mut self, status: Option<&Status>, is_paused: bool, corrections: usize) {
        let series = &mut self.handles.series;
        series.count_corrections(corrections);
        match status {
            Some(status) => series.show(status, is_paused),
            None => series.show_unreadable(),
        }
    }

    fn record(&mut self, change: Change<'_>) {
        let config = self.context.config;
        let told =
            self.handles.told.get_or_insert_with(|| NotifiedState::of(&config.status.clone().unwrap_or_default()));
        let recorded = told.record(config.id(), change);
        self.handles.series.count_detected(recorded.detected);
        self.records.extend(recorded.records);
    }

    fn tell(&self, event: Event) {
        let Context { shared, config, .. } = self.context;
        shared.events.publish(&config.id().namespace, &config.owner, &event);
    }

    fn tell_operator(&self, event: Event) {
        let Context { shared, config, .. } = self.context;
        shared.events.publish(&shared.settings.own_namespace, &config.owner, &event);
    }
}
