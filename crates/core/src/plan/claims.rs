//! How an object is replaced without taking volume claims along. The garbage collector deletes what names the object as
//! its owner, and a StatefulSet with `whenDeleted: Delete` has its claims do so.

use serde_json::Value;

use crate::model::{GroupKind, live::uid};

const WHEN_DELETED: &str = "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted";

/// The claims and the StatefulSets of one namespace, each as far as its metadata goes.
#[derive(Debug, Default)]
pub struct Volumes {
    pub claims: Vec<Value>,
    pub stateful_sets: Vec<Value>,
}

/// What comes before the delete of a replacement.
#[derive(Debug, PartialEq)]
pub enum Precaution {
    None,
    /// Patch the StatefulSet into this, and stop there. Its controller would link the claims again otherwise.
    Retain(Value),
    /// Patch each claim from the first into the second. The pods still go with the StatefulSet, as they must.
    Unlink(Vec<(Value, Value)>),
    /// Leave all that the object owns, for its controller to find again.
    Orphan,
}

pub fn may_own_claims(of: &GroupKind) -> bool {
    of.is("apps", "StatefulSet") || !of.is_built_in()
}

fn is_owned_by(object: &Value, owner: &Value) -> bool {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten().any(|link| link["uid"] == uid(owner))
}

/// `volumes` is `None` if they may not be listed. Gives nothing while the controller has yet to see a new policy.
pub fn precaution(of: &GroupKind, live: &Value, volumes: Option<&Volumes>) -> Option<Precaution> {
    let Some(Volumes { claims, stateful_sets }) = volumes else { return Some(Precaution::Orphan) };
    if !of.is("apps", "StatefulSet") {
        let owners: Vec<_> = stateful_sets.iter().filter(|set| is_owned_by(set, live)).chain([live]).collect();
        let owns_claims = claims.iter().any(|claim| owners.iter().any(|owner| is_owned_by(claim, owner)));
        return Some(if owns_claims { Precaution::Orphan } else { Precaution::None });
    }
    let mut retaining = live.clone();
    if let Some(policy) = retaining.pointer_mut(WHEN_DELETED).filter(|policy| *policy == "Delete") {
        *policy = "Retain".into();
        return Some(Precaution::Retain(retaining));
    }
    let observed = live["status"]["observedGeneration"].as_i64();
    if !claims.is_empty() && observed.is_some() && observed < live["metadata"]["generation"].as_i64() {
        return None;
    }
    let unlinked = |claim: &Value| {
        let mut unlinked = claim.clone();
        let links = unlinked.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut);
        links.into_iter().for_each(|links| links.retain(|link| link["uid"] != uid(live)));
        (claim.clone(), unlinked)
    };
    Some(Precaution::Unlink(claims.iter().filter(|claim| is_owned_by(claim, live)).map(unlinked).collect()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(uid: &str, owners: &[&str]) -> Value {
        json!({"metadata": {"uid": uid, "ownerReferences": owners.iter().map(|uid| json!({"uid": uid})).collect::<Value>()}})
    }

    #[test]
    fn a_stateful_set_is_told_to_retain_its_claims_and_then_loses_its_links_to_them() {
        let set = |policy: &str, observed: i64| {
            json!({"metadata": {"uid": "set", "generation": 2}, "status": {"observedGeneration": observed},
                   "spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy}}})
        };
        let volumes =
            Volumes { claims: vec![object("a", &["set", "backup"]), object("b", &["other"])], stateful_sets: vec![] };
        let of = GroupKind::new("apps/v1", "StatefulSet");
        let unlink = Precaution::Unlink(vec![(object("a", &["set", "backup"]), object("a", &["backup"]))]);
        assert_eq!(precaution(&of, &set("Delete", 2), Some(&volumes)), Some(Precaution::Retain(set("Retain", 2))));
        assert_eq!(precaution(&of, &set("Retain", 1), Some(&volumes)), None);
        assert_eq!(precaution(&of, &set("Retain", 2), Some(&volumes)), Some(unlink));
        assert_eq!(precaution(&of, &set("Delete", 2), None), Some(Precaution::Orphan));
    }

    #[test]
    fn a_custom_resource_leaves_its_dependents_only_if_claims_are_among_them() {
        for (owner_of_claim, expected) in
            [("database", Precaution::Orphan), ("set", Precaution::Orphan), ("other", Precaution::None)]
        {
            let volumes = Volumes {
                claims: vec![object("a", &[owner_of_claim])],
                stateful_sets: vec![object("set", &["database"])],
            };
            let found =
                precaution(&GroupKind::new("example.com/v1", "Database"), &object("database", &[]), Some(&volumes));
            assert_eq!(found, Some(expected), "{owner_of_claim}");
        }
    }
}
