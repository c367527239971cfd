//! The decision for an object in `spec.resources`: create it, adopt it, correct it, or find it in sync.

use serde_json::Value;

use super::{
    check::{CheckStep, Compared, explain_refusal},
    decision::{DriftCheck, ObjectAction, ObjectDecision, ServerAnswers},
    difference::{write_or_report, writes_at_once},
    input::ObjectInput,
    rolling,
};
use crate::{
    api::{Json, Origin, PruneOverride, Readiness, SyncState, names},
    compare::{
        Comparison, ObjectRelation, first_violation,
        owners::{has_applied, has_applied_this_version},
        takeover,
        versions::{self, AlignScope},
    },
    model::{
        Blame, Error, Finding, Owner, Record, Refusal, Stall, Verb,
        live::{annotate, is_terminating, job_result, uid},
    },
    plan::{
        desired_object::finish_manifest,
        ownership::{is_stamped, is_taken_over},
        restart,
        waves::Gate,
        write::Write,
    },
};

pub(super) fn decide(
    input: &ObjectInput,
    json: &Json,
    record: Record,
    answers: &ServerAnswers,
) -> Result<ObjectDecision, Error> {
    let Some(live) = input.live else { return decide_missing(input, json, record, answers) };
    let mut record = input.with_live_facts(record);
    // The deletion of a Job with a TTL is not drift.
    if is_terminating(live) && !(input.object.removes_itself && input.is_applied()) {
        let is_drift = input.is_applied() || !input.options.writes();
        let sync = if is_drift { SyncState::Drifted } else { SyncState::Pending };
        return Ok(ObjectDecision::new(ObjectAction::Wait, record, Finding::new(sync, "it is being deleted")));
    }

    if let Some(mark) = input.requested_rerun()
        && input.key().of.is("batch", "Job")
        && input.is_applied()
        && job_result(live).is_some()
    {
        return rerun_job(input, json, Record { rerun_for: Some(mark), ..record }, answers);
    }

    let must_apply = must_apply_to_record_ownership(input, live);
    let cached_check = if must_apply { None } else { answers.cached_check.as_ref() };
    if let Some(check) = cached_check
        && input.is_in_sync(check)
    {
        return Ok(in_sync(input, record, check.clone()));
    }
    let mut manifest = parse_manifest(input, json)?;
    restart::annotate_pod_template(&mut manifest, live, input.restart_due());
    let compared = Compared::new(input, &manifest, live);
    if input.relationship() == ObjectRelation::Owned {
        record.lent = compared.comparison.write_back.respelled_fields(&record.lent);
    }

    let immutable_error = unreported_immutable_change(input, &compared);
    let only_compares = matches!(input.sequencing.gate, Some(Gate::FirstComparison | Gate::Trial));
    let writes_without_check =
        (must_apply && !only_compares) || (compared.comparison.certainly_differs() && writes_at_once(input));
    let check = if immutable_error.is_some() {
        Some(DriftCheck { confirmation_error: immutable_error.clone(), ..compared.estimate() })
    } else if let Some(check) = cached_check {
        Some(check.clone())
    } else if writes_without_check {
        None
    } else {
        match compared.check(&answers.dry_runs)? {
            CheckStep::DryRun(target) => {
                return Ok(ObjectDecision::new(ObjectAction::DryRun(target), record, Finding::default()));
            }
            CheckStep::Done(check) if input.is_in_sync(&check) => return Ok(in_sync(input, record, check)),
            CheckStep::Done(check) => Some(check),
        }
    };

    let drift = match &check {
        Some(check) => check.drift.clone(),
        None => compared.estimate().drift,
    };
    let sync = if drift.is_empty() { SyncState::InSync } else { SyncState::Drifted };
    let finding = Finding { drift, ..Finding::new(sync, "") };
    let mut decision = write_or_report(input, record, finding, || match immutable_error {
        Some(error) => recreate(input, &compared, error, answers.refusals.first()),
        None => next_write(input, &compared, &answers.refusals),
    });
    decision.traces = Some(compared.comparison.write_back.clone());
    decision.comparison = Some(compared.comparison);
    decision.manifest = Some(manifest);
    Ok(match check {
        Some(check) => decision.with_drift_check(check),
        None => decision,
    })
}

