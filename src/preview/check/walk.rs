//! Goes from the selected configs down through their children, as they are and as the merge would leave them.
//!
//! A config's spec and inputs may be among the manifests of a config that is loaded later, or among its own. So the walk
//! is repeated with what the last one found, until that changes nothing. A config is loaded again only if it has changed.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::{
    api::Spec,
    compare::Secrecy,
    convert::marks,
    model::{
        Config, ConfigId, ObjectKey,
        inputs::{InputKind, inputs},
    },
};
use futures::{StreamExt, stream};

use super::{
    listed::{Listed, Manifest, stored_children},
    load::{LoadJob, LoadResult},
};
use crate::preview::{
    checkout::describe_ref,
    identity::Failure,
    input::{Input, decode},
    session::Session,
};

const MAX_WALKS: usize = 20;
/// A chart can render a child that renders another without end, so these limit the configs that a merge may add.
const MAX_NEW_CONFIGS: usize = 1000;
const MAX_NEW_LEVELS: usize = 32;
const LOAD_CONCURRENCY: usize = 4;

/// What one walk has found.
#[derive(Default)]
pub struct Tree {
    pub input: Input,
    pub visited: HashSet<ConfigId>,
    /// The ConfigMaps and Secrets that the configs read.
    pub inputs: HashSet<ObjectKey>,
    /// The configs and inputs that it has taken to be deleted.
    pub deleted: HashSet<ObjectKey>,
    /// The positions of the checkouts that some config reads.
    pub read_checkouts: HashSet<usize>,
    pub warnings: BTreeSet<String>,
    pub listed: Listed,
    fingerprints: Vec<u64>,
}

pub struct Walker<'a> {
    session: &'a Session,
    /// Configs that are not stored yet, and that no other lists.
    given: Listed,
    loaded: HashMap<u64, LoadResult>,
    /// The spec of each manifest, by its text.
    specs: HashMap<String, Result<Arc<Spec>, String>>,
}

/// What a walk goes by.
#[derive(Clone, Copy)]
struct Known<'a> {
    listed: &'a Listed,
    /// What the passes would delete. Before they have run, each config that is dropped is taken to be deleted.
    deleted: Option<&'a HashSet<ObjectKey>>,
}

impl<'a> Walker<'a> {
    pub fn new(session: &'a Session, given: Listed) -> Self {
        Self { session, given, loaded: HashMap::new(), specs: HashMap::new() }
    }

    pub async fn settle(
        &mut self,
        selected: &[ConfigId],
        deleted: Option<&HashSet<ObjectKey>>,
    ) -> Result<Tree, String> {
        let mut last = Tree::default();
        for _ in 0..MAX_WALKS {
            let tree = self.walk(selected, Known { listed: &last.listed, deleted }).await?;
            if tree.fingerprints == last.fingerprints && tree.deleted == last.deleted {
                return Ok(tree);
            }
            last = tree;
        }
        Err("the configs never settle: some keep changing each other's specs or inputs, or their own".to_owned())
    }

    async fn walk(&mut self, selected: &[ConfigId], earlier: Known<'_>) -> Result<Tree, String> {
        let mut tree = Tree { listed: self.given.clone(), ..Tree::default() };
        let mut level = self.roots(selected).await;
        level.extend(earlier.deleted.into_iter().flatten().filter_map(ConfigId::of_key));
        let (mut new_configs, mut new_levels) = (0, 0);
        loop {
            level.retain(|id| !tree.visited.contains(id));
            if level.is_empty() {
                // Configs that list each other have no root.
                let Some(unvisited) = selected.iter().find(|id| !tree.visited.contains(id)) else { break };
                level.insert(unvisited.clone());
            }
            tree.visited.extend(level.iter().cloned());
            let listed = &earlier.listed.updated_by(&tree.listed);
            let mut children = Vec::new();
            let mut jobs = Vec::new();
            for id in &level {
                match self.visit(id, Known { listed, ..earlier }, &mut tree, &mut children).await {
                    Ok(job) => jobs.extend(job),
                    Err(failure) => tree.input.add(id, Err(failure)),
                }
            }
            let added = jobs.iter().filter(|job| job.stored.is_none()).count();
            new_configs += added;
            new_levels += usize::from(added > 0);
            if new_configs > MAX_NEW_CONFIGS || new_levels > MAX_NEW_LEVELS {
                return Err(format!(
                    "the merge adds more than the limit of {MAX_NEW_CONFIGS} configs on {MAX_NEW_LEVELS} levels; does a \
                     config render a new child at every level?"
                ));
            }
            self.load(&jobs, listed, &mut tree, &mut children).await;
            level = children.iter().filter_map(ConfigId::of_key).collect();
        }
        // A source may be deleted although no config is left that could read it.
        tree.deleted.extend(earlier.deleted.into_iter().flatten().filter(|key| marks::is_source_key(key)).cloned());
        tree.input.grants = tree.listed.grants();
        tree.input.is_pull_request = true;
        Ok(tree)
    }

    /// Returns the selected configs whose parent is not selected. The others are reached through that.
    async fn roots(&self, selected: &[ConfigId]) -> BTreeSet<ConfigId> {
        let all: HashSet<_> = selected.iter().collect();
        let mut roots = BTreeSet::new();
        for id in selected {
            let parent = self.session.stored(id).await.ok().flatten().and_then(|config| config.parent.clone());
            if parent.is_none_or(|parent| parent == *id || !all.contains(&parent)) {
                roots.insert(id.clone());
            }
        }
        roots
    }

