//! Which objects a config lists and which it has dropped, and what must be stored before any of them is written.

use std::{
    collections::{HashMap, HashSet, hash_map},
    sync::Arc,
};

use super::{
    desired::{Desired, SPLIT},
    desired_object::DesiredObject,
    options::ReconcileOptions,
    run::Run,
};
use crate::{
    api::{Entry, Role, Status, names},
    manifest::prepare::Directives,
    model::{Config, ConfigId, Error, ObjectKey, Record, Stall, size},
};

/// A pass that creates or edits more objects than this takes long enough to say first, in the status, that it has begun.
const QUICK_PASS: usize = 20;
/// A config of this size is far from the 256 KiB that all its annotations may take.
const ROOM_FOR_AN_ANNOTATION: usize = 128 << 10;

/// One listed object.
pub struct ResolvedObject<'a> {
    pub desired: &'a DesiredObject,
    /// With a namespace only if its kind has one.
    pub key: ObjectKey,
    pub previous: Option<&'a Entry>,
    /// Another item that names the same object, and wants something else of it.
    pub duplicate: Option<&'a DesiredObject>,
}

pub struct ResolvedObjects<'a> {
    pub listed: Vec<ResolvedObject<'a>>,
    pub dropped: Vec<&'a Entry>,
}

/// `is_namespaced` says nothing of a kind that is not served.
pub fn resolve_objects<'a>(
    desired: &'a Desired,
    previous: &'a [Entry],
    is_namespaced: impl Fn(&DesiredObject) -> Option<bool>,
) -> ResolvedObjects<'a> {
    // Mirror pods have a plan of their own.
    let previous = || previous.iter().filter(|entry| entry.role != Some(Role::StaticPod));
    let mut inventory: HashMap<_, _> = previous().map(|entry| (ObjectKey::of_entry(entry), entry)).collect();
    let mut members: Vec<ResolvedObject> = Vec::with_capacity(desired.objects.len());
    let mut positions: HashMap<_, usize> = HashMap::with_capacity(desired.objects.len());
    for item in &desired.objects {
        let cluster_wide = || ObjectKey { namespace: "".into(), ..item.key.clone() };
        let namespaced = is_namespaced(item)
            .or_else(|| desired.provided_kind(item).map(|provided| provided.namespaced))
            .unwrap_or_else(|| !inventory.contains_key(&cluster_wide()));
        let key = if namespaced { item.key.clone() } else { cluster_wide() };
        match positions.entry(key.clone()) {
            hash_map::Entry::Occupied(first) => {
                match members.get_mut(*first.get()) {
                    Some(first) if !first.desired.repeats(item) => first.duplicate = first.duplicate.or(Some(item)),
                    // What a Secret holds stays hidden, wherever else it is.
                    Some(first) if item.from_secret => first.desired = item,
                    _ => {}
                }
            }
            hash_map::Entry::Vacant(place) => {
                place.insert(members.len());
                members.push(ResolvedObject { desired: item, previous: inventory.remove(&key), key, duplicate: None });
            }
        }
    }
    let is_dropped = |entry: &&Entry| !inventory.is_empty() && inventory.remove(&ObjectKey::of_entry(entry)).is_some();
    ResolvedObjects { listed: members, dropped: previous().filter(is_dropped).collect() }
}

impl ResolvedObject<'_> {
    /// Why nothing can be done with it.
    pub fn validation_error(&self) -> Option<Error> {
        match self.duplicate {
            Some(duplicate) => Some(Error::invalid(format!(
                "it is listed twice with different content, at {} and at {}, so neither is applied",
                self.desired.listed_at, duplicate.listed_at
            ))),
            None => self.desired.invalid.as_ref().map(Error::invalid),
        }
    }

    /// Its record before a pass has found anything out.
    pub fn record(&self) -> Record {
        let (item, key) = (self.desired, self.key.clone());
        let record = match self.previous.filter(|entry| entry.role == item.role()) {
            Some(entry) => Record::read(item.api_version.clone(), key, entry),
            None => Record::new(item.api_version.clone(), key, item.role()),
        };
        // Annotations that can't be trusted must not undo an earlier `keep`.
        let Directives { wave, prune, kept_on, .. } = item.directives;
        match self.validation_error() {
            None => Record { wave, prune, kept_on, ..record },
            Some(_) => record,
        }
    }
}

/// Whether the key names this very config.
pub fn is_config(key: &ObjectKey, id: &ConfigId) -> bool {
    key.of.is(names::GROUP, names::KIND) && key.namespace == id.namespace && key.name == id.name
}