/// Replaces a Job that has ended. It counts as not applied meanwhile, so that it is created even if the old one takes
/// until a later pass to go.
fn rerun_job(
    input: &ObjectInput,
    json: &Json,
    record: Record,
    answers: &ServerAnswers,
) -> Result<ObjectDecision, Error> {
    let manifest = parse_manifest(input, json)?;
    if let Some(refusal) = answers.refusals.first() {
        return Err(explain_refusal(refusal, &manifest, input.schema, input.secrecy()));
    }
    let write = Write::Recreate(with_owner_annotations(input, manifest.clone(), Origin::Created));
    let action = ObjectAction::Write(write, Verb::Recreated);
    let decision = ObjectDecision::new(action, Record { applied: None, ..record }, Finding::pending(""));
    Ok(ObjectDecision { manifest: Some(manifest), ..decision })
}

fn parse_manifest(input: &ObjectInput, json: &Json) -> Result<Value, Error> {
    finish_manifest(json, input.key(), input.schema).map_err(Error::invalid)
}

/// Returns the error for an edit that drops `clusterIP: None`, which the server accepts and ignores. A manifest that an
/// earlier release recorded as applied is left as it is.
fn unreported_immutable_change(input: &ObjectInput, compared: &Compared) -> Option<Error> {
    let message = "the edit changes what is immutable: spec.clusterIP: a headless Service keeps clusterIP: None";
    (compared.comparison.drops_headless && !input.is_applied()).then(|| Error::new(Stall::Immutable, message))
}

/// Returns whether the manifest must be applied even if no field differs. Without its annotations and its entry in
/// `managedFields`, the config could not tell later what it owns.
fn must_apply_to_record_ownership(input: &ObjectInput, live: &Value) -> bool {
    let options = input.options;
    let is_recorded = input.claim.origin().is_some_and(|origin| is_stamped(options.owner, live, origin))
        && has_applied_this_version(live, &options.manager)
        && !input.cached.has_unfinished_update
        && !input.succeeds_a_hook()
        && !rolling::changes_data(input);
    input.may_write() && !options.is_plain && !is_recorded
}

fn in_sync(input: &ObjectInput, mut record: Record, check: DriftCheck) -> ObjectDecision {
    if record.origin.is_some() && check.confirmation_error.is_none() {
        record.applied = Some(input.manifest_digest().to_owned());
    }
    ObjectDecision::new(ObjectAction::InSync, record, Finding::new(SyncState::InSync, "")).with_drift_check(check)
}

fn decide_missing(
    input: &ObjectInput,
    json: &Json,
    mut record: Record,
    answers: &ServerAnswers,
) -> Result<ObjectDecision, Error> {
    let options = input.options;
    if let Some(mark) = input.requested_rerun() {
        record.rerun_for = Some(mark);
    }
    if input.reruns_job() {
        record.applied = None;
    } else if input.object.removes_itself && (input.is_applied() || !options.claims() || options.is_plain) {
        return Ok(decide_expired_job(input, record));
    }
    let manifest = parse_manifest(input, json)?;
    let finding = Finding::new(SyncState::Missing, "it does not exist");
    let decision = write_or_report(input, record, finding, || match answers.refusals.first() {
        None => Ok((Write::Create(with_owner_annotations(input, manifest.clone(), Origin::Created)), Verb::Created)),
        Some(refusal) => Err(explain_refusal(refusal, &manifest, input.schema, input.secrecy())),
    });
    Ok(ObjectDecision { manifest: Some(manifest), ..decision })
}

