//! A chart's questions to the cluster.

use serde::{Deserialize, Serialize};

use crate::api::Json;

/// How many different lookups one render may make.
pub const MAX_LOOKUPS: usize = 200;

/// The arguments of one call of `lookup`.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[serde(rename_all = "camelCase")]
pub struct Lookup {
    pub api_version: String,
    pub kind: String,
    /// Without a namespace, a list is of the whole cluster.
    pub namespace: String,
    /// Without a name, it asks for a list.
    pub name: String,
}

impl Lookup {
    pub fn is_list(&self) -> bool {
        self.name.is_empty()
    }

    pub fn is_of_secrets(&self) -> bool {
        self.api_version == "v1" && self.kind == "Secret"
    }
}

#[derive(Clone, Deserialize, Serialize, PartialEq)]
pub struct Answer {
    pub lookup: Lookup,
    /// The objects of a list or, for a name, the object if it exists.
    pub objects: Vec<Json>,
}
