//! Finds the live objects of one group of manifests, and has the preview compare them.

use std::collections::{BTreeMap, HashMap};

use desiredconfig_core::{
    compare::Secrecy,
    model::{ConfigId, ObjectKey, Owner},
    plan::DesiredObject,
};
use serde_json::Value;

use super::{
    gaps::Skipped,
    group::{GroupOrigin, ManifestGroup},
    live::LiveObjects,
};
use crate::{
    cluster::{ApiError, ResolveError, parse_object},
    preview::{Preview, Session, observe},
};

/// When each field manager last changed an object. The server keeps no time for a single field.
pub type EditTimes = BTreeMap<String, String>;

/// The result of comparing one group of manifests with the cluster.
pub struct ComparedGroup {
    pub origin: GroupOrigin,
    pub preview: Preview,
    /// Only the objects that have drifted have an entry.
    pub edit_times: HashMap<ObjectKey, EditTimes>,
    pub skipped: Vec<Skipped>,
}

/// The result of looking for one manifest's live object.
pub(super) enum LiveLookup {
    /// `live` is `None` for an object that does not exist.
    Read {
        key: ObjectKey,
        live: Option<Value>,
    },
    /// The kind could not be resolved. The preview finds that too, and says why.
    UnresolvedKind,
    Skipped(Skipped),
    Failed(String),
}

pub(super) async fn compare_group(session: &Session, listed: &LiveObjects, group: ManifestGroup) -> ComparedGroup {
    let ManifestGroup { origin, mut desired } = group;
    let mut live_by_key = HashMap::new();
    let mut edit_times = HashMap::new();
    let mut skipped = Vec::new();
    for object in std::mem::take(&mut desired.objects) {
        match find_live(session, listed, &origin, &object).await {
            LiveLookup::Read { key, live } => {
                if let Some(live) = &live {
                    edit_times.insert(key.clone(), read_edit_times(live));
                }
                live_by_key.insert(key, live);
                desired.objects.push(object);
            }
            LiveLookup::UnresolvedKind => desired.objects.push(object),
            LiveLookup::Skipped(skip) => skipped.push(skip),
            LiveLookup::Failed(error) => desired.problems.push(error),
        }
    }
    let preview = observe(session, desired, live_by_key).await;
    let drifted = preview.objects.iter().filter(|line| !line.finding.drift.is_empty());
    let edit_times = drifted.filter_map(|line| edit_times.remove_entry(&line.key)).collect();
    ComparedGroup { origin, preview, edit_times, skipped }
}

pub(super) async fn find_live(
    session: &Session,
    listed: &LiveObjects,
    origin: &GroupOrigin,
    object: &DesiredObject,
) -> LiveLookup {
    let skip = |key: &ObjectKey, reason| LiveLookup::Skipped(Skipped { name: key.to_string(), reason });
    let resource = match session.actor.cluster.catalog.resolve(&object.api_version, &object.key.of.kind).await {
        Ok(resource) => resource,
        Err(ResolveError::NotServed { api_version, .. }) if matches!(origin, GroupOrigin::Kubectl { .. }) => {
            return skip(&object.key, format!("it was applied as {api_version}, which is no longer served"));
        }
        Err(_) => return LiveLookup::UnresolvedKind,
    };
    let key = resource.key(&object.key.namespace, &object.key.name);
    let fail = |error| LiveLookup::Failed(format!("{key}: {}", session.explain(&error, Secrecy::Secret).message));
    let read = match listed.get(&object.api_version, &key) {
        Some(json) => parse_object(&resource, json).map(Some),
        // The object is missing, or the user may get it and not list it.
        None => session.actor.get_value(&resource, &key).await,
    };
    let live = match read {
        Ok(live) => live,
        Err(error) => return fail(error),
    };
    // If a config has adopted the object, the release or the annotation says nothing of what is intended now.
    if let Some(owner) = live.as_ref().and_then(Owner::of) {
        match config_exists(session, &owner.id).await {
            Ok(true) => return skip(&key, format!("it belongs to the DesiredConfig {}", owner.id)),
            Ok(false) => {}
            Err(error) => return fail(error),
        }
    }
    LiveLookup::Read { key, live }
}

/// A user who may not read the config has to take the object's word for it, so a 403 counts as a yes.
pub(super) async fn config_exists(session: &Session, id: &ConfigId) -> Result<bool, ApiError> {
    match session.stored(id).await {
        Ok(config) => Ok(config.is_some()),
        Err(error) if error.code == 403 => Ok(true),
        Err(error) => Err(error),
    }
}

pub fn read_edit_times(live: &Value) -> EditTimes {
    let mut times = EditTimes::new();
    for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
        if entry["subresource"] != "status"
            && let Some(manager) = entry["manager"].as_str()
            && let Some(time) = entry["time"].as_str()
            // A manager may have several entries. The server writes times in UTC, so they sort as text.
            && times.get(manager).is_none_or(|latest| latest.as_str() < time)
        {
            times.insert(manager.to_owned(), time.to_owned());
        }
    }
    times
}
