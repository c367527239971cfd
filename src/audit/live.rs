//! The live objects that some manifest is about, kept as text until they are compared.

use std::{
    collections::{BTreeMap, HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use desiredconfig_core::model::ObjectKey;
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::{
    group::ManifestGroup,
    last_applied::{LastApplied, PartialObject},
    lister::{LIST_CONCURRENCY, Lister},
};
use crate::cluster::{ApiError, Resource};

/// Fewer objects of a kind than this are read one by one, since the list may be long.
const MIN_OBJECTS_TO_LIST: usize = 3;

/// The objects that lists have brought. An object that is not here may still exist, and must be read by itself.
#[derive(Default)]
pub(super) struct LiveObjects {
    /// Each object's JSON, by the API version in which it was read and by its key.
    json: HashMap<(Arc<str>, ObjectKey), Box<str>>,
    /// The versions and kinds that [`search`] has listed.
    searched: HashSet<Arc<Resource>>,
}

#[derive(Default)]
pub(super) struct SearchResult {
    pub live: LiveObjects,
    /// The annotations of the objects that kubectl applied and that belong to no release.
    pub last_applied: BTreeMap<ObjectKey, LastApplied>,
}

/// Lists every kind, and keeps the objects of these releases and those that kubectl applied. An object of a release is
/// compared with the release, even where kubectl has applied something over it.
pub(super) async fn search(
    lister: &Lister<'_>,
    kinds: Vec<Arc<Resource>>,
    releases: &[ManifestGroup],
    progress: &impl Fn(&str),
) -> SearchResult {
    let in_releases = release_keys(releases);
    let found = Mutex::new(SearchResult::default());
    let forbidden = Mutex::default();
    let search_kind = async |resource: &Arc<Resource>| {
        let api_version: Arc<str> = resource.api_version.as_str().into();
        let keep_if_needed = |json: &str| {
            let object: PartialObject = serde_json::from_str(json).map_err(|error| ApiError::unreadable(&error))?;
            let key = object.key(resource);
            if !in_releases.contains(&key) {
                match object.into_last_applied(&key) {
                    Ok(Some(annotation)) => {
                        found.lock().last_applied.insert(key.clone(), annotation);
                    }
                    Ok(None) => return Ok(()),
                    Err(error) => {
                        lister.gaps.lock().errors.push(error);
                        return Ok(());
                    }
                }
            }
            found.lock().live.json.insert((api_version.clone(), key), json.into());
            Ok(())
        };
        // Helm's records are large, and have been read.
        let label_selector = if resource.of.is("", "Secret") { "owner!=helm" } else { "" };
        lister.for_each(resource, label_selector, &forbidden, keep_if_needed).await;
    };
    let mut lists = stream::iter(&kinds).map(search_kind).buffer_unordered(LIST_CONCURRENCY);
    let mut done = 0;
    while lists.next().await.is_some() {
        done += 1;
        progress(&format!("listed {done} of {} kinds", kinds.len()));
    }
    drop(lists);
    lister.gaps.lock().unsearched.extend(forbidden.into_inner().into_sentences());
    let mut found = found.into_inner();
    found.live.searched = kinds.into_iter().collect();
    found
}

/// Returns the key of each object both with and without its namespace, since a manifest does not say whether its kind
/// is namespaced.
fn release_keys(releases: &[ManifestGroup]) -> HashSet<ObjectKey> {
    let mut keys = HashSet::new();
    for object in releases.iter().flat_map(|release| &release.desired.objects) {
        keys.insert(object.key.clone());
        keys.insert(ObjectKey { namespace: "".into(), ..object.key.clone() });
    }
    keys
}

/// What one list covers.
#[derive(PartialEq, Eq, Hash)]
struct ListScope {
    resource: Arc<Resource>,
    /// An empty namespace stands for all namespaces.
    namespace: Arc<str>,
}

impl LiveObjects {
    pub fn get(&self, api_version: &Arc<str>, key: &ObjectKey) -> Option<&str> {
        self.json.get(&(api_version.clone(), key.clone())).map(|json| &**json)
    }

    /// Lists what the search did not cover: other versions of a kind, and a release's objects outside the namespace.
    ///
    /// This only saves requests, so it ignores every failure. An object that it does not bring is read by itself later,
    /// and that read reports what is wrong.
    pub async fn list_remaining(&mut self, lister: &Lister<'_>, groups: &[ManifestGroup]) {
        for (ListScope { resource, namespace }, keys) in self.unsearched_keys(lister, groups).await {
            if keys.len() < MIN_OBJECTS_TO_LIST {
                continue;
            }
            let api_version: Arc<str> = resource.api_version.as_str().into();
            let pick = |_: &str, json: &str| {
                let object: PartialObject = serde_json::from_str(json).map_err(|error| ApiError::unreadable(&error))?;
                let key = object.key(&resource);
                Ok(keys.contains(&key).then(|| ((api_version.clone(), key), json.into())))
            };
            if let Ok(objects) = lister.session.actor.list(&resource, &namespace, "", pick).await {
                self.json.extend(objects);
            }
        }
    }

    /// Returns the keys of the objects that the search did not cover, by the list that would bring them.
    async fn unsearched_keys(
        &self,
        lister: &Lister<'_>,
        groups: &[ManifestGroup],
    ) -> HashMap<ListScope, HashSet<ObjectKey>> {
        let catalog = &lister.session.actor.cluster.catalog;
        let mut resolved = HashMap::new();
        let mut keys_by_scope: HashMap<_, HashSet<_>> = HashMap::new();
        for object in groups.iter().flat_map(|group| &group.desired.objects) {
            let kind = &object.key.of.kind;
            let resolution = match resolved.entry((&object.api_version, kind)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(catalog.resolve(&object.api_version, kind).await),
            };
            let Ok(resource) = &*resolution else { continue };
            let key = resource.key(&object.key.namespace, &object.key.name);
            let is_in_audited_namespace = lister.namespace.is_none_or(|namespace| namespace == &*key.namespace);
            if is_in_audited_namespace && self.searched.contains(resource) {
                continue;
            }
            let namespace = if lister.namespace.is_some() { key.namespace.clone() } else { "".into() };
            keys_by_scope.entry(ListScope { resource: resource.clone(), namespace }).or_default().insert(key);
        }
        keys_by_scope
    }
}
