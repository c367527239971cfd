//! Says in a few words what a new revision changes.

use crate::{
    api::{Role, and_more},
    plan::{desired::Desired, inventory::ResolvedObjects},
};

const MAX_NAMED_OBJECTS: usize = 2;
const MAX_NAME_CHARS: usize = 63;

/// Describes the entries that are added, changed and dropped, compared with the inventory. If a Secret among the
/// sources has changed, every manifest from a Secret counts as changed, since no digest of those is stored.
pub fn changes(desired: &Desired, objects: &ResolvedObjects) -> String {
    let (mut added, mut changed) = (Vec::new(), Vec::new());
    for object in &objects.listed {
        if object.desired.hook.is_some() {
            continue;
        }
        let group = match object.record().applied.as_deref() {
            None => &mut added,
            Some(applied) if !desired.matches_applied_digest(object.desired, applied) => &mut changed,
            Some(_) => continue,
        };
        group.push(short_name(object.desired.role(), &object.key.of.kind, &object.key.name));
    }
    let dropped = objects.dropped.iter().map(|entry| short_name(entry.role, &entry.kind, &entry.name)).collect();

    let mut clauses = Vec::new();
    for (verb, mut names) in [("added", added), ("changed", changed), ("dropped", dropped)] {
        if !names.is_empty() {
            let omitted = names.len().saturating_sub(MAX_NAMED_OBJECTS);
            names.truncate(MAX_NAMED_OBJECTS);
            clauses.push(and_more(format!("{verb} {}", names.join(", ")), omitted));
        }
    }
    clauses.join("; ")
}

fn short_name(role: Option<Role>, kind: &str, name: &str) -> String {
    let role = match role {
        Some(Role::Patch) => "the patch of ",
        Some(Role::Absent) => "the absence of ",
        Some(Role::StaticPod) | None => "",
    };
    format!("{role}{kind} {name:.MAX_NAME_CHARS$}")
}
