//! The operator's requests about the config itself: its finalizer, its status, and what is being deleted around it.
//!
//! kube's `finalizer` helper writes nothing along with the finalizer, and then waits for a further event.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::{Entry, Status, names},
    compare::Secrecy,
    model::{Config, Error, ORPHAN_RECORD, Severity, live::is_terminating},
    plan::{deletion::Teardown, pacing::StatusPace},
    status::events,
};
use json_patch::PatchOperation;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::shared::Shared;
use crate::{
    cluster::{Actor, ApiError, Request, Resource, add},
    reconcile::explain,
};

pub struct StatusWriter<'a> {
    shared: &'a Shared,
    config: &'a Config,
    /// The stored status that this pass has gone by. One that differs was written by someone else.
    basis: Option<Arc<Status>>,
}

impl<'a> StatusWriter<'a> {
    pub fn new(shared: &'a Shared, config: &'a Config) -> Self {
        Self { shared, config, basis: config.status.clone() }
    }

    /// An edit of the spec meanwhile must not cost the inventory its update. A status from another replica must.
    ///
    /// A status that may wait is left to a later pass.
    pub async fn store(&mut self, status: &Arc<Status>) -> Result<(), Error> {
        const ATTEMPTS: usize = 5;
        let (configs, id) = (&self.shared.configs, self.config.id());
        for _ in 0..ATTEMPTS {
            let Some(stored) = configs.get(id).filter(|stored| stored.owner == self.config.owner) else {
                return Ok(());
            };
            if stored.status.as_ref() == Some(status) {
                return Ok(());
            }
            if stored.status != self.basis {
                break;
            }
            let wait = |pace: &mut StatusPace| pace.wait_until(stored.status.as_ref()?, status, Instant::now());
            if let Some(at) = configs.with_pace(id, wait).flatten() {
                self.shared.queue.push_at(id, at);
                return Ok(());
            }
            let body = serde_json::to_value(status).map_err(|error| self.explain(&ApiError::unreadable(&error)))?;
            configs.expect(id, Some(status));
            let saved = self.patch(&stored, true, vec![add(&["status"], body)]).await;
            // If only the reply was lost, the status may be out of date by the time the watch brings it, and needs a pass.
            configs.expect(id, None);
            match saved {
                Err(error) if error.severity == Severity::Stale => self.read_again().await?,
                Ok(()) => {
                    self.note_write(&stored);
                    return Ok(());
                }
                Err(error) => {
                    configs.with_pace(id, StatusPace::forget_last);
                    return Err(error);
                }
            }
        }
        Err(Error::new(Severity::Stale, "the config has changed"))
    }

    fn note_write(&self, replaced: &Config) {
        let (Some(replaced), Some(written)) = (&replaced.status, &self.basis) else { return };
        let (id, now) = (self.config.id(), Instant::now());
        if self.shared.configs.with_pace(id, |pace| pace.record(replaced, written, now)) == Some(true) {
            self.shared.events.publish(&id.namespace, &self.config.owner, &events::of_a_second_operator());
        }
    }

