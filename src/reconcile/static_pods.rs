//! A config's static pods in a pass: read the board, the nodes and the mirror pods, and post what the plan says.

use std::{collections::HashMap, time::Duration};

use desiredconfig_core::{
    api::{StaticPod, Status},
    compare::Secrecy,
    model::{Config, Error, Findings, GroupKind, ObjectKey, Severity, Stall},
    plan::{
        Desired, ReconcileOptions,
        ownership::Peer,
        static_pods::{self as plan, Authority, Board, Decision, Recall, Scene, unchecked},
        waves::Gate,
    },
};
use serde_json::Value;

use super::{
    backoff::{BLIND_POLL, Backoff},
    memory::{Memory, StaticPods},
    survey::{ATTEMPTS, Pass},
    world::{Objects, Peers, Target, Watch},
};

/// How often to look at a change that is under way, if no watch would tell of it.
const BUSY_POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
struct Task<'a> {
    options: &'a ReconcileOptions<'a>,
    config: &'a Config,
    previous: &'a Status,
    /// `None` for a config that is being deleted.
    desired: Option<&'a Desired>,
    gate: Option<Gate>,
}

pub(super) async fn converge<W: Objects + Peers>(
    world: &mut W,
    Pass { options, config, desired, previous, .. }: Pass<'_>,
    gate: Option<Gate>,
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) {
    // An entry that is mistyped must not pass for one that has gone.
    if plan::faults(&options.spec.static_pods).next().is_some() {
        return findings.outcomes.extend(unchecked(previous));
    }
    let gate = gate.or_else(|| world.is_superseded().then_some(Gate::Superseded));
    run(world, Task { options, config, previous, desired: Some(desired), gate }, memory, findings).await;
}

pub(super) async fn undo<W: Objects + Peers>(
    world: &mut W,
    (options, config, previous): (&ReconcileOptions<'_>, &Config, &Status),
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) {
    run(world, Task { options, config, previous, desired: None, gate: None }, memory, findings).await;
}

async fn run<W: Objects + Peers>(
    world: &mut W,
    task: Task<'_>,
    memory: &mut Memory<W::Watch>,
    findings: &mut Findings,
) {
    if task.options.spec.static_pods.is_empty() && unchecked(task.previous).next().is_none() {
        if memory.static_pods.take().is_some() {
            let _ = world.select(&[], false).await;
        }
        return;
    }
    let new = || StaticPods { watches: HashMap::new(), recall: Recall::default(), backoff: Backoff::default() };
    let memory = memory.static_pods.get_or_insert_with(|| Box::new(new()));
    if task.options.forced || task.previous.observed_generation != task.config.generation {
        memory.recall.objections.clear();
    }
    // Boxed, so that it does not add to the size of every other config's pass.
    match Box::pin(settle(world, task, memory)).await {
        Ok(found) => {
            memory.backoff.reset();
            findings.outcomes.extend(found.outcomes);
            findings.problems.extend(found.problems);
            findings.waiting.extend(found.waiting);
            findings.applied_changes.extend(found.applied_changes);
            findings.retry_by(found.retry);
        }
        // What it may not even read, and has never written, does not hold up its deletion.
        Err(error)
            if task.desired.is_none()
                && error.is(Stall::Forbidden)
                && unchecked(task.previous).all(|it| it.record.applied.is_none()) => {}
        Err(error) if task.desired.is_none() && error.stall().is_some() && plan::orphans(task.options, task.config) => {
        }
        Err(Error { severity, message }) => {
            findings
                .problems
                .extend((world.authority() == Authority::Account && task.options.claims()).then(plan::refusal));
            findings.retry_by(Some(memory.backoff.fail(world.now(), severity.longest_delay())));
            findings.problems.push(Error::new(severity, format!("staticPods: {message}")));
            findings.outcomes.extend(unchecked(task.previous));
        }
    }
}

/// The cache is good enough to report from. What is posted is decided on reads from the server.
async fn settle<W: Objects + Peers>(
    world: &mut W,
    task: Task<'_>,
    memory: &mut StaticPods<W::Watch>,
) -> Result<Findings, Error> {
    for attempt in 0..=ATTEMPTS {
        let mut reader =
            Reader { former: std::mem::take(&mut memory.watches), memory, fresh: task.options.forced || attempt > 0 };
        let looked = look(world, task, &mut reader).await;
        // After an error, those that it did not come to are still needed.
        if looked.is_err() {
            reader.memory.watches.extend(reader.former);
        }
        match looked {
            Ok(Some(findings)) => return Ok(findings),
            Err(error) if error.severity != Severity::Stale => return Err(error),
            Ok(None) | Err(_) => {}
        }
    }
    Err(Error::new(Severity::Transient, format!("{} keeps changing", Board::key())))
}

struct Reader<'a, W> {
    memory: &'a mut StaticPods<W>,
    /// The last look's watches. Those that this one does not use end with it.
    former: HashMap<ObjectKey, W>,
    fresh: bool,
}

