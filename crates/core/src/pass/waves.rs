//! Applies a config's ordinary objects: wave by wave, and within a wave stage by stage.

use std::collections::HashSet;

use super::{
    batch::{Scope, sync_objects},
    context::Pass,
    hooks::is_status_stored,
    memory::Memory,
    ports::Ports,
    resolve::ResolvedConfig,
    waits::{self, Recheck},
};
use crate::{
    model::Findings,
    plan::{
        inventory::ResolvedObject,
        object::Sequencing,
        restart::{self, DataChangeTimes},
        waves::{Gate, schedule},
    },
};

/// Adds the outcomes of the ordinary objects to the findings. `first_gate` holds back the lowest wave. Returns the gate
/// that a further wave would have.
pub(super) async fn apply<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    first_gate: Option<Gate>,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Option<Gate> {
    let recorded_changes = restart::recorded_change_times(&resolved.objects.listed);
    let mut data_changes = recorded_changes.clone();
    let earlier_waits = findings.waiting.clone();
    let mut last_gate = apply_each_wave(pass, resolved, first_gate, &mut data_changes, memory, findings).await;
    if data_changes != recorded_changes {
        // A workload that is to be rolled may be in an earlier wave than the ConfigMap or Secret that has changed.
        findings.waiting = earlier_waits;
        last_gate = apply_each_wave(pass, resolved, first_gate, &mut data_changes, memory, findings).await;
    }

    // The config is about to turn Ready, which must not rest on an earlier read that no watch keeps current.
    if last_gate.is_none() && findings.problems.is_empty() && Recheck::of(pass) == Recheck::Unwatched {
        let is_outdated = |object: &&ResolvedObject| {
            memory.objects.get(&object.key).is_some_and(|cache| {
                cache.pass_number != memory.pass_number && cache.outcome().is_some_and(|last| last.retry.is_some())
            })
        };
        let outdated = resolved.ordinary_objects().filter(is_outdated);
        let batch = outdated.map(|object| (object, turn(pass, object, None, &data_changes))).collect();
        findings.applied_changes.extend(sync_objects(pass, resolved, batch, Scope::All, memory).await);
    }
    findings.outcomes.extend(resolved.ordinary_objects().filter_map(|object| memory.outcome(&object.key).cloned()));
    last_gate
}

async fn apply_each_wave<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    mut gate: Option<Gate>,
    data_changes: &mut DataChangeTimes,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Option<Gate> {
    let desired = resolved.desired;
    let mut unwritten_settings = HashSet::new();
    for (wave, stages) in schedule(&resolved.objects.listed, desired) {
        let mut done: Vec<&ResolvedObject> = Vec::new();
        for (stage, objects) in stages {
            let gate = Gate::of_stage(gate, stage, done.iter().filter_map(|object| memory.finding(&object.key)));
            let gate_of = |object: &ResolvedObject| {
                let lacks_data = object.desired.restart.restarts_for().any(|key| unwritten_settings.contains(key));
                gate.or(lacks_data.then_some(Gate::Settings))
            };
            let batch =
                objects.iter().map(|object| (*object, turn(pass, object, gate_of(object), data_changes))).collect();
            findings.applied_changes.extend(sync_objects(pass, resolved, batch, Scope::of(pass), memory).await);
            for object in objects {
                if let Some(outcome) = memory.outcome(&object.key) {
                    data_changes.extend(restart::change_time_entry(object.desired, &outcome.record));
                    if restart::has_unwritten_edit(desired, object.desired, outcome) {
                        unwritten_settings.insert(&object.key);
                    }
                }
                done.push(object);
            }
        }
        let waits_hold = waits::check(pass, desired, wave, memory, findings).await;
        gate = Gate::after(gate, wave, waits_hold, done.iter().filter_map(|object| memory.finding(&object.key)));
    }
    gate
}

fn turn<'a, P>(
    pass: Pass<'_, P>,
    object: &ResolvedObject<'a>,
    gate: Option<Gate>,
    data_changes: &'a DataChangeTimes,
) -> Sequencing<'a> {
    Sequencing {
        gate,
        data_change: restart::latest_change(object.desired, data_changes),
        hook_run: object.run_in_wave,
        is_record_saved: object.run_in_wave.is_some() && is_status_stored(pass),
    }
}
