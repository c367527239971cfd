//! Does what the plan says of one observed object: puts its questions to the server, makes its write, and has the
//! result judged.

use serde_json::Value;

use super::{
    backoff::BLIND_POLL,
    memory::{Notes, Remembered},
    world::{Objects, Target},
};
use crate::{
    api::Role,
    cluster::Kind,
    diff::Secrecy,
    model::{Cause, Deed, Outcome, Severity, Trouble, Verb, earlier, hash::hash, live::uid},
    plan::{
        Reply, Write,
        object::{Action, Answers, Checked, Decision, Situation, conclude, decide, is_tidying},
        ownership::Claim,
    },
};

/// Asks the plan until it has nothing more to ask or to try.
pub(super) async fn act<W: Objects>(
    world: &W,
    situation: &Situation<'_>,
    kind: &Kind,
    state: u64,
    notes: &mut Notes<W::Watch>,
) -> (Outcome, Option<Deed>) {
    let Situation { terms, live, .. } = *situation;
    let target = Target { kind, key: &situation.record.key, secrecy: situation.secrecy() };
    let inputs = hash((state, situation.comparison_rules(), kind.info.serial));
    let is_valid = |known: &&Remembered| known.inputs == inputs && known.until.is_none_or(|until| world.now() < until);
    let recalled = notes.checked.as_ref().filter(is_valid).filter(|_| !terms.forced).map(|known| known.checked.clone());
    let mut answers = Answers { recalled, ..Answers::default() };
    loop {
        let decision = decide(situation, &answers);
        if let Some(checked) = decision.checked.clone().filter(|_| answers.recalled.is_none()) {
            remember(world, notes, inputs, checked);
        }
        let refusal = match &decision.action {
            Action::DryRun(wanted) => match world.dry_run(terms, target, live.unwrap_or(&Value::Null), wanted).await {
                Err(refusal) if refusal.trouble.severity == Severity::Stale => refusal,
                answer => {
                    answers.dry_runs.push(answer);
                    continue;
                }
            },
            Action::Trial(wanted) => {
                answers.trial = Some(world.dry_run(terms, target, live.unwrap_or(&Value::Null), wanted).await);
                continue;
            }
            Action::Write(write, verb) => match world.write(terms, &notes.watch, target, live, write).await {
                Ok(reply) => return after_write(world, situation, kind, (&decision, verb), reply, notes).await,
                Err(refusal) => {
                    notes.owes_apply |=
                        matches!(write, Write::Update { patch: Some(_), .. }) && refusal.trouble.stall().is_none();
                    refusal
                }
            },
            _ => return (after_look(world, situation, kind, decision, notes).await, None),
        };
        if refusal.trouble.severity == Severity::Stale {
            return (Outcome::new(decision.record, decision.finding.failed(refusal.trouble)), None);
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
    situation: &Situation<'_>,
    kind: &Kind,
    Decision { action, record, finding, mut retry, .. }: Decision,
    notes: &mut Notes<W::Watch>,
) -> Outcome {
    if finding.doubt.as_ref().is_some_and(|doubt| doubt.stall().is_none()) {
        retry = earlier(retry, notes.checked.as_ref().and_then(|known| known.until));
    }
    let outcome = Outcome { record, finding, retry };
    match situation.live.filter(|_| matches!(action, Action::InSync | Action::Report)) {
        Some(live) if outcome.record.role != Some(Role::Absent) => {
            judged(world, situation, kind, live, outcome, notes).await
        }
        _ => outcome,
    }
}

async fn after_write<W: Objects>(
    world: &W,
    situation: &Situation<'_>,
    kind: &Kind,
    (decision, verb): (&Decision, &Verb),
    reply: Reply,
    notes: &mut Notes<W::Watch>,
) -> (Outcome, Option<Deed>) {
    let (outcome, deed) = conclude(situation, decision, verb, &reply);
    if deed.as_ref().is_some_and(|deed| deed.cause == Cause::Drift) {
        notes.contest.record(world.now());
    }
    notes.owes_apply = false;
    notes.deleted = situation.live.filter(|_| matches!(reply, Reply::Gone)).map(|live| uid(live).to_owned());
    let (Reply::Written(now, _), false) = (&reply, is_tidying(situation, verb)) else { return (outcome, deed) };
    // The reply is in sync by definition, which spares the next pass its dry run.
    let claim = outcome.record.origin.map_or(Claim::Nobody, Claim::Ours);
    let next = Situation { live: Some(now), record: &outcome.record, claim: &claim, ..*situation };
    let inputs = hash((situation.item.state_beside(Some(now)), next.comparison_rules(), kind.info.serial));
    remember(world, notes, inputs, Checked::default());
    (judged(world, situation, kind, now, outcome, notes).await, deed)
}

async fn judged<W: Objects>(
    world: &W,
    situation: &Situation<'_>,
    kind: &Kind,
    live: &Value,
    mut outcome: Outcome,
    notes: &mut Notes<W::Watch>,
) -> Outcome {
    let verdict = match situation.desired.rule(&outcome.record.key) {
        Ok(rule) => world.judge(&mut notes.watch, kind, (situation, &outcome.record), live, rule).await,
        Err(error) => Err(Trouble::invalid(error)),
    };
    match verdict {
        Ok((verdict, retry)) => {
            (outcome.finding.readiness, outcome.finding.progress) = (verdict.state, verdict.progress);
            let is_secret = situation.secrecy() == Secrecy::Secret;
            outcome.finding.note(if is_secret { &verdict.discreet } else { &verdict.message });
            Outcome { retry: earlier(outcome.retry, retry), ..outcome }
        }
        Err(trouble) => Outcome { finding: outcome.finding.failed(trouble), ..outcome },
    }
}
