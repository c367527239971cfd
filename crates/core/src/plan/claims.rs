//! How to recreate an object without losing PersistentVolumeClaims.
//!
//! The garbage collector deletes whatever names a deleted object as its owner, and the claims of a StatefulSet with
//! `whenDeleted: Delete` name that StatefulSet.

use serde_json::Value;

use crate::model::{GroupKind, live::uid};

const WHEN_DELETED: &str = "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted";

/// The metadata of the PersistentVolumeClaims and the StatefulSets in one namespace.
#[derive(Debug, Default)]
pub struct NamespaceClaims {
    pub claims: Vec<Value>,
    pub stateful_sets: Vec<Value>,
}

/// What must happen before an object is deleted in order to be recreated.
#[derive(Debug, PartialEq)]
pub enum ClaimProtection {
    NotNeeded,
    /// Patch the StatefulSet into this, and do not delete it yet. Otherwise its controller would put the owner
    /// references back on the claims.
    SetRetainPolicy(Value),
    /// Do nothing yet, since the StatefulSet's controller has not seen the new retention policy.
    WaitForController,
    /// Patch each of these claims. The pods are still deleted with the StatefulSet, as they must be.
    RemoveOwnerReferences(Vec<ClaimPatch>),
    /// Orphan all that the object owns, for its controller to adopt again.
    OrphanDependents,
}

/// One claim as it is, and as it should be.
#[derive(Debug, PartialEq)]
pub struct ClaimPatch {
    pub live: Value,
    pub target: Value,
}

/// Returns whether deleting an object of this kind can delete claims.
pub fn may_own_claims(group_kind: &GroupKind) -> bool {
    group_kind.is("apps", "StatefulSet") || !group_kind.is_built_in()
}

/// Decides how to protect the claims of an object that is about to be recreated. `namespace` is `None` if the config
/// may not list them.
pub fn protect_claims(group_kind: &GroupKind, live: &Value, namespace: Option<&NamespaceClaims>) -> ClaimProtection {
    let Some(NamespaceClaims { claims, stateful_sets }) = namespace else {
        return ClaimProtection::OrphanDependents;
    };
    if !group_kind.is("apps", "StatefulSet") {
        // A custom resource owns claims directly, or through a StatefulSet.
        let owners: Vec<_> = stateful_sets.iter().filter(|set| is_owned_by(set, live)).chain([live]).collect();
        let owns_claims = claims.iter().any(|claim| owners.iter().any(|owner| is_owned_by(claim, owner)));
        return if owns_claims { ClaimProtection::OrphanDependents } else { ClaimProtection::NotNeeded };
    }
    let mut retaining = live.clone();
    if let Some(policy) = retaining.pointer_mut(WHEN_DELETED)
        && *policy == "Delete"
    {
        *policy = "Retain".into();
        return ClaimProtection::SetRetainPolicy(retaining);
    }
    let observed = live["status"]["observedGeneration"].as_i64();
    let is_controller_behind = observed.is_some() && observed < live["metadata"]["generation"].as_i64();
    if is_controller_behind && !claims.is_empty() {
        return ClaimProtection::WaitForController;
    }
    let owned_claims = claims.iter().filter(|claim| is_owned_by(claim, live));
    ClaimProtection::RemoveOwnerReferences(
        owned_claims.map(|claim| ClaimPatch { live: claim.clone(), target: without_owner(claim, live) }).collect(),
    )
}

fn is_owned_by(object: &Value, owner: &Value) -> bool {
    let mut references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.any(|reference| reference["uid"] == uid(owner))
}

fn without_owner(object: &Value, owner: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Array(references)) = object.pointer_mut("/metadata/ownerReferences") {
        references.retain(|reference| reference["uid"] != uid(owner));
    }
    object
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(uid: &str, owners: &[&str]) -> Value {
        let references: Value = owners.iter().map(|uid| json!({"uid": uid})).collect();
        json!({"metadata": {"uid": uid, "ownerReferences": references}})
    }

    #[test]
    fn a_stateful_set_is_told_to_retain_its_claims_and_then_loses_its_owner_references() {
        let set = |policy: &str, observed: i64| {
            json!({"metadata": {"uid": "set", "generation": 2}, "status": {"observedGeneration": observed},
                   "spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy}}})
        };
        let volumes = NamespaceClaims {
            claims: vec![object("a", &["set", "backup"]), object("b", &["other"])],
            stateful_sets: vec![],
        };
        let kind = GroupKind::new("apps/v1", "StatefulSet");
        let unlink = ClaimProtection::RemoveOwnerReferences(vec![ClaimPatch {
            live: object("a", &["set", "backup"]),
            target: object("a", &["backup"]),
        }]);
        assert_eq!(
            protect_claims(&kind, &set("Delete", 2), Some(&volumes)),
            ClaimProtection::SetRetainPolicy(set("Retain", 2))
        );
        assert_eq!(protect_claims(&kind, &set("Retain", 1), Some(&volumes)), ClaimProtection::WaitForController);
        assert_eq!(protect_claims(&kind, &set("Retain", 2), Some(&volumes)), unlink);
        assert_eq!(protect_claims(&kind, &set("Delete", 2), None), ClaimProtection::OrphanDependents);
    }

    #[test]
    fn a_custom_resource_leaves_its_dependents_only_if_claims_are_among_them() {
        for (owner_of_claim, expected) in [
            ("database", ClaimProtection::OrphanDependents),
            ("set", ClaimProtection::OrphanDependents),
            ("other", ClaimProtection::NotNeeded),
        ] {
            let volumes = NamespaceClaims {
                claims: vec![object("a", &[owner_of_claim])],
                stateful_sets: vec![object("set", &["database"])],
            };
            let found =
                protect_claims(&GroupKind::new("example.com/v1", "Database"), &object("database", &[]), Some(&volumes));
            assert_eq!(found, expected, "{owner_of_claim}");
        }
    }
}
