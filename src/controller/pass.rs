//! One pass over one config, from what is stored to what is reported.

use std::{sync::Arc, time::Instant};

use tracing::Instrument;

use super::{BLIND_POLL, Operator, config::Config, memory::Memory, pause_left};
use crate::{
    api::{Entry, Mode, READY, Spec, Status, SyncState},
    cluster::{Actor, ApiError},
    diff::Secrecy,
    manifest::key::ObjectKey,
    plan::{
        claim::{Claimant, ConfigId},
        events::Event,
        outcome::{Findings, INVALID_SPEC, Outcome, Severity, Trouble},
        pacing::earlier,
    },
    sync::explain,
    telemetry::metrics::METRICS,
};

pub(super) struct Pass<'a> {
    pub operator: &'a Operator,
    pub config: &'a Config,
    pub spec: &'a Arc<Spec>,
    /// The inventory to go by.
    pub previous: &'a Arc<Status>,
    pub actor: Actor,
    pub manager: String,
    /// `spec.mode`, or Observe while the config is paused.
    pub mode: Mode,
    /// A reconcile was requested: read everything from the server and trust nothing remembered.
    pub forced: bool,
}

impl Operator {
    /// Gives the time of the next pass, if one is due without any change.
    pub(super) async fn reconcile(&self, id: &ConfigId) -> Option<Instant> {
        let memory = self.memories.lock().remove(id);
        let config = self.configs.get(id)?;
        let mut memory =
            memory.filter(|memory| memory.uid == config.claimant.uid).unwrap_or_else(|| Memory::new(self, &config));
        let span = tracing::info_span!("pass", config = %id);
        let result = self.pass(&config, &mut memory).instrument(span).await;
        self.registry.note_read(id, config.generation);
        METRICS.reconciles.with_label_values(&[if matches!(result, Ok((_, false))) { "ok" } else { "error" }]).inc();
        let again = result.map(|(again, _)| again).unwrap_or_else(|error| {
            if !error.is_stale() && !error.is_not_found() {
                tracing::warn!(config = %id, error = error.discreet(), "cannot update the config");
            }
            Some(memory.backoff.fail(BLIND_POLL))
        });
        self.memories.lock().insert(id.clone(), memory);
        again
    }

    /// Gives the time of the next pass, and whether this one met an error. Fails if the config can't be written.
    async fn pass(&self, config: &Config, memory: &mut Memory) -> Result<(Option<Instant>, bool), ApiError> {
        let is_deleted = config.is_deleted;
        let Some(stored) = &config.status else {
            tracing::error!("its status does not decode, so it is left alone; was it written by a later release?");
            memory.series.show_unreadable();
            return if is_deleted { self.release(config).await.map(|()| (None, true)) } else { Ok((None, true)) };
        };
        let previous = memory.status.clone().unwrap_or_else(|| stored.clone());
        let fallback = Arc::default();
        let spec = config.spec.as_ref().unwrap_or(&fallback);
        // Before the mode is read, so that a pause which ends during this pass still gets the next one.
        let resume = pause_left(spec).map(|left| Instant::now() + left);
        let pass = Pass {
            operator: self,
            config,
            spec,
            previous: &previous,
            actor: self.actor(config.id(), spec),
            manager: config.id().manager(),
            mode: if config.spec.is_ok() { self.acting_mode(spec) } else { Mode::Observe },
            forced: config
                .reconcile_requested_at
                .as_ref()
                .is_some_and(|at| previous.last_handled_reconcile_at.as_ref() != Some(at)),
        };
        let findings = match &config.spec {
            _ if is_deleted => match pass.finalize(memory).await? {
                Some(findings) => findings,
                None => return Ok((None, false)),
            },
            Err(error) => pass.unchecked(vec![Trouble::new(INVALID_SPEC, error)]),
            Ok(spec) if spec.suspend => {
                memory.objects.clear();
                memory.waits.clear();
                pass.unchecked(Vec::new())
            }
            Ok(_) => pass.converge(memory).await?,
        };
        let had_error = findings.had_error();
        let again = pass.record(findings, memory).await?;
        Ok((earlier(again, resume), had_error))
    }
}

