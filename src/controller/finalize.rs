//! The passes over a config that is being deleted.

use super::{configs::CONFIGS, memory::Memory, pass::Pass, removal::Removal};
use crate::{
    api::{Mode, Role, names},
    cluster::{Actor, ApiError, Request, Resource},
    plan::{
        events::{self, Event},
        live::is_terminating,
        outcome::{FORBIDDEN, Findings},
        report::name,
    },
};

impl Pass<'_> {
    /// Gives what is left to report, or nothing once the config has been let go.
    pub async fn finalize(&self, memory: &mut Memory) -> Result<Option<Findings>, ApiError> {
        let operator = self.operator;
        (memory.listing, memory.waits) = (None, Vec::new());
        operator.registry.note_read(self.config.id(), self.config.generation);
        if !self.config.has_finalizer() {
            return Ok(None);
        }
        if self.config.orphans() || self.mode == Mode::Observe || self.definition_is_going().await? {
            tracing::info!(objects = self.previous.resources.len(), "the config is deleted; its objects stay");
            return operator.release(self.config).await.map(|()| None);
        }

        let removal =
            Removal { policy: Some(self.spec.deletion_policy), cause: 0, persevere: self.namespace_is_going().await? };
        let entries = self.previous.resources.iter().filter(|entry| entry.role != Some(Role::Absent)).collect();
        let mut findings = Findings::default();
        self.remove(entries, removal, memory, &mut findings).await;
        let is_hopeless =
            removal.persevere && findings.outcomes.iter().all(|outcome| outcome.severity == Some(FORBIDDEN));
        if !findings.outcomes.is_empty() && !is_hopeless {
            // Nothing tells of a namespace that begins to terminate, so a refusal is retried.
            return Ok(Some(findings));
        }
        operator.events.publish(self.config, events::of_actions(&findings.actions));
        // What is in the namespace goes with it.
        let left = findings
            .outcomes
            .iter()
            .map(|outcome| &outcome.entry)
            .filter(|entry| *entry.namespace != *self.config.id().namespace);
        let left: Vec<_> = left.map(name).collect();
        if !left.is_empty() {
            let note = format!(
                "the namespace of {} is being deleted and its rights are gone. Left behind: {}",
                self.config.id(),
                events::enumerate(&left)
            );
            tracing::warn!(objects = left.join(", "), "left behind");
            // A namespace that is being deleted takes no Events.
            operator.events.publish_in(
                &operator.settings.own_namespace,
                self.config,
                &Event::warning("ObjectsLeft", note),
            );
        }
        operator.release(self.config).await.map(|()| None)
    }

    /// Deleting the CRD deletes every config, and must not take the cluster's workloads along. Asked afresh each time.
    async fn definition_is_going(&self) -> Result<bool, ApiError> {
        let (cluster, crds) = (&self.operator.cluster, Resource::crds());
        match Actor::itself(cluster).get_value(&crds, &crds.key("", names::CRD_NAME)).await {
            Ok(crd) => Ok(crd.is_none_or(|crd| is_terminating(&crd))),
            Err(error) if error.code == 403 => {
                // Discovery is open to all, and stops offering `create` for a kind whose CRD is terminating.
                let served: serde_json::Value =
                    cluster.client.fetch(Request::new("get", format!("/apis/{}", names::API_VERSION))).await?;
                let own =
                    served["resources"].as_array().into_iter().flatten().find(|found| found["name"] == *CONFIGS.plural);
                Ok(!own
                    .and_then(|own| own["verbs"].as_array())
                    .is_some_and(|verbs| verbs.iter().any(|verb| verb == "create")))
            }
            Err(error) => Err(error),
        }
    }

    async fn namespace_is_going(&self) -> Result<bool, ApiError> {
        let namespaces = Resource::known("v1", "Namespace", "namespaces", false);
        match Actor::itself(&self.operator.cluster)
            .get_value(&namespaces, &namespaces.key("", &self.config.id().namespace))
            .await
        {
            Ok(namespace) => Ok(namespace.is_none_or(|namespace| is_terminating(&namespace))),
            Err(error) if error.code == 403 => Ok(false),
            Err(error) => Err(error),
        }
    }
}
