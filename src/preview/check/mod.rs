//! The check for a pull request: previews every config that the merge would change, add or delete.
//!
//! The [walk](walk) finds those configs and loads them, and the ordinary preview makes their passes. Only the passes
//! tell for certain what is deleted, so the two repeat until they agree. Mostly they do at once.

mod listed;
mod load;
mod walk;

use std::collections::HashSet;

use desiredconfig_core::{
    api::Json,
    convert::marks,
    model::{Cause, ConfigId, ObjectKey, Stall, Verb},
};
use serde_json::Value;

use self::{
    listed::{Listed, Manifest},
    walk::{Tree, Walker},
};
use super::{identity::Identity, result::Preview, run::preview, session::Session};

/// Each attempt settles one more level of configs that delete each other.
const MAX_ATTEMPTS: usize = 16;

/// Previews the merge for the selected configs and all below them.
pub async fn check(session: &Session, mut selected: Vec<ConfigId>) -> Preview {
    let mut walker = Walker::new(session, Listed::default());
    let mut deleted = None;
    for _ in 0..MAX_ATTEMPTS {
        let tree = match walker.settle(&selected, deleted.as_ref()).await {
            Ok(tree) => tree,
            Err(error) => return Preview { errors: vec![error], ..Preview::default() },
        };
        let mut preview = preview(session, &tree.input).await;
        let owners = owners_in_conflict(session, &tree, &preview).await;
        let found = deletions(&tree, &preview);
        if owners.is_empty() && found == tree.deleted {
            preview.errors.extend(unread_checkouts(session, &tree));
            preview.warnings.extend(tree.warnings);
            return preview;
        }
        selected.extend(owners);
        deleted = Some(found);
    }
    let error = "cannot tell what the merge would delete, since configs delete each other or their own inputs";
    Preview { errors: vec![error.to_owned()], ..Preview::default() }
}

/// Previews what new configs and all below them would write. Also returns the manifests of all those configs, and of their ConfigMaps.
pub async fn preview_tree(session: &Session, roots: &[(ConfigId, &Value)]) -> (Preview, Vec<Value>) {
    let mut given = Listed::default();
    for (id, root) in roots {
        let manifest =
            Manifest { json: Json::from(*root), origin: id.to_string(), lister: Identity::default(), is_secret: false };
        given.manifests.insert(id.key(), manifest.into());
    }
    let selected: Vec<_> = roots.iter().map(|(id, _)| id.clone()).collect();
    let tree = match Walker::new(session, given).settle(&selected, None).await {
        Ok(tree) => tree,
        Err(error) => return (Preview { errors: vec![error], ..Preview::default() }, Vec::new()),
    };
    let is_wanted = |key: &ObjectKey| ConfigId::of_key(key).is_some() || key.of.is("", "ConfigMap");
    let manifests = tree.listed.manifests.iter().filter(|(key, _)| is_wanted(key));
    let preview = Preview { latent: Vec::new(), ..preview(session, &tree.input).await };
    (preview, manifests.filter_map(|(_, manifest)| manifest.json.parse().ok()).collect())
}

/// Returns the configs, and the inputs of configs, that the passes would delete.
fn deletions(tree: &Tree, preview: &Preview) -> HashSet<ObjectKey> {
    let mut deleted = HashSet::new();
    for line in &preview.objects {
        let Some(change) = &line.applied_change else { continue };
        let is_itself = line.config.as_ref().is_some_and(|id| id.key() == line.key);
        let matters = (ConfigId::of_key(&line.key).is_some() && !is_itself)
            || tree.inputs.contains(&line.key)
            || marks::is_source_key(&line.key);
        if matters && change.verb == Verb::Deleted && !matches!(change.cause, Cause::Hook(_)) {
            deleted.insert(line.key.clone());
        }
    }
    deleted
}

/// Returns the configs outside the tree that have an object which one in it wants. The same merge may make them let go.
async fn owners_in_conflict(session: &Session, tree: &Tree, preview: &Preview) -> Vec<ConfigId> {
    let mut owners = Vec::new();
    for line in preview.objects.iter().filter(|line| line.finding.stalls(Stall::Conflict)) {
        // If the configs can't be listed, the conflict stands.
        let Ok(all) = session.all(line.config.as_ref().map_or("", |id| &id.namespace)).await else { break };
        for other in all.iter().filter(|other| !tree.visited.contains(other.id())) {
            if other.records(&line.key) && session.reads_a_checkout(other) && !owners.contains(other.id()) {
                owners.push(other.id().clone());
            }
        }
    }
    owners
}

/// A wrong URL, namespace or branch must not pass for a merge that changes nothing.
fn unread_checkouts(session: &Session, tree: &Tree) -> Vec<String> {
    let checkouts = session.checkouts.iter().enumerate();
    let unread = checkouts.filter(|(index, _)| session.stand_in.is_none() && !tree.read_checkouts.contains(index));
    unread
        .map(|(_, checkout)| {
            format!(
                "no selected config follows {}, which the checkout {} stands for; check the namespace, --base, and the \
                 URL, which --checkout URL=DIR sets",
                checkout.describe(),
                checkout.folder.display()
            )
        })
        .collect()
}
