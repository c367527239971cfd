//! An object of `resources`: create it, adopt it, correct it, or find it in sync.

use std::sync::Arc;

use serde_json::Value;

use super::{
    check::{Check, Compared, explain},
    decision::{Action, Answers, Checked, Decision},
    input::ObjectInput,
    rolling,
};
use crate::{
    api::{Json, Origin, PruneOverride, Readiness, SyncState, names},
    compare::{
        Comparison, Secrecy, Stance, first_violation,
        owners::{has_applied, has_applied_this_version},
        takeover, versions,
    },
    model::{
        Error, Finding, Owner, Record, Refusal, Stall, Verb,
        live::{annotate, is_terminating, job_result, uid},
    },
    plan::{item::finish_manifest, ownership::is_stamped, restart, waves::Gate, write::Write},
};

pub(super) fn decide(input: &ObjectInput, json: &Json, record: Record, answers: &Answers) -> Result<Decision, Error> {
    let manifest = || finish_manifest(json, input.key(), input.kind).map_err(Error::invalid);
    let Some(live) = input.live else { return missing(input, manifest, record, answers) };
    let mut record = input.identified(record);
    if is_terminating(live) && !(input.item.removes_itself && input.is_applied()) {
        let is_drift = input.is_applied() || !input.options.writes();
        let sync = if is_drift { SyncState::Drifted } else { SyncState::Pending };
        return Ok(Decision::new(Action::Wait, record, Finding::new(sync, "it is being deleted")));
    }

    let must_record = must_record(input, live);
    let recalled = answers.recalled.as_ref().filter(|_| !must_record);
    if let Some(checked) = recalled.filter(|checked| input.finds_in_sync(checked)) {
        return Ok(in_sync(input, record, checked.clone()));
    }
    let mut manifest = manifest()?;
    restart::mark(&mut manifest, live, input.restart_due());
    let compared = Compared::new(&manifest, live, input.kind, input.options(), input.secrecy());
    if input.stance() == Stance::Owned {
        record.lent = compared.comparison.traces.lent(&record.lent);
    }
    let needs_no_check = (must_record && input.turn.gate != Some(Gate::FirstLook))
        || (compared.comparison.certainly_differs() && input.writes_at_once());
    let immutable = silently_immutable(input, &compared);
    let checked = match recalled {
        _ if immutable.is_some() => Some(Checked { doubt: immutable.clone(), ..compared.estimate() }),
        Some(checked) => Some(checked.clone()),
        None if needs_no_check => None,
        None => match compared.check(&answers.dry_runs)? {
            Check::DryRun(target) => return Ok(Decision::new(Action::DryRun(target), record, Finding::default())),
            Check::Done(checked) if input.finds_in_sync(&checked) => {
                return Ok(in_sync(input, record, checked));
            }
            Check::Done(checked) => Some(checked),
        },
    };
    let drift = checked.clone().unwrap_or_else(|| compared.estimate()).drift;
    let sync = if drift.is_empty() { SyncState::InSync } else { SyncState::Drifted };
    let mut decision = input.differs(record, (sync, "", drift), |record, finding| {
        let write = match immutable {
            Some(error) => replace(input, &compared, error, answers.refusals.first()),
            None => change(input, &compared, &answers.refusals),
        };
        Decision::attempt(record, finding, write)
    });
    decision.traces = Some(compared.comparison.traces.clone());
    decision.comparison = Some(compared.comparison);
    decision.manifest = Some(manifest);
    Ok(checked.into_iter().fold(decision, Decision::after))
}

/// The refusal that the server does not give. A manifest that an earlier release took as applied is left so.
fn silently_immutable(input: &ObjectInput, compared: &Compared) -> Option<Error> {
    let message = "the edit changes what is immutable: spec.clusterIP: a headless Service keeps clusterIP: None";
    (compared.comparison.drops_headless && !input.is_applied()).then(|| Error::new(Stall::Immutable, message))
}

