//! Decides which config owns an object.
//!
//! Two things record that: the stamp, which is the owner annotation on the object, and the record in a config's
//! inventory. A crash can leave either out of date, and a copy of an object has the stamp too, so neither counts by
//! itself.
//!
//! A handover has two steps. The owner stamps the object for the config that takes it over, its *heir*, and names
//! itself as the former owner. It keeps the object in its inventory until the heir has recorded it, and takes it back if
//! the heir no longer can.
//!
//! In another cluster, the stamp also names the cluster that holds the config. Nothing is known of the configs of other
//! home clusters, so their stamps always count.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    api::{Mode, Origin, names},
    compare::owners::has_applied,
    model::{
        Config, ConfigId, ObjectKey, Owner, Record,
        live::{annotate, annotation, config_entries, uid},
    },
};

/// Who owns an object, as one config sees it.
#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    Ours(Origin),
    /// This config has stamped the object for that heir, which has yet to take it.
    Offered(ConfigId),
    Theirs(ConfigId),
    Nobody,
}

/// What is known about the config that an object's stamp names.
#[derive(Clone)]
pub enum Peer {
    /// No config of that name exists.
    Gone,
    /// The config is outside the watched namespaces, or may not be read. It is assumed to exist and to list the object.
    Unseen,
    Living(OtherConfig),
}

/// Another config, and what it wants of one object.
#[derive(Clone)]
pub struct OtherConfig {
    pub config: Arc<Config>,
    /// The mode that the config acts in now.
    pub mode: Mode,
    /// Whether the content that it enforces has the object.
    pub lists: bool,
    /// Whether newer content has the object, and a rollback holds that content back.
    pub holds_back: bool,
}

impl Claim {
    /// Returns the origin if the object is ours.
    pub fn origin(&self) -> Option<Origin> {
        match self {
            Self::Ours(origin) => Some(*origin),
            _ => None,
        }
    }

    /// Returns the other config that owns the object or has been offered it.
    pub fn other_owner(&self) -> Option<&ConfigId> {
        match self {
            Self::Offered(other) | Self::Theirs(other) => Some(other),
            Self::Ours(_) | Self::Nobody => None,
        }
    }
}

impl Peer {
    /// Returns whether the peer is this very config, and not a later one of the same name.
    pub fn is(&self, owner: &Owner) -> bool {
        match self {
            Self::Gone => false,
            Self::Unseen => true,
            Self::Living(other) => other.config.owner == *owner,
        }
    }
}

impl OtherConfig {
    /// Returns whether the config would take the object over, provided that it has the rights.
    pub fn would_inherit(&self) -> bool {
        self.lists && self.mode != Mode::Observe && !self.config.is_deleted
    }

    /// Returns whether the config would take the object over once its rollback or its pause ends.
    pub fn would_inherit_later(&self) -> bool {
        (self.lists || self.holds_back) && !self.would_inherit() && is_possible_heir(&self.config)
    }

    /// Returns whether the config has stored the object as its own, and has the finalizer that protects that record.
    fn has_taken(&self, key: &ObjectKey, live: &Value) -> bool {
        let mut entries = self.config.status.iter().flat_map(|status| &status.resources);
        self.config.has_finalizer()
            && entries
                .any(|entry| key.is_of(entry) && entry.origin.is_some() && entry.uid.as_deref() == Some(uid(live)))
    }
}

/// Returns whether the config may take objects over at all. One whose spec does not decode has not said that it won't.
pub fn is_possible_heir(config: &Config) -> bool {
    let has_declined = config.spec.as_ref().is_ok_and(|spec| spec.mode == Mode::Observe || spec.suspend);
    !config.is_deleted && !has_declined
}

/// Returns the other config that the object's stamp names. [`claim`] needs to know what has become of it.
pub fn stamped_by_other(us: &Owner, live: &Value) -> Option<Owner> {
    Owner::of(live).filter(|stamp| stamp != us)
}

/// Returns whether the object's stamp names a config of another home cluster.
pub fn is_of_other_home(us: &Owner, live: &Value) -> bool {
    Owner::of(live).is_some_and(|stamp| stamp.home != us.home)
}