    /// Adds the finalizer, and with it the [`ORPHAN_RECORD`] and the first inventory, if that is given.
    pub async fn hold(&mut self, first_inventory: &[Entry]) -> Result<(), Error> {
        let config = self.config;
        if config.has_finalizer() && config.has_orphan_record == Some(true) {
            return Ok(());
        }
        let record = json!({
            "manager": names::MANAGER, "operation": "Update", "apiVersion": names::API_VERSION, "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:finalizers": {ORPHAN_RECORD: {}}}},
        });
        let record = match config.has_orphan_record {
            Some(true) => None,
            Some(false) => Some(add(&["metadata", "managedFields", "-"], record)),
            None => Some(add(&["metadata", "managedFields"], json!([record]))),
        };
        let text = json!(first_inventory).to_string();
        let inventory = (!first_inventory.is_empty()).then(|| match config.has_annotations {
            true => add(&["metadata", "annotations", names::FIRST_INVENTORY], text.into()),
            false => add(&["metadata", "annotations"], json!({names::FIRST_INVENTORY: text})),
        });
        let steps = [self.finalizers(true)].into_iter().chain(record).chain(inventory).collect();
        // The first inventory is read back as a status.
        let (configs, echo) = (&self.shared.configs, Status { resources: first_inventory.into(), ..Status::default() });
        configs.expect(config.id(), Some(echo.into()).filter(|_| !first_inventory.is_empty()).as_ref());
        let held = self.patch(config, false, steps).await;
        configs.expect(config.id(), None);
        held
    }

    pub async fn release(&mut self) -> Result<(), Error> {
        if self.config.has_finalizer() {
            self.patch(self.config, false, vec![self.finalizers(false)]).await
        } else {
            Ok(())
        }
    }

    fn finalizers(&self, with_ours: bool) -> PatchOperation {
        let others = self.config.finalizers.iter().map(String::as_str).filter(|name| *name != names::FINALIZER);
        add(&["metadata", "finalizers"], others.chain(with_ours.then_some(names::FINALIZER)).collect())
    }

    /// Fails unless the config is still in this `version`.
    async fn patch(&mut self, version: &Config, is_status: bool, mut steps: Vec<PatchOperation>) -> Result<(), Error> {
        steps.insert(0, add(&["metadata", "resourceVersion"], version.resource_version.as_str().into()));
        let (id, patch) = (version.id(), Patch::Json::<()>(json_patch::Patch(steps)));
        let (configs, options) = (Resource::configs().within(&id.namespace), PatchParams::apply(names::MANAGER));
        let request = match is_status {
            true => configs.patch_subresource("status", &id.name, &options, &patch),
            false => configs.patch(&id.name, &options, &patch),
        };
        let reply = self.shared.cluster.client.send(Request::new("patch", request)).await;
        let reply = reply.map_err(|error| self.explain(&error))?;
        self.basis = self.shared.configs.put_reply(&reply).and_then(|config| config.status.clone());
        Ok(())
    }

    async fn read_again(&self) -> Result<(), Error> {
        let (configs, id) = (Resource::configs(), self.config.id());
        let stored = self.itself().get(&configs, &configs.key(&id.namespace, &id.name)).await;
        let stored = stored.map_err(|error| self.explain(&error))?;
        stored.and_then(|stored| self.shared.configs.put_reply(stored.json.text().as_bytes()));
        Ok(())
    }

    pub async fn teardown(&self) -> Result<Teardown, Error> {
        let namespaces = Resource::known("v1", "Namespace", "namespaces", false);
        let ask = async {
            let definition = match self.is_going(&Resource::crds(), names::CRD_NAME).await? {
                Some(is_going) => is_going,
                None => !self.can_configs_be_created().await?,
            };
            let namespace = !definition && self.is_going(&namespaces, &self.config.id().namespace).await? == Some(true);
            Ok(Teardown { definition, namespace })
        };
        ask.await.map_err(|error| self.explain(&error))
    }

    /// Says nothing of an object that the operator may not read.
    async fn is_going(&self, resource: &Resource, name: &str) -> Result<Option<bool>, ApiError> {
        match self.itself().get_value(resource, &resource.key("", name)).await {
            Err(error) if error.code == 403 => Ok(None),
            found => Ok(Some(found?.is_none_or(|object| is_terminating(&object)))),
        }
    }

    /// Discovery is open to all, and stops offering `create` for a kind whose CRD is terminating.
    async fn can_configs_be_created(&self) -> Result<bool, ApiError> {
        let served: Value =
            self.shared.cluster.client.fetch(Request::document(&format!("/apis/{}", names::API_VERSION))).await?;
        let own = served["resources"].as_array().into_iter().flatten().find(|found| found["name"] == names::PLURAL);
        Ok(own.and_then(|own| own["verbs"].as_array()).is_some_and(|verbs| verbs.iter().any(|verb| verb == "create")))
    }

    fn itself(&self) -> Actor {
        Actor::itself(&self.shared.cluster)
    }

    /// A config may hold an inline Secret.
    fn explain(&self, error: &ApiError) -> Error {
        explain(error, &self.itself(), Secrecy::Secret)
    }
}
