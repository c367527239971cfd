//! What people do to the configs and to the objects.

use std::sync::Arc;

use desiredconfig_core::{
    api::{Dependency, Json, Mode, Policy, Spec},
    model::{Config, ConfigId, Owner},
};
use serde_json::{Value, json};

use super::{
    server::{KINDS, NAMES, written},
    state::{State, Wish},
};
use crate::source::Content;

fn manifest(object: usize, value: u8, wave: i32) -> Value {
    let resource = &KINDS[object].resource;
    let mut manifest = json!({
        "apiVersion": resource.api_version, "kind": resource.of.kind, "metadata": {"name": NAMES[object], "namespace": "n"},
        "data": {"key": value.to_string()},
    });
    if wave != 0 {
        manifest["metadata"]["annotations"] = json!({"desiredconfig.dev/wave": wave.to_string()});
    }
    manifest
}

/// Creates the config, or changes its spec. One that is being deleted keeps its objects' list.
pub fn edit(state: &mut State, config: usize, change: impl FnOnce(&mut Wish)) {
    let (now, elapsed, uid) = (state.now(), state.elapsed, state.random.u32(..));
    let (slot, waves) = (&mut state.slots[config], state.waves);
    change(&mut slot.wish);
    let Wish { objects, mode, policy, waits_for_dependency, hook } = slot.wish;
    let listed = objects.iter().enumerate().filter_map(|(object, it)| {
        it.map(|(value, wave)| manifest(object, value, waves.map_or(wave, |all| all[object])))
    });
    let mut listed: Vec<_> = listed.collect();
    if let Some((last, policy)) = listed.last_mut().zip(hook) {
        let events = "pre-install,post-install,pre-upgrade,post-upgrade";
        last["metadata"]["annotations"] = json!({"helm.sh/hook": events, "helm.sh/hook-delete-policy": policy});
    }
    let spec = Arc::new(Spec {
        resources: listed.iter().map(Json::from).collect(),
        hooks: Some(hook.is_some()),
        depends_on: Vec::from_iter(waits_for_dependency.then(|| Dependency { name: "never".into(), namespace: None })),
        mode,
        prune_policy: policy,
        deletion_policy: policy,
        allow_empty: true,
        ..Spec::default()
    });
    let stored = match &slot.config {
        Some(old) => Config { generation: old.generation + 1, spec: Ok(spec.clone()), ..Config::clone(old) },
        None => Config::new(
            Owner { id: ConfigId::new("n", &config.to_string()), uid: uid.to_string().into() },
            spec.clone(),
        ),
    };
    slot.content = Some(Content::new(&spec, "n", stored.generation, Vec::new(), Vec::new()).into());
    // The grace of a deletion counts from the deletion.
    slot.edited_at = if stored.is_deleted { slot.edited_at } else { elapsed };
    slot.config = Some(stored.into());
    slot.unread_since.get_or_insert(now);
    state.say(|| format!("config {config} is now {:?}", state.slots[config].wish));
    state.wake_all();
}

fn delete(state: &mut State, config: usize) {
    state.say(|| format!("config {config} is deleted"));
    let slot = &mut state.slots[config];
    let held = slot.config.take().filter(|stored| stored.has_finalizer());
    slot.config =
        held.map(|old| Config { is_deleted: true, generation: old.generation + 1, ..Config::clone(&old) }.into());
    slot.edited_at = state.elapsed;
    state.wake_all();
}

/// Each of the first two configs gets the other's objects.
pub fn swap(state: &mut State) {
    let [first, second] = [0, 1].map(|config| state.slots[config].wish.objects);
    edit(state, 0, |wish| wish.objects = second);
    edit(state, 1, |wish| wish.objects = first);
}

/// Gives every object to one config, and has some exist beforehand.
pub fn begin(state: &mut State) {
    for object in 0..NAMES.len() {
        let config = if object < 2 { object } else { state.random.usize(..state.slots.len()) };
        state.slots[config].wish.objects[object] = Some((0, i32::from(state.one_in(4))));
        if state.one_in(4) {
            touch(state, object);
        }
    }
    (0..state.slots.len()).for_each(|config| edit(state, config, |_| {}));
}

/// A person changes the object's value, or creates it.
fn touch(state: &mut State, object: usize) {
    state.say(|| format!("a person writes {}", NAMES[object]));
    let stored = &mut state.objects[object];
    if stored.live().is_none() {
        (stored.must_not_be_left, stored.is_a_persons) = (false, true);
    }
    stored.store(Some(written(stored.live(), &manifest(object, 9, 0), "kubectl-edit", "Update")));
}

pub fn act(state: &mut State) {
    let (config, other) = (state.random.usize(..state.slots.len()), state.random.usize(..state.slots.len()));
    let (object, value, wave) = (state.random.usize(..NAMES.len()), state.random.u8(..3), i32::from(state.one_in(4)));
    match state.random.u8(..16) {
        0..=3 => {
            let lister = state.slots.iter().position(|slot| slot.wish.objects[object].is_some()).unwrap_or(other);
            edit(state, lister, |wish| wish.objects[object] = None);
            edit(state, config, |wish| wish.objects[object] = Some((value, wave)));
        }
        4..=5 => edit(state, config, |wish| wish.objects[object] = Some((value, wave))),
        6..=8 => edit(state, config, |wish| wish.objects[object] = None),
        9..=10 => delete(state, config),
        11 => {
            let mode = state.random.choice([Mode::Enforce, Mode::Apply, Mode::Observe]).unwrap();
            edit(state, config, |wish| wish.mode = mode);
        }
        12 => {
            let policy = state.random.choice([Policy::DeleteIfCreated, Policy::Delete, Policy::Orphan]).unwrap();
            edit(state, config, |wish| wish.policy = policy);
        }
        13 => edit(state, config, |wish| wish.waits_for_dependency ^= true),
        14 => touch(state, object),
        _ => {
            state.say(|| format!("a person deletes {}", NAMES[object]));
            state.objects[object].store(None);
        }
    }
}

/// Leaves no reason for any config not to be Ready: no object is listed twice, nothing is held back, and no pod needs
/// what may have been dropped.
pub fn make_peace(state: &mut State) {
    let mut taken = [false; NAMES.len()];
    for config in 0..state.slots.len() {
        let slot = &state.slots[config];
        if slot.config.as_ref().is_none_or(|stored| stored.is_deleted) {
            continue;
        }
        let mut objects = slot.wish.objects;
        for (listed, taken) in objects.iter_mut().zip(&mut taken).filter(|(listed, _)| listed.is_some()) {
            listed.take_if(|_| std::mem::replace(taken, true));
        }
        objects[1] = objects[1].map(|(value, wave)| (value.max(1), wave));
        if objects != slot.wish.objects || slot.wish.mode != Mode::Enforce || slot.wish.waits_for_dependency {
            edit(state, config, |wish| *wish = Wish { objects, policy: wish.policy, ..Wish::default() });
        }
    }
}
