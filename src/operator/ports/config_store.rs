//! The operator's requests about the config itself: its finalizer, its status, and what is being deleted around it.
//!
//! kube's `finalizer` helper writes nothing along with the finalizer, and then waits for a further event.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::{Entry, RollbackState, Status, names},
    compare::Secrecy,
    model::{Config, Error, ORPHAN_RECORD, Severity, live::is_terminating},
    pass::ports::ConfigStore,
    plan::{deletion::Teardown, pacing::StatusThrottle},
    status::events,
};
use jiff::Timestamp;
use json_patch::PatchOperation;
use kube::api::{Patch, PatchParams};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    cluster::{ApiError, ObjectClient, Request, Resource, add_operation, explain},
    operator::shared::Shared,
};

/// How often a status is sent, if the rest of the config keeps changing under it.
const WRITE_ATTEMPTS: usize = 5;

pub struct StatusWriter<'a> {
    shared: &'a Shared,
    config: &'a Config,
    /// The stored status that this pass has gone by. One that differs was written by someone else.
    known_status: Mutex<Option<Arc<Status>>>,
}

#[derive(Clone, Copy)]
enum Subresource {
    Main,
    Status,
}

impl ConfigStore for StatusWriter<'_> {
    /// Also adds the [`ORPHAN_RECORD`].
    async fn add_finalizer(&self, first_inventory: &[Entry]) -> Result<(), Error> {
        let config = self.config;
        if config.has_finalizer() && config.has_orphan_record == Some(true) {
            return Ok(());
        }
        let finalizers = self.other_finalizers().chain([names::FINALIZER]).collect();
        let mut steps = vec![add_operation(&["metadata", "finalizers"], finalizers)];
        let record = json!({
            "manager": names::MANAGER, "operation": "Update", "apiVersion": names::API_VERSION, "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:finalizers": {ORPHAN_RECORD: {}}}},
        });
        match config.has_orphan_record {
            Some(true) => {}
            Some(false) => steps.push(add_operation(&["metadata", "managedFields", "-"], record)),
            None => steps.push(add_operation(&["metadata", "managedFields"], json!([record]))),
        }
        let configs = &self.shared.configs;
        if !first_inventory.is_empty() {
            let text = json!(first_inventory).to_string();
            steps.push(if config.has_annotations {
                add_operation(&["metadata", "annotations", names::FIRST_INVENTORY], text.into())
            } else {
                add_operation(&["metadata", "annotations"], json!({names::FIRST_INVENTORY: text}))
            });
            // The first inventory is read back as a status.
            let stored = config.status.as_deref().cloned().unwrap_or_default();
            let echo = Status { resources: first_inventory.into(), ..stored };
            configs.begin_status_write(config.id(), echo.into());
        }
        let patched = self.patch(config, Subresource::Main, steps).await;
        configs.end_status_write(config.id());
        patched
    }

    async fn remove_finalizer(&self) -> Result<(), Error> {
        if !self.config.has_finalizer() {
            return Ok(());
        }
        let step = add_operation(&["metadata", "finalizers"], self.other_finalizers().collect());
        self.patch(self.config, Subresource::Main, vec![step]).await
    }

    /// An edit of the spec meanwhile must not cost the inventory its update, while a status from another replica must. A
    /// status that differs only in its wording may be left to a later pass.
    async fn write_status(&self, status: &Arc<Status>) -> Result<(), Error> {
        let configs = &self.shared.configs;
        let id = self.config.id();
        for _ in 0..WRITE_ATTEMPTS {
            let Some(stored) = configs.get(id).filter(|stored| stored.owner == self.config.owner) else {
                return Ok(());
            };
            if stored.status.as_ref() == Some(status) {
                return Ok(());
            }
            if stored.status != *self.known_status.lock() {
                break;
            }
            let wait_until =
                |throttle: &mut StatusThrottle| throttle.wait_until(stored.status.as_ref()?, status, Instant::now());
            if let Some(at) = configs.with_status_throttle(id, wait_until).flatten() {
                self.shared.queue.push_at(id, at);
                return Ok(());
            }
            let body = serde_json::to_value(status).map_err(|error| self.explain(&ApiError::unreadable(&error)))?;
            configs.begin_status_write(id, status.clone());
            let written = self.patch(&stored, Subresource::Status, vec![add_operation(&["status"], body)]).await;
            // If only the reply was lost, the status may be out of date by the time the watch brings it, and needs a pass.
            configs.end_status_write(id);
            match written {
                Ok(()) => {
                    self.note_write(&stored);
                    return Ok(());
                }
                Err(error) if error.severity == Severity::Stale => self.read_again().await?,
                Err(error) => {
                    configs.with_status_throttle(id, StatusThrottle::forget_last_write);
                    return Err(error);
                }
            }
        }
        Err(Error::new(Severity::Stale, "the config has changed"))
    }

    async fn write_rollback_state(&self, state: Option<&RollbackState>) -> Result<(), Error> {
        let id = self.config.id();
        let annotations = json!({names::ROLLBACK_STATE: state.map(|state| json!(state).to_string())});
        // The UID keeps the patch from a later config of the same name.
        let patch = Patch::Merge(json!({"metadata": {"uid": &*self.config.owner.uid, "annotations": annotations}}));
        let request = Resource::of_config(id).within(&id.namespace).patch(
            id.object_name(),
            &PatchParams::apply(names::MANAGER),
            &patch,
        );
        let reply = self.shared.cluster.client.send(Request::new("patch", request)).await;
        self.shared.configs.put_reply(id, &reply.map_err(|error| self.explain(&error))?);
        Ok(())
    }

    fn last_outage(&self) -> Option<Timestamp> {
        self.shared.configs.last_outage()
    }

    async fn teardown(&self) -> Result<Teardown, Error> {
        let namespaces = Resource::known("v1", "Namespace", "namespaces", false);
        let crd = if self.config.id().is_set() { names::SET_CRD_NAME } else { names::CRD_NAME };
        let ask = async {
            let definition = match self.is_going(&Resource::crds(), crd).await? {
                Some(is_going) => is_going,
                None => !self.can_configs_be_created().await?,
            };
            let namespace = !definition && self.is_going(&namespaces, &self.config.id().namespace).await? == Some(true);
            Ok(Teardown { definition, namespace })
        };
        ask.await.map_err(|error| self.explain(&error))
    }
}