    /// Returns what to load for this config, unless it is gone or would be deleted.
    async fn visit(
        &mut self,
        id: &ConfigId,
        known: Known<'_>,
        tree: &mut Tree,
        children: &mut Vec<ObjectKey>,
    ) -> Result<Option<LoadJob>, Failure> {
        let key = id.key();
        let manifest = known.listed.manifests.get(&key).cloned();
        let is_deleted = match known.deleted {
            Some(deleted) => deleted.contains(&key),
            None => manifest.is_none() && known.listed.dropped.contains(&key),
        };
        let stored = match self.session.stored(id).await {
            Ok(stored) => stored,
            Err(error) if error.code == 403 && manifest.is_some() => None,
            Err(error) => return Err(Failure::of_request(self.session, &error, Secrecy::Public)),
        };
        children.extend(stored.iter().flat_map(|stored| stored_children(stored)));
        let spec = match (&manifest, &stored) {
            (_, Some(stored)) if is_deleted => {
                tree.deleted.insert(key);
                tree.input.deleted.push(stored.clone());
                return Ok(None);
            }
            (Some(manifest), _) => self.spec_of(manifest)?,
            (None, Some(stored)) if !stored.is_deleted => stored.spec.clone().map_err(Failure::invalid)?,
            (None, _) => return Ok(None),
        };
        self.note_checkouts(id, &spec, stored.as_deref(), tree);

        let objects = inputs(&spec.resources_from).into_iter().filter(|it| it.object.kind != InputKind::HelmRelease);
        let mut changed_inputs = Vec::new();
        let mut keys: BTreeSet<_> = objects.map(|input| input.object.key(&id.namespace)).collect();
        // Which of Flux's sources a config needs is known only once it is loaded.
        for source in spec.resources_from.iter().filter(|source| source.convert && source.helm.is_none()) {
            let home = source.tree.as_ref().and_then(|tree| tree.home.as_deref());
            let is_in_reach = |key: &ObjectKey| key.namespace == id.namespace || Some(&*key.namespace) == home;
            let all = known.listed.manifests.keys().chain(known.deleted.into_iter().flatten());
            keys.extend(all.filter(|key| marks::is_source_key(key) && is_in_reach(key)).cloned());
        }
        for key in keys {
            tree.inputs.insert(key.clone());
            if known.deleted.is_some_and(|deleted| deleted.contains(&key)) {
                tree.deleted.insert(key.clone());
                changed_inputs.push((key, None));
            } else if let Some(manifest) = known.listed.manifests.get(&key) {
                changed_inputs.push((key, Some(manifest.clone())));
            }
        }
        Ok(Some(LoadJob { id: id.clone(), stored, spec, manifest, inputs: changed_inputs }))
    }

    fn spec_of(&mut self, manifest: &Manifest) -> Result<Arc<Spec>, Failure> {
        let spec = self.specs.entry(manifest.json.text().to_owned()).or_insert_with(|| {
            let value = manifest.json.parse().map_err(|_| "it is nested too deeply")?;
            decode(&value).map(Arc::new)
        });
        spec.clone().map_err(|why| Failure::invalid(why).context(&manifest.origin))
    }

    fn note_checkouts(&self, id: &ConfigId, spec: &Spec, stored: Option<&Config>, tree: &mut Tree) {
        for (index, checkout) in self.session.checkouts.iter().enumerate() {
            if checkout.is_read_by(spec, stored) {
                tree.read_checkouts.insert(index);
            }
            for other in checkout.followed_by(spec).iter().filter(|followed| !checkout.refs.contains(followed)) {
                let other = describe_ref(other);
                tree.warnings.insert(format!("DesiredConfig {id} follows {other}, which the merge does not change"));
            }
        }
    }

    async fn load(&mut self, jobs: &[LoadJob], listed: &Listed, tree: &mut Tree, children: &mut Vec<ObjectKey>) {
        let (session, grants) = (self.session, &listed.grants());
        let jobs: Vec<_> = jobs.iter().map(|job| (job.fingerprint(grants), job)).collect();
        let due = jobs.iter().filter(|(fingerprint, _)| !self.loaded.contains_key(fingerprint));
        let loads = due.map(async |(fingerprint, job)| (*fingerprint, Box::pin(job.run(session, grants)).await));
        let results: Vec<_> = stream::iter(loads).buffered(LOAD_CONCURRENCY).collect().await;
        self.loaded.extend(results);
        for (fingerprint, job) in jobs {
            tree.fingerprints.push(fingerprint);
            let Some(given) = self.loaded[&fingerprint].clone().transpose() else { continue };
            if let Ok(given) = &given {
                let mut listed = tree.listed.add(given);
                // Whatever is said of a child names it. Only a pull request could make that name from a secret on purpose.
                let is_hidden = |key: &mut ObjectKey| {
                    given.is_secret && self.given.manifests.is_empty() && !given.config.records(key)
                };
                if listed.extract_if(.., is_hidden).count() > 0 {
                    let why = "its new children are not checked, since it is made from a secret input";
                    tree.input.gaps.push(format!("DesiredConfig {}: {why}", job.id));
                }
                children.extend(listed);
            }
            tree.input.add(&job.id, given);
        }
    }
}
