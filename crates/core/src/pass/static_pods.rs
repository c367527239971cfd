//! A config's static pods in a pass: read the board, the nodes and the mirror pods, and write the board as the plan says.

use std::{collections::HashMap, time::Duration};

use serde_json::Value;

use super::{
    backoff::{Backoff, UNWATCHED_POLL},
    context::{Pass, READ_ATTEMPTS},
    memory::{Memory, StaticPodMemory},
    ports::{Cluster, Nodes, OtherConfigs, Ports, ReadFrom, Target, VersionMatch, Watch},
};
use crate::{
    api::{Labels, StaticPod},
    compare::Secrecy,
    model::{Error, Finding, Findings, GroupKind, ObjectKey, Severity, Stall},
    plan::{
        Desired,
        ownership::Peer,
        static_pods::{
            self as plan, ActingAs, Board, NodesBySelector, RolloutCache, RolloutDecision, RolloutInput,
            unchecked_outcomes,
        },
        waves::Gate,
    },
};

/// How often to look at a change that is under way, if no watch would tell of it.
const BUSY_POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum Goal<'a> {
    Apply {
        desired: &'a Desired,
        gate: Option<Gate>,
    },
    /// The config is being deleted.
    Undo,
}

pub(super) async fn converge<P: Ports>(
    pass: Pass<'_, P>,
    desired: &Desired,
    gate: Option<Gate>,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) {
    if pass.options.spec.cluster.is_some() && pass.options.claims() && !pass.options.spec.static_pods.is_empty() {
        let message = "staticPods in another cluster needs mode: Observe. To change them, run the operator and its \
                       agents in that cluster";
        return findings.problems.push(Error::new(Stall::InvalidSpec, message));
    }
    // An entry that is mistyped must not pass for one that has gone.
    if plan::validation_errors(&pass.options.spec.static_pods).next().is_some() {
        findings.outcomes.extend(unchecked_outcomes(pass.previous));
        return;
    }
    let gate = gate.or_else(|| pass.is_superseded().then_some(Gate::Superseded));
    run(pass, Goal::Apply { desired, gate }, memory, findings).await;
}

pub(super) async fn undo<P: Ports>(pass: Pass<'_, P>, memory: &mut Memory<P::Watch>, findings: &mut Findings) {
    run(pass, Goal::Undo, memory, findings).await;
}

/// Another cluster's board belongs to the operator that runs there.
fn authority<P: Ports>(pass: Pass<'_, P>) -> ActingAs {
    if pass.options.spec.cluster.is_some() { ActingAs::Observer } else { pass.ports.nodes().authority() }
}

async fn run<P: Ports>(pass: Pass<'_, P>, goal: Goal<'_>, memory: &mut Memory<P::Watch>, findings: &mut Findings) {
    let Pass { ports, options, config, previous } = pass;
    if options.spec.static_pods.is_empty() && unchecked_outcomes(previous).next().is_none() {
        memory.static_pods = None;
        return;
    }
    let memory = memory.static_pods.get_or_insert_with(|| {
        let (watches, selections) = Default::default();
        Box::new(StaticPodMemory { watches, selections, facts: RolloutCache::default(), backoff: Backoff::default() })
    });
    if options.forced || previous.observed_generation != config.generation {
        memory.facts.dry_run_rejections.clear();
    }
    // Boxed, so that it does not add to the size of every other config's pass.
    let error = match Box::pin(plan_until_settled(pass, goal, memory)).await {
        Ok(found) => {
            memory.backoff.reset();
            findings.absorb(found);
            return;
        }
        Err(error) => error,
    };
    // What it may not even read, and has never written, does not hold up its deletion.
    let has_never_written = unchecked_outcomes(previous).all(|outcome| outcome.record.applied.is_none());
    let may_be_left = (error.is(Stall::Forbidden) && has_never_written)
        || (error.stall().is_some() && plan::orphans_changes(options, config));
    if matches!(goal, Goal::Undo) && may_be_left {
        return;
    }
    if authority(pass) == ActingAs::Observer && options.claims() {
        findings.problems.push(plan::service_account_error());
    }
    findings.retry_by(Some(memory.backoff.fail(ports.now(), error.severity.longest_delay())));
    findings.problems.push(error.context("staticPods"));
    findings.outcomes.extend(unchecked_outcomes(previous));
}

/// The cache is good enough to report from. What is written to the board is decided on reads from the server.
async fn plan_until_settled<P: Ports>(
    pass: Pass<'_, P>,
    goal: Goal<'_>,
    memory: &mut StaticPodMemory<P::Watch>,
) -> Result<Findings, Error> {
    for attempt in 0..=READ_ATTEMPTS {
        let from = if attempt == 0 { pass.read_from() } else { ReadFrom::Server };
        let mut reader =
            Reader { ports: pass.ports, unused_watches: std::mem::take(&mut memory.watches), memory, from };
        match plan_once(pass, goal, &mut reader).await {
            Ok(Some(findings)) => return Ok(findings),
            Ok(None) => {}
            Err(error) => {
                // The watches that it did not come to are still needed.
                reader.memory.watches.extend(reader.unused_watches);
                if error.severity != Severity::Stale {
                    return Err(error);
                }
            }
        }
    }
    Err(Error::new(Severity::Transient, format!("{} keeps changing", Board::key())))
}

struct Reader<'a, P: Ports> {
    ports: &'a P,
    memory: &'a mut StaticPodMemory<P::Watch>,
    /// The last attempt's watches. Those that this one does not use end with it.
    unused_watches: HashMap<ObjectKey, P::Watch>,
    from: ReadFrom,
}

