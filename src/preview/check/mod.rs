//! The check for a pull request: previews every config that the merge would change, add or delete.
//!
//! The [walk](walk) finds those configs and loads them, and the ordinary preview makes their passes. Only the passes
//! tell for certain what is deleted, so the two repeat until they agree. Mostly they do at once.

mod listed;
mod load;
mod walk;

use std::collections::HashSet;

use desiredconfig_core::model::{Cause, ConfigId, ObjectKey, Stall, Verb};

use self::{
    listed::config_key,
    walk::{Tree, Walker},
};
use super::{result::Preview, run::preview, session::Session};

/// Each attempt settles one more level of configs that delete each other.
const MAX_ATTEMPTS: usize = 16;

/// Previews the merge for the selected configs and all below them.
pub async fn check(session: &Session, mut selected: Vec<ConfigId>) -> Preview {
    let mut walker = Walker::new(session);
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

/// Returns the configs, and the inputs of configs, that the passes would delete.
fn deletions(tree: &Tree, preview: &Preview) -> HashSet<ObjectKey> {
    let mut deleted = HashSet::new();
    for line in &preview.objects {
        let Some(change) = &line.applied_change else { continue };
        let is_itself = line.config.as_ref().is_some_and(|id| config_key(id) == line.key);
        let matters = (line.key.of.is_config() && !is_itself) || tree.inputs.contains(&line.key);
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
