//! The decision for the target of `spec.patches`. It is written with an ordinary patch, because a server-side apply
//! could not put an earlier value back.

use serde_json::Value;

use super::{
    check::{CheckStep, Compared, explain_refusal},
    decision::{ObjectAction, ObjectDecision, ServerAnswers},
    difference::{write_or_report, writes_at_once},
    input::ObjectInput,
};
use crate::{
    api::{Patch, Policy, SyncState},
    model::{Error, Finding, Hold, Owner, Record, Refusal, Severity, Stall, Verb},
    plan::{
        patch::{PatchOptions, Patched, Undo, apply_patches, undo_secret},
        write::Write,
    },
};

/// The server's limit on all annotations of one object.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Returns the configs other than this one whose undo records the object carries.
pub fn other_patchers(config: &Owner, live: &Value) -> Vec<Owner> {
    Undo::read_all(live).map(|(patcher, _)| patcher).filter(|patcher| patcher != config).collect()
}

pub(super) fn decide(
    input: &ObjectInput,
    patches: &[Patch],
    record: Record,
    answers: &ServerAnswers,
) -> Result<ObjectDecision, Error> {
    let options = input.options;
    let Some(live) = input.live else {
        return Ok(ObjectDecision::new(ObjectAction::Wait, record, missing_finding(input)));
    };
    let mut record = input.with_live_facts(record);
    let mut stored_undo = Undo::read(live, options.owner)?;
    // A pass that writes nothing can do without the values, which it would not show.
    let needs_values = options.writes() && !options.is_preview;
    if stored_undo.has_saved_values() {
        let Some(undo_secret) = &answers.undo_secret else {
            return Ok(ObjectDecision::new(ObjectAction::ReadUndoSecret, record, Finding::default()));
        };
        if let Err(error) = stored_undo.load_values(undo_secret)
            && needs_values
        {
            return Err(error);
        }
    }
    let PatchPlan { patched, undo } = plan_patch(input, patches, live, &stored_undo, &[])?;
    if options.claims() {
        check_conflicts(input, &patched.changes, live)?;
    }
    let compare = || Compared::new(input, &patched.manifest, live);
    let check = match &answers.cached_check {
        Some(cached) => cached.clone(),
        None => match compare().check(&answers.dry_runs)? {
            CheckStep::DryRun(target) => {
                return Ok(ObjectDecision::new(ObjectAction::DryRun(target), record, Finding::default()));
            }
            CheckStep::Done(check) => check,
        },
    };
    // An edit may drop part of the patch, which a comparison of the remaining part would not show.
    let drops_fields = !input.is_applied() && !stored_undo.is_empty() && !stored_undo.has_same_paths(&undo);
    if input.is_in_sync(&check) && !drops_fields {
        if options.writes() {
            record.applied = Some(input.manifest_digest().to_owned());
        }
        return Ok(ObjectDecision::new(ObjectAction::InSync, record, Finding::new(SyncState::InSync, ""))
            .with_drift_check(check));
    }
    let mut drift = check.drift.to_vec();
    if drops_fields {
        let dropped = stored_undo.differences(live, &patched.target, input.secrecy());
        drift.extend(dropped.into_iter().filter(|new| check.drift.iter().all(|known| known.path != new.path)));
    }
    let finding = Finding { drift: drift.into(), ..Finding::new(SyncState::Drifted, "") };
    let refused_fields = answers.refusals.first().map(|refusal| refusal.fields.as_slice()).unwrap_or_default();
    let mut plan = plan_patch(input, patches, live, &stored_undo, refused_fields)?;
    if needs_values
        && writes_at_once(input)
        && let Some(action) = save_secret_values(input, &mut plan.undo, &stored_undo, answers)?
    {
        return Ok(ObjectDecision::new(action, record, finding));
    }
    let mut decision = write_or_report(input, record, finding, || next_write(input, plan, &answers.refusals));
    decision.traces = Some(compare().comparison.write_back);
    Ok(decision.with_drift_check(check))
}

fn missing_finding(input: &ObjectInput) -> Finding {
    let message = "it does not exist, and a patch never creates it";
    if !input.options.writes() {
        return Finding { hold: Some(Hold::Mode), ..Finding::new(SyncState::Missing, message) };
    }
    Finding::new(if input.is_applied() { SyncState::Missing } else { SyncState::Pending }, message)
}