impl<'a> StatusWriter<'a> {
    pub fn new(shared: &'a Shared, config: &'a Config) -> Self {
        Self { shared, config, known_status: Mutex::new(config.status.clone()) }
    }

    /// Counts the write for the pacing, and warns if another operator keeps overwriting the status.
    fn note_write(&self, replaced: &Config) {
        let written = self.known_status.lock().clone();
        let (Some(replaced), Some(written)) = (&replaced.status, &written) else { return };
        let id = self.config.id();
        let is_contested =
            self.shared.configs.with_status_throttle(id, |throttle| throttle.record(replaced, written, Instant::now()));
        if is_contested == Some(true) {
            self.shared.events.emit(&id.namespace, &self.config.owner, &events::of_a_second_operator());
        }
    }

    fn other_finalizers(&self) -> impl Iterator<Item = &str> {
        self.config.finalizers.iter().map(String::as_str).filter(|name| *name != names::FINALIZER)
    }

    /// Fails unless the config is still in this `version`.
    async fn patch(
        &self,
        version: &Config,
        subresource: Subresource,
        mut steps: Vec<PatchOperation>,
    ) -> Result<(), Error> {
        steps.insert(0, add_operation(&["metadata", "resourceVersion"], version.resource_version.as_str().into()));
        let id = version.id();
        let patch = Patch::Json::<()>(json_patch::Patch(steps));
        let configs = Resource::of_config(id).within(&id.namespace);
        // The server would otherwise parse the patch once more, for warnings that nobody reads.
        let params = PatchParams::apply(names::MANAGER).validation_ignore();
        let request = match subresource {
            Subresource::Status => configs.patch_subresource("status", id.object_name(), &params, &patch),
            Subresource::Main => configs.patch(id.object_name(), &params, &patch),
        };
        let reply = self.shared.cluster.client.send(Request::new("patch", request)).await;
        let reply = reply.map_err(|error| self.explain(&error))?;
        *self.known_status.lock() = self.shared.configs.put_reply(id, &reply).and_then(|config| config.status.clone());
        Ok(())
    }

    async fn read_again(&self) -> Result<(), Error> {
        let id = self.config.id();
        let stored = self.itself().get(&Resource::of_config(id), &id.key()).await;
        let stored = stored.map_err(|error| self.explain(&error))?;
        if let Some(stored) = stored {
            self.shared.configs.put_reply(id, stored.json.text().as_bytes());
        }
        Ok(())
    }

    /// Whether the object is gone or terminating. Returns `None` if the operator may not read it.
    async fn is_going(&self, resource: &Resource, name: &str) -> Result<Option<bool>, ApiError> {
        match self.itself().get_value(resource, &resource.key("", name)).await {
            Err(error) if error.code == 403 => Ok(None),
            found => Ok(Some(found?.is_none_or(|object| is_terminating(&object)))),
        }
    }

    /// Discovery is open to all, and stops offering `create` for a kind whose CRD is terminating.
    async fn can_configs_be_created(&self) -> Result<bool, ApiError> {
        let served: Value =
            self.shared.cluster.client.fetch(Request::get_path(&format!("/apis/{}", names::API_VERSION))).await?;
        let resource = Resource::of_config(self.config.id());
        let own = served["resources"].as_array().into_iter().flatten().find(|found| found["name"] == resource.plural);
        Ok(own.and_then(|own| own["verbs"].as_array()).is_some_and(|verbs| verbs.iter().any(|verb| verb == "create")))
    }

    fn itself(&self) -> ObjectClient {
        ObjectClient::without_impersonation(&self.shared.cluster)
    }

    /// A config may hold an inline Secret.
    fn explain(&self, error: &ApiError) -> Error {
        explain(error, &self.itself(), Secrecy::Secret)
    }
}