impl<P: Ports> Reader<'_, P> {
    async fn read(&mut self, key: &ObjectKey) -> Result<Option<Value>, Error> {
        let cluster = self.ports.cluster();
        let kind = &cluster.kind("v1", &key.of, VersionMatch::Exact).await?;
        let watch = self.memory.watches.entry(key.clone());
        let watch = watch.or_insert_with(|| self.unused_watches.remove(key).unwrap_or_else(|| cluster.new_watch()));
        cluster.read(watch, Target { kind, key, secrecy: Secrecy::Public }, self.from).await
    }

    /// Returns the nodes that each selector picks, and forgets all other selectors.
    async fn select(&mut self, selectors: &[Labels]) -> Result<NodesBySelector, Error> {
        let selections = &mut self.memory.selections;
        for labels in selectors {
            if selections.iter().all(|(known, _)| known != labels) {
                selections.push((labels.clone(), self.ports.cluster().new_watch()));
            }
        }
        let mut selected = NodesBySelector::new();
        for (labels, watch) in selections.iter_mut().filter(|(labels, _)| selectors.contains(labels)) {
            selected.insert(labels.clone(), self.ports.nodes().select(watch, labels, self.from).await?);
        }
        selections.retain(|(labels, _)| selectors.contains(labels));
        Ok(selected)
    }

    fn is_any_watch_down(&self) -> bool {
        let of_selections = self.memory.selections.iter().map(|(_, watch)| watch);
        self.memory.watches.values().chain(of_selections).any(Watch::is_down)
    }
}

/// Returns `None` if there is something to write, and the reads were from the cache.
async fn plan_once<P: Ports>(
    pass: Pass<'_, P>,
    goal: Goal<'_>,
    reader: &mut Reader<'_, P>,
) -> Result<Option<Findings>, Error> {
    let Pass { ports, options, config, previous } = pass;
    let authority = authority(pass);
    let id = &config.id().to_string();
    let (listed, gate): (&[StaticPod], _) = match goal {
        Goal::Apply { gate, .. } => (&options.spec.static_pods, gate.map(|gate| gate.to_string())),
        Goal::Undo => (&[], None),
    };

    // The board is read before the pods: a write to this version then proves that no node began after they were read.
    let mut live_board = None;
    if authority != ActingAs::Observer && (options.claims() || config.has_finalizer()) {
        live_board = match reader.read(&Board::key()).await {
            Err(error) if authority == ActingAs::Preview && error.is(Stall::Forbidden) => None,
            read => read?,
        };
    }
    let board = live_board.as_ref().map(Board::read).transpose().map_err(|why| Error::new(Stall::ObjectFailed, why))?;
    let known = board.clone().unwrap_or_default();

    let selected = reader.select(&plan::node_selectors(id, listed, &known)).await?;
    let mut sites = plan::targets(id, listed, &known, &selected);
    for site in &mut sites {
        let key = site.key.mirror_key();
        site.mirror = reader.read(&key).await?.filter(|pod| plan::is_mirror(pod, &site.key.node));
        if let Goal::Apply { desired, .. } = goal {
            site.ignore = desired.ignore(&key).map_err(Error::invalid)?;
        }
    }
    let unselected = sites.iter().filter(|site| !site.is_selected).map(|site| &site.key);
    let unselected: Vec<_> = unselected.chain(known.order.as_ref().map(|order| &order.key)).collect();
    let mut gone_nodes = Vec::new();
    for place in unselected {
        if reader.read(&ObjectKey::new("v1", "Node", "", &place.node)).await?.is_none() {
            gone_nodes.push(place.node.clone());
        }
    }
    let mut gone_configs = Vec::new();
    for note in known.records.iter().filter(|note| note.key.config != *id) {
        if matches!(ports.other_configs().peer(&note.key.config_id(), &note.key.mirror_key()).await, Peer::Gone) {
            gone_configs.push(note.key.config.clone());
        }
    }

    let pod_kind = ports.cluster().kind("v1", &GroupKind::new("v1", "Pod"), VersionMatch::Exact).await?;
    let now = ports.now();
    let scene = &RolloutInput {
        options,
        config,
        previous,
        acting_as: authority,
        gate: gate.as_deref(),
        board: board.as_ref(),
        targets: &sites,
        gone_nodes: &gone_nodes,
        gone_configs: &gone_configs,
        pod_schema: &pod_kind.info.schema,
        now,
    };
    let facts = &mut reader.memory.facts;
    let (board_data, mut findings) = loop {
        match plan::decide(scene, listed, facts) {
            RolloutDecision::Done { board_data: post, findings } => break (post, findings),
            RolloutDecision::DryRun { entry_digests: content, before, after } => {
                // What the server also objects to without the change is not the change's fault.
                let mut objection = ports.nodes().validate_pod(&after).await?;
                if objection.is_some() && ports.nodes().validate_pod(&before).await?.is_some() {
                    objection = None;
                }
                facts.dry_run_rejections.insert(content, objection);
            }
        }
    };
    findings.waiting.extend(plan::unmatched_entries(listed, &selected));

    if let Some(data) = board_data {
        if reader.from == ReadFrom::Cache {
            return Ok(None);
        }
        ports.nodes().write_board(live_board.as_ref(), data).await?;
        facts.record_corrections(scene, &findings.applied_changes, now);
        // This only brings the cache up to date, so that the next pass does not go by the older version.
        let _ = reader.read(&Board::key()).await;
    }
    if reader.is_any_watch_down() {
        let is_under_way = |finding: &Finding| !finding.is_done() && finding.severity.is_none();
        let is_busy = options.writes() && findings.outcomes.iter().any(|outcome| is_under_way(&outcome.finding));
        findings.retry_by(Some(now + if is_busy { BUSY_POLL } else { UNWATCHED_POLL }));
    }
    Ok(Some(findings))
}
