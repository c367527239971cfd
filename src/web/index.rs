//! The rows of all configs and sets, from watches that the server makes with its own login. A row leaves this module
//! only for a user who may list it.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use desiredconfig_core::model::ConfigId;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{
    rights::{Rights, Visible, resource_of},
    row::{Row, State},
};
use crate::{
    cluster::{
        ApiError, Client, Cluster, Metadata, ObjectClient, Resource,
        watch::{Sink, Watch},
    },
    view::{ConfigKind, ConfigReport, StoredConfig, names, sources::Sources},
};

const KINDS: [ConfigKind; 2] = [ConfigKind::Config, ConfigKind::Set];
const WATCH_TIMEOUT: Duration = Duration::from_secs(60);
/// A page waits this long for a first list, before it says that it is still loading.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(2);

pub struct Index {
    client: Client,
    own_rights: Rights,
    /// Whether a namespace is followed once a user asks for it. That is for a login which may not list all.
    grows: bool,
    feeds: Mutex<Vec<Arc<Feed>>>,
    /// This is signalled when a row or the health of a watch changes.
    pub changed: watch::Sender<()>,
}

/// What one user may see of the index.
#[derive(Default)]
pub struct Listing {
    pub rows: Vec<Arc<Row>>,
    pub is_loading: bool,
    /// The user may not list configs in all namespaces, or the server does not follow all.
    pub is_partial: bool,
    /// The server would follow a further namespace if the user named one.
    pub may_grow: bool,
    pub lacks_crd: bool,
    /// Why the rows may be out of date.
    pub error: Option<String>,
}

/// The rows of one kind, in one namespace or in all.
struct Feed {
    kind: ConfigKind,
    namespace: Arc<str>,
    contents: Mutex<Contents>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct Contents {
    rows: BTreeMap<ConfigId, Arc<Row>>,
    /// The rows of a list that is under way, which replace the others when it has finished.
    next: Option<BTreeMap<ConfigId, Arc<Row>>>,
    has_listed: bool,
    error: Option<ApiError>,
}

impl Index {
    /// Follows these namespaces. Without any, it follows all or, failing that, those in which the login may list.
    pub async fn start(client: Client, namespaces: &[String], default_namespace: &str) -> Result<Self, ApiError> {
        let own_rights = Rights::new(client.clone());
        let grows = namespaces.is_empty();
        let index = Self { client, own_rights, grows, feeds: Mutex::default(), changed: watch::Sender::default() };
        for kind in KINDS {
            if !grows {
                namespaces.iter().for_each(|namespace| index.follow(kind, namespace));
            } else if let Visible::All = index.own_rights.visible(kind, Vec::new()).await? {
                index.follow(kind, "");
            }
        }
        if grows && !KINDS.iter().all(|kind| index.follows(*kind, "")) {
            let reader = ObjectClient::without_impersonation(&Cluster::new(index.client.clone()));
            let mut names = match reader.list_names(&Resource::known("v1", "Namespace", "namespaces", false), "").await
            {
                Err(error) if error.code == 403 => Vec::new(),
                names => names?,
            };
            names.push(default_namespace.to_owned());
            index.follow_where_allowed(&names).await?;
        }
        Ok(index)
    }

    /// Follows a namespace that a user has asked for, if the index grows and the login may list there.
    pub async fn include(&self, namespace: &str) -> Result<(), ApiError> {
        match names::namespace(namespace) {
            Ok(namespace) if self.grows => self.follow_where_allowed(&[namespace]).await,
            _ => Ok(()),
        }
    }

    async fn follow_where_allowed(&self, namespaces: &[String]) -> Result<(), ApiError> {
        for kind in KINDS {
            let new = namespaces.iter().filter(|namespace| !self.follows(kind, namespace));
            let new: Vec<Arc<str>> = new.map(|namespace| namespace.as_str().into()).collect();
            if !new.is_empty() {
                let visible = self.own_rights.visible(kind, new.clone()).await?;
                new.iter().filter(|it| visible.contains(it)).for_each(|namespace| self.follow(kind, namespace));
            }
        }
        Ok(())
    }

    fn follows(&self, kind: ConfigKind, namespace: &str) -> bool {
        self.feeds.lock().iter().any(|feed| feed.kind == kind && feed.covers(namespace))
    }

    fn follow(&self, kind: ConfigKind, namespace: &str) {
        let mut feeds = self.feeds.lock();
        if feeds.iter().any(|feed| feed.kind == kind && feed.covers(namespace)) {
            return;
        }
        let changed = self.changed.clone();
        let sink = Arc::new(Feed { kind, namespace: namespace.into(), contents: Mutex::default(), changed });
        feeds.push(sink.clone());
        let (client, resource, namespace) = (self.client.clone(), resource_of(kind), namespace.to_owned());
        tokio::spawn(Watch { client, resource, namespace, timeout: WATCH_TIMEOUT, sink }.run());
    }

