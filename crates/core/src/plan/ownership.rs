//! Whose an object is.
//!
//! Two things say so: the stamp on the object, and the record in a config's inventory. A crash can leave either behind
//! the other, and a copy of an object has the stamp too, so neither counts by itself.
//!
//! A handover has two steps. The owner stamps the object for its heir, and names itself as the former owner. It keeps
//! the object in its inventory until the heir has recorded it, and takes it back if the heir no longer can.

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

#[derive(Clone, Debug, PartialEq)]
pub enum Claim {
    Ours(Origin),
    /// This config has stamped it for that one, which has yet to take it.
    Offered(ConfigId),
    Theirs(ConfigId),
    Nobody,
}

/// Another config, as far as one object is concerned.
#[derive(Clone)]
pub enum Peer {
    Gone,
    /// It is outside the watched namespaces, or may not be read. It is taken to exist and to list the object.
    Unseen,
    Living(OtherConfig),
}

#[derive(Clone)]
pub struct OtherConfig {
    pub config: Arc<Config>,
    /// The mode that it acts in now.
    pub mode: Mode,
    /// The content that it enforces has the object.
    pub lists: bool,
    /// Newer content has the object, and a rollback holds that content back.
    pub holds_back: bool,
}

impl Claim {
    pub fn origin(&self) -> Option<Origin> {
        match self {
            Self::Ours(origin) => Some(*origin),
            _ => None,
        }
    }

    /// The other config that has a claim.
    pub fn other_owner(&self) -> Option<&ConfigId> {
        match self {
            Self::Offered(other) | Self::Theirs(other) => Some(other),
            Self::Ours(_) | Self::Nobody => None,
        }
    }
}

impl Peer {
    /// This very config, and not a later one of its name.
    pub fn is(&self, owner: &Owner) -> bool {
        match self {
            Self::Gone => false,
            Self::Unseen => true,
            Self::Living(neighbour) => neighbour.config.owner == *owner,
        }
    }
}

impl OtherConfig {
    /// Whether it would take the object, given the right to.
    pub fn would_inherit(&self) -> bool {
        self.lists && self.mode != Mode::Observe && !self.config.is_deleted
    }

    /// Whether it would take the object once its rollback or its pause ends.
    pub fn would_inherit_later(&self) -> bool {
        (self.lists || self.holds_back) && !self.would_inherit() && is_possible_heir(&self.config)
    }

    /// Whether it has stored the object as its own, and can't be deleted without a thought for it.
    fn has_taken(&self, key: &ObjectKey, live: &Value) -> bool {
        let mut entries = self.config.status.iter().flat_map(|status| &status.resources);
        self.config.has_finalizer()
            && entries
                .any(|entry| key.is_of(entry) && entry.origin.is_some() && entry.uid.as_deref() == Some(uid(live)))
    }
}

/// Whether the config is one that takes objects over at all.
pub fn is_possible_heir(config: &Config) -> bool {
    !config.is_deleted && config.spec.as_ref().is_ok_and(|spec| spec.mode != Mode::Observe && !spec.suspend)
}

/// The other config that the object's stamp names. [`claim`] needs to know what has become of it.
pub fn stamped_by_other(us: &Owner, live: &Value) -> Option<Owner> {
    Owner::of(live).filter(|stamp| stamp != us)
}

/// `peer` is the config that [`stamped_by_other`] names, if it names one.
pub fn claim(us: &Owner, record: &Record, live: &Value, peer: &Peer) -> Claim {
    let Some(stamp) = Owner::of(live) else { return unstamped(us, record, live) };
    if stamp == *us {
        return stamped(us, record, live);
    }
    let is_offer = Owner::former_of(live).as_ref() == Some(us);
    let unclaimed = if is_offer { Claim::Ours(stamped_origin(live)) } else { Claim::Nobody };
    let other = match peer {
        Peer::Unseen => return Claim::Theirs(stamp.id),
        Peer::Living(other) if peer.is(&stamp) && (other.lists || other.config.records(&record.key)) => other,
        Peer::Gone | Peer::Living(_) => return unclaimed,
    };
    if !is_offer {
        return Claim::Theirs(stamp.id);
    }
    match other.has_taken(&record.key, live) {
        true if other.lists || other.mode == Mode::Observe => Claim::Theirs(stamp.id),
        // Its record may be from an earlier time, and about to be forgotten.
        true => Claim::Offered(stamp.id),
        false if other.would_inherit() => Claim::Offered(stamp.id),
        false => unclaimed,
    }
}

fn recorded_origin(record: &Record, live: &Value) -> Option<Origin> {
    record.origin.filter(|_| record.uid.as_deref() == Some(uid(live)))
}

/// A stamp that a person removed changes nothing. One that a later owner removed does.
fn unstamped(us: &Owner, record: &Record, live: &Value) -> Claim {
    let had_later_owner =
        !has_applied(live, &us.id.manager()) && config_entries(live).any(|entry| entry["operation"] == "Apply");
    recorded_origin(record, live).filter(|_| !had_later_owner).map_or(Claim::Nobody, Claim::Ours)
}

/// The inventory is behind after a crash or a handover. But a copy that someone made has the stamp too.
fn stamped(us: &Owner, record: &Record, live: &Value) -> Claim {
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

/// The origin of an object that came back from a backup before its config did. It is stamped by an earlier config of
/// this name, which never applied this very object. One that such a config left behind on purpose is adopted anew.
pub fn restored_origin(us: &Owner, live: &Value) -> Option<Origin> {
    let (manager, created) = (us.id.manager(), live["metadata"]["creationTimestamp"].as_str());
    let was_applied =
        config_entries(live).any(|entry| entry["manager"] == manager && entry["time"].as_str() >= created);
    Owner::of(live).filter(|stamp| stamp.id == us.id && stamp != us && !was_applied).map(|_| stamped_origin(live))
}

/// Whether the object itself says that it is this config's, of this origin, and in no handover.
pub fn is_stamped(us: &Owner, live: &Value, origin: Origin) -> bool {
    Owner::of(live).as_ref() == Some(us) && stamped_origin(live) == origin && Owner::former_of(live).is_none()
}

/// The object, stamped for the heir.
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

/// The object, with no stamp.
pub fn released(live: &Value) -> Value {
    let mut object = live.clone();
    for name in names::STAMPS {
        annotate(&mut object, name, None);
    }
    object
}

#[cfg(test)]
mod tests;
