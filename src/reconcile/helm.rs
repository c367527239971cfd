//! Keeps Helm's own work from passing for drift.
//!
//! Helm writes a pending record, then the objects, and then marks the record as deployed. But the watches of two kinds
//! keep no order between them, so a pass may see either side too early.

use std::sync::Arc;

use desiredconfig_core::{
    api::{Spec, Status},
    model::{Error, Findings, Severity},
    plan::ReconcileOptions,
};

use super::{
    survey::unchecked,
    world::{Home, Objects},
};
use crate::source::{Content, helm::follows_release};

/// The first look at a new revision reads from the server, because the cache may not have Helm's writes yet.
pub(super) fn options<'a>(
    options: &ReconcileOptions<'a>,
    previous: &Status,
    content: &Content,
) -> ReconcileOptions<'a> {
    let is_new = follows_release(options.spec) && previous.observed_sources != content.observed;
    ReconcileOptions { forced: options.forced || is_new, manager: options.manager.clone(), ..*options }
}

/// A difference counts only if the server still has the records that it was judged by.
pub(super) async fn discard_if_outdated(
    world: &mut (impl Home + Objects),
    (spec, previous): (&Arc<Spec>, &Status),
    content: &Content,
    findings: &mut Findings,
) {
    if !follows_release(spec) || !findings.outcomes.iter().any(|outcome| outcome.finding.differs()) {
        return;
    }
    // If they can't be read, the next pass says so and backs off.
    if !world.load(spec, true).await.is_ok_and(|(now, _)| now.observed == content.observed) {
        let error = Error::new(Severity::Transient, "resourcesFrom: the Helm release is changing");
        *findings = Findings { retry: Some(world.now()), ..unchecked(previous, Some(error)) };
    }
}
