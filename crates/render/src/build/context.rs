//! What every step of one render needs.

use crate::{
    fetch::Fetcher,
    job::Job,
    protocol::{BuildOptions, Release},
    tree::Tree,
};

#[derive(Clone)]
pub struct BuildContext<'a> {
    pub job: Job,
    pub tree: Tree,
    /// The source's commit, digest or chart version. It is empty for a local folder.
    pub revision: &'a str,
    pub release: &'a Release,
    pub options: &'a BuildOptions,
    /// This fetches a chart's dependencies.
    pub fetcher: &'a Fetcher,
}
