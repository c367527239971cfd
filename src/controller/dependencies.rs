//! `dependsOn`.

use std::{collections::HashSet, time::Instant};

use super::context::Context;
use crate::{
    api::READY,
    cluster::{ApiError, Resource},
    model::{Config, ConfigId, Findings, Severity, Stall, Trouble, Waiting, hash::hash},
    reconcile::Backoff,
};

fn dependencies(config: &Config) -> Vec<ConfigId> {
    let all = config.spec.iter().flat_map(|spec| &spec.depends_on);
    all.map(|named| ConfigId::new(named.namespace.as_deref().unwrap_or(&config.id().namespace), &named.name)).collect()
}

/// Adds those that do not hold.
pub async fn check(context: &Context<'_>, backoff: &mut Backoff, findings: &mut Findings) {
    for id in dependencies(context.config) {
        let (severity, text, progress) = if let Err(error) = may_see(context, &id).await {
            let trouble = context.explain(&error);
            findings.retry_by(Some(backoff.fail(Instant::now(), trouble.severity.longest_delay())));
            (trouble.severity, trouble.message, 0)
        } else if let Some(cycle) = cycle_through(context, &id).await {
            (Stall::DependencyCycle.into(), format!("this is a cycle: {cycle}"), 0)
        } else {
            match context.follow(&id) {
                None => (Severity::Transient, "it does not exist".to_owned(), 0),
                Some(other) if is_ready(&other) => continue,
                Some(other) => {
                    let progress = hash(other.status.as_ref().map(|status| &status.last_progress_time));
                    (Severity::Transient, "it is not Ready".to_owned(), progress)
                }
            }
        };
        let trouble = Trouble::new(severity, format!("dependsOn {id}: {text}"));
        findings.waiting.push(Waiting { trouble, reason: "DependencyNotReady", progress });
    }
}

fn is_ready(config: &Config) -> bool {
    let current = config.status.as_ref().filter(|status| status.observed_generation == config.generation);
    !config.is_deleted && current.is_some_and(|status| status.holds(READY))
}

async fn may_see(context: &Context<'_>, id: &ConfigId) -> Result<(), ApiError> {
    context.actor.require("get", &Resource::configs(), &id.namespace, &id.name).await
}

/// A way back to this config, through configs that its identity may read.
async fn cycle_through(context: &Context<'_>, first: &ConfigId) -> Option<String> {
    let own = context.config.id();
    let mut open = vec![(first.clone(), format!("{own} -> {first}"))];
    let mut seen = HashSet::new();
    while let Some((id, way)) = open.pop() {
        if id == *own {
            return Some(way);
        }
        if seen.insert(id.clone()) && may_see(context, &id).await.is_ok() {
            let next = context.follow(&id).map(|config| dependencies(&config)).unwrap_or_default();
            open.extend(next.into_iter().map(|next| (next.clone(), format!("{way} -> {next}"))));
        }
    }
    None
}
