//! The live objects that some manifest is about, kept as text until their turn comes.

use std::{
    collections::{BTreeMap, HashMap, HashSet, hash_map},
    sync::Arc,
};

use desiredconfig_core::{model::ObjectKey, plan::DesiredObject};
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use super::{
    applied::Glance,
    gaps::Denials,
    group::Group,
    reader::{Reader, WIDTH},
};
use crate::cluster::Resource;

/// Fewer objects of a kind than this are read one by one, since the list may be long.
const WORTH_A_LIST: usize = 3;

#[derive(Default)]
pub(super) struct Stock {
    /// By the version that they were read in.
    objects: HashMap<(Arc<str>, ObjectKey), Box<str>>,
    /// The versions and kinds that [`Stock::search`] went through.
    searched: HashSet<Arc<Resource>>,
}

impl Stock {
    pub fn get(&self, item: &DesiredObject, key: &ObjectKey) -> Option<&str> {
        self.objects.get(&(item.api_version.clone(), key.clone())).map(|json| &**json)
    }

    /// Lists every kind, and keeps the objects of these releases and those that kubectl applied. Gives the latter's
    /// annotations. A release speaks for its objects even where kubectl applied something over them.
    pub async fn search(
        reader: &Reader<'_>,
        kinds: Vec<Arc<Resource>>,
        releases: &[Group],
        progress: &impl Fn(&str),
    ) -> (Self, BTreeMap<ObjectKey, String>) {
        let items = releases.iter().flat_map(|release| &release.desired.items);
        let keys = |item: &DesiredObject| [item.key.clone(), ObjectKey { namespace: "".into(), ..item.key.clone() }];
        let released: HashSet<_> = items.flat_map(keys).collect();
        let (found, denials) = (Mutex::new((Self::default(), BTreeMap::new())), Mutex::<Denials>::default());
        let list = async |resource: &Arc<Resource>| {
            let version: Arc<str> = resource.api_version.as_str().into();
            let visit = |json: &str| {
                let Ok(glance) = serde_json::from_str::<Glance>(json) else { return };
                let key = glance.key(resource);
                if !released.contains(&key) {
                    match glance.own_annotation(&key) {
                        Ok(Some(annotation)) => found.lock().1.insert(key.clone(), annotation),
                        Ok(None) => return,
                        Err(error) => return reader.gaps.lock().errors.push(error),
                    };
                }
                found.lock().0.objects.insert((version.clone(), key), json.into());
            };
            // Helm's records are large, and have been read.
            let selector = if resource.of.is("", "Secret") { "owner!=helm" } else { "" };
            reader.each(resource, selector, &denials, visit).await;
        };
        let mut lists = stream::iter(&kinds).map(list).buffer_unordered(WIDTH).enumerate();
        while let Some((done, ())) = lists.next().await {
            progress(&format!("listed {} of {} kinds", done + 1, kinds.len()));
        }
        drop(lists);
        reader.gaps.lock().unread.extend(denials.into_inner().sentences());
        let (stock, annotations) = found.into_inner();
        (Self { searched: kinds.into_iter().collect(), ..stock }, annotations)
    }

    /// Lists what the search did not cover: other versions of a kind, and a release's objects outside the namespace.
    pub async fn complete(&mut self, reader: &Reader<'_>, groups: &[Group]) {
        let actor = &reader.session.actor;
        let mut resolved = HashMap::new();
        let mut lacking: HashMap<_, HashSet<ObjectKey>> = HashMap::new();
        for item in groups.iter().flat_map(|group| &group.desired.items) {
            let name = (&item.api_version, &item.key.of.kind);
            if let hash_map::Entry::Vacant(new) = resolved.entry(name) {
                new.insert(actor.cluster.catalog.resolve(name.0, name.1).await.ok());
            }
            let Some(Some(resource)) = resolved.get(&name) else { continue };
            let key = resource.key(&item.key.namespace, &item.key.name);
            let is_in_scope = reader.namespace.is_none_or(|namespace| namespace == &*key.namespace);
            if !(is_in_scope && self.searched.contains(resource)) {
                let scope = if reader.namespace.is_some() { key.namespace.clone() } else { "".into() };
                lacking.entry((resource.clone(), scope)).or_default().insert(key);
            }
        }
        for ((resource, scope), keys) in lacking.into_iter().filter(|(_, keys)| keys.len() >= WORTH_A_LIST) {
            let pick = |_: &str, json: &str| {
                let key = serde_json::from_str::<Glance>(json).ok()?.key(&resource);
                keys.contains(&key).then(|| ((resource.api_version.as_str().into(), key), json.into()))
            };
            // If this fails, each object's own read says why.
            self.objects.extend(actor.list(&resource, &scope, "", pick).await.unwrap_or_default());
        }
    }
}
