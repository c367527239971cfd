//! What every step of one render needs.

use crate::{
    fetch::Fetcher,
    job::Job,
    protocol::{BuildOptions, Release},
    tree::Tree,
};

pub struct BuildContext<'a> {
    pub job: Job,
    pub tree: Tree,
    pub release: &'a Release,
    pub options: &'a BuildOptions,
    /// This fetches a chart's dependencies.
    pub fetcher: &'a Fetcher,
}
