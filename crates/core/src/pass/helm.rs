//! Keeps Helm's own work from passing for drift, in a config that observes a Helm release.
//!
//! Helm writes a pending record, then the objects, and then marks the record as deployed. But the watches of two kinds
//! keep no order between them, so a pass may see either side too early.

use super::{context::Pass, load::load, memory::Memory, ports::Ports};
use crate::{
    model::{Error, Findings, Severity},
    plan::ReconcileOptions,
    source::Content,
};

/// The first pass over a new revision of the release reads from the server, because the cache may lack Helm's writes.
pub(super) fn options_for<'a, P>(pass: Pass<'a, P>, content: &Content) -> ReconcileOptions<'a> {
    let options = pass.options;
    let is_new = options.spec.follows_helm_release() && pass.previous.observed_sources != content.observed;
    ReconcileOptions { forced: options.forced || is_new, ..options.clone() }
}

/// A difference counts only if the server still has the records that it was judged by.
pub(super) async fn discard_if_outdated<P: Ports>(
    pass: Pass<'_, P>,
    content: &Content,
    findings: &mut Findings,
    memory: &mut Memory<P::Watch>,
) {
    let Pass { ports, options, config, previous } = pass;
    if !options.spec.follows_helm_release() || !findings.outcomes.iter().any(|outcome| outcome.finding.differs()) {
        return;
    }
    let from_server = &ReconcileOptions { forced: true, ..options.clone() };
    // If the records can't be read, the next pass says so and backs off.
    let latest = Box::pin(load(ports, config, from_server, previous, memory)).await;
    if latest.observed != content.observed {
        let error = Error::new(Severity::Transient, "resourcesFrom: the Helm release is changing");
        *findings = Findings { retry: Some(ports.now()), ..pass.unchecked(Some(error)) };
    }
}
