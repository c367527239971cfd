//! What loading a config's remote sources takes.

use std::sync::Arc;

use desiredconfig_core::model::Config;

use super::looks::Remotes;
use crate::{
    cluster::{Actor, cache::Cache},
    source::archive::Archive,
};

pub struct Place<'a> {
    pub remotes: &'a Arc<Remotes>,
    pub cache: &'a Cache,
    pub actor: &'a Actor,
    pub archive: Archive<'a>,
    pub config: &'a Config,
    pub is_trusted: bool,
    /// Whether the config's mode lets a copy be kept.
    pub writes: bool,
}