impl ResolvedObjects<'_> {
    /// Returns why nothing of this content may be applied.
    pub fn refusal(&self, config: &Config) -> Option<Error> {
        self.lists_itself(config.id()).or_else(|| self.too_large(config))
    }

    /// Each pass would change the config, and its deletion would wait for itself.
    fn lists_itself(&self, id: &ConfigId) -> Option<Error> {
        let place = &self.listed.iter().find(|member| is_config(&member.key, id))?.desired.listed_at;
        let message = format!("it lists itself, at {place}, so nothing is applied; take that entry out");
        Some(Error::new(Stall::InvalidSpec, message))
    }

    /// The inventory is never cut, so a config with no room for it is refused before any of it is applied.
    fn too_large(&self, config: &Config) -> Option<Error> {
        let listed = self.listed.iter().map(|ResolvedObject { desired: item, key, .. }| {
            size::entry_bytes(&item.api_version, &key.of.kind, &key.namespace, &key.name)
        });
        let inventory = listed.sum::<usize>() + size::inventory_bytes(self.dropped.iter().copied());
        size::room(config.bytes, inventory).is_none().then(|| {
            let message = format!(
                "its inventory of {} objects would not fit in the DesiredConfig, so nothing is applied; move \
                 manifests to resourcesFrom, or {SPLIT}",
                self.listed.len() + self.dropped.len()
            );
            Error::new(Stall::TooLarge, message)
        })
    }
}

/// What is stored in the config before any object is written, so that no crash can orphan one.
#[derive(Debug, PartialEq)]
pub enum Preparation {
    Nothing,
    /// The finalizer unless it is there, and in the same request a small config's first inventory.
    Finalizer(Vec<Entry>),
    /// The finalizer, and then the status with these further entries.
    FinalizerAndStatus(Vec<Entry>),
}

/// `previous` is the latest status, which is ahead of the config's own while that can't be written. `due` has the hooks
/// that the pass is to run.
pub fn prepare(
    options: &ReconcileOptions,
    desired: &Desired,
    config: &Config,
    previous: &Arc<Status>,
    members: &[ResolvedObject],
    due: Option<Run>,
) -> Preparation {
    if !options.writes() {
        return Preparation::Nothing;
    }
    let is_new = |member: &&ResolvedObject| member.previous.is_none_or(|entry| entry.role != member.desired.role());
    let added: Vec<_> = members.iter().filter(is_new).map(|member| member.record().to_entry()).collect();
    let stored_due = config.status.as_deref().and_then(Run::due_in);
    if due != stored_due {
        return Preparation::FinalizerAndStatus(added);
    }
    let is_first = !config.has_finalizer() && **previous == Status::default();
    if is_first && added.len() <= QUICK_PASS && config.bytes <= ROOM_FOR_AN_ANNOTATION {
        return Preparation::Finalizer(added);
    }
    let is_unsaved = config.status.as_ref().filter(|stored| *stored != previous).is_some_and(|stored| {
        let stored: HashSet<_> = stored.resources.iter().map(ObjectKey::of_entry).collect();
        members.iter().any(|member| !stored.contains(&member.key))
    });
    let is_edited = |member: &&ResolvedObject| {
        member.desired.hook.is_none()
            && !member
                .previous
                .and_then(|entry| entry.applied.as_ref())
                .is_some_and(|mark| desired.matches_applied_digest(member.desired, mark))
    };
    let is_long =
        previous.observed_generation != config.generation && members.iter().filter(is_edited).count() > QUICK_PASS;
    if !added.is_empty() || is_unsaved || is_long {
        Preparation::FinalizerAndStatus(added)
    } else {
        Preparation::Finalizer(Vec::new())
    }
}

/// The status to go by: the latest that was worked out, with every entry that only the stored one has. Either may have
/// been lost, to a failed write or to whoever erased it.
pub fn latest(stored: &Arc<Status>, remembered: Option<&Arc<Status>>) -> Arc<Status> {
    let Some(remembered) = remembered.filter(|remembered| *remembered != stored) else {
        return stored.clone();
    };
    let known: HashSet<_> = remembered.resources.iter().map(ObjectKey::of_entry).collect();
    let mut status = Status::clone(remembered);
    status.resources.extend(stored.resources.iter().filter(|e| !known.contains(&ObjectKey::of_entry(e))).cloned());
    if status == **stored { stored.clone() } else { status.into() }
}

#[cfg(test)]
mod tests;
