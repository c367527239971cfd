//! A chart's questions to the cluster, and all that one run of its templates is told.

use serde::{Deserialize, Serialize};

use super::{draw::Draw, state::ReleaseVersion};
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

/// What one run of a chart's templates gets in place of a cluster, a clock and a source of randomness.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq)]
pub struct TemplateRun {
    pub version: ReleaseVersion,
    /// A lookup that is not among these finds nothing, and is reported so that the next run can be given its answer.
    pub answers: Vec<Answer>,
    /// A call with the same site, occurrence and arguments as one of these gets its value. Any other is drawn anew.
    pub draws: Vec<Draw>,
    /// Helm's `keys` and `values` have a random order. Here they are sorted by key, and this reverses that order.
    pub reverses_maps: bool,
    /// The run gets other values in place of its secret inputs, to show which fields depend on them.
    pub is_masked: bool,
}