/// A Job that its TTL has removed keeps its last result.
fn decide_expired_job(input: &ObjectInput, mut record: Record) -> ObjectDecision {
    if let Some(job) = input.cached.last_seen
        && record.uid.as_deref() == Some(uid(job))
        && let Some(result) = job_result(job)
    {
        record.finished = Some(result);
    }
    let (config, name) = (&input.options.owner.id, &record.key.name);
    let advice =
        format!("`desiredconfig reconcile {} -n {} --rerun Job/{name}` runs it again", config.name, config.namespace);
    let failed = |message| Finding { readiness: Readiness::Failed, ..Finding::done(message) };
    let finding = match record.finished {
        Some(Readiness::Ready) => Finding::done("it completed, and its TTL removed it"),
        Some(_) => failed(format!("it failed, and its TTL removed it; {advice}")),
        None if input.is_applied() => failed(format!("it is gone, and was not seen to finish; {advice}")),
        None => Finding::done("it is gone, as its TTL allows"),
    };
    ObjectDecision::new(ObjectAction::InSync, record, finding)
}

/// Returns the body with the annotations that the config keeps on its objects.
pub(super) fn with_owner_annotations(input: &ObjectInput, mut body: Value, origin: Origin) -> Value {
    let owner = input.options.owner;
    if input.options.is_plain && input.claim.origin().is_none() {
        return body;
    }
    owner.stamp(&mut body, origin);
    restart::annotate_settings(input.object, owner, rolling::data_changed_at(input, None), &mut body);
    if input.object.is_secret() {
        input.object.secret_fields.stamp(&mut body, input.object.salted_digest(owner));
    }
    body
}

/// Returns the next write after these refusals. Each attempt is made only if the refusal before it calls for it:
///
/// 1. An update.
/// 2. An update that moves all entries of `managedFields` to the manifest's API version.
/// 3. An update without the undeclared fields that clash with the rejected ones.
/// 4. A delete and a create, if the change is to an immutable field and the manifest allows that.
fn next_write(input: &ObjectInput, compared: &Compared, refusals: &[Refusal]) -> Result<(Write, Verb), Error> {
    let mut refusals = refusals.iter();
    let mut align_scope = AlignScope::MatchingEntries;
    let Some(mut refusal) = refusals.next() else {
        return Ok(update(input, compared, &compared.comparison, align_scope));
    };
    if blames_a_version(compared, refusal) {
        align_scope = AlignScope::AllEntries;
        match refusals.next() {
            None => return Ok(update(input, compared, &compared.comparison, align_scope)),
            Some(next) => refusal = next,
        }
    }
    if let Some(comparison) = compared.without_clashing_fields(refusal) {
        match refusals.next() {
            None => return Ok(update(input, compared, &comparison, align_scope)),
            Some(next) => refusal = next,
        }
    }
    let error = compared.error_for(refusal);
    if !error.is(Stall::Immutable) {
        return Err(error);
    }
    recreate(input, compared, error, refusals.next())
}

/// Returns whether the server could not convert the object to another field manager's API version.
fn blames_a_version(compared: &Compared, Refusal { blame, fields, .. }: &Refusal) -> bool {
    *blame == Blame::Schema
        && fields.is_empty()
        && versions::are_mixed(compared.live)
        && first_violation(compared.manifest, compared.schema).is_none()
}

/// Returns the write that deletes the object and creates it again, if the manifest allows that. `refusal` is the
/// server's answer to that write, if it has been tried.
fn recreate(
    input: &ObjectInput,
    compared: &Compared,
    immutable_error: Error,
    refusal: Option<&Refusal>,
) -> Result<(Write, Verb), Error> {
    if let Some(advice) = advice_if_recreate_is_forbidden(input) {
        return Err(Error { message: format!("{}. {advice}", immutable_error.message), ..immutable_error });
    }
    if let Some(refusal) = refusal {
        return Err(compared.error_for(refusal));
    }
    let mut body = with_owner_annotations(input, compared.manifest.clone(), Origin::Created);
    // If the manifest leaves the number of replicas to others, the new object keeps the live number.
    if let Some(replicas) = compared.live["spec"]["replicas"].as_u64()
        && let Some(Value::Object(spec)) = body.get_mut("spec")
    {
        spec.entry("replicas").or_insert(replicas.into());
    }
    Ok((Write::Recreate(body), Verb::Recreated))
}

