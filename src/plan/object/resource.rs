//! An object of `resources`: create it, adopt it, correct it, or find it in sync.

use std::sync::Arc;

use serde_json::Value;

use super::{
    check::{Check, Compared, explain},
    decision::{Action, Answers, Checked, Decision},
    situation::Situation,
};
use crate::{
    api::{Json, Origin, PruneOverride, Readiness, SyncState, names},
    diff::{
        Comparison, Stance,
        owners::{has_applied, has_applied_this_version},
        takeover,
    },
    model::{
        Claimant, Finding, Record, Refusal, Stall, Trouble, Verb,
        live::{annotate, is_terminating, job_result, uid},
    },
    plan::{item::finish_manifest, ownership::is_stamped, write::Write},
};

pub(super) fn decide(
    situation: &Situation,
    json: &Json,
    record: Record,
    answers: &Answers,
) -> Result<Decision, Trouble> {
    let manifest = || finish_manifest(json, situation.key(), situation.kind).map_err(Trouble::invalid);
    let Some(live) = situation.live else { return missing(situation, manifest, record, answers) };
    let record = situation.identified(record);
    if is_terminating(live) && !(situation.item.removes_itself && situation.is_applied()) {
        let is_drift = situation.is_applied() || !situation.terms.writes();
        let sync = if is_drift { SyncState::Drifted } else { SyncState::Pending };
        return Ok(Decision::new(Action::Wait, record, Finding::new(sync, "it is being deleted")));
    }

    let must_record = must_record(situation, live);
    let recalled = answers.recalled.as_ref().filter(|_| !must_record);
    if let Some(checked) = recalled.filter(|checked| situation.finds_in_sync(checked)) {
        return Ok(in_sync(situation, record, checked.clone()));
    }
    let manifest = manifest()?;
    let compared = Compared::new(&manifest, live, situation.kind, situation.options(), situation.secrecy());
    let needs_no_check = must_record || (compared.comparison.certainly_differs() && situation.writes_at_once());
    let checked = match recalled {
        Some(checked) => Some(checked.clone()),
        None if needs_no_check => None,
        None => match compared.check(&answers.dry_runs)? {
            Check::DryRun(target) => return Ok(Decision::new(Action::DryRun(target), record, Finding::default())),
            Check::Done(checked) if situation.finds_in_sync(&checked) => {
                return Ok(in_sync(situation, record, checked));
            }
            Check::Done(checked) => Some(checked),
        },
    };
    let drift = checked.clone().unwrap_or_else(|| compared.estimate()).drift;
    let sync = if drift.is_empty() { SyncState::InSync } else { SyncState::Drifted };
    let mut decision = situation.differs(record, (sync, "", drift), |record, finding| {
        Decision::attempt(record, finding, change(situation, &compared, &answers.refusals))
    });
    decision.comparison = Some(compared.comparison);
    decision.manifest = Some(manifest);
    Ok(checked.into_iter().fold(decision, Decision::after))
}

/// Without its stamp and its record of an apply, the config could not tell later what is its own.
fn must_record(situation: &Situation, live: &Value) -> bool {
    let Situation { terms, claim, recall, .. } = situation;
    let is_recorded = claim.origin().is_some_and(|origin| is_stamped(terms.claimant, live, origin))
        && has_applied_this_version(live, &terms.manager)
        && !recall.owes_apply;
    situation.may_write() && !terms.is_plain && !is_recorded
}

fn in_sync(situation: &Situation, mut record: Record, checked: Checked) -> Decision {
    if record.origin.is_some() && checked.doubt.is_none() {
        record.applied = Some(situation.mark().to_owned());
    }
    Decision::new(Action::InSync, record, Finding::new(SyncState::InSync, "")).after(checked)
}

fn missing(
    situation: &Situation,
    manifest: impl FnOnce() -> Result<Value, Trouble>,
    mut record: Record,
    answers: &Answers,
) -> Result<Decision, Trouble> {
    let terms = situation.terms;
    if situation.runs_again() {
        record.applied = None;
    } else if situation.item.removes_itself && (situation.is_applied() || !terms.claims() || terms.is_plain) {
        return Ok(expired(situation, record));
    }
    let manifest = manifest()?;
    let create = match answers.refusals.first() {
        None => Ok((Write::Create(stamped(situation, manifest.clone(), Origin::Created)), Verb::Created)),
        Some(refusal) => Err(explain(refusal, &manifest, situation.kind, situation.secrecy())),
    };
    let difference = (SyncState::Missing, "it does not exist", Arc::default());
    let decision = situation.differs(record, difference, |record, finding| Decision::attempt(record, finding, create));
    Ok(Decision { manifest: Some(manifest), ..decision })
}