impl<W: Watch> Reader<'_, W> {
    async fn read(&mut self, world: &impl Objects<Watch = W>, key: &ObjectKey) -> Result<Option<Value>, Error> {
        let kind = &world.kind("v1", &key.of, false).await?;
        let watch = self.memory.watches.entry(key.clone());
        let watch = watch.or_insert_with(|| self.former.remove(key).unwrap_or_else(|| world.watch()));
        world.read(watch, Target { kind, key, secrecy: Secrecy::Public }, self.fresh).await
    }
}

/// Gives nothing if there is something to post, and the reads were not fresh.
async fn look<W: Objects + Peers>(
    world: &mut W,
    Task { options, config, previous, desired, gate }: Task<'_>,
    reader: &mut Reader<'_, W::Watch>,
) -> Result<Option<Findings>, Error> {
    let (authority, id) = (world.authority(), &config.id().to_string());
    let listed: &[StaticPod] = if desired.is_some() { &options.spec.static_pods } else { &[] };
    // Before the pods: a post on this version then proves that no node began after they were read.
    let mut live = None;
    if authority != Authority::Account && (options.claims() || config.has_finalizer()) {
        live = match reader.read(&*world, &Board::key()).await {
            Err(error) if authority == Authority::Preview && error.is(Stall::Forbidden) => None,
            read => read?,
        };
    }
    let board = live.as_ref().map(Board::read).transpose().map_err(|why| Error::new(Stall::ObjectFailed, why))?;
    let known = board.clone().unwrap_or_default();

    let (selected, is_blind) = world.select(&plan::selectors(id, listed, &known), reader.fresh).await?;
    let mut sites = plan::sites(id, listed, &known, &selected);
    for site in &mut sites {
        let key = site.place.mirror();
        site.mirror = reader.read(&*world, &key).await?.filter(|pod| plan::is_mirror(pod, &site.place.node));
        site.ignore = desired.map(|it| it.ignore(&key)).transpose().map_err(Error::invalid)?.unwrap_or_default();
    }
    let (mut gone_nodes, mut gone_configs) = (Vec::new(), Vec::new());
    let unpicked = sites.iter().filter(|site| !site.is_picked).map(|site| &site.place);
    let unpicked: Vec<_> = unpicked.chain(known.order.as_ref().map(|order| &order.place)).collect();
    for place in unpicked {
        if reader.read(&*world, &ObjectKey::new("v1", "Node", "", &place.node)).await?.is_none() {
            gone_nodes.push(place.node.clone());
        }
    }
    for place in known.notes.iter().map(|note| &note.place) {
        if place.config != *id && matches!(world.peer(&place.config_id(), &place.mirror()).await, Peer::Gone) {
            gone_configs.push(place.config.clone());
        }
    }

    let kind = world.kind("v1", &GroupKind::new("v1", "Pod"), false).await?;
    let (kind, board, now) = (&kind.info.schema, board.as_ref(), world.now());
    let (sites, gone_nodes, gone_configs) = (&sites[..], &gone_nodes[..], &gone_configs[..]);
    let gate = gate.map(|gate| gate.to_string());
    let gate = gate.as_deref();
    let scene =
        &Scene { options, config, previous, authority, gate, board, sites, gone_nodes, gone_configs, kind, now };
    let recall = &mut reader.memory.recall;
    let (post, mut findings) = loop {
        match plan::decide(scene, listed, recall) {
            Decision::Done { post, findings } => break (post, findings),
            Decision::Ask { content, before, after } => {
                let objection = world.objection(&after).await;
                let is_ours = objection.is_some() && world.objection(&before).await.is_none();
                recall.objections.insert(content, objection.filter(|_| is_ours));
            }
        }
    };
    findings.waiting.extend(plan::unmatched(listed, &selected));
    if let Some(data) = post {
        if !reader.fresh {
            return Ok(None);
        }
        world.post(live.as_ref(), data).await?;
        recall.count(scene, &findings.applied_changes, now);
        // So that the next pass does not go by the cache's older version.
        let _ = reader.read(&*world, &Board::key()).await;
    }
    if is_blind || reader.memory.watches.values().any(Watch::is_blind) {
        let is_busy = options.writes()
            && findings.outcomes.iter().any(|it| !it.finding.is_done() && it.finding.severity.is_none());
        findings.retry_by(Some(now + if is_busy { BUSY_POLL } else { BLIND_POLL }));
    }
    Ok(Some(findings))
}