/// Returns what the user must do to have the object recreated, or `None` if the manifest allows that already.
fn advice_if_recreate_is_forbidden(input: &ObjectInput) -> Option<String> {
    let group_kind = &input.key().of;
    let directives = input.object.directives;
    let holds_data = group_kind.is_protected();
    if (directives.recreate || input.succeeds_a_hook())
        && (!holds_data || directives.prune == Some(PruneOverride::Delete))
    {
        return None;
    }
    let recreate = format!("{}: \"true\"", names::RECREATE);
    Some(if holds_data {
        format!(
            "Undo the edit. Replacing a {} loses the data that it holds, and is done only if its manifest has both \
             {recreate} and {}: delete",
            group_kind.kind,
            names::PRUNE
        )
    } else {
        format!(
            "Undo the edit, or annotate its manifest with {recreate} to have the object deleted and created anew, \
             which loses what it holds beyond its manifest and deletes what it owns"
        )
    })
}

/// Returns the mark of an object that was taken over from Helm, Flux or Argo CD, or is about to be.
fn taken_over_mark(input: &ObjectInput, live: &Value) -> Option<String> {
    let is_marked = match input.origin() {
        Some(_) => is_taken_over(live),
        None => input.options.spec.take_over && (is_taken_over(live) || takeover::is_managed_by_deploy_tool(live)),
    };
    is_marked.then(|| "true".to_owned())
}

/// Returns the body of an update, with the annotations that depend on the live object.
fn update_body(input: &ObjectInput, live: &Value, comparison: &Comparison) -> Value {
    let origin = input.origin().unwrap_or(Origin::Adopted);
    let mut body = with_owner_annotations(input, comparison.apply_body.clone(), origin);
    if let Some(changed_at) = rolling::data_changed_at(input, Some(&comparison.target))
        && Owner::of(&body).is_some()
    {
        annotate(&mut body, names::DATA_CHANGED_AT, Some(changed_at));
    }
    if let Some(mark) = taken_over_mark(input, live) {
        annotate(&mut body, names::TAKEN_OVER, Some(mark));
    }
    body
}

/// Returns a server-side apply, with an ordinary patch before it if the apply alone would not reach the target.
fn update(input: &ObjectInput, compared: &Compared, comparison: &Comparison, align_scope: AlignScope) -> (Write, Verb) {
    let Compared { live, schema, options, .. } = *compared;
    let body = update_body(input, live, comparison);
    let is_adoption = options.relation == ObjectRelation::Adopting;
    let takes_over = is_adoption || !has_applied(live, options.manager) || Owner::former_of(live).is_some();
    let mut patch = None;
    if comparison.needs_patch || takes_over || align_scope == AlignScope::AllEntries {
        let mut target = comparison.target.clone();
        if takes_over && let Some(entries) = target.pointer_mut("/metadata/managedFields") {
            *entries = takeover::managed_fields(live, &body, schema, &options).into();
        }
        // If a patch meets one entry of `managedFields` that cannot be converted, the server drops them all.
        if schema.is_custom() && versions::are_mixed(live) {
            versions::align(&mut target, live, align_scope);
        }
        // A handover ends in one write, so that the object is never annotated for neither config.
        if takes_over && let Some(origin) = input.origin() {
            input.options.owner.stamp(&mut target, origin);
        }
        annotate(&mut target, names::FORMER_OWNER, None);
        // This patch erases the traces of the earlier tool, and the apply may never follow.
        if is_adoption {
            annotate(&mut target, names::TAKEN_OVER, taken_over_mark(input, live));
        }
        if target != *live {
            patch = Some(target);
        }
    }
    let has_live_values = takes_over || !options.ignore.paths.is_empty() || !options.ignore.managers.is_empty();
    let verb = if is_adoption { Verb::Adopted } else { Verb::Updated };
    (Write::Update { patch, body, has_live_values }, verb)
}