/// A Job that removes itself and is gone keeps its last verdict.
fn expired(situation: &Situation, mut record: Record) -> Decision {
    let seen = situation.recall.last_seen.filter(|job| record.uid.as_deref() == Some(uid(job))).and_then(job_result);
    record.finished = seen.or(record.finished);
    let again = "edit it or request a reconcile to run it again";
    let failed = |message| Finding { readiness: Readiness::Failed, ..Finding::done(message) };
    let finding = match record.finished {
        Some(Readiness::Ready) => Finding::done("it completed, and its TTL removed it"),
        Some(_) => failed(format!("it failed, and its TTL removed it; {again}")),
        None if situation.is_applied() => failed(format!("it is gone, and was not seen to finish; {again}")),
        None => Finding::done("it is gone, as its TTL allows"),
    };
    Decision::new(Action::InSync, record, finding)
}

fn stamped(situation: &Situation, mut body: Value, origin: Origin) -> Value {
    let Situation { terms, item, .. } = situation;
    if !terms.is_plain || situation.claim.origin().is_some() {
        terms.claimant.stamp(&mut body, origin);
        if item.is_secret() {
            annotate(&mut body, names::DIGEST, Some(item.salted_digest(terms.claimant)));
        }
    }
    body
}

/// The next attempt, after these refusals: an update, one without what clashed, and a replacement if that is allowed.
fn change(situation: &Situation, compared: &Compared, refusals: &[Refusal]) -> Result<(Write, Verb), Trouble> {
    let explain = |refusal| explain(refusal, compared.manifest, compared.kind, compared.secrecy);
    let mut refusals = refusals.iter();
    let Some(mut refusal) = refusals.next() else { return Ok(update(situation, compared, &compared.comparison)) };
    if let Some(cleared) = compared.cleared(refusal) {
        let Some(second) = refusals.next() else { return Ok(update(situation, compared, &cleared)) };
        refusal = second;
    }
    let trouble = explain(refusal);
    if !trouble.is(Stall::Immutable) {
        return Err(trouble);
    }
    match (replacement_advice(situation), refusals.next()) {
        (Some(advice), _) => Err(Trouble { message: format!("{}. {advice}", trouble.message), ..trouble }),
        (None, Some(refusal)) => Err(explain(refusal)),
        (None, None) => {
            Ok((Write::Recreate(stamped(situation, compared.manifest.clone(), Origin::Created)), Verb::Recreated))
        }
    }
}

/// What it would take to have the object replaced, unless the manifest allows that already.
fn replacement_advice(situation: &Situation) -> Option<String> {
    let (of, directives) = (&situation.key().of, situation.item.directives);
    let recreate = format!("{}: \"true\"", names::RECREATE);
    if !of.is_protected() {
        return (!directives.recreate)
            .then(|| format!("To have the object deleted and created anew, annotate its manifest with {recreate}"));
    }
    (!directives.recreate || directives.prune != Some(PruneOverride::Delete)).then(|| {
        format!(
            "Undo the edit. Replacing a {} loses the data that it holds, and is done only if its manifest has both \
             {recreate} and {}: delete",
            of.kind,
            names::PRUNE
        )
    })
}

fn update(situation: &Situation, compared: &Compared, comparison: &Comparison) -> (Write, Verb) {
    let Compared { live, kind, options, .. } = *compared;
    let body = stamped(situation, comparison.body.clone(), situation.claim.origin().unwrap_or(Origin::Adopted));
    let takes_over = options.stance == Stance::Adopting
        || !has_applied(live, options.manager)
        || Claimant::former_of(live).is_some();
    let patch = (comparison.needs_patch || takes_over).then(|| {
        let mut target = comparison.target.clone();
        if takes_over && let Some(entries) = target.pointer_mut("/metadata/managedFields") {
            *entries = takeover::managed_fields(live, &body, kind, options.manager, options.stance).into();
        }
        // The end of a handover is one step: no moment may find the object stamped for neither config.
        if let Some(origin) = situation.claim.origin().filter(|_| takes_over) {
            situation.terms.claimant.stamp(&mut target, origin);
        }
        annotate(&mut target, names::FORMER_OWNER, None);
        target
    });
    let copies_live = takes_over || !options.ignore.paths.is_empty() || !options.ignore.managers.is_empty();
    let verb = if options.stance == Stance::Adopting { Verb::Adopted } else { Verb::Updated };
    (Write::Update { patch: patch.filter(|target| target != live), body, copies_live }, verb)
}
