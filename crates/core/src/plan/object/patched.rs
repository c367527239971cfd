//! The target of `patches`. They are written as ordinary patches, since an apply could not put an earlier value back.

use serde_json::Value;

use super::{
    check::{Check, Compared, explain},
    decision::{Action, Answers, Decision},
    input::ObjectInput,
};
use crate::{
    api::{Patch, SyncState},
    model::{Error, Finding, Hold, Owner, Record, Refusal, Stall, Verb},
    plan::{
        patch::{Patched, Undo, overlay},
        write::Write,
    },
};

/// The server's limit on all annotations of one object.
const ANNOTATION_BYTES: usize = 256 << 10;

/// The other configs whose undo records the object carries.
pub fn other_patchers(us: &Owner, live: &Value) -> Vec<Owner> {
    Undo::all(live).map(|(by, _)| by).filter(|by| by != us).collect()
}

pub(super) fn decide(
    input: &ObjectInput,
    patches: &[Patch],
    record: Record,
    answers: &Answers,
) -> Result<Decision, Error> {
    let options = input.options;
    let Some(live) = input.live else {
        let sync = if input.is_applied() || !options.writes() { SyncState::Missing } else { SyncState::Pending };
        let finding = Finding::new(sync, "it does not exist, and a patch never creates it");
        return Ok(Decision::new(
            Action::Wait,
            record,
            Finding { hold: (!options.writes()).then_some(Hold::Mode), ..finding },
        ));
    };
    let mut record = input.identified(record);
    let (patched, undo) = patch(input, patches, live, &[])?;
    if let Some(conflict) = clash(input, &patched.changes, live).filter(|_| options.claims()) {
        return Err(conflict);
    }
    let compared = || Compared::new(&patched.manifest, live, input.kind, input.options(), input.secrecy());
    let checked = match &answers.recalled {
        Some(checked) => checked.clone(),
        None => match compared().check(&answers.dry_runs)? {
            Check::DryRun(target) => return Ok(Decision::new(Action::DryRun(target), record, Finding::default())),
            Check::Done(checked) => checked,
        },
    };
    // An edit may drop part of the patch, which no comparison of the rest would show.
    let stored = Undo::read(live, options.owner);
    let takes_off = !input.is_applied() && !stored.is_empty() && !stored.has_same_places(&undo);
    if input.finds_in_sync(&checked) && !takes_off {
        if options.writes() {
            record.applied = Some(input.mark().to_owned());
        }
        return Ok(Decision::new(Action::InSync, record, Finding::new(SyncState::InSync, "")).after(checked));
    }
    let mut drift = checked.drift.to_vec();
    if takes_off {
        let taken_off = stored.differences(live, &patched.target, input.secrecy());
        drift.extend(taken_off.into_iter().filter(|new| checked.drift.iter().all(|known| known.path != new.path)));
    }
    let decision = input.differs(record, (SyncState::Drifted, "", drift.into()), |record, finding| {
        Decision::attempt(record, finding, write(input, patches, live, &answers.refusals))
    });
    Ok(Decision { traces: Some(compared().comparison.traces), ..decision.after(checked) })
}

/// What the patches make of the object, and the undo record that goes with it.
fn patch(input: &ObjectInput, patches: &[Patch], live: &Value, refused: &[String]) -> Result<(Patched, Undo), Error> {
    let (mut undo, mut base) = (Undo::read(live, input.options.owner), live.clone());
    // These are not the patches that were last applied, so the earlier ones come off first.
    if !input.is_applied() {
        std::mem::take(&mut undo).revert(&mut base);
    }
    let people = &input.options.spec.hand_edit_managers;
    let patched = overlay(patches, &base, input.kind, input.ignore, people, refused).map_err(Error::invalid)?;
    let undo = patched.record(undo);
    Ok((patched, undo))
}

fn clash(input: &ObjectInput, changes: &Undo, live: &Value) -> Option<Error> {
    Undo::all(live).filter(|(other, _)| input.patchers.contains(other)).find_map(|(other, undo)| {
        let what = changes.overlap(&undo)?;
        Some(Error::new(Stall::Conflict, format!("{what} is patched by the DesiredConfig {}", other.id)))
    })
}

/// The next attempt, after these refusals: the patch, and then the same without what clashed with it.
fn write(input: &ObjectInput, patches: &[Patch], live: &Value, refusals: &[Refusal]) -> Result<(Write, Verb), Error> {
    let refused = refusals.first().map(|refusal| refusal.fields.as_slice()).unwrap_or_default();
    let (Patched { mut target, manifest, .. }, undo) = patch(input, patches, live, refused)?;
    if let Some(last) = refusals.last().filter(|_| refusals.len() > 1 || refused.is_empty()) {
        let error = explain(last, &manifest, input.kind, input.secrecy());
        return Err(if error.blames_the_manifest() { Error::invalid(error.message) } else { error });
    }
    undo.store(&mut target, input.options.owner);
    if let Some(bytes) = Some(annotation_bytes(&target)).filter(|bytes| *bytes > ANNOTATION_BYTES) {
        let message = format!(
            "with the undo record, which holds the values that the patch replaces, its annotations would take {} KiB, \
             and the limit is {} KiB, so it is not patched; patch fewer or smaller values",
            bytes.div_ceil(1024),
            ANNOTATION_BYTES >> 10
        );
        return Err(Error::new(Stall::TooLarge, message));
    }
    Ok((Write::Patch(target), Verb::Patched))
}

/// As the server counts them.
fn annotation_bytes(object: &Value) -> usize {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.map(|(name, value)| name.len() + value.as_str().map_or(0, str::len)).sum()
}
