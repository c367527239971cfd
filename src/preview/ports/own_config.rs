//! The config's own object, its sources and its snapshots, as a preview has them: it reads, and keeps nothing.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::{Entry, Json, ObservedSource, RollbackState, SnapshotRef, Spec, Status},
    compare::{Secrecy, quirks},
    model::{
        Error, LastConfirmed, ObjectKey, SnapshotError, Stall,
        inputs::{InputKind, InputRef},
        provenance::RequiredRead,
    },
    pass::ports::{ConfigStore, ReadFrom, SnapshotStore, Sources},
    plan::{Desired, deletion::Teardown},
    set::{Purpose, RemoteQuery, Resolved},
    source::{InputValue, InputValues, Render, Renders, Snapshot, SnapshotLocation, SnapshotSlot, chart::Earlier},
};
use desiredconfig_render::{AccessPolicy, Revision};
use kube::core::Selector;
use serde_json::Value;

use super::shared::{NoWatch, PreviewPorts};
use crate::{
    cluster::{Audience, Resource},
    preview::identity::Identity,
    source::{LookupReader, RenderJob, RenderSpec, Snapshots, helm, input_resource, source_error},
};

/// The version of a ConfigMap or Secret that the input changes. No inventory knows it.
const EDITED_VERSION: &str = "new";

impl ConfigStore for PreviewPorts<'_> {
    async fn add_finalizer(&self, _: &[Entry]) -> Result<(), Error> {
        Ok(())
    }

    async fn remove_finalizer(&self) -> Result<(), Error> {
        Ok(())
    }

    async fn write_status(&self, _: &Arc<Status>) -> Result<(), Error> {
        Ok(())
    }

    async fn write_rollback_state(&self, _: Option<&RollbackState>) -> Result<(), Error> {
        Ok(())
    }

    async fn teardown(&self) -> Result<Teardown, Error> {
        Ok(Teardown::default())
    }
}

fn input_value(key: &ObjectKey, object: &Value, version: Option<&str>) -> InputValue {
    let version = ObservedSource::stored(&key.of.kind, &key.name, version.unwrap_or(EDITED_VERSION));
    InputValue { json: Some(Json::from(object)), versions: vec![version] }
}

impl PreviewPorts<'_> {
    async fn render_all(&self, spec: &Spec, inputs: &InputValues, earlier: &Earlier) -> Result<Vec<Render>, Error> {
        let session = self.session;
        let access = AccessPolicy { prefixes: session.allowed_sources.clone(), is_trusted: !self.loading.is_secret };
        let id = self.own()?.id();
        let specs = RenderSpec::all(spec, id, inputs, &access)?;
        let reader = &self.lookup_reader()?;
        let cluster = reader.actor.cluster.catalog.capabilities().await;
        let cluster = &cluster.map_err(|error| session.explain(&error, Secrecy::Public))?;
        let mut renders = Vec::new();
        for mut spec in specs {
            if let Some(local) = session.stand_in_of(id).filter(|_| self.stand_in_index == Some(spec.index)) {
                spec.local_folder = Some(local.folder.clone());
                spec.release.values.extend_from_slice(&local.values);
                spec.release.name = local.release_name.clone().unwrap_or(spec.release.name);
            }
            let render = async {
                let revision = &match spec.local_folder {
                    Some(_) => Revision { name: EDITED_VERSION.to_owned(), pin: String::new() },
                    None => session
                        .revision_of(id, &spec.remote)
                        .await
                        .map_err(|failure| spec.locate(source_error(failure)))?,
                };
                RenderJob { spec: &spec, revision, renderer: session.renderer(id), cluster, reader, earlier }
                    .run()
                    .await
                    .result
            };
            let source = render.await.map_err(|mut error| {
                if self.withheld_credentials.contains(&spec.index) {
                    error.message += "; its secretRef was not sent, since no --allow-source names that URL";
                }
                error
            })?;
            renders.push(Render { source, last_confirmed: LastConfirmed::new(Instant::now()) });
        }
        Ok(renders)
    }

    fn lookup_reader(&self) -> Result<LookupReader, Error> {
        let identity = self.loading.identity.filter(|_| !self.session.reads_beyond_identity && self.acts_at_home());
        let accounts = identity.into_iter().flat_map(Identity::accounts);
        let limited_to = accounts.map(|account| (account.namespace.clone(), account.name.clone())).collect();
        Ok(LookupReader { actor: self.actor()?, audience: Audience::Caller, limited_to })
    }
}

