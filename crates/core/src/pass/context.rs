//! What every step of one pass goes by.

use std::sync::Arc;

use super::ports::{OtherConfigs, Ports, ReadFrom};
use crate::{
    api::Status,
    model::{Config, Error, Finding, Findings, Outcome},
    plan::ReconcileOptions,
};

/// How often an object is read, if it keeps changing under a request.
pub(super) const READ_ATTEMPTS: usize = 5;

pub(super) struct Pass<'a, P> {
    pub ports: &'a P,
    pub options: &'a ReconcileOptions<'a>,
    pub config: &'a Config,
    /// The status that the pass began with, and in it the inventory. It is ahead of the config's stored status while that
    /// can't be written.
    pub previous: &'a Arc<Status>,
}

// Deriving these would require them of `P`.
impl<P> Copy for Pass<'_, P> {}

impl<P> Clone for Pass<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Ports> Pass<'_, P> {
    /// Whether the config has a newer spec than this pass has.
    pub fn is_superseded(&self) -> bool {
        let latest = self.ports.other_configs().get(self.config.id());
        latest.is_none_or(|latest| latest.generation != self.config.generation)
    }

    /// A requested reconcile trusts no cache.
    pub fn read_from(&self) -> ReadFrom {
        if self.options.forced { ReadFrom::Server } else { ReadFrom::Cache }
    }

    /// Returns the findings of a pass that looks at no object. The inventory stays, and claims to know nothing.
    pub fn unchecked(&self, problem: Option<Error>) -> Findings {
        let not_checked = |entry: &_| Outcome::new(From::from(entry), Finding::pending("not checked"));
        Findings {
            outcomes: self.previous.resources.iter().map(not_checked).collect(),
            problems: Vec::from_iter(problem),
            unchecked: true,
            ..Findings::default()
        }
    }
}
