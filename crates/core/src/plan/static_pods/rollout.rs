//! What to report of a config's static pods, and which node is next.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{
    assess::{Assessment, assess},
    board::{Board, Note, Order, Step},
    entries::content,
    ledger,
    mirror::as_new,
    obstacles,
    scene::{Authority, Recall, Scene, entries, entry, orphans, refusal},
};
use crate::{
    api::{Readiness, StaticPod, SyncState},
    model::{
        AppliedChange, Cause, Finding, Findings, Outcome, Record, Stall, Verb,
        hash::{digest, hash},
    },
};

/// What an order carries of the drift that it corrects.
const DRIFT_BYTES: usize = 32 << 10;

pub enum Decision {
    /// A question for the server, whose answer goes into [`Recall::objections`]: is `after` valid, if `before` is?
    Ask { content: Vec<String>, before: Value, after: Value },
    /// The findings hold once the board has this data.
    Done { post: Option<Value>, findings: Findings },
}

/// `listed` is empty for a config that is being deleted.
pub fn decide(scene: &Scene, listed: &[StaticPod], recall: &mut Recall) -> Decision {
    let config = &scene.config.id().to_string();
    let (mut board, mut findings) = (scene.board.cloned().unwrap_or_default(), Findings::default());
    let (before, silence) = (board.data(), recall.silence(&board, scene.now));
    let applied_change = ledger::close(scene, &mut board, config, silence);
    ledger::tidy(scene, &mut board, config, listed);

    let sites = scene.sites.iter().filter(|site| !scene.gone_nodes.contains(&site.place.node));
    let mut all: Vec<_> = sites.filter_map(|site| assess(scene, &board, site)).collect();
    if scene.authority == Authority::Account {
        return Decision::Done { post: None, findings: as_account(scene, listed, all) };
    }
    findings.retry_by(obstacles::setbacks(scene, &board, &mut all));
    for it in all.iter_mut().filter(|it| it.want.is_some() && it.site.is_listed()) {
        match (recall.objections.get(&it.site.content), &it.site.mirror, &it.target) {
            (None, Some(before), Some(after)) => {
                return Decision::Ask {
                    content: it.site.content.clone(),
                    before: as_new(before),
                    after: as_new(after),
                };
            }
            (Some(Some(why)), ..) => {
                it.fail(Stall::InvalidManifest, format!("the result would be no valid Pod: {why}"))
            }
            _ => {}
        }
    }
    if scene.authority == Authority::Preview {
        return Decision::Done { post: None, findings: foretold(all) };
    }

    let needs_board = scene.board.is_none() && all.iter().any(|it| it.want.is_some());
    for it in all.iter_mut().filter(|it| it.want.is_some()) {
        findings.retry_by(obstacles::present(scene, &board, recall, it));
    }
    let is_withdrawn = withdraw(&mut board, config, &all);
    if board.order.is_none()
        && let Some(next) = all.iter().find(|it| it.want.is_some())
    {
        // The inventory comes first. It is what sends a later pass here, when the entry has gone.
        match scene.config.status.as_ref().and_then(|stored| entry(stored, &next.record.key)) {
            Some(_) => board.order = Some(order(scene, &board, next)),
            None => findings.retry_by(Some(scene.now + Duration::from_millis(200))),
        }
    }
    all.iter_mut().for_each(|it| describe(&board, it));
    let is_involved =
        all.iter().any(|it| it.want.is_some() || board.order.as_ref().is_some_and(|o| o.place == it.site.place));
    if is_involved {
        let silence = recall.silence(&board, scene.now);
        findings
            .retry_by(ledger::patience(&board, config).map(|patience| scene.now + patience.saturating_sub(silence)));
    }
    let data = board.data();
    let post = ((data != before || needs_board) && (scene.options.writes() || is_withdrawn)).then_some(data);
    findings.applied_changes.extend(applied_change.filter(|_| post.is_some()));
    findings.outcomes = all.into_iter().map(|it| Outcome::new(it.record, it.finding)).collect();
    Decision::Done { post, findings }
}

impl Recall {
    /// Takes note of what a posted decision did.
    pub fn count(&mut self, scene: &Scene, applied_changes: &[AppliedChange], now: Instant) {
        for applied_change in applied_changes.iter().filter(|applied_change| applied_change.cause == Cause::Drift) {
            let corrected = scene.sites.iter().filter(|site| site.place.mirror() == applied_change.key);
            corrected.for_each(|site| self.contests.entry(site.place.clone()).or_default().record(now));
        }
    }
}