/// What the patches make of the object, and the undo record to store with that.
struct PatchPlan {
    patched: Patched,
    undo: Undo,
}

fn plan_patch(
    input: &ObjectInput,
    patches: &[Patch],
    live: &Value,
    stored_undo: &Undo,
    refused_fields: &[String],
) -> Result<PatchPlan, Error> {
    let mut undo = stored_undo.clone();
    let mut base = live.clone();
    // These are not the patches that were last applied, so the earlier ones come off first.
    if !input.is_applied() {
        undo.revert(&mut base);
        undo = Undo::default();
    }
    let hand_edit_managers = &input.options.spec.hand_edit_managers;
    let options = PatchOptions { schema: input.schema, ignore: input.ignore, hand_edit_managers, refused_fields };
    let patched = apply_patches(patches, &base, &options).map_err(Error::invalid)?;
    let undo = patched.updated_undo(undo);
    Ok(PatchPlan { patched, undo })
}

/// Returns the step that must come before the patch, until the undo Secret has every secret value of `undo`.
fn save_secret_values(
    input: &ObjectInput,
    undo: &mut Undo,
    stored_undo: &Undo,
    answers: &ServerAnswers,
) -> Result<Option<ObjectAction>, Error> {
    let key = match undo_secret::key(&input.options.owner.id, input.key()) {
        Some(key) if undo.has_secret_values() => key,
        _ => return Ok(None),
    };
    let spec = input.options.spec;
    let is_never_undone = spec.prune_policy == Policy::Orphan && spec.deletion_policy == Policy::Orphan;
    let has_nothing_to_lose = is_never_undone || (input.is_applied() && stored_undo.has_lost_values());
    match &answers.undo_secret {
        None => Ok(Some(ObjectAction::ReadUndoSecret)),
        Some(Err(error)) if error.is(Stall::Forbidden) && has_nothing_to_lose => Ok(None),
        Some(Err(error)) => Err(error.clone()),
        Some(Ok(live)) => match undo.save_values(stored_undo, &key, live.as_ref()) {
            Some(_) if answers.has_written_undo_secret => {
                Err(Error::new(Severity::Transient, format!("{key} did not keep the values that the patch replaces")))
            }
            write => Ok(write.map(ObjectAction::WriteUndoSecret)),
        },
    }
}

/// Fails if another config has patched one of the fields or flags that these changes are about.
fn check_conflicts(input: &ObjectInput, changes: &Undo, live: &Value) -> Result<(), Error> {
    for (other, undo) in Undo::read_all(live) {
        if input.patchers.contains(&other)
            && let Some(shared) = changes.overlap(&undo)
        {
            return Err(Error::new(Stall::Conflict, format!("{shared} is patched by the DesiredConfig {}", other.id)));
        }
    }
    Ok(())
}

/// Returns the next write after these refusals. The first is the patch. If the server names the fields that it rejects,
/// the second is the same patch without the undeclared fields that clash with those.
fn next_write(input: &ObjectInput, plan: PatchPlan, refusals: &[Refusal]) -> Result<(Write, Verb), Error> {
    let PatchPlan { patched, undo } = plan;
    let may_retry = matches!(refusals, [refusal] if !refusal.fields.is_empty());
    if let Some(refusal) = refusals.last()
        && !may_retry
    {
        let error = explain_refusal(refusal, &patched.manifest, input.schema, input.secrecy());
        return Err(if error.blames_the_manifest() { Error::invalid(error.message) } else { error });
    }
    let mut target = patched.target;
    undo.store(&mut target, input.options.owner);
    let bytes = annotation_bytes(&target);
    if bytes > MAX_ANNOTATION_BYTES {
        let message = format!(
            "with the undo record, which holds the values that the patch replaces, its annotations would take {} KiB, \
             and the limit is {} KiB, so it is not patched; patch fewer or smaller values",
            bytes.div_ceil(1024),
            MAX_ANNOTATION_BYTES >> 10
        );
        return Err(Error::new(Stall::TooLarge, message));
    }
    Ok((Write::Patch(target), Verb::Patched))
}

/// Returns the size of the object's annotations, as the server counts it.
fn annotation_bytes(object: &Value) -> usize {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.map(|(name, value)| name.len() + value.as_str().map_or(0, str::len)).sum()
}
