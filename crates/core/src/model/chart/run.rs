//! All that one run of a chart's templates is told.

use serde::{Deserialize, Serialize};

use super::{draw::Draw, lookup::Answer, state::ReleaseVersion};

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
