//! Why a file that should change does not, or not yet.

use std::time::{Duration, Instant};

use super::{
    assess::Assessment,
    board::{Board, Note},
    mirror::is_up,
    scene::{Recall, Scene, entry},
    site::Site,
};
use crate::{
    api::SyncState,
    model::{Cause, Hold, Stall},
};

/// For an agent to announce itself, before the config is Stalled.
const ANNOUNCING: Duration = Duration::from_secs(8);

/// What has failed before, or is another config's on any node, is not ordered. Gives when to ask again.
pub(super) fn setbacks(scene: &Scene, board: &Board, all: &mut [Assessment]) -> Option<Instant> {
    let in_conflict = all.iter().filter(|it| it.finding.stalls(Stall::Conflict)).map(|it| &it.site.place);
    let in_conflict: Vec<_> = in_conflict.collect();
    let mut retries = Vec::new();
    let has_broken = |it: &Assessment| {
        let setback = board.note(&it.site.place).and_then(|note| note.setback.as_ref());
        scene.options.writes() && setback.is_some_and(|setback| setback.retry_at.is_none())
    };
    for it in all.iter_mut().filter(|it| it.want.is_some() || has_broken(it)) {
        let Site { place, content, .. } = it.site;
        let is_about_it = |note: &&Note| note.place.config == place.config && note.place.is_same_pod(place);
        let setbacks =
            || board.notes.iter().filter(is_about_it).filter_map(|it| Some((&it.place, it.setback.as_ref()?)));
        let broke = setbacks().filter(|(_, setback)| setback.retry_at.is_none()).find(|(_, setback)| {
            setback.content == *content || setback.content.iter().any(|part| content.contains(part))
        });
        if let Some((at, setback)) = broke {
            let advice = "It is not tried again, on any node, until it changes or `desiredconfig reconcile` is run";
            it.hold_back(format!("not tried, because it failed on node {}", at.node));
            if at == place || !scene.sites.iter().any(|site| site.place == *at && site.content == setback.content) {
                let lead = if at == place { String::new() } else { format!("it failed on node {}: ", at.node) };
                it.fail(Stall::ObjectFailed, format!("{lead}{}. {advice}", setback.message));
            }
        } else if let Some(at) = in_conflict.iter().find(|at| at.is_same_pod(place)) {
            it.hold_back(format!("not tried, because of the conflict on node {}", at.node));
        } else if let Some((_, refusal)) = setbacks().find(|(at, _)| *at == place) {
            let want = it.want;
            it.fail(Stall::ObjectFailed, format!("its agent left the file alone: {}", refusal.message));
            match refusal.retry_at.map(|at| at.duration_since(scene.options.now)).filter(|left| left.is_positive()) {
                Some(left) => retries.push(scene.now + left.unsigned_abs()),
                None => it.want = want,
            }
        }
    }
    retries.into_iter().min()
}

/// The sites on other nodes whose pods must be up while this one changes. Those that the config no longer lists hold
/// back no edit, so that a dead node can be left out.
pub(super) fn peers<'a>(sites: &'a [Site], of: &'a Site) -> impl Iterator<Item = &'a Site> {
    sites.iter().filter(move |other| {
        other.place.node != of.place.node
            && (other.is_listed() || !of.is_listed())
            && (other.mirror.is_some() || (other.is_picked && other.place.is_same_pod(&of.place)))
    })
}

/// A pod that is down may be in an installer's hands, unless the config has changes there that it wants to be rid of.
pub(super) fn even_if_down(board: &Board, site: &Site) -> bool {
    board.note(&site.place).is_some_and(|note| note.holds() && note.content != site.content)
}

/// What is in the way of an order just now. Gives when that may have passed by itself.
pub(super) fn present(scene: &Scene, board: &Board, recall: &mut Recall, it: &mut Assessment) -> Option<Instant> {
    let (site, now) = (it.site, scene.now);
    let is_down = |site: &&Site| !site.mirror.as_ref().is_some_and(is_up);
    if !board.agents.contains(&site.place.node) {
        let message = "no agent runs there to change the file; the chart installs one with agent.enabled=true";
        let stalls_at = *recall.agentless_since.entry(site.place.clone()).or_insert(now) + ANNOUNCING;
        let is_known = entry(scene.previous, &it.record.key)
            .is_some_and(|entry| entry.sync == SyncState::Failed && entry.message.ends_with(message));
        if is_known || stalls_at <= now {
            it.fail(Stall::ObjectFailed, message);
            return None;
        }
        it.hold_back(message);
        return Some(stalls_at);
    }
    recall.agentless_since.remove(&site.place);
    let contest = recall.contests.get(&site.place).filter(|_| it.want == Some(Cause::Drift) && !scene.options.forced);
    if let Some(until) = contest.and_then(|contest| contest.paused_until(now)) {
        it.finding.hold = Some(Hold::Contested);
        it.hold_back("corrections back off, because its file keeps being rewritten");
        return Some(until);
    }
    let message = if is_down(&site) && !even_if_down(board, site) {
        "waiting for its pod to be Ready before the file is changed".to_owned()
    } else {
        let Site { place, mirror, .. } = peers(scene.sites, site).find(is_down)?;
        let state = if mirror.is_some() { "not Ready" } else { "missing" };
        format!("waiting, because {} on node {} is {state}", place.name, place.node)
    };
    // A refusal stays in view until it is over.
    if it.finding.severity.is_none() {
        it.say(message);
    }
    it.want = None;
    None
}
