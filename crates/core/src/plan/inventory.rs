//! Which objects a config lists and which it has dropped, and what must be stored before any of them is written.

use std::{
    collections::{HashMap, HashSet, hash_map},
    sync::Arc,
};

use super::{
    desired::{Desired, SPLIT_ADVICE},
    desired_object::DesiredObject,
    options::ReconcileOptions,
    run::Run,
};
use crate::{
    api::{Entry, HookEvent, PruneOverride, Role, Status, names},
    manifest::{hook::may_share_a_name, prepare::Directives, secret_fields},
    model::{Config, ConfigId, Error, ObjectKey, Record, Stall, size},
};

/// A pass that creates or edits more objects than this takes a while, so it first says in the status that it has begun.
const MAX_UNANNOUNCED_WRITES: usize = 20;
/// A config of at most this size has room for its first inventory within the 256 KiB that all its annotations may take.
const MAX_BYTES_FOR_FIRST_INVENTORY: usize = 128 << 10;

/// A listed object whose scope is known, with its entry in the previous inventory.
#[derive(Clone)]
pub struct ResolvedObject<'a> {
    /// The manifest that stands for the object now; see [`select_manifests`].
    pub desired: &'a DesiredObject,
    /// The key has a namespace only if the kind is namespaced.
    pub key: ObjectKey,
    pub previous: Option<&'a Entry>,
    /// Another entry of the config that names the same object, and wants something else of it.
    pub duplicate: Option<&'a DesiredObject>,
    /// The other manifests of the same object, which want it at other times.
    pub namesakes: Vec<&'a DesiredObject>,
    /// For a hook that runs in its wave, the run while that is due.
    pub run_in_wave: Option<Run>,
}

pub struct ResolvedObjects<'a> {
    pub listed: Vec<ResolvedObject<'a>>,
    /// The entries of the previous inventory that the config no longer lists.
    pub dropped: Vec<&'a Entry>,
    /// The hooks that are not listed until they are due; see [`DesiredObject::is_dormant_hook`].
    pub dormant: Vec<ResolvedObject<'a>>,
}

/// Matches the desired objects with the previous inventory. `is_namespaced` returns `None` for a kind that is not served.
/// The scope of such a kind comes from its CRD among the manifests, or else from the inventory.
pub fn resolve_objects<'a>(
    desired: &'a Desired,
    previous: &'a [Entry],
    is_namespaced: impl Fn(&DesiredObject) -> Option<bool>,
) -> ResolvedObjects<'a> {
    // The entries of static pods are handled in `static_pods`.
    let previous = || previous.iter().filter(|entry| entry.role != Some(Role::StaticPod));
    let mut unmatched: HashMap<_, _> = previous().map(|entry| (ObjectKey::of_entry(entry), entry)).collect();
    let mut listed: Vec<ResolvedObject> = Vec::with_capacity(desired.objects.len());
    let mut positions: HashMap<_, usize> = HashMap::with_capacity(desired.objects.len());
    for object in &desired.objects {
        let cluster_scoped_key = || ObjectKey { namespace: "".into(), ..object.key.clone() };
        let namespaced = is_namespaced(object)
            .or_else(|| desired.provided_kind(object).map(|kind| kind.namespaced))
            .unwrap_or_else(|| !unmatched.contains_key(&cluster_scoped_key()));
        let key = if namespaced { object.key.clone() } else { cluster_scoped_key() };
        match positions.entry(key.clone()) {
            hash_map::Entry::Occupied(position) => {
                if let Some(first) = listed.get_mut(*position.get()) {
                    first.add_duplicate(object);
                }
            }
            hash_map::Entry::Vacant(position) => {
                position.insert(listed.len());
                listed.push(ResolvedObject {
                    desired: object,
                    previous: unmatched.remove(&key),
                    key,
                    duplicate: None,
                    namesakes: Vec::new(),
                    run_in_wave: None,
                });
            }
        }
    }
    let mut dropped = Vec::new();
    if !unmatched.is_empty() {
        dropped.extend(previous().filter(|entry| unmatched.remove(&ObjectKey::of_entry(entry)).is_some()));
    }
    let is_dormant = |object: &mut ResolvedObject| {
        object.previous.is_none() && object.manifests().all(DesiredObject::is_dormant_hook)
    };
    let dormant = listed.extract_if(.., is_dormant).collect();
    let mut objects = ResolvedObjects { listed, dropped, dormant };
    select_manifests(&mut objects, None);
    objects
}

