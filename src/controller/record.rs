//! Writes to the config itself: its status and its finalizer.

use std::{sync::Arc, time::Instant};

use serde_json::{Value, json};

use super::{
    Operator,
    config::{Config, ORPHAN_WITNESS},
    configs::CONFIGS,
    memory::Memory,
    pass::Pass,
    pause_left,
};
use crate::{
    api::{Entry, Status, names},
    cluster::{ApiError, Request, pointer},
    plan::{
        budget, events,
        outcome::{Action, Findings},
        pacing::{DEFAULT_DEADLINE, progress_deadline},
        report::Report,
    },
};

fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

impl Pass<'_> {
    fn report<'a>(&self, previous: &'a Status) -> Report<'a> {
        Report {
            previous,
            generation: self.config.generation,
            deadline: progress_deadline(self.spec).unwrap_or(DEFAULT_DEADLINE),
            suspended: self.spec.suspend,
            now: jiff::Timestamp::now(),
        }
    }

    /// Puts objects into the stored inventory before they are created, so that no crash can orphan them.
    pub async fn write_ahead(&self, added: Vec<Entry>, memory: &mut Memory) -> Result<(), ApiError> {
        let mut status = self.report(self.previous).write_ahead(added.into_iter());
        budget::fit(&mut status, self.config.bytes);
        self.operator.save(self.config, memory.status.insert(status.into())).await
    }

    /// Reports the pass in status, metrics and Events, and gives the time of the next one.
    pub async fn record(&self, mut findings: Findings, memory: &mut Memory) -> Result<Option<Instant>, ApiError> {
        let previous = memory.status.clone().unwrap_or_else(|| self.previous.clone());
        let (mut status, time_left) = self.report(&previous).status(&findings, &mut memory.progress);
        if self.forced && !self.spec.suspend {
            status.last_handled_reconcile_at.clone_from(&self.config.reconcile_requested_at);
        }
        budget::fit(&mut status, self.config.bytes);
        let status = if status == *previous { previous.clone() } else { Arc::new(status) };

        memory
            .series
            .count_corrections(findings.actions.iter().filter(|action| matches!(action, Action::Corrected(_))).count());
        memory.series.show(&status, self.spec.suspend || pause_left(self.spec).is_some());
        let happened =
            events::of_actions(&findings.actions).into_iter().chain(events::of_transition(&previous, &status));
        self.operator.events.publish(self.config, happened);
        self.operator.save(self.config, memory.status.insert(status)).await?;

        if findings.problems.is_empty() {
            memory.backoff.reset();
        }
        findings.retry_by(time_left.and_then(|left| Instant::now().checked_add(left)));
        Ok(findings.outcomes.iter().filter_map(|outcome| outcome.retry).chain(findings.retry).min())
    }
}

impl Operator {
    async fn save(&self, config: &Config, status: &Arc<Status>) -> Result<(), ApiError> {
        if self.configs.get(config.id()).is_none_or(|stored| stored.status.as_ref() == Some(status)) {
            return Ok(());
        }
        let body = serde_json::to_string(status).map_err(|error| ApiError::unreadable(&error))?;
        // Not conditional on the version: an edit of the spec meanwhile must not cost the inventory its update.
        let same_config = json!({"op": "test", "path": "/metadata/uid", "value": config.claimant.uid});
        let patch = format!(r#"[{same_config},{{"op":"add","path":"/status","value":{body}}}]"#);
        self.configs.expect(config.id(), Some(status));
        let saved = self.patch(config, "/status", patch).await;
        // If only the reply was lost, the status may be out of date by the time the watch brings it, and needs a pass.
        self.configs.expect(config.id(), None);
        saved
    }

    /// Adds the finalizer, and with it the witness of an orphaning delete and the first inventory, if that is given.
    pub(super) async fn hold(&self, config: &Config, first_inventory: &[Entry]) -> Result<(), ApiError> {
        if config.has_finalizer() && config.has_witness == Some(true) {
            return Ok(());
        }
        let record = json!({
            "manager": names::MANAGER, "operation": "Update", "apiVersion": names::API_VERSION, "fieldsType": "FieldsV1",
            "fieldsV1": {"f:metadata": {"f:finalizers": {ORPHAN_WITNESS: {}}}},
        });
        let witness = match config.has_witness {
            Some(true) => None,
            Some(false) => Some(add("/metadata/managedFields/-", record)),
            None => Some(add("/metadata/managedFields", json!([record]))),
        };
        let text = serde_json::to_string(first_inventory).map_err(|error| ApiError::unreadable(&error))?;
        let inventory = (!first_inventory.is_empty()).then(|| match config.has_annotations {
            true => add(&pointer(&["metadata", "annotations", names::FIRST_INVENTORY]), text.into()),
            false => add("/metadata/annotations", json!({names::FIRST_INVENTORY: text})),
        });
        self.set_finalizer(config, true, witness.into_iter().chain(inventory).collect()).await
    }

    pub(super) async fn release(&self, config: &Config) -> Result<(), ApiError> {
        if config.has_finalizer() { self.set_finalizer(config, false, Vec::new()).await } else { Ok(()) }
    }

    async fn set_finalizer(&self, config: &Config, wanted: bool, also: Vec<Value>) -> Result<(), ApiError> {
        let others = config.finalizers.iter().map(String::as_str).filter(|name| *name != names::FINALIZER);
        let finalizers = add("/metadata/finalizers", others.chain(wanted.then_some(names::FINALIZER)).collect());
        let unchanged = add("/metadata/resourceVersion", config.resource_version.as_str().into());
        self.patch(config, "", [unchanged, finalizers].into_iter().chain(also).collect::<Value>().to_string()).await
    }

    async fn patch(&self, config: &Config, subresource: &str, body: String) -> Result<(), ApiError> {
        let url = CONFIGS.url(&CONFIGS.key(&config.id().namespace, &config.id().name));
        let request = Request::new("patch", format!("{url}{subresource}?fieldManager={}", names::MANAGER))
            .body("application/json-patch+json", body);
        self.configs.put_reply(&self.cluster.client.send(request).await?);
        Ok(())
    }
}
