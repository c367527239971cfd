//! `dependsOn`.
//!
//! A config is woken when a dependency comes, goes or changes its readiness, and when a cycle through it changes. It
//! does not hear of every step of a rollout further up, or a chain would rewrite all its statuses for each link.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::Instant,
};

use desiredconfig_core::{
    api::{READY, STALLED, Status},
    model::{Config, ConfigId, Error, Findings, Severity, Stall, Waiting, hash::hash},
    plan::pacing::{DEFAULT_DEADLINE, progress_deadline},
};
use jiff::Timestamp;

use super::{
    context::Context,
    registry::{dependencies, is_ready},
};
use crate::{
    cluster::{ApiError, Resource},
    reconcile::Backoff,
};

/// A cycle that takes a longer search than this is not spelled out.
const SEARCHED: usize = 64;

/// Adds those that do not hold.
pub async fn check(context: &Context<'_>, backoff: &mut Backoff, findings: &mut Findings) {
    let (mut awaited, first) = (Vec::new(), findings.waiting.len());
    for id in dependencies(context.config) {
        let (severity, text) = if let Err(error) = may_see(context, &id.namespace, &id.name).await {
            let error = context.explain(&error);
            findings.retry_by(Some(backoff.fail(Instant::now(), error.severity.longest_delay())));
            (error.severity, error.message)
        } else if let Some(cycle) = cycle_through(context, &id).await {
            (Stall::DependencyCycle.into(), format!("this is a cycle: {cycle}"))
        } else {
            awaited.push(id.clone());
            match context.shared.configs.get(&id) {
                None => (Severity::Transient, "it does not exist".to_owned()),
                Some(other) if is_ready(&other) => continue,
                Some(_) => (Severity::Transient, "it is not Ready".to_owned()),
            }
        };
        let error = Error::new(severity, format!("dependsOn {id}: {text}"));
        findings.waiting.push(Waiting { error, reason: "DependencyNotReady", progress: 0 });
    }
    if let Some(waiting) = findings.waiting.get_mut(first) {
        let (news, again) = progress(context, awaited);
        waiting.progress = news.map_or(0, hash);
        findings.retry_by(again);
    }
}

/// When the configs further up last advanced, if they have since this one did, and when to look again. That matters
/// only for the deadline, so it is not asked in the first quarter of that.
fn progress(context: &Context<'_>, awaited: Vec<ConfigId>) -> (Option<Timestamp>, Option<Instant>) {
    let config = context.config;
    let deadline = config.spec.as_ref().ok().and_then(|spec| progress_deadline(spec).ok()).unwrap_or(DEFAULT_DEADLINE);
    let later = |pause| Instant::now().checked_add(pause).filter(|_| !deadline.is_zero());
    let Some(own) = last_progress(config) else {
        let is_stalled =
            |status: &Arc<Status>| status.observed_generation == config.generation && status.holds(STALLED);
        return (None, later(deadline / 4).filter(|_| !config.status.as_ref().is_some_and(is_stalled)));
    };
    let passed = Timestamp::now().duration_since(own).try_into().unwrap_or_default();
    if deadline.is_zero() || passed < deadline / 4 {
        return (None, later((deadline / 4).saturating_sub(passed)));
    }
    let news = last_progress_among(context, awaited).filter(|theirs| *theirs > own);
    (news, news.and_then(|_| later(deadline / 4)))
}

fn last_progress(config: &Config) -> Option<Timestamp> {
    config.status.as_ref()?.last_progress_time.as_deref()?.parse().ok()
}

/// Of the configs that these wait for in the end, each of which it follows. One that only waits itself does not count,
/// or a chain would keep putting off its own deadlines.
fn last_progress_among(context: &Context<'_>, mut open: Vec<ConfigId>) -> Option<Timestamp> {
    let (configs, mut seen, mut latest) = (&context.shared.configs, HashSet::new(), None);
    while let Some(id) = open.pop() {
        let Some(config) = seen.insert(id.clone()).then(|| configs.get(&id)).flatten() else { continue };
        if !is_ready(&config) && dependencies(&config).any(|id| configs.get(&id).is_none_or(|it| !is_ready(&it))) {
            open.extend(dependencies(&config));
        } else if let Some(config) = context.follow(&id) {
            let ready = config.status.as_ref().filter(|_| is_ready(&config)).and_then(|it| it.condition(READY));
            latest = latest.max(last_progress(&config).or_else(|| ready?.last_transition_time.parse().ok()));
        }
    }
    latest
}

async fn may_see(context: &Context<'_>, namespace: &str, name: &str) -> Result<(), ApiError> {
    context.actor.require("get", &Resource::configs(), namespace, name).await
}

/// The shortest way back to this config, through configs that its identity may read.
async fn cycle_through(context: &Context<'_>, first: &ConfigId) -> Option<String> {
    let (own, registry) = (context.config.id(), &context.shared.registry);
    let component = registry.component_of(own, first)?;
    let (mut open, mut came_from) = (VecDeque::from([first.clone()]), HashMap::from([(first.clone(), None)]));
    let mut searched = 0;
    while let Some(id) = open.pop_front() {
        if id == *own {
            let back = std::iter::successors(Some(&id), |id| came_from.get(*id)?.as_ref());
            let mut way: Vec<_> = back.chain([own]).map(ToString::to_string).collect();
            way.reverse();
            return Some(way.join(" -> "));
        }
        searched += 1;
        if searched == SEARCHED && may_see_all(context, &component.namespaces).await {
            return Some(format!("{own} -> {first} -> … -> {own}, among {} configs", component.members.len()));
        }
        if may_see(context, &id.namespace, &id.name).await.is_ok()
            && let Some(config) = context.shared.configs.get(&id)
        {
            for next in dependencies(&config).filter(|next| registry.component_of(own, next).is_some()) {
                came_from.entry(next.clone()).or_insert_with(|| {
                    open.push_back(next);
                    Some(id.clone())
                });
            }
        }
    }
    None
}

async fn may_see_all(context: &Context<'_>, namespaces: &HashSet<Arc<str>>) -> bool {
    for namespace in namespaces {
        if may_see(context, namespace, "").await.is_err() {
            return false;
        }
    }
    true
}