/// Takes back an order of this config that is no longer wanted, unless its agent has begun.
fn withdraw(board: &mut Board, config: &str, all: &[Assessment]) -> bool {
    let is_open = matches!(board.step(), None | Some(Step::Waiting));
    let is_wanted = |order: &Order| {
        all.iter()
            .any(|it| it.want.is_some() && it.site.place == order.place && it.site.content == content(&order.entries))
    };
    let is_withdrawn =
        board.order.take_if(|order| is_open && order.place.config == config && !is_wanted(order)).is_some();
    board.report.take_if(|_| is_withdrawn);
    is_withdrawn
}

fn order(scene: &Scene, board: &Board, Assessment { site, finding, want, .. }: &Assessment) -> Order {
    let peers = obstacles::peers(scene.sites, site).map(|peer| peer.place.mirror());
    let mut room = DRIFT_BYTES;
    let drift = finding.drift.iter().take_while(|it| {
        room = room.saturating_sub(it.path.len() + it.live.iter().chain(&it.desired).map(String::len).sum::<usize>());
        room > 0
    });
    Order {
        id: digest(&[&scene.options.owner.uid, &site.place.mirror().name, &scene.options.now.to_string()]),
        place: site.place.clone(),
        entries: site.entries.clone(),
        ignore: site.ignore.paths.iter().map(ToString::to_string).collect(),
        peers: peers.map(|key| (key.namespace.to_string(), key.name.to_string())).collect(),
        even_if_down: obstacles::even_if_down(board, site),
        afresh: !board.note(&site.place).is_some_and(Note::holds),
        is_correction: *want == Some(Cause::Drift),
        drift: if *want == Some(Cause::Drift) { drift.cloned().collect() } else { Vec::new() },
        requested_at: scene.config.reconcile_requested_at.clone(),
    }
}

/// Says what the order means for this site. While it is carried out, the mirror pod tells nothing.
fn describe(board: &Board, it: &mut Assessment) {
    let is_waiting = it.want.is_some() && it.finding.severity.is_none();
    let Some(order) = board.order.as_ref().filter(|order| order.place == it.site.place) else {
        if is_waiting {
            let busy = board.order.as_ref().map(|order| format!(", after node {}", order.place.node));
            it.say(format!("waiting for its turn{}", busy.unwrap_or_default()));
        }
        return;
    };
    let Some(report) = board.report.as_ref().filter(|report| report.step != Step::Waiting) else {
        if is_waiting {
            it.say(board.report.as_ref().map_or("waiting for its agent to answer", |report| &report.message));
        }
        return;
    };
    let sync = if order.is_correction { SyncState::Drifted } else { SyncState::Pending };
    it.finding = Finding { drift: order.drift.clone().into(), progress: hash(&order.id), ..Finding::new(sync, "") };
    match report.step {
        Step::Recovering => it.fail(Stall::ObjectFailed, &report.message),
        _ => it.say(&report.message),
    }
}

/// Every change is taken to succeed.
fn foretold(all: Vec<Assessment>) -> Findings {
    let mut findings = Findings::default();
    for Assessment { record, mut finding, want, site, .. } in all {
        if let Some(cause) = want.filter(|_| finding.severity.is_none() && (site.mirror.is_some() || !site.is_listed()))
        {
            let verb = if cause == Cause::Removal { Verb::Unpatched } else { Verb::Patched };
            findings.applied_changes.push(AppliedChange {
                api_version: "v1".into(),
                key: record.key.clone(),
                verb,
                cause,
                drift: finding.drift,
            });
            finding = Finding::done("");
        }
        findings.outcomes.push(Outcome::new(record, finding));
    }
    findings
}

/// It can't read the board, so what it changed as the operator is known only from the inventory.
fn as_account(scene: &Scene, listed: &[StaticPod], all: Vec<Assessment>) -> Findings {
    let mut findings = Findings::default();
    if scene.options.claims() {
        findings.problems.extend((!listed.is_empty()).then(refusal));
        let owed =
            entries(scene.previous).filter(|it| it.applied.is_some() && all.iter().all(|at| !at.record.key.is_of(it)));
        let owed = owed.filter(|_| !orphans(scene.options, scene.config));
        findings
            .outcomes
            .extend(owed.map(|entry| Outcome::new(Record::from(entry), Finding::default().failed(refusal()))));
    }
    for Assessment { record, mut finding, want, .. } in all {
        if want.is_some() {
            (finding.sync, finding.readiness) = (SyncState::Drifted, Readiness::Progressing);
        }
        findings.outcomes.push(Outcome::new(record, finding));
    }
    findings
}
