//! Finds out what a change would do, with reads and dry runs alone.

use std::time::Duration;

use super::Recalled;
use crate::{
    api::{Entry, Rules},
    compare::Secrecy,
    model::{Error, Finding, ObjectKey, Record, Stall},
    pass::{
        backoff::UNWATCHED_POLL,
        context::Pass,
        memory::{ApprovalMemory, KnownEffects, ObjectCache},
        object::{ObjectJob, sync_object},
        ports::{Cluster, Ports, Target, VersionMatch},
        resolve::{observe_claim, resolve},
    },
    plan::{
        Desired, ReconcileOptions, namespace,
        object::Sequencing,
        revision::{
            effects::{Change, Effect, Effects, Novelty, of_compared},
            whole_change_digest,
        },
        waves::Gate,
    },
};

/// How long the result of a trial is used while the change waits. A later pass, as at a window's opening, makes another.
const RESULT_LIFETIME: Duration = Duration::from_secs(600);

pub(in crate::pass) async fn try_change<P: Ports>(
    pass: Pass<'_, P>,
    desired: &Desired,
    novelty: Novelty,
    recalled: &Recalled,
    memory: &mut ApprovalMemory,
) -> Effects {
    let Pass { ports, options, previous, .. } = pass;
    let rules = &Rules::of(options.spec);
    let change_digest = whole_change_digest(&desired.identity, rules);
    if let Some(known) = &memory.review().effects
        && known.change_digest == change_digest
        && ports.now() < known.valid_until
        && !options.forced
    {
        return known.effects.clone();
    }
    let change = Change {
        desired,
        rules,
        novelty,
        approved: recalled.content.as_ref().map(|content| &content.desired),
        approved_rules: recalled.approved.as_ref().map_or(rules, |approved| &approved.rules),
        inventory: &previous.resources,
        is_first: previous.history.is_empty(),
        is_rolled_back: previous.rollback.is_some(),
    };
    // A requested reconcile must not run a Job again on the way.
    let options = &ReconcileOptions { forced: false, rerun: None, ..options.clone() };
    let mut is_unsure = false;
    let effects = find_effects(Pass { options, ..pass }, &change, &mut is_unsure).await;
    let valid_until = ports.now() + if is_unsure { UNWATCHED_POLL } else { RESULT_LIFETIME };
    memory.review().effects = Some(KnownEffects { change_digest, effects: effects.clone(), valid_until, is_unsure });
    effects
}

async fn find_effects<P: Ports>(pass: Pass<'_, P>, change: &Change<'_>, is_unsure: &mut bool) -> Effects {
    let Pass { ports, options, config, .. } = pass;
    let desired = change.desired;
    let resolved = resolve(pass, desired).await;
    let mut effects = change.evident_effects(&resolved.objects);
    for entry in change.dropped(&resolved.objects) {
        let effect = try_dropping(pass, change, entry).await;
        *is_unsure |= effect.is_err();
        effects.add(effect.unwrap_or(if entry.role.is_none() { Effect::Delete } else { Effect::Write }));
    }

    // The caches last to the end, so that the watch on a kind does not start anew for each object.
    let mut caches = Vec::new();
    for (object, effect) in change.touched(&resolved.objects) {
        if let Some(effect) = effect {
            effects.add(effect);
        } else if let Some(kind) = resolved.kind(object.desired)
            && (!effects.writes || object.desired.directives.recreate)
        {
            let turn = Sequencing { gate: Some(Gate::Trial), ..Sequencing::default() };
            let mut cache = ObjectCache::new(ports.cluster().new_watch());
            sync_object(ports, ObjectJob { options, desired, object, kind, turn, newer_record: None }, &mut cache)
                .await;
            let finding = cache.outcome().map_or_else(Finding::default, |outcome| outcome.finding.clone());
            let severity = finding.severity.or(finding.confirmation_error.as_ref().map(|error| error.severity));
            *is_unsure |= severity.is_some_and(|severity| !severity.is_stalling());
            effects.add(of_compared(object.desired, &finding));
            caches.push(cache);
        }
    }

    if let Some(key) = namespace::to_create(options.spec, &config.id().namespace)
        && change.creates_namespace()
        && !effects.writes
    {
        effects.writes = !read(ports.cluster(), "v1", &key).await.is_ok_and(|live| live.is_some());
    }
    effects
}

async fn try_dropping<P: Ports>(pass: Pass<'_, P>, change: &Change<'_>, entry: &Entry) -> Result<Effect, Error> {
    let record = Record::from(entry);
    let Some(live) = read(pass.ports.cluster(), &record.api_version, &record.key).await? else {
        return Ok(Effect::Nothing);
    };
    let claim = observe_claim(pass.ports.other_configs(), pass.options.owner, &record, &live).await;
    Ok(change.of_dropped(&record, &live, &claim))
}

async fn read(cluster: &impl Cluster, api_version: &str, key: &ObjectKey) -> Result<Option<serde_json::Value>, Error> {
    match cluster.kind(api_version, &key.of, VersionMatch::Any).await {
        Ok(kind) => cluster.get(Target { kind: &kind, key, secrecy: Secrecy::Secret }).await,
        Err(error) if error.is(Stall::UnknownKind) => Ok(None),
        Err(error) => Err(error),
    }
}
