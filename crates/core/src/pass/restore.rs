//! Makes a revision's snapshot ready to be enforced.

use std::sync::Arc;

use super::{
    access::{self, NamedSnapshot},
    context::Pass,
    load::run_sized,
    memory::{RestoredRevision, RevisionMemory},
    ports::Ports,
};
use crate::{
    api::{ObservedSource, Rules, SnapshotRef},
    model::{Error, SnapshotError, Stall},
    plan::{
        ReconcileOptions,
        revision::{access::StoredContent, rules_digest},
    },
    source::{Content, SnapshotSlot},
};

pub(super) struct Restored {
    pub content: Arc<Content>,
    /// The content may be enforced only if the config's identity may read what it was made from.
    pub access: Result<(), Error>,
}

/// Returns the rules that a snapshot is restored under, unless they are the spec's own.
fn approved_rules<'a, P>(pass: Pass<'a, P>) -> Option<&'a Rules> {
    let approved = pass.previous.approved.as_deref()?;
    (pass.options.spec.holds_changes() && !pass.options.is_preview).then_some(&approved.rules)
}

/// Returns what tells a snapshot's content from any other, and from the same under other rules.
fn pin_of<P>(pass: Pass<'_, P>, reference: &SnapshotRef) -> String {
    format!("{}{}", reference.digest, approved_rules(pass).map(rules_digest).unwrap_or_default())
}

/// Does what [`restore_revision`] does, and remembers content that may be enforced.
pub(super) async fn restore<P: Ports>(
    pass: Pass<'_, P>,
    number: u32,
    reference: &SnapshotRef,
    readable_sources: &[ObservedSource],
    memory: &mut RevisionMemory,
) -> Result<Restored, SnapshotError> {
    let (pin, spec_version) = (pin_of(pass, reference), pass.config.spec_version());
    if let Some(known) = &memory.rolled_back_to
        && known.pin == pin
        && known.spec_version == spec_version
    {
        return Ok(Restored { content: known.content.clone(), access: Ok(()) });
    }
    // The spec's extras stand in for those that a snapshot lacks, and must not do so before they are approved.
    let spec = pass.options.spec;
    let needs_approved_extras = !reference.whole && spec.holds_changes() && !pass.options.is_preview;
    let approved = memory.approval.extras().filter(|_| needs_approved_extras).map(|extras| extras.over(spec.clone()));
    let options = &ReconcileOptions { spec: approved.as_ref().unwrap_or(spec), ..pass.options.clone() };
    let mut restored = restore_revision(Pass { options, ..pass }, number, reference, readable_sources).await?;
    if needs_approved_extras && approved.is_none() && options.writes() {
        let why = "its copy has no patches, absent or staticPods, and the approved ones are not known";
        restored.access = Err(Error::new(Stall::InvalidSource, why));
    }
    if restored.access.is_ok() && (approved.is_some() || !needs_approved_extras) {
        let content = restored.content.clone();
        memory.rolled_back_to = Some(Box::new(RestoredRevision { pin, spec_version, content }));
    }
    Ok(restored)
}

/// Returns a revision's content under the rules that are in effect. `readable_sources` are those of the loaded content.
pub(super) async fn restore_revision<P: Ports>(
    pass: Pass<'_, P>,
    number: u32,
    reference: &SnapshotRef,
    readable_sources: &[ObservedSource],
) -> Result<Restored, SnapshotError> {
    let Pass { ports, options, config, previous } = pass;
    let revision = previous.history.iter().find(|revision| revision.revision == number);
    let sources = revision.map(|revision| &revision.sources[..]).unwrap_or_default();
    let named = NamedSnapshot { slot: SnapshotSlot::Revision(number), reference, sources };
    let snapshot = access::load_snapshot(ports, named, options.spec, previous).await?;
    let spec = approved_rules(pass).map_or_else(|| options.spec.clone(), |rules| rules.over(options.spec));
    let desired = run_sized(ports, snapshot.bytes(), || {
        snapshot.restore_whole(spec, &config.id().namespace, &pin_of(pass, reference), config.generation)
    });
    let stored = StoredContent { desired: &desired, sources, readable_sources };
    let access = access::require_reads(ports, config, options.spec, stored).await;
    Ok(Restored { content: Arc::new(Content { desired, observed: Vec::new() }), access })
}