impl Pass<'_> {
    pub fn claimant(&self) -> &Claimant {
        &self.config.claimant
    }

    /// A Ready that could not be stored does not count.
    pub fn was_ready(&self) -> bool {
        self.previous.holds(READY) && self.config.status.as_ref().is_some_and(|stored| stored.holds(READY))
    }

    /// For a pass that looks at no object. The inventory stays, and claims to know nothing.
    pub fn unchecked(&self, problems: Vec<Trouble>) -> Findings {
        let carry = |entry: &Entry| Outcome { entry: carried(entry, "not checked"), ..Outcome::default() };
        let outcomes = self.previous.resources.iter().map(carry).collect();
        Findings { outcomes, problems, unchecked: true, ..Findings::default() }
    }

    async fn converge(&self, memory: &mut Memory) -> Result<Findings, ApiError> {
        let loaded = match memory.sources.load(self.operator, &self.actor, self.config, self.spec, self.forced).await {
            Ok(loaded) => loaded,
            Err(trouble) => {
                let retry = Some(memory.backoff.fail(trouble.longest_delay()));
                return Ok(Findings { retry, ..self.unchecked(vec![trouble]) });
            }
        };
        let mut findings = match &loaded.desired {
            Ok(desired) => {
                let is_news = (self.previous.observed_generation, &self.previous.observed_sources)
                    != (self.config.generation, &loaded.observed);
                let findings = self.run_waves(desired, &loaded.revision, memory).await?;
                let warnings = desired.warnings.iter().filter(|_| is_news).take(10);
                self.operator
                    .events
                    .publish(self.config, warnings.map(|(reason, note)| Event::warning(reason, note.clone())));
                findings
            }
            Err(trouble) => self.unchecked(vec![trouble.clone()]),
        };
        if self.operator.cluster.read_only && self.spec.mode != Mode::Observe {
            let message = "the operator runs with --read-only, so it only observes; set mode: Observe";
            findings.problems.insert(0, Trouble::new(Severity::Stalling("ReadOnly"), message));
        }
        findings.sources.clone_from(&loaded.observed);
        findings.retry_by((!memory.sources.are_watched()).then(|| Instant::now() + BLIND_POLL));
        Ok(findings)
    }

    /// For an error that quotes nothing of a manifest.
    pub fn explain(&self, error: &ApiError) -> Trouble {
        explain(error, &self.actor, Secrecy::Public)
    }

    /// A newer spec is waiting, so what is not begun need not be.
    pub fn is_superseded(&self) -> bool {
        self.operator.configs.get(self.config.id()).is_none_or(|now| now.generation != self.config.generation)
    }

    /// Another config that exists. One outside the watched namespaces can't be seen, and is taken to.
    pub fn is_other_living(&self, other: &Claimant) -> bool {
        if other == self.claimant() {
            return false;
        }
        self.operator.registry.follow(super::registry::Topic::Config(other.id.clone()), self.config.id());
        !self.operator.cache.covers(&other.id.namespace)
            || self.operator.configs.get(&other.id).is_some_and(|config| config.claimant == *other)
    }

    /// The other config that owns the object. A stamp counts only if that config lists this very object.
    pub fn rival(&self, key: &ObjectKey, live: &serde_json::Value) -> Option<ConfigId> {
        let other = Claimant::of(live).filter(|other| self.is_other_living(other))?;
        let in_inventory = |status: Arc<Status>| {
            status
                .resources
                .iter()
                .any(|entry| entry.role.is_none() && *entry.name == *key.name && ObjectKey::of_entry(entry) == *key)
        };
        let lists = self.operator.registry.listers(key).contains(&other.id)
            || self.operator.configs.get(&other.id).and_then(|config| config.status.clone()).is_none_or(in_inventory);
        lists.then_some(other.id)
    }
}

/// The part of an entry that is inventory, without any verdict.
pub(super) fn carried(entry: &Entry, message: &str) -> Entry {
    Entry {
        sync: SyncState::Pending,
        readiness: crate::api::Readiness::Progressing,
        message: message.to_owned(),
        unconfirmed: false,
        drift: Vec::new(),
        drift_omitted: 0,
        ..entry.clone()
    }
}
