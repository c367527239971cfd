//! What a conversion asks of the cluster.

use std::collections::BTreeMap;

use serde_json::Value;

use super::name::ObjectName;
use crate::model::provenance::RequiredRead;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Need {
    /// The source that is not among the config's own manifests.
    Source(ObjectName),
    /// Whether this config exists.
    Config { namespace: String, name: String },
    /// Whether the config's identity may act as this ServiceAccount.
    Account { namespace: String, name: String },
}

#[derive(Clone, Default, Hash)]
pub struct Answer {
    /// It is null for what does not exist.
    pub value: Value,
    /// The right that it took to find the answer.
    pub read: Option<RequiredRead>,
}

/// An error says what the config's identity is not allowed to do.
pub type Answers = BTreeMap<Need, Result<Answer, String>>;
