//! What is remembered of a set between passes. All of it can be lost.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use crate::{
    model::{Error, SpecVersion},
    set::{Generated, RemoteQuery, manifest::Manifests},
    source::Content,
};

/// What the loader knows of one version of a set.
pub(super) struct SetMemory<W> {
    pub spec_version: SpecVersion,
    /// There is one for each `clusters` generator, by its position.
    pub clusters: HashMap<usize, Clusters<W>>,
    pub expansion: Option<Arc<Expansion>>,
}

pub(super) struct Clusters<W> {
    pub watch: W,
    /// The generator's values and their digest, unless a Secret may have changed since.
    pub last: Option<(Arc<[Value]>, String)>,
}

pub(super) struct Expansion {
    /// A hash of what it was made from.
    pub inputs: u64,
    /// The configs, and the remotes to pin in them.
    pub result: Result<(Vec<Generated>, Vec<RemoteQuery>), Error>,
}

pub(super) struct RolloutMemory {
    /// Identifies the content that `newest` is of.
    pub content_id: String,
    pub newest: Manifests,
    /// What each config is to be like for now.
    pub given: Manifests,
    /// The content of those manifests, once it is needed.
    pub mix: Option<Arc<Content>>,
}
