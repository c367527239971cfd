//! What the users have asked for. The checks go by this record, which is made before the operator can know of a request.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use testbed::text;

use super::apps::{APPS, Release};

/// The requests about one application. A release's number is its position in `releases`.
#[derive(Default)]
pub struct Wish {
    pub releases: Vec<Release>,
    /// The release that each commit has.
    pub commits: HashMap<String, usize>,
    pub approved: BTreeSet<usize>,
    /// The release that a user wants back, until the next commit or `resume`.
    pub rollback_to: Option<usize>,
    /// The releases that have a flaw, or that a user has asked to roll back.
    pub may_be_rolled_back: BTreeSet<usize>,
    /// The number of flawed releases and of rollback requests. Each is the cause of at most one rollback.
    pub rollback_causes: usize,
    pub is_deleted: bool,
}

pub type Wishes = [Wish; APPS.len()];

impl Wish {
    pub fn newest_number(&self) -> usize {
        self.releases.len() - 1
    }

    pub fn newest(&self) -> &Release {
        &self.releases[self.newest_number()]
    }

    /// Returns whether the newest release is to run, and can.
    pub fn is_sound(&self) -> bool {
        self.rollback_to.is_none() && self.newest().flaw.is_none()
    }

    pub fn allow_rollback(&mut self) {
        self.may_be_rolled_back.insert(self.newest_number());
        self.rollback_causes += 1;
    }

    /// Returns the release of the commit in a status's list of sources.
    pub fn release_in(&self, sources: &Value) -> Option<usize> {
        self.commits.get(text(&sources[0]["revision"])).copied()
    }
}
