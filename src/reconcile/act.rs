//! Does what the plan says of one observed object: puts its questions to the server, makes its write, and has the
//! result judged.

use desiredconfig_core::{
    api::Role,
    compare::Secrecy,
    model::{AppliedChange, Cause, Error, Outcome, Severity, Verb, earlier, hash::hash, live::uid},
    plan::{
        Reply, Write,
        object::{Action, Answers, Checked, Decision, ObjectInput, conclude, decide, is_tidying},
        ownership::Claim,
    },
};
use serde_json::Value;

use super::{
    backoff::BLIND_POLL,
    memory::{Notes, Remembered},
    world::{Objects, Target},
};
use crate::cluster::Kind;

/// Asks the plan until it has nothing more to ask or to try.
pub(super) async fn act<W: Objects>(
    world: &W,
    input: &ObjectInput<'_>,
    kind: &Kind,
    state: u64,
    notes: &mut Notes<W::Watch>,
) -> (Outcome, Option<AppliedChange>) {
    let ObjectInput { options, live, .. } = *input;
    let target = Target { kind, key: &input.record.key, secrecy: input.secrecy() };
    let inputs = hash((state, input.comparison_rules(), kind.info.serial));
    let is_valid = |known: &&Remembered| known.inputs == inputs && known.until.is_none_or(|until| world.now() < until);
    let recalled =
        notes.checked.as_ref().filter(is_valid).filter(|_| !options.forced).map(|known| known.checked.clone());
    let mut answers = Answers { recalled, ..Answers::default() };
    loop {
        let decision = decide(input, &answers);
        if let Some(checked) = decision.checked.clone().filter(|_| answers.recalled.is_none()) {
            remember(world, notes, inputs, checked);
        }
        let refusal = match &decision.action {
            Action::DryRun(wanted) => {
                match world.dry_run(options, target, live.unwrap_or(&Value::Null), wanted).await {
                    Err(refusal) if refusal.error.severity == Severity::Stale => refusal,
                    answer => {
                        answers.dry_runs.push(answer);
                        continue;
                    }
                }
            }
            Action::Trial(wanted) => {
                answers.trial = Some(world.dry_run(options, target, live.unwrap_or(&Value::Null), wanted).await);
                continue;
            }
            Action::Write(write, verb) => match world.write(options, &notes.watch, target, live, write).await {
                Ok(reply) => return after_write(world, input, kind, (&decision, verb), reply, notes).await,
                Err(refusal) => {
                    notes.owes_apply |=
                        matches!(write, Write::Update { patch: Some(_), .. }) && refusal.error.stall().is_none();
                    refusal
                }
            },
            _ => return (after_look(world, input, kind, decision, notes).await, None),
        };
        if refusal.error.severity == Severity::Stale {
            return (Outcome::new(decision.record, decision.finding.failed(refusal.error)), None);
        }
        answers.refusals.push(refusal);
    }
}

fn remember<W: Objects>(world: &W, notes: &mut Notes<W::Watch>, inputs: u64, checked: Checked) {
    let until = checked.doubt.as_ref().map(|doubt| match doubt.stall() {
        Some(_) => world.now() + BLIND_POLL * 20,
        None => notes.backoff.fail(world.now(), BLIND_POLL),
    });
    notes.checked = Some(Remembered { inputs, checked, until });
}

async fn after_look<W: Objects>(
    world: &W,
    input: &ObjectInput<'_>,
    kind: &Kind,
    Decision { action, record, finding, mut retry, .. }: Decision,
    notes: &mut Notes<W::Watch>,
) -> Outcome {
    if finding.doubt.as_ref().is_some_and(|doubt| doubt.stall().is_none()) {
        retry = earlier(retry, notes.checked.as_ref().and_then(|known| known.until));
    }
    let outcome = Outcome { record, finding, retry };
    match input.live.filter(|_| matches!(action, Action::InSync | Action::Report)) {
        Some(live) if outcome.record.role != Some(Role::Absent) => {
            judged(world, input, kind, live, outcome, notes).await
        }
        _ => outcome,
    }
}

async fn after_write<W: Objects>(
    world: &W,
    input: &ObjectInput<'_>,
    kind: &Kind,
    (decision, verb): (&Decision, &Verb),
    reply: Reply,
    notes: &mut Notes<W::Watch>,
) -> (Outcome, Option<AppliedChange>) {
    let (outcome, applied_change) = conclude(input, decision, verb, &reply);
    if applied_change.as_ref().is_some_and(|applied_change| applied_change.cause == Cause::Drift) {
        notes.contest.record(world.now());
    }
    notes.owes_apply = false;
    notes.deleted = input.live.filter(|_| matches!(reply, Reply::Gone)).map(|live| uid(live).to_owned());
    let (Reply::Written(now, _), false) = (&reply, is_tidying(input, verb)) else { return (outcome, applied_change) };
    // The reply is in sync by definition, which spares the next pass its dry run.
    let claim = outcome.record.origin.map_or(Claim::Nobody, Claim::Ours);
    let next = ObjectInput { live: Some(now), record: &outcome.record, claim: &claim, ..*input };
    let inputs = hash((input.item.state_beside(Some(now)), next.comparison_rules(), kind.info.serial));
    remember(world, notes, inputs, Checked::default());
    (judged(world, input, kind, now, outcome, notes).await, applied_change)
}

async fn judged<W: Objects>(
    world: &W,
    input: &ObjectInput<'_>,
    kind: &Kind,
    live: &Value,
    mut outcome: Outcome,
    notes: &mut Notes<W::Watch>,
) -> Outcome {
    let verdict = match input.desired.rule(&outcome.record.key) {
        Ok(rule) => world.judge(&mut notes.watch, kind, (input, &outcome.record), live, rule).await,
        Err(error) => Err(Error::invalid(error)),
    };
    match verdict {
        Ok((verdict, retry)) => {
            (outcome.finding.readiness, outcome.finding.progress) = (verdict.state, verdict.progress);
            let is_secret = input.secrecy() == Secrecy::Secret;
            outcome.finding.note(if is_secret { &verdict.redacted } else { &verdict.message });
            Outcome { retry: earlier(outcome.retry, retry), ..outcome }
        }
        Err(error) => Outcome { finding: outcome.finding.failed(error), ..outcome },
    }
}