/// Without its stamp and its record of an apply, the config could not tell later what is its own.
fn must_record(input: &ObjectInput, live: &Value) -> bool {
    let ObjectInput { options, claim, recall, .. } = input;
    let is_recorded = claim.origin().is_some_and(|origin| is_stamped(options.owner, live, origin))
        && has_applied_this_version(live, &options.manager)
        && !recall.owes_apply
        && !rolling::changes_data(input);
    input.may_write() && !options.is_plain && !is_recorded
}

fn in_sync(input: &ObjectInput, mut record: Record, checked: Checked) -> Decision {
    if record.origin.is_some() && checked.doubt.is_none() {
        record.applied = Some(input.mark().to_owned());
    }
    Decision::new(Action::InSync, record, Finding::new(SyncState::InSync, "")).after(checked)
}

fn missing(
    input: &ObjectInput,
    manifest: impl FnOnce() -> Result<Value, Error>,
    mut record: Record,
    answers: &Answers,
) -> Result<Decision, Error> {
    let options = input.options;
    if input.runs_again() {
        record.applied = None;
    } else if input.item.removes_itself && (input.is_applied() || !options.claims() || options.is_plain) {
        return Ok(expired(input, record));
    }
    let manifest = manifest()?;
    let create = match answers.refusals.first() {
        None => Ok((Write::Create(stamped(input, manifest.clone(), Origin::Created)), Verb::Created)),
        Some(refusal) => Err(explain(refusal, &manifest, input.kind, input.secrecy())),
    };
    let difference = (SyncState::Missing, "it does not exist", Arc::default());
    let decision = input.differs(record, difference, |record, finding| Decision::attempt(record, finding, create));
    Ok(Decision { manifest: Some(manifest), ..decision })
}

/// A Job that removes itself and is gone keeps its last verdict.
fn expired(input: &ObjectInput, mut record: Record) -> Decision {
    let seen = input.recall.last_seen.filter(|job| record.uid.as_deref() == Some(uid(job))).and_then(job_result);
    record.finished = seen.or(record.finished);
    let again = "edit it or request a reconcile to run it again";
    let failed = |message| Finding { readiness: Readiness::Failed, ..Finding::done(message) };
    let finding = match record.finished {
        Some(Readiness::Ready) => Finding::done("it completed, and its TTL removed it"),
        Some(_) => failed(format!("it failed, and its TTL removed it; {again}")),
        None if input.is_applied() => failed(format!("it is gone, and was not seen to finish; {again}")),
        None => Finding::done("it is gone, as its TTL allows"),
    };
    Decision::new(Action::InSync, record, finding)
}

pub(super) fn stamped(input: &ObjectInput, mut body: Value, origin: Origin) -> Value {
    let ObjectInput { options, item, .. } = input;
    if !options.is_plain || input.claim.origin().is_some() {
        options.owner.stamp(&mut body, origin);
        restart::stamp(item, options.owner, rolling::data_changed_at(input), &mut body);
        if item.is_secret() {
            annotate(&mut body, names::DIGEST, Some(item.salted_digest(options.owner)));
        }
    }
    body
}

/// The next attempt, after these refusals: an update, one with all of `managedFields` in its version, one without
/// what clashed, and a replacement if that is allowed.
fn change(input: &ObjectInput, compared: &Compared, refusals: &[Refusal]) -> Result<(Write, Verb), Error> {
    let explain = |refusal| explain(refusal, compared.manifest, compared.kind, compared.secrecy);
    let mut refusals = refusals.iter();
    let attempt = |comparison, realign| Ok(update(input, compared, comparison, realign));
    let Some(mut refusal) = refusals.next() else { return attempt(&compared.comparison, false) };
    let realign = blames_a_version(compared, refusal);
    if realign {
        let Some(second) = refusals.next() else { return attempt(&compared.comparison, true) };
        refusal = second;
    }
    if let Some(cleared) = compared.cleared(refusal) {
        let Some(second) = refusals.next() else { return Ok(update(input, compared, &cleared, realign)) };
        refusal = second;
    }
    let error = explain(refusal);
    if !error.is(Stall::Immutable) {
        return Err(error);
    }
    replace(input, compared, error, refusals.next())
}

