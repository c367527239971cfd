//! Keeps content and credentials from an identity that may not read them.

use std::time::Instant;

use super::ports::{Ports, SnapshotStore, Sources};
use crate::{
    api::{ObservedSource, SnapshotRef, Source, Spec, Status},
    model::{Config, Error, SnapshotError, provenance::account_of},
    plan::revision::access::{StoredContent, may_have_used_credential, required_reads},
    source::{LastGood, Snapshot, SnapshotSlot},
};

/// A snapshot as the status names it.
pub(super) struct NamedSnapshot<'a> {
    pub slot: SnapshotSlot,
    pub reference: &'a SnapshotRef,
    pub sources: &'a [ObservedSource],
}

/// Reads a snapshot, and completes its provenance from the status.
pub(super) async fn load_snapshot<P: Ports>(
    ports: &P,
    named: NamedSnapshot<'_>,
    spec: &Spec,
    status: &Status,
) -> Result<Snapshot, SnapshotError> {
    let mut snapshot = ports.snapshots().load(named.slot, named.reference).await?;
    if named.reference.whole {
        snapshot.mark_as_whole();
    }
    let provenance = &mut snapshot.provenance;
    provenance.account.clone_from(&named.reference.account);
    if provenance.reads.is_none() {
        provenance.used_credential |= may_have_used_credential(named.sources, spec, status);
    }
    Ok(snapshot)
}

/// Fails unless the config's identity may read all that the content was made from.
pub(super) async fn require_reads<P: Ports>(
    ports: &P,
    config: &Config,
    spec: &Spec,
    content: StoredContent<'_>,
) -> Result<(), Error> {
    for read in required_reads(&content, spec, &config.id().namespace) {
        let allowed = ports.sources().require_read(&read).await;
        allowed.map_err(|error| error.context("the config's identity must be able to read its sources"))?;
    }
    Ok(())
}

/// Lets go of the last good content if it was read as another identity, unless this one is known to be allowed the same.
pub(super) async fn withhold_last_good<P: Ports>(
    ports: &P,
    config: &Config,
    spec: &Spec,
    status: &Status,
    last_good: &mut LastGood,
) {
    let Some(content) = last_good.content() else { return };
    if content.desired.provenance.account.as_deref() == Some(account_of(spec)) {
        return;
    }
    let content = StoredContent { desired: &content.desired, sources: &status.observed_sources, readable_sources: &[] };
    if let Err(error) = require_reads(ports, config, spec, content).await {
        tracing::debug!(error = error.message, "the last good content is not enforced");
        last_good.forget_content();
    }
}

/// Returns when a pass is to check again that the identity may read the credentials that the polls use. No watch tells
/// of a right that is taken away.
pub(super) fn recheck_credentials_at(spec: &Spec, now: Instant) -> Option<Instant> {
    let with_credential = spec.resources_from.iter().filter(|source| source.has_credential());
    // A source whose interval does not parse is not polled.
    now.checked_add(with_credential.filter_map(Source::poll_interval).min()?)
}
