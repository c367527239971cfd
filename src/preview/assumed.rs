//! What a preview has taken to be written so far. The server knows nothing of it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::model::{AppliedChange, Error, ObjectKey};
use serde_json::Value;

use crate::cluster::Resource;

#[derive(Default)]
pub struct Assumed {
    /// The objects that would be created, or whose spec would change.
    pub written: HashSet<ObjectKey>,
    pub has_deleted_a_service: bool,
    /// The objects as their heirs would find them.
    pub handed_over: HashMap<ObjectKey, Value>,
    /// The kinds that only a CRD in the input serves.
    pub kinds: HashSet<Arc<Resource>>,
    /// Objects that have just been read for another purpose, with `None` for one that does not exist.
    pub read_ahead: HashMap<ObjectKey, Option<Value>>,
    /// The objects that could not be checked, with the cause. The pass takes them to be missing, so that it goes on to
    /// the rest. With `None`, such an object is an error.
    pub unread: Option<BTreeMap<ObjectKey, Error>>,
    /// The writes for a config that is being deleted. A pass that completes a deletion returns no findings.
    pub removals: Vec<AppliedChange>,
}