    /// Returns the rows that pass the test and that the user may list.
    pub async fn list(&self, rights: &Rights, is_wanted: impl Fn(&Row) -> bool) -> Result<Listing, ApiError> {
        let feeds = self.feeds.lock().clone();
        let mut changed = self.changed.subscribe();
        let has_loaded = |_: &()| !feeds.iter().any(|feed| feed.contents.lock().is_loading());
        let is_loading = tokio::time::timeout(FIRST_LIST_PATIENCE, changed.wait_for(has_loaded)).await.is_err();
        let is_partial = !self.follows(ConfigKind::Config, "");
        let mut listing = Listing { is_loading, is_partial, may_grow: is_partial && self.grows, ..Listing::default() };
        for kind in KINDS {
            let mut rows = Vec::new();
            let mut errors = Vec::new();
            for feed in feeds.iter().filter(|feed| feed.kind == kind) {
                let contents = feed.contents.lock();
                rows.extend(contents.rows.values().filter(|row| is_wanted(row)).cloned());
                errors.extend(contents.error.clone().map(|error| (feed.namespace.clone(), error)));
            }
            let mut namespaces: Vec<_> = rows.iter().map(|row| &row.id.namespace).collect();
            namespaces.dedup();
            namespaces.extend(errors.iter().map(|(namespace, _)| namespace).filter(|it| !it.is_empty()));
            let namespaces = BTreeSet::from_iter(namespaces).into_iter().cloned().collect();
            let visible = rights.visible(kind, namespaces).await?;
            listing.rows.extend(rows.into_iter().filter(|row| visible.contains(&row.id.namespace)));
            listing.is_partial |= kind == ConfigKind::Config && matches!(visible, Visible::Only(_));
            for (_, error) in errors.into_iter().filter(|(it, _)| it.is_empty() || visible.contains(it)) {
                if error.is_not_found() {
                    listing.lacks_crd |= kind == ConfigKind::Config;
                } else {
                    listing.error = Some(error.message);
                }
            }
        }
        Ok(listing)
    }

    /// Returns a number that changes when this config does or, for a set, when one of its configs does.
    pub fn version_of(&self, id: &ConfigId) -> u64 {
        let mut hasher = DefaultHasher::new();
        for feed in self.feeds.lock().iter().filter(|feed| feed.covers(&id.namespace)) {
            let rows = &feed.contents.lock().rows;
            rows.get(id).map(|row| &row.resource_version).hash(&mut hasher);
            if id.is_set() {
                let neighbours = rows.range(ConfigId::new(&id.namespace, "")..).map(|(_, row)| row);
                let neighbours = neighbours.take_while(|row| row.id.namespace == id.namespace);
                for row in neighbours.filter(|row| row.set.as_deref() == Some(id.object_name())) {
                    row.resource_version.hash(&mut hasher);
                }
            }
        }
        hasher.finish()
    }
}

impl Contents {
    fn is_loading(&self) -> bool {
        !self.has_listed && self.error.is_none()
    }
}

impl Feed {
    fn covers(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || *self.namespace == *namespace
    }

    fn update(&self, change: impl FnOnce(&mut Contents)) {
        change(&mut self.contents.lock());
        self.changed.send_replace(());
    }
}

impl Sink for Feed {
    fn list_started(&self) {
        self.contents.lock().next = Some(BTreeMap::new());
    }

    fn put(&self, metadata: &Metadata, object: &RawValue) {
        let row = Arc::new(match serde_json::from_str::<StoredConfig>(object.get()) {
            Ok(config) => Row::new(&config, &ConfigReport::new(&config, Sources::Current, Timestamp::now())),
            Err(_) => {
                let id = self.kind.id(&metadata.namespace, &metadata.name);
                Row::bare(id, State::Stalled, "its spec or its status does not decode; look at it with kubectl")
            }
        });
        self.update(|contents| {
            contents.next.as_mut().unwrap_or(&mut contents.rows).insert(row.id.clone(), row);
        });
    }

    fn list_finished(&self) {
        self.update(|contents| {
            let rows = contents.next.take().unwrap_or_default();
            *contents = Contents { rows, next: None, has_listed: true, error: None };
        });
    }

    fn delete(&self, metadata: &Metadata, _: &RawValue) {
        self.update(|contents| {
            contents.rows.remove(&self.kind.id(&metadata.namespace, &metadata.name));
        });
    }

    fn down(&self, error: &ApiError) {
        self.update(|contents| {
            // Without its CRD a kind has no objects. After any other error, the last rows are the best there is.
            if error.is_not_found() {
                contents.rows.clear();
            }
            contents.error = Some(error.clone());
        });
    }
}