/// Whether a stored ConfigMap or Secret has the data of this normalized manifest.
pub fn has_same_data(stored: &Value, manifest: &Value) -> bool {
    ["data", "binaryData"].iter().all(|field| stored[field] == manifest[field])
}

impl Sources for PreviewPorts<'_> {
    type Watch = NoWatch;

    fn new_watch(&self) -> NoWatch {
        NoWatch
    }

    /// Takes a ConfigMap or Secret from the command's input if it is there, and otherwise from the cluster.
    async fn read_input(&self, _: &mut NoWatch, input: &InputRef, _: ReadFrom) -> Result<InputValue, Error> {
        let session = self.session;
        let namespace = &self.own()?.id().namespace;
        if input.kind == InputKind::HelmRelease {
            let records = helm::read(&session.actor, namespace, &input.name, |_| ()).await;
            return records.map_err(|unread| session.explain(&unread.error, Secrecy::Secret).context(unread.key));
        }
        let resource = input_resource(input.kind);
        let key = &input.key(namespace);
        let stored = session.actor.get_value(&resource, key).await;
        let version_of = |object: &Value| object["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        let Some(given) = self.loading.given_objects.and_then(|given| given.get(key)) else {
            let stored = stored.map_err(|error| session.explain(&error, Secrecy::Secret).context(key))?;
            return Ok(stored
                .map_or_else(InputValue::default, |stored| input_value(key, &stored, version_of(&stored).as_deref())));
        };
        if given.is_null() {
            return Ok(InputValue::default());
        }
        let mut given = Value::clone(given);
        quirks::normalize(&mut given).map_err(|why| Error::invalid(format!("{key}: {why}")))?;
        // One that can't be read counts as edited, which at worst costs a dry run.
        let version =
            stored.ok().flatten().filter(|stored| has_same_data(stored, &given)).and_then(|stored| version_of(&stored));
        Ok(input_value(key, &given, version.as_deref()))
    }

    /// A preview reads a snapshot with the rights of whoever runs the command, and hands it to nobody else.
    async fn require_read(&self, _: &RequiredRead) -> Result<(), Error> {
        Ok(())
    }

    async fn render(&self, spec: &Spec, inputs: &InputValues, earlier: Arc<Earlier>) -> Renders {
        self.render_all(spec, inputs, &earlier).await.map_or_else(Renders::Failed, Renders::Done)
    }

    async fn list_secrets(&self, _: &mut NoWatch, selector: &Selector) -> Result<Vec<Value>, Error> {
        self.select_secrets(selector).await
    }

    async fn resolve(
        &self,
        _: Purpose,
        queries: &[RemoteQuery],
        inputs: &InputValues,
    ) -> Result<Option<Vec<Resolved>>, Error> {
        let mut answers = Vec::new();
        for query in queries {
            answers.push(self.answer(query, inputs).await.map_err(|error| error.context(&query.place))?);
        }
        Ok(Some(answers))
    }

    fn set_earlier(&self, _: Arc<Earlier>) {}

    fn stop_rendering(&self) {}
}

impl SnapshotStore for PreviewPorts<'_> {
    type Watch = NoWatch;

    fn new_watch(&self) -> NoWatch {
        NoWatch
    }

    async fn load(&self, slot: SnapshotSlot, reference: &SnapshotRef) -> Result<Snapshot, SnapshotError> {
        let config = &self.own().map_err(SnapshotError::Request)?.owner;
        let snapshot = Snapshots { actor: self.session.actor.clone(), config }.load(slot, reference).await;
        if let (Err(SnapshotError::Request(error)), SnapshotSlot::Fetched(_)) = (&snapshot, slot)
            && error.is(Stall::Forbidden)
            && let Some(unread) = &mut self.assumed.lock().unread
        {
            unread.insert(Resource::configs().key(&config.id.namespace, &config.id.name), error.clone());
        }
        snapshot
    }

    async fn save(&self, _: &mut NoWatch, _: SnapshotSlot, desired: &Desired) -> Result<SnapshotRef, SnapshotError> {
        Ok(SnapshotRef { secret: desired.needs_secret_snapshot(), ..SnapshotRef::default() })
    }

    async fn is_gone(&self, _: &mut NoWatch, _: SnapshotLocation, _: ReadFrom) -> Result<bool, Error> {
        Ok(false)
    }

    async fn delete(&self, _: SnapshotLocation) -> Result<(), Error> {
        Ok(())
    }

    async fn delete_all(&self) -> Result<(), Error> {
        Ok(())
    }
}