/// Whether the server could not convert the object to another manager's version. Of a secret one, its words are withheld.
fn blames_a_version(compared: &Compared, Refusal { error, fields, .. }: &Refusal) -> bool {
    let says_so = match compared.secrecy {
        Secrecy::Public => error.message.contains("not declared in schema"),
        Secrecy::Secret => error.message.starts_with("the API server answered 500"),
    };
    says_so
        && fields.is_empty()
        && versions::are_mixed(compared.live)
        && first_violation(compared.manifest, compared.kind).is_none()
}

/// For a change to something immutable. `refusal` is that of the replacement.
fn replace(
    input: &ObjectInput,
    compared: &Compared,
    error: Error,
    refusal: Option<&Refusal>,
) -> Result<(Write, Verb), Error> {
    match (replacement_advice(input), refusal) {
        (Some(advice), _) => Err(Error { message: format!("{}. {advice}", error.message), ..error }),
        (None, Some(refusal)) => Err(explain(refusal, compared.manifest, compared.kind, compared.secrecy)),
        (None, None) => {
            let mut body = stamped(input, compared.manifest.clone(), Origin::Created);
            // A count that the manifest leaves to others outlasts the object.
            if let (Some(Value::Object(spec)), Some(count)) =
                (body.get_mut("spec"), compared.live["spec"]["replicas"].as_u64())
            {
                spec.entry("replicas").or_insert(count.into());
            }
            Ok((Write::Recreate(body), Verb::Recreated))
        }
    }
}

/// What it would take to have the object replaced, unless the manifest allows that already.
fn replacement_advice(input: &ObjectInput) -> Option<String> {
    let (of, directives) = (&input.key().of, input.item.directives);
    let recreate = format!("{}: \"true\"", names::RECREATE);
    if !of.is_protected() {
        return (!directives.recreate).then(|| {
            format!(
                "Undo the edit, or annotate its manifest with {recreate} to have the object deleted and created anew, \
                 which loses what it holds beyond its manifest and deletes what it owns"
            )
        });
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

fn update(input: &ObjectInput, compared: &Compared, comparison: &Comparison, realign: bool) -> (Write, Verb) {
    let Compared { live, kind, options, .. } = *compared;
    let body = stamped(input, comparison.body.clone(), input.origin().unwrap_or(Origin::Adopted));
    let takes_over =
        options.stance == Stance::Adopting || !has_applied(live, options.manager) || Owner::former_of(live).is_some();
    let patch = (comparison.needs_patch || takes_over || realign).then(|| {
        let mut target = comparison.target.clone();
        if takes_over && let Some(entries) = target.pointer_mut("/metadata/managedFields") {
            *entries = takeover::managed_fields(live, &body, kind, &options).into();
        }
        // A patch that meets an entry which can't be converted has the server forget them all.
        if kind.is_custom() && versions::are_mixed(live) {
            versions::align(&mut target, live, realign);
        }
        // The end of a handover is one step: no moment may find the object stamped for neither config.
        if let Some(origin) = input.origin().filter(|_| takes_over) {
            input.options.owner.stamp(&mut target, origin);
        }
        annotate(&mut target, names::FORMER_OWNER, None);
        target
    });
    let copies_live = takes_over || !options.ignore.paths.is_empty() || !options.ignore.managers.is_empty();
    let verb = if options.stance == Stance::Adopting { Verb::Adopted } else { Verb::Updated };
    (Write::Update { patch: patch.filter(|target| target != live), body, copies_live }, verb)
}
