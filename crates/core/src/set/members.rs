//! What a rollout knows of each config of its set.

use std::sync::Arc;

use jiff::Timestamp;

use super::manifest::{Manifest, Manifests, Recipe};
use crate::model::SetHold;

/// What a config has been given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Has {
    Nothing,
    Earlier,
    Newest,
}

/// How a config is doing with the content that it has.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// The time is when the config says that it last turned Ready.
    Ready(Option<Timestamp>),
    /// It will end as Ready or as Stalled, so it is always waited for.
    Progressing,
    /// It cannot go on for this reason, which says nothing of the content.
    Unavailable(String),
    Stalled,
}

/// A config that the newest content lists.
pub struct Member<'a> {
    pub name: &'a Arc<str>,
    pub stage: usize,
    /// Identifies its newest manifest, and derives from no secret value.
    pub content: &'a str,
    pub has: Has,
    pub health: Health,
    /// A stalled member with the newest content wants one of its objects.
    pub has_heir: bool,
    /// The id of its cluster, if that is known.
    pub cluster: Option<&'a str>,
    /// That of its newest manifest.
    pub recipe: Recipe,
    /// Its status is about its newest manifest.
    pub has_read: bool,
    pub hold: SetHold,
    /// It is Ready, but its hold has kept it from deleting or taking over an object.
    pub has_put_off: bool,
}

/// A config that the newest content no longer lists.
pub struct Dropped<'a> {
    pub name: &'a Arc<str>,
    pub stage: usize,
    pub cluster: Option<&'a str>,
    /// The set has let go of it, and it is not gone yet.
    pub is_leaving: bool,
    /// A stalled member wants one of its objects, and gets that only once this config is deleted.
    pub has_heir: bool,
    /// A member of an earlier stage has put off taking one of its objects over.
    pub is_awaited: bool,
}

/// Returns what the config of this name has, among the manifests that were `given`.
pub fn has(given: &Manifests, name: &str, newest: &Manifest) -> Has {
    match given.get(name) {
        None => Has::Nothing,
        Some(manifest) if manifest.digest == newest.digest => Has::Newest,
        Some(_) => Has::Earlier,
    }
}
