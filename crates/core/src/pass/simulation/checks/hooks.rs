//! No hook is skipped, runs twice, or runs too early.
//!
//! These checks are for a run in which every manifest of one release has that release's number as its value. The objects'
//! histories then tell what ran when.

use std::{collections::HashSet, time::Duration};

use serde_json::Value;

use super::super::{
    server::{CONFIG_MAP, WORKLOAD, is_ready, value_of},
    world::World,
};
use crate::{
    api::{HookEvent, names},
    model::live::{annotation, uid},
};

#[derive(Debug)]
pub struct HookRun {
    pub release: u8,
    pub is_pre: bool,
    began_at: Duration,
    succeeded_at: Option<Duration>,
}

fn is_run_of(version: &Value, event: HookEvent) -> bool {
    annotation(version, names::HOOK_RUN).is_some_and(|run| run.contains(&event.to_string()))
}

pub fn count_hook_runs(world: &World, hook: usize, event: HookEvent) -> usize {
    let versions = world.server.objects[hook].versions().filter(|(_, version)| is_run_of(version, event));
    versions.map(|(_, version)| uid(version)).collect::<HashSet<_>>().len()
}

/// Returns one run for each time that the hook was created or, if it can't be replaced, updated. Those of a rollback are
/// left out.
pub fn hook_runs(world: &World, hook: usize) -> Vec<HookRun> {
    let mut versions: Vec<_> = world.server.objects[hook].versions().collect();
    versions.retain(|(_, version)| !is_run_of(version, HookEvent::PreRollback));
    let is_same_run = |one: &Value, other: &Value| {
        uid(one) == uid(other) && annotation(one, names::HOOK_RUN) == annotation(other, names::HOOK_RUN)
    };
    let runs = versions.chunk_by(|(_, one), (_, other)| is_same_run(one, other)).map(|versions| {
        let (began_at, first) = versions[0];
        HookRun {
            release: value_of(first),
            is_pre: annotation(first, names::HOOK_RUN).unwrap().contains("pre-"),
            began_at,
            succeeded_at: versions.iter().find(|(_, version)| is_ready(hook, version)).map(|(at, _)| *at),
        }
    });
    runs.collect()
}

pub fn assert_hooks_in_order(world: &World, hook: usize) {
    let runs = hook_runs(world, hook);
    for (position, run) in runs.iter().enumerate() {
        let is_repeat = runs[..position].iter().any(|it| it.release == run.release && it.is_pre == run.is_pre);
        assert!(!is_repeat, "a hook ran twice: {run:?}");
    }
    for object in [CONFIG_MAP, WORKLOAD] {
        let versions = || world.server.objects[object].versions();
        for (written_at, version) in versions() {
            let release = value_of(version);
            let prepares = |run: &HookRun| {
                run.is_pre && run.release == release && run.succeeded_at.is_some_and(|at| at < written_at)
            };
            assert!(runs.iter().any(prepares), "a hook was skipped: release {release} is out before its pre hook");
        }
        for run in runs.iter().filter(|run| !run.is_pre) {
            let mut before = versions().take_while(|(at, _)| *at < run.began_at);
            let was_ready = before.any(|(_, version)| value_of(version) == run.release && is_ready(object, version));
            assert!(was_ready, "a hook ran before its release was ready: {run:?}");
        }
    }
}
