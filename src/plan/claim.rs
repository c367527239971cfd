//! Which config owns an object, and what becomes of the object when that config lets go.

use std::{fmt, sync::Arc};

use serde_json::Value;

use super::{
    desired::digest,
    live::{annotate, annotation, uid},
};
use crate::{
    api::{Entry, Origin, Policy, PruneOverride, names},
    diff::owners::{CONFIG_MANAGER_PREFIX, has_applied},
    manifest::key::GroupKind,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConfigId {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl fmt::Display for ConfigId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl ConfigId {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// At most 128 bytes, as the server demands.
    pub fn manager(&self) -> String {
        let mut manager = format!("{CONFIG_MANAGER_PREFIX}{self}");
        if manager.len() > 128 {
            let digest = digest(&[&manager]);
            manager.truncate(manager.floor_char_boundary(127 - digest.len()));
            manager = format!("{manager}~{digest}");
        }
        manager
    }
}

/// One config, as opposed to an earlier or later one of the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claimant {
    pub id: ConfigId,
    pub uid: Arc<str>,
}

impl Claimant {
    /// Whom the object's stamp names. Controllers copy annotations, so this alone proves nothing.
    pub fn of(live: &Value) -> Option<Self> {
        let mut parts = annotation(live, names::OWNER)?.splitn(3, '/');
        Some(Self { id: ConfigId::new(parts.next()?, parts.next()?), uid: parts.next()?.into() })
    }

    /// How this config came by the object, if it is its own. `recorded` is the object's entry in its inventory.
    pub fn origin(&self, live: &Value, recorded: Option<&Entry>) -> Option<Origin> {
        let stamp = Self::of(live);
        let recorded_uid = recorded.and_then(|entry| entry.uid.as_deref());
        let recorded_origin = recorded.and_then(|entry| entry.origin);
        if stamp.as_ref().is_none_or(|stamp| stamp == self)
            && recorded_uid == Some(uid(live))
            && recorded_origin.is_some()
        {
            return recorded_origin;
        }
        // The inventory is behind after a crash or a handover. But a copy that someone made has the stamp too.
        let is_copy = recorded_origin.is_some() && !has_applied(live, &self.id.manager());
        (stamp.as_ref() == Some(self) && !is_copy).then(|| stamped_origin(live))
    }

    pub fn stamp(&self, object: &mut Value, origin: Origin) {
        annotate(object, names::OWNER, Some(format!("{}/{}", self.id, self.uid)));
        annotate(object, names::ORIGIN, Some(if origin == Origin::Created { "created" } else { "adopted" }.to_owned()));
    }

    pub fn has_stamped(&self, live: &Value, origin: Origin) -> bool {
        Self::of(live).as_ref() == Some(self) && stamped_origin(live) == origin
    }
}

fn stamped_origin(live: &Value) -> Origin {
    if annotation(live, names::ORIGIN) == Some("created") { Origin::Created } else { Origin::Adopted }
}

pub fn unstamp(object: &mut Value) {
    [names::OWNER, names::ORIGIN, names::DIGEST].iter().for_each(|name| annotate(object, name, None));
}

/// Whether an object that its config lets go of is deleted. If not, it is released.
pub fn is_deleted(of: &GroupKind, live: &Value, asked: Option<PruneOverride>, origin: Origin, policy: Policy) -> bool {
    match asked {
        // A `keep` that was put on the live object in a hurry counts too.
        _ if annotation(live, names::PRUNE) == Some("keep") && asked != Some(PruneOverride::Delete) => false,
        Some(asked) => asked == PruneOverride::Delete,
        None if of.is_protected() => false,
        None => policy == Policy::Delete || (policy == Policy::DeleteIfCreated && origin == Origin::Created),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claimant(uid: &str) -> Claimant {
        Claimant { id: ConfigId::new("team", "web"), uid: uid.into() }
    }

    fn live(uid: &str, stamp: Option<&str>, applied: bool) -> Value {
        let manager = if applied { "desiredconfig/team/web" } else { "kubectl-create" };
        let mut live = json!({"metadata": {"uid": uid, "managedFields": [{"manager": manager, "operation": "Apply"}]}});
        stamp.into_iter().for_each(|owner| claimant(owner).stamp(&mut live, Origin::Created));
        live
    }

    #[test]
    fn ownership_survives_a_crash_and_a_lost_stamp_but_not_a_replacement() {
        let recorded = Entry { uid: Some("1".into()), origin: Some(Origin::Created), ..Entry::default() };
        for (about, live, recorded, owned) in [
            ("created just before a crash", live("1", Some("me"), true), Some(&Entry::default()), true),
            ("created again just before a crash", live("2", Some("me"), true), Some(&recorded), true),
            ("its stamp was removed", live("1", None, false), Some(&recorded), true),
            ("replaced by a copy", live("2", Some("me"), false), Some(&recorded), false),
            ("replaced", live("2", None, false), Some(&recorded), false),
            ("handed over", live("1", Some("other"), true), Some(&recorded), false),
        ] {
            assert_eq!(claimant("me").origin(&live, recorded).is_some(), owned, "{about}");
        }
    }

    #[test]
    fn a_protected_kind_is_deleted_only_when_it_says_so() {
        let (namespace, map) = (GroupKind::new("v1", "Namespace"), GroupKind::new("v1", "ConfigMap"));
        for (of, asked, origin, policy, deleted) in [
            (&namespace, None, Origin::Created, Policy::Delete, false),
            (&namespace, Some(PruneOverride::Delete), Origin::Adopted, Policy::Orphan, true),
            (&map, None, Origin::Created, Policy::DeleteIfCreated, true),
            (&map, None, Origin::Adopted, Policy::DeleteIfCreated, false),
            (&map, None, Origin::Adopted, Policy::Delete, true),
            (&map, Some(PruneOverride::Keep), Origin::Created, Policy::Delete, false),
        ] {
            assert_eq!(is_deleted(of, &json!({}), asked, origin, policy), deleted, "{of:?} {asked:?} {policy:?}");
        }
    }

    #[test]
    fn long_names_give_distinct_managers_that_the_server_takes() {
        let [one, other] = ["a", "b"].map(|end| ConfigId::new("team", &format!("{}{end}", "n".repeat(250))).manager());
        assert!(one != other && one.len() == 128);
    }
}
