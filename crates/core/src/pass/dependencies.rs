//! `dependsOn`.
//!
//! A config is woken when a dependency comes, goes or changes its readiness, and when a cycle through it changes. It does
//! not hear of every step of a rollout further up, or a chain would rewrite all its statuses for each link.

use std::collections::{HashMap, VecDeque, hash_map};

use super::{
    context::Pass,
    memory::Memory,
    ports::{OtherConfigs, Ports},
};
use crate::{
    model::{ConfigId, Error, Findings, Severity, Stall, Waiting, hash::hash},
    plan::{dependencies, dependency_graph::Component},
    status::pending,
};

/// A cycle that takes a longer search than this is not spelled out.
const CYCLE_SEARCH_LIMIT: usize = 64;

/// Adds the entries that do not hold to the findings. A preview takes all of them to hold.
pub(super) async fn check<P: Ports>(pass: Pass<'_, P>, memory: &mut Memory<P::Watch>, findings: &mut Findings) {
    if pass.options.is_preview {
        return;
    }
    let configs = pass.ports.other_configs();
    let mut awaited = Vec::new();
    let mut unmet = Vec::new();
    let mut awaiting_approval = 0;
    for id in dependencies::of(pass.config) {
        let error = if let Err(error) = configs.require_read(&id.namespace, Some(&id.name)).await {
            findings.retry_by(Some(memory.dependency_backoff.fail(pass.ports.now(), error.severity.longest_delay())));
            error
        } else if let Some(cycle) = describe_cycle(configs, pass.config.id(), &id).await {
            Error::new(Stall::DependencyCycle, format!("this is a cycle: {cycle}"))
        } else {
            awaited.push(id.clone());
            match configs.get(&id) {
                None => Error::new(Severity::Transient, "it does not exist"),
                Some(other) if dependencies::is_ready(&other) => continue,
                Some(other) if other.status.as_deref().and_then(pending::reason_of).is_some() => {
                    awaiting_approval += 1;
                    configs.follow(&id);
                    Error::new(Severity::Transient, "it has a change that waits for an approval or a window")
                }
                Some(_) => Error::new(Severity::Transient, "it is not Ready"),
            }
        };
        unmet.push(Waiting {
            error: error.context(format!("dependsOn {id}")),
            reason: "DependencyNotReady",
            progress: 0,
        });
    }
    findings.dependencies_await_approval = awaiting_approval > 0 && awaiting_approval == unmet.len();
    if let Some(first) = unmet.first_mut() {
        let upstream =
            dependencies::upstream_progress(pass.config, awaited, pass.ports.timestamp(), |id| configs.get(id));
        for id in &upstream.read {
            configs.follow(id);
        }
        first.progress = upstream.advanced_at.map_or(0, hash);
        findings.retry_by(upstream.recheck_after.and_then(|after| pass.ports.now().checked_add(after)));
        findings.lacks_dependency = true;
    }
    findings.waiting.extend(unmet);
}

/// Returns the shortest way from `first` back to this config, through configs that its identity may read.
async fn describe_cycle(configs: &impl OtherConfigs, own: &ConfigId, first: &ConfigId) -> Option<String> {
    let component = configs.dependency_cycle(first)?;
    let mut open = VecDeque::from([first.clone()]);
    let mut came_from = HashMap::from([(first.clone(), None)]);
    let mut searched = 0;
    while let Some(id) = open.pop_front() {
        if id == *own {
            let backwards = std::iter::successors(Some(&id), |id| came_from.get(*id)?.as_ref());
            let mut way: Vec<_> = backwards.chain([own]).map(ToString::to_string).collect();
            way.reverse();
            return Some(way.join(" -> "));
        }
        searched += 1;
        if searched == CYCLE_SEARCH_LIMIT && may_read_all(configs, &component).await {
            return Some(format!("{own} -> {first} -> … -> {own}, among {} configs", component.configs.len()));
        }
        if configs.require_read(&id.namespace, Some(&id.name)).await.is_err() {
            continue;
        }
        let Some(config) = configs.get(&id) else { continue };
        for next in dependencies::of(&config).filter(|next| configs.dependency_cycle(next).is_some()) {
            if let hash_map::Entry::Vacant(entry) = came_from.entry(next.clone()) {
                entry.insert(Some(id.clone()));
                open.push_back(next);
            }
        }
    }
    None
}

async fn may_read_all(configs: &impl OtherConfigs, component: &Component) -> bool {
    for namespace in &component.namespaces {
        if configs.require_read(namespace, None).await.is_err() {
            return false;
        }
    }
    true
}
