//! The target of `patches`. They are written as ordinary patches, since an apply could not put an earlier value back.

use serde_json::Value;

use super::{
    check::{Check, Compared, explain},
    decision::{Action, Answers, Decision},
    situation::Situation,
};
use crate::{
    api::{Patch, SyncState},
    model::{Claimant, Finding, Hold, Record, Refusal, Stall, Trouble, Verb},
    plan::{
        patch::{Patched, Undo, overlay},
        write::Write,
    },
};

/// The server's limit on all annotations of one object.
const ANNOTATION_BYTES: usize = 256 << 10;

/// The other configs whose undo records the object carries.
pub fn other_patchers(us: &Claimant, live: &Value) -> Vec<Claimant> {
    Undo::all(live).map(|(by, _)| by).filter(|by| by != us).collect()
}

pub(super) fn decide(
    situation: &Situation,
    patches: &[Patch],
    record: Record,
    answers: &Answers,
) -> Result<Decision, Trouble> {
    let terms = situation.terms;
    let Some(live) = situation.live else {
        let sync = if situation.is_applied() || !terms.writes() { SyncState::Missing } else { SyncState::Pending };
        let finding = Finding::new(sync, "it does not exist, and a patch never creates it");
        return Ok(Decision::new(
            Action::Wait,
            record,
            Finding { hold: (!terms.writes()).then_some(Hold::Mode), ..finding },
        ));
    };
    let mut record = situation.identified(record);
    let (patched, undo) = patch(situation, patches, live, &[])?;
    if let Some(conflict) = clash(situation, &patched.changes, live).filter(|_| terms.claims()) {
        return Err(conflict);
    }
    let compared = || Compared::new(&patched.manifest, live, situation.kind, situation.options(), situation.secrecy());
    let checked = match &answers.recalled {
        Some(checked) => checked.clone(),
        None => match compared().check(&answers.dry_runs)? {
            Check::DryRun(target) => return Ok(Decision::new(Action::DryRun(target), record, Finding::default())),
            Check::Done(checked) => checked,
        },
    };
    // An edit may drop part of the patch, which no comparison of the rest would show.
    let stored = Undo::read(live, terms.claimant);
    let takes_off = !situation.is_applied() && !stored.is_empty() && !stored.has_same_places(&undo);
    if situation.finds_in_sync(&checked) && !takes_off {
        if terms.writes() {
            record.applied = Some(situation.mark().to_owned());
        }
        return Ok(Decision::new(Action::InSync, record, Finding::new(SyncState::InSync, "")).after(checked));
    }
    let mut drift = checked.drift.to_vec();
    if takes_off {
        let taken_off = stored.differences(live, &patched.target, situation.secrecy());
        drift.extend(taken_off.into_iter().filter(|new| checked.drift.iter().all(|known| known.path != new.path)));
    }
    let decision = situation.differs(record, (SyncState::Drifted, "", drift.into()), |record, finding| {
        Decision::attempt(record, finding, write(situation, patches, live, &answers.refusals))
    });
    Ok(Decision { traces: Some(compared().comparison.traces), ..decision.after(checked) })
}

/// What the patches make of the object, and the undo record that goes with it.
fn patch(
    situation: &Situation,
    patches: &[Patch],
    live: &Value,
    refused: &[String],
) -> Result<(Patched, Undo), Trouble> {
    let (mut undo, mut base) = (Undo::read(live, situation.terms.claimant), live.clone());
    // These are not the patches that were last applied, so the earlier ones come off first.
    if !situation.is_applied() {
        std::mem::take(&mut undo).revert(&mut base);
    }
    let people = &situation.terms.spec.hand_edit_managers;
    let patched =
        overlay(patches, &base, situation.kind, situation.ignore, people, refused).map_err(Trouble::invalid)?;
    let undo = patched.record(undo);
    Ok((patched, undo))
}

fn clash(situation: &Situation, changes: &Undo, live: &Value) -> Option<Trouble> {
    Undo::all(live).filter(|(other, _)| situation.patchers.contains(other)).find_map(|(other, undo)| {
        let what = changes.overlap(&undo)?;
        Some(Trouble::new(Stall::Conflict, format!("{what} is patched by the DesiredConfig {}", other.id)))
    })
}

/// The next attempt, after these refusals: the patch, and then the same without what clashed with it.
fn write(
    situation: &Situation,
    patches: &[Patch],
    live: &Value,
    refusals: &[Refusal],
) -> Result<(Write, Verb), Trouble> {
    let refused = refusals.first().map(|refusal| refusal.fields.as_slice()).unwrap_or_default();
    let (Patched { mut target, manifest, .. }, undo) = patch(situation, patches, live, refused)?;
    if let Some(last) = refusals.last().filter(|_| refusals.len() > 1 || refused.is_empty()) {
        let trouble = explain(last, &manifest, situation.kind, situation.secrecy());
        return Err(if trouble.blames_the_manifest() { Trouble::invalid(trouble.message) } else { trouble });
    }
    undo.store(&mut target, situation.terms.claimant);
    if let Some(bytes) = Some(annotation_bytes(&target)).filter(|bytes| *bytes > ANNOTATION_BYTES) {
        let message = format!(
            "with the undo record, which holds the values that the patch replaces, its annotations would take {} KiB, \
             and the limit is {} KiB, so it is not patched; patch fewer or smaller values",
            bytes.div_ceil(1024),
            ANNOTATION_BYTES >> 10
        );
        return Err(Trouble::new(Stall::TooLarge, message));
    }
    Ok((Write::Patch(target), Verb::Patched))
}

/// As the server counts them.
fn annotation_bytes(object: &Value) -> usize {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.map(|(name, value)| name.len() + value.as_str().map_or(0, str::len)).sum()
}
