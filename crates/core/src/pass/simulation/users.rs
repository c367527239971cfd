//! What people do to the configs, to the repositories and to the objects.

use serde_json::json;

use super::{
    checks,
    server::{NAMES, SLOTS, written},
    tally::Seen,
    wish::{EDITED_BY_HAND, Manifest, Wish},
    world::World,
};
use crate::{
    api::{ApprovalRequest, Status},
    model::live::annotate,
};

/// Changes the wishes of these slots at once. Manifests that are in one repository change in one commit.
///
/// A config that does not exist is created, unless that is its parent's job.
pub fn edit_together(world: &mut World, slots: &[usize], change: impl FnOnce(&mut [Wish; SLOTS])) {
    let before = *world.wishes();
    let mut wishes = before;
    change(&mut wishes);
    let edit = world.record_edit(wishes);
    for &slot in slots {
        let settings = wishes[slot].settings;
        world.say(|_| format!("edit {edit}: config {slot} is to have {}", wishes[slot]));
        if let Some(repository) = settings.repository {
            world.repositories[repository].head = edit;
            world.note_changed_repository(repository);
        }
        let has_new_spec =
            settings.repository.is_none() || settings != before[slot].settings || world.server.configs[slot].is_none();
        if has_new_spec && settings.parent.is_none() {
            world.apply_config(slot, edit);
        }
    }
    checks::note_intentions(world);
}

pub fn edit(world: &mut World, slot: usize, change: impl FnOnce(&mut Wish)) {
    edit_together(world, &[slot], |wishes| change(&mut wishes[slot]));
}

/// Has one config list the object, and every other drop it, in one edit.
pub fn move_object(world: &mut World, object: usize, to: usize, manifest: Manifest) {
    let slots: Vec<_> = (0..SLOTS).filter(|slot| *slot == to || world.wishes()[*slot].lists(object)).collect();
    edit_together(world, &slots, |wishes| {
        wishes.iter_mut().for_each(|wish| wish.manifests[object] = None);
        wishes[to].manifests[object] = Some(manifest);
    });
}

pub fn delete_config(world: &mut World, slot: usize) {
    world.say(|_| format!("a person deletes config {slot}"));
    world.delete_config(slot);
}

/// The garbage collector has taken its finalizer off already, and with it the operator's record of that.
pub fn delete_config_as_orphan(world: &mut World, slot: usize) {
    if world.server.configs[slot].as_ref().is_some_and(|config| !config.is_deleted) {
        world.say(|_| format!("a person deletes config {slot} with --cascade=orphan"));
        world.change_config(slot, |config| config.has_orphan_record = Some(false));
        world.delete_config(slot);
    }
}

pub fn erase_status(world: &mut World, slot: usize) {
    world.say(|_| format!("config {slot} loses its status"));
    world.tally.note(Seen::LostStatus);
    checks::on_lost_status(world, slot);
    world.change_config(slot, |config| config.status = Some(Status::default().into()));
}

/// Asks for a rollback to this revision or, with none, for its end.
pub fn request_rollback(world: &mut World, slot: usize, to: Option<u32>) {
    world.say(|_| format!("a person asks config {slot} for revision {to:?}"));
    let time = world.next_serial().to_string();
    if to.is_some() {
        checks::on_requested_rollback(world, slot);
    }
    world.change_config(slot, |config| {
        let from = config.status.as_ref().unwrap().history.first().map_or(0, |newest| newest.revision);
        config.rollback_request = Some(json!({"from": from, "to": to, "time": time}).to_string());
    });
}

/// Approves the change that has or had this id.
pub fn approve(world: &mut World, slot: usize, id: &str) {
    world.say(|_| format!("a person approves {id} of config {slot}"));
    checks::on_approval(world, id);
    let request = ApprovalRequest { id: id.to_owned(), by: Some("ada".to_owned()), overrides_windows: false };
    world.change_config(slot, |config| config.approval = Some(request.into()));
}

pub fn set_repository_down(world: &mut World, repository: usize, is_down: bool) {
    if std::mem::replace(&mut world.repositories[repository].is_down, is_down) != is_down {
        world.say(|_| format!("repository {repository} is {}", if is_down { "down" } else { "up" }));
        world.note_changed_repository(repository);
    }
}

/// The operator's monitor notices at once, and queues the cluster's configs.
pub fn set_cluster_down(world: &mut World, is_down: bool) {
    if world.server.outage.is_some() != is_down {
        world.say(|_| format!("the cluster is {}", if is_down { "down" } else { "up" }));
        world.server.outage = is_down.then(|| world.next_serial());
        world.operator.configs.iter_mut().for_each(|known| known.is_queued = true);
    }
}

/// Has an admission policy refuse every write to this object, or with `None` to none.
pub fn refuse_writes_to(world: &mut World, object: Option<usize>) {
    if std::mem::replace(&mut world.server.refused_object, object) != object {
        world.say(|_| format!("admission refuses {}", object.map_or("nothing", |object| NAMES[object])));
    }
}

/// Changes the object's value, or creates it.
pub fn edit_object(world: &mut World, object: usize) {
    world.say(|_| format!("a person writes {}", NAMES[object]));
    let live = world.server.live(object);
    let result = written(live, &Manifest::of(EDITED_BY_HAND).to_json(object), "kubectl-edit", "Update");
    if live.is_none() {
        checks::on_created_by_person(world, object);
    }
    world.store_object(object, Some(result));
}

pub fn mark_to_keep(world: &mut World, object: usize) {
    if let Some(mut live) = world.server.live(object).cloned() {
        world.say(|_| format!("a person marks {} to be kept", NAMES[object]));
        annotate(&mut live, "helm.sh/resource-policy", Some("keep".to_owned()));
        world.store_object(object, Some(live));
    }
}

pub fn delete_object(world: &mut World, object: usize) {
    world.say(|_| format!("a person deletes {}", NAMES[object]));
    world.delete_object(object);
}

pub fn delete_snapshots(world: &mut World, slot: usize) {
    if let Some(config) = world.server.configs[slot].clone() {
        world.say(|_| format!("a person deletes the snapshots of config {slot}"));
        world.delete_snapshots(|stored| stored.owner_uid == config.owner.uid);
    }
}
