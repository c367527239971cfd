//! `dependsOn`: when a dependency holds, and whether the configs further up are making progress.

use std::{collections::HashSet, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::pacing::{DEFAULT_DEADLINE, progress_deadline};
use crate::{
    api::{Entry, READY, Readiness, SOURCE_READY, STALLED, Status, SyncState, names},
    model::{Config, ConfigId},
};

/// Returns the configs that this one depends on.
pub fn of(config: &Config) -> impl Iterator<Item = ConfigId> {
    let named = config.spec.iter().flat_map(|spec| &spec.depends_on);
    named.map(|other| ConfigId::new(other.namespace.as_deref().unwrap_or(&config.id().namespace), &other.name))
}

/// Whether the config lets its dependents go ahead.
pub fn is_ready(config: &Config) -> bool {
    !config.is_deleted
        && current_status(config).is_some_and(|status| status.holds(READY) || is_met_when_applied(config, status))
}

/// A child may depend on a config that depends on its parent. Flux allows that if the parent has no health check.
fn is_met_when_applied(config: &Config, status: &Status) -> bool {
    let mut trees = config.spec.iter().flat_map(|spec| &spec.resources_from).flat_map(|source| &source.tree);
    let is_applied = |entry: &Entry| {
        entry.sync == SyncState::InSync
            && (entry.readiness == Readiness::Ready || entry.api_version == names::API_VERSION)
    };
    trees.any(|tree| tree.met_when_applied)
        && status.holds(SOURCE_READY)
        && !status.resources.is_empty()
        && status.resources.iter().all(is_applied)
}

fn current_status(config: &Config) -> Option<&Status> {
    config.status.as_deref().filter(|status| status.observed_generation == config.generation)
}

fn last_progress(config: &Config) -> Option<Timestamp> {
    config.status.as_ref()?.last_progress_time.as_deref()?.parse().ok()
}

#[derive(Default)]
pub struct UpstreamProgress {
    /// When a config further up last advanced, if that was after the waiting config did.
    pub advanced_at: Option<Timestamp>,
    pub recheck_after: Option<Duration>,
    /// The configs whose progress was read.
    pub read: Vec<ConfigId>,
}

/// Finds out whether the `awaited` dependencies are advancing. That matters only for the waiting config's deadline, so
/// nothing is read in the first quarter of it.
pub fn upstream_progress(
    config: &Config,
    awaited: Vec<ConfigId>,
    now: Timestamp,
    get: impl Fn(&ConfigId) -> Option<Arc<Config>>,
) -> UpstreamProgress {
    let deadline = config.spec.as_ref().ok().and_then(|spec| progress_deadline(spec).ok()).unwrap_or(DEFAULT_DEADLINE);
    let quarter = deadline / 4;
    let recheck = |after| UpstreamProgress { recheck_after: Some(after), ..UpstreamProgress::default() };
    if deadline.is_zero() {
        return UpstreamProgress::default();
    }
    let Some(own_progress) = last_progress(config) else {
        let is_stalled = current_status(config).is_some_and(|status| status.holds(STALLED));
        return if is_stalled { UpstreamProgress::default() } else { recheck(quarter) };
    };
    let passed: Duration = now.duration_since(own_progress).try_into().unwrap_or_default();
    if passed < quarter {
        return recheck(quarter - passed);
    }

    let working = working_upstream(awaited, get);
    let latest = working.iter().filter_map(|other| last_progress(other).or_else(|| ready_since(other))).max();
    let advanced_at = latest.filter(|latest| *latest > own_progress);
    let read = working.iter().map(|other| other.id().clone()).collect();
    UpstreamProgress { advanced_at, recheck_after: advanced_at.and(Some(quarter)), read }
}

fn ready_since(config: &Config) -> Option<Timestamp> {
    if !is_ready(config) {
        return None;
    }
    config.status.as_ref()?.condition(READY)?.last_transition_time.parse().ok()
}

/// Returns the configs that the `open` ones wait for in the end. One that only waits itself does not count, or a chain
/// would keep putting off its own deadlines.
fn working_upstream(mut open: Vec<ConfigId>, get: impl Fn(&ConfigId) -> Option<Arc<Config>>) -> Vec<Arc<Config>> {
    let mut seen = HashSet::new();
    let mut working = Vec::new();
    while let Some(id) = open.pop() {
        if !seen.insert(id.clone()) {
            continue;
        }
        let Some(config) = get(&id) else { continue };
        let lacks_dependency = of(&config).any(|id| get(&id).is_none_or(|other| !is_ready(&other)));
        if lacks_dependency && !is_ready(&config) {
            open.extend(of(&config));
        } else {
            working.push(config);
        }
    }
    working
}