/// Decides who owns the object. `peer` is the config that [`stamped_by_other`] names, if it names one.
pub fn claim(us: &Owner, record: &Record, live: &Value, peer: &Peer) -> Claim {
    let Some(stamp) = Owner::of(live) else { return claim_without_stamp(us, record, live) };
    if stamp == *us {
        return claim_with_our_stamp(us, record, live);
    }
    if stamp.home != us.home {
        return Claim::Theirs(stamp.id);
    }
    let is_our_offer = Owner::former_of(live).as_ref() == Some(us);
    let claim_if_stamp_is_void = if is_our_offer { Claim::Ours(stamped_origin(live)) } else { Claim::Nobody };
    let other = match peer {
        Peer::Unseen => return Claim::Theirs(stamp.id),
        Peer::Living(other) if peer.is(&stamp) && (other.lists || other.config.records(&record.key)) => other,
        Peer::Gone | Peer::Living(_) => return claim_if_stamp_is_void,
    };
    if !is_our_offer {
        return Claim::Theirs(stamp.id);
    }
    if !other.has_taken(&record.key, live) {
        return if other.would_inherit() { Claim::Offered(stamp.id) } else { claim_if_stamp_is_void };
    }
    if other.lists || other.mode == Mode::Observe {
        Claim::Theirs(stamp.id)
    } else {
        // The heir no longer lists the object. Its record may be from an earlier time, and about to be forgotten.
        Claim::Offered(stamp.id)
    }
}

/// Returns the origin in the inventory, unless the record is about an earlier object of this name.
fn recorded_origin(record: &Record, live: &Value) -> Option<Origin> {
    if record.uid.as_deref() == Some(uid(live)) { record.origin } else { None }
}

/// If a person removed the stamp, the object is still ours. If a later owner removed it, it is not.
fn claim_without_stamp(us: &Owner, record: &Record, live: &Value) -> Claim {
    let had_later_owner =
        !has_applied(live, &us.id.manager()) && config_entries(live).any(|entry| entry["operation"] == "Apply");
    match recorded_origin(record, live) {
        Some(origin) if !had_later_owner => Claim::Ours(origin),
        _ => Claim::Nobody,
    }
}

/// The stamp counts without a record, since the inventory is behind after a crash or a handover. It does not count on a
/// copy that someone made of our object.
fn claim_with_our_stamp(us: &Owner, record: &Record, live: &Value) -> Claim {
    if Owner::former_of(live).is_some() {
        return Claim::Ours(stamped_origin(live));
    }
    match recorded_origin(record, live) {
        Some(origin) => Claim::Ours(origin),
        None if record.origin.is_some() && !has_applied(live, &us.id.manager()) => Claim::Nobody,
        None => Claim::Ours(stamped_origin(live)),
    }
}

fn stamped_origin(live: &Value) -> Origin {
    if annotation(live, names::ORIGIN) == Some("created") { Origin::Created } else { Origin::Adopted }
}

/// Returns the origin of an object that came back from a backup before its config did. Such an object is stamped by an
/// earlier config of this name, which never applied it after its creation. An object that the earlier config applied and
/// then left behind has no such origin, and is adopted anew.
pub fn restored_origin(us: &Owner, live: &Value) -> Option<Origin> {
    let stamp = Owner::of(live)?;
    let is_earlier_config = stamp.has_name_of(us) && stamp != *us;
    let manager = us.id.manager();
    let created_at = live["metadata"]["creationTimestamp"].as_str();
    let was_applied =
        config_entries(live).any(|entry| entry["manager"] == manager && entry["time"].as_str() >= created_at);
    if is_earlier_config && !was_applied { Some(stamped_origin(live)) } else { None }
}

/// Whether the object itself says that it is this config's, of this origin, and in no handover.
pub fn is_stamped(us: &Owner, live: &Value, origin: Origin) -> bool {
    Owner::of(live).as_ref() == Some(us) && stamped_origin(live) == origin && Owner::former_of(live).is_none()
}

/// Returns the object with the stamp of its heir.
pub fn offered(us: &Owner, heir: &Owner, live: &Value, origin: Origin) -> Value {
    let mut object = live.clone();
    heir.stamp(&mut object, origin);
    annotate(&mut object, names::FORMER_OWNER, Some(us.to_string()));
    annotate(&mut object, names::INHERITED_FROM, Some(us.to_string()));
    object
}

/// Whether another config handed the object over to this one.
pub fn is_inherited(us: &Owner, live: &Value) -> bool {
    Owner::inherited_from(live).is_some_and(|former| former != *us)
}

/// Whether `takeOver` adopted the object from Helm, Flux or Argo CD. The mark is on the object, so it outlasts a handover
/// and a lost status.
pub fn is_taken_over(live: &Value) -> bool {
    annotation(live, names::TAKEN_OVER) == Some("true")
}

/// Returns the object without a stamp.
pub fn released(live: &Value) -> Value {
    let mut object = live.clone();
    for name in names::STAMPS {
        annotate(&mut object, name, None);
    }
    object
}

#[cfg(test)]
mod tests;