impl<'a> ResolvedObject<'a> {
    /// Takes in another entry of the config that names the same object.
    fn add_duplicate(&mut self, other: &'a DesiredObject) {
        let mut manifests = std::iter::once(&mut self.desired).chain(&mut self.namesakes);
        if let Some(same) = manifests.find(|known| known.has_same_intent(other)) {
            // A manifest that a Secret holds stays secret, even if it is also listed in the open.
            if other.from_secret {
                *same = other;
            }
            return;
        }
        let is_apart = |known: &DesiredObject| {
            known.role().is_none()
                && other.role().is_none()
                && may_share_a_name(known.hook.as_deref(), other.hook.as_deref())
        };
        if self.manifests().all(is_apart) {
            self.namesakes.push(other);
        } else {
            self.duplicate.get_or_insert(other);
        }
    }

    pub fn manifests(&self) -> impl Iterator<Item = &'a DesiredObject> {
        std::iter::once(self.desired).chain(self.namesakes.iter().copied())
    }

    /// Lets the first manifest that passes the test stand for the object. Returns whether there is one.
    pub fn choose_manifest(&mut self, test: impl Fn(&DesiredObject) -> bool) -> bool {
        if !test(self.desired) {
            let Some(other) = self.namesakes.iter_mut().find(|other| test(other)) else { return false };
            std::mem::swap(&mut self.desired, other);
        }
        true
    }

    /// Returns why the object must not be written, if it is invalid or listed twice.
    pub fn validation_error(&self) -> Option<Error> {
        match self.duplicate {
            Some(duplicate) => Some(Error::invalid(format!(
                "it is listed twice with different content, at {} and at {}, so neither is applied",
                self.desired.listed_at, duplicate.listed_at
            ))),
            None => self.desired.error(),
        }
    }

    /// Returns the object's record as it is before the pass checks the object.
    pub fn record(&self) -> Record {
        let desired = self.desired;
        let key = self.key.clone();
        let record = match self.previous.filter(|entry| entry.role == desired.role()) {
            Some(entry) => Record::read(desired.api_version.clone(), key, entry),
            None => Record::new(desired.api_version.clone(), key, desired.role()),
        };
        // The annotations of an invalid manifest must not undo an earlier `keep`.
        let Directives { wave, mut prune, kept_on, .. } = desired.directives;
        // Helm never removes a hook with its release, and a hook Secret is how a chart makes a password last.
        if desired.hook.is_some() && !desired.is_hook_and_ordinary && self.key.of.is("", "Secret") {
            prune = prune.or(Some(PruneOverride::Keep));
        }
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
        let lists_itself = if config.owner.home.is_none() { self.lists_itself(config.id()) } else { None };
        lists_itself.or_else(|| self.has_secret_name()).or_else(|| self.too_large(config))
    }

    /// The inventory must name every object, and whoever may read the config reads it. A config whose inventory has such
    /// a name already was applied by a release that did not check this, and goes on.
    fn has_secret_name(&self) -> Option<Error> {
        let with_secret_name =
            || self.listed.iter().filter(|object| secret_fields::has_secret_name(&object.desired.secret_fields));
        if with_secret_name().any(|object| object.previous.is_some()) {
            return None;
        }
        let object = with_secret_name().next()?;
        let message = format!(
            "the name or namespace of the {} at {} is made from a secret input, and the status would show it, so nothing \
             is applied; give that value in the open, or name the object otherwise",
            object.key.of.kind, object.desired.listed_at
        );
        Some(Error::new(Stall::InvalidSource, message))
    }

    /// A config that lists itself is refused, since each pass would change it, and its deletion would wait for itself.
    fn lists_itself(&self, id: &ConfigId) -> Option<Error> {
        let place = &self.listed.iter().find(|object| is_config(&object.key, id))?.desired.listed_at;
        let message = format!("it lists itself, at {place}, so nothing is applied; take that entry out");
        Some(Error::new(Stall::InvalidSpec, message))
    }

    /// The inventory is never cut, so a config with no room for it is refused before any of it is applied.
    fn too_large(&self, config: &Config) -> Option<Error> {
        let listed_bytes = self.listed.iter().map(|ResolvedObject { desired, key, .. }| {
            size::entry_bytes(&desired.api_version, &key.of.kind, &key.namespace, &key.name)
        });
        let inventory_bytes = listed_bytes.sum::<usize>() + size::inventory_bytes(self.dropped.iter().copied());
        if size::room(config.bytes, inventory_bytes).is_some() {
            return None;
        }
        let message = format!(
            "its inventory of {} objects would not fit in the DesiredConfig, so nothing is applied; move manifests to \
             resourcesFrom, or {SPLIT_ADVICE}",
            self.listed.len() + self.dropped.len()
        );
        Some(Error::new(Stall::TooLarge, message))
    }
}

/// What is stored in the config before any object is written, so that no crash can orphan one.
#[derive(Debug, PartialEq)]
pub enum Preparation {
    Nothing,
    /// Add the finalizer unless it is there. For a small new config, store these entries as its first inventory in the
    /// same request.
    Finalizer(Vec<Entry>),
    /// Add the finalizer, and then write the status with these further entries.
    FinalizerAndStatus(Vec<Entry>),
}

