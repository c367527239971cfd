//! What every step of one render needs.

use crate::{
    error::RenderError,
    fetch::Fetcher,
    job::Job,
    protocol::{BuildOptions, GitRef, Location, Release},
    range,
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

impl BuildContext<'_> {
    /// Fails for a further remote that a push can change, if the source has `pinnedOnly`.
    pub fn check_pinned(&self, location: &Location) -> Result<(), RenderError> {
        let remedy = match location {
            _ if !self.options.pinned_only => return Ok(()),
            Location::Git { at: GitRef::Commit(_), .. } => return Ok(()),
            Location::Chart { version: Some(version), .. } if range::is_exact(version.trim()) => return Ok(()),
            Location::Git { .. } => "give the full commit as its ref",
            Location::Chart { .. } => "give one exact version, or commit the chart's Chart.lock",
            Location::Url { .. } | Location::Oci { .. } => "copy it into the source",
        };
        Err(RenderError::permanent(format!(
            "{} is not pinned, so a change to it would reach all stages of a set at once; {remedy}, or set \
             pinnedOnly: false on the source",
            location.redacted_url()
        )))
    }
}
