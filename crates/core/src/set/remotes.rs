//! What a set asks of remotes: their revision, and for a generator the paths in it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    api::{ObservedSource, Source},
    model::LastConfirmed,
};

/// A set asks twice, since the sources to pin follow from what the generators give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Generators,
    Pins,
}

#[derive(Clone)]
pub struct RemoteQuery {
    /// Where the set names the remote, for messages.
    pub place: String,
    /// Only its remote, `secretRef` and `interval` count.
    pub source: Source,
    /// For a repository of values, the chart's source, whose credential it may use.
    pub chart: Option<Source>,
    pub find: Option<Find>,
}

/// The folders or the files that a generator wants.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq)]
pub struct Find {
    pub patterns: Vec<String>,
    pub exclude: Vec<String>,
    pub reads_files: bool,
}

pub struct Found {
    pub path: String,
    /// It is empty for a folder.
    pub text: String,
}

/// The answer to one query.
#[derive(Clone)]
pub struct Resolved {
    pub observed: ObservedSource,
    /// The digest of a chart, if its repository gives one.
    pub chart_digest: Option<String>,
    pub found: Arc<[Found]>,
    pub last_confirmed: LastConfirmed,
}

impl RemoteQuery {
    /// Returns a text that is the same for queries that follow the same ref of the same remote.
    pub fn remote_key(&self) -> String {
        let Source { git, oci, url, chart, .. } = &self.source;
        json!([git, oci, url, chart]).to_string()
    }

    /// Returns the sources whose credentials the query needs.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        [&self.source].into_iter().chain(&self.chart)
    }
}