/// Decides what must be stored before the pass writes any object. `previous` is the latest status, which is ahead of the
/// stored one while that can't be written. `due_hooks` is the run of hooks that the pass is to start or continue.
pub fn prepare(
    options: &ReconcileOptions,
    desired: &Desired,
    config: &Config,
    previous: &Arc<Status>,
    objects: &[ResolvedObject],
    due_hooks: Option<Run>,
) -> Preparation {
    if !options.writes() {
        return Preparation::Nothing;
    }
    let is_new = |object: &&ResolvedObject| object.previous.is_none_or(|entry| entry.role != object.desired.role());
    let added: Vec<_> = objects.iter().filter(is_new).map(|object| object.record().to_entry()).collect();
    if due_hooks != config.status.as_deref().and_then(Run::due_in) {
        return Preparation::FinalizerAndStatus(added);
    }
    let is_first_pass = !config.has_finalizer() && previous.is_blank();
    if is_first_pass && added.len() <= MAX_UNANNOUNCED_WRITES && config.bytes <= MAX_BYTES_FOR_FIRST_INVENTORY {
        return Preparation::Finalizer(added);
    }
    let is_long_pass = previous.observed_generation != config.generation
        && objects.iter().filter(|object| is_edited(desired, object)).count() > MAX_UNANNOUNCED_WRITES;
    if !added.is_empty() || has_unsaved_entries(config, previous, objects) || is_long_pass {
        Preparation::FinalizerAndStatus(added)
    } else {
        Preparation::Finalizer(Vec::new())
    }
}

/// Returns whether the object is not a hook, and has not been applied in its present version.
fn is_edited(desired: &Desired, object: &ResolvedObject) -> bool {
    let applied = object.previous.and_then(|entry| entry.applied.as_ref());
    object.desired.hook.is_none()
        && !applied.is_some_and(|digest| desired.matches_applied_digest(object.desired, digest))
}

/// Returns whether the stored inventory lacks a listed object because a write of the status has failed.
pub fn has_unsaved_entries(config: &Config, previous: &Arc<Status>, objects: &[ResolvedObject]) -> bool {
    let Some(stored) = &config.status else { return false };
    if stored == previous {
        return false;
    }
    let stored_keys: HashSet<_> = stored.resources.iter().map(ObjectKey::of_entry).collect();
    objects.iter().any(|object| !stored_keys.contains(&object.key))
}

/// Returns the status that a pass starts from: the one in memory, plus every entry that only the stored one has. Either
/// may lack entries, because a write failed or because someone erased the status.
pub fn latest(stored: &Arc<Status>, remembered: Option<&Arc<Status>>) -> Arc<Status> {
    let Some(remembered) = remembered.filter(|remembered| *remembered != stored) else {
        return stored.clone();
    };
    let known: HashSet<_> = remembered.resources.iter().map(ObjectKey::of_entry).collect();
    let mut status = Status::clone(remembered);
    status
        .resources
        .extend(stored.resources.iter().filter(|entry| !known.contains(&ObjectKey::of_entry(entry))).cloned());
    if status == **stored { stored.clone() } else { status.into() }
}

#[cfg(test)]
mod tests;

/// Makes the listed objects what they are while this run is due: its dormant hooks are listed, and of the manifests that
/// share a name, one stands for the object.
///
/// A due hook comes first, then the ordinary object, and then the hook that ran last, whose delete policy counts. But a
/// post hook follows the ordinary object of its name, and so displaces it only once it has started.
pub fn select_manifests(objects: &mut ResolvedObjects, due: Option<Run>) {
    let is_due = |manifest: &DesiredObject| due.is_some_and(|run| manifest.runs_at(run.event));
    objects.listed.extend(objects.dormant.extract_if(.., |object| object.manifests().any(is_due)));
    for object in &mut objects.listed {
        if !object.namesakes.is_empty() {
            let last_run = object.previous.and_then(|entry| entry.hook_run.as_deref()).unwrap_or_default();
            let follows_ordinary = object.desired.is_hook_and_ordinary
                && due.is_some_and(|run| run.event.is_post() && run.to_string() != last_run);
            let ran_last = |manifest: &DesiredObject| {
                manifest.hook.iter().flat_map(|hook| &hook.events).any(|event| Run::is_stored_run_of(last_run, *event))
            };
            let is_chosen = !follows_ordinary && object.choose_manifest(is_due);
            if !is_chosen && !object.choose_manifest(|manifest| manifest.hook.is_none()) {
                object.choose_manifest(ran_last);
            }
        }
        object.run_in_wave = due.filter(|run| run.event == HookEvent::Sync && is_due(object.desired));
    }
}
