//! `waitFor`: finds the objects that each entry names, and judges their readiness.

use std::{collections::HashMap, time::Instant};

use super::{
    backoff::{Backoff, UNWATCHED_POLL},
    context::Pass,
    memory::{CachedWait, Memory, WaitCache},
    ports::{Cluster, Ports, ReadinessQuery, VersionMatch, Watch},
};
use crate::{
    api::{READY, Readiness},
    compare::{Secrecy, SecretFields},
    discovery::Kind,
    model::{Error, Findings, Severity, Stall, Waiting, describe, earlier, hash::hash},
    plan::{Desired, WaitTarget},
};

/// How much of what earlier passes found is read again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recheck {
    /// Only what a watch or a timer says may have changed.
    Changed,
    /// Also what no watch covers, since this pass may turn the config Ready.
    Unwatched,
    All,
}

impl Recheck {
    pub fn of<P>(pass: Pass<'_, P>) -> Self {
        // A Ready that could not be stored does not count.
        let was_ready = pass.previous.holds(READY) && pass.config.status.as_ref().is_some_and(|it| it.holds(READY));
        match (pass.options.forced, was_ready) {
            (true, _) => Self::All,
            (false, true) => Self::Changed,
            (false, false) => Self::Unwatched,
        }
    }
}

/// Adds this wave's entries that do not hold to the findings. Returns whether all of them hold.
pub(super) async fn check<P: Ports>(
    pass: Pass<'_, P>,
    desired: &Desired,
    wave: i32,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> bool {
    let mut all_hold = !desired.broken_waves.contains(&wave);
    if pass.options.is_preview {
        return all_hold;
    }
    memory.waits.resize_with(desired.waits.len(), || WaitCache {
        watch: pass.ports.cluster().new_watch(),
        matches: HashMap::new(),
        last: None,
        backoff: Backoff::default(),
    });
    for (wait, cache) in desired.waits.iter().zip(&mut memory.waits) {
        if wait.wave == wave {
            // Boxed, so that it does not add to the size of every other config's pass.
            let result = Box::pin(check_entry(pass, wait, cache)).await;
            all_hold &= result.waiting.is_none();
            findings.waiting.extend(result.waiting);
            findings.retry_by(result.recheck_at);
        }
    }
    all_hold
}

async fn check_entry<P: Ports>(pass: Pass<'_, P>, wait: &WaitTarget, cache: &mut WaitCache<P::Watch>) -> CachedWait {
    let ports = pass.ports;
    let kind = ports.cluster().kind(&wait.api_version, &wait.key.of, VersionMatch::Exact).await;
    let inputs = hash((pass.config.spec_version(), kind.as_ref().ok().map(|kind| &kind.resource)));
    let watches = cache.matches.values().chain([&cache.watch]);
    let has_changed = watches.filter(|watch| watch.take_change()).count() > 0;
    let recheck = Recheck::of(pass);
    // What held when it was last polled may not hold now, and must not let the config turn Ready.
    let is_current = |last: &CachedWait| {
        last.recheck_at.is_none_or(|at| ports.now() < at && (last.waiting.is_some() || recheck == Recheck::Changed))
    };
    // The former watch keeps running until the new one is in place.
    let mut _former_watch = None;
    match &cache.last {
        Some(last) if last.inputs != inputs => {
            _former_watch = Some(std::mem::replace(&mut cache.watch, ports.cluster().new_watch()));
            cache.watch.take_change();
            cache.matches.clear();
            cache.backoff.reset();
        }
        Some(last) if !has_changed && recheck != Recheck::All && is_current(last) => return last.clone(),
        _ => {}
    }

    let subject = subject(wait, kind.as_ref().ok());
    let judged = match kind {
        Ok(kind) => judge(pass, wait, &kind, cache).await,
        Err(error) if error.is(Stall::UnknownKind) => {
            Err(Error::new(Severity::Transient, "its kind is not served yet"))
        }
        Err(error) => Err(error),
    };
    let judged = match judged {
        Ok(judged) => {
            cache.backoff.reset();
            judged
        }
        Err(error) => {
            let recheck_at = Some(cache.backoff.fail(ports.now(), error.severity.longest_delay()));
            Judged { obstacle: Some(error), progress: 0, recheck_at }
        }
    };
    let waiting = judged.obstacle.map(|error| Waiting {
        error: error.context(format!("waitFor {subject}")),
        reason: "WaitingFor",
        progress: judged.progress,
    });
    cache.last.insert(CachedWait { inputs, waiting, recheck_at: judged.recheck_at }).clone()
}

fn subject(wait: &WaitTarget, kind: Option<&Kind>) -> String {
    let namespace = if kind.is_some_and(|kind| !kind.resource.namespaced) { "" } else { &wait.key.namespace };
    let names = if wait.has_exact_name {
        wait.key.name.to_string()
    } else if wait.selector.selects_all() {
        format!("{}*", wait.key.name)
    } else {
        format!("[{}]", wait.selector)
    };
    describe(&wait.key.of.kind, namespace, &names)
}

struct Judged {
    /// Why the entry does not hold.
    obstacle: Option<Error>,
    /// Changes when a matching object advances.
    progress: u64,
    recheck_at: Option<Instant>,
}

async fn judge<P: Ports>(
    pass: Pass<'_, P>,
    wait: &WaitTarget,
    kind: &Kind,
    cache: &mut WaitCache<P::Watch>,
) -> Result<Judged, Error> {
    let cluster = pass.ports.cluster();
    let objects = cluster.find(&mut cache.watch, kind, wait).await?;
    let mut recheck_at = cache.watch.is_down().then(|| pass.ports.now() + UNWATCHED_POLL);
    let mut former_watches = std::mem::take(&mut cache.matches);
    let mut first_failed = None;
    let mut first_unready = None;
    let mut progress = Vec::new();
    for live in &objects {
        let name = live["metadata"]["name"].as_str().unwrap_or_default();
        let watch = cache.matches.entry(name.to_owned());
        let watch = watch.or_insert_with(|| former_watches.remove(name).unwrap_or_else(|| cluster.new_watch()));
        watch.take_change();
        let query = ReadinessQuery { kind, live, rule: wait.rule.as_ref(), context: Default::default() };
        let answer = cluster.readiness(watch, query).await?;
        recheck_at = earlier(recheck_at, answer.recheck_at);

        let verdict = answer.verdict;
        let is_secret = kind.resource.of.is("", "Secret")
            || Secrecy::of_status(live, &SecretFields::of_live(live)) == Secrecy::Secret;
        let message = if is_secret { verdict.redacted_message } else { verdict.message };
        let message = if wait.has_exact_name { message } else { format!("{name}: {message}") };
        match verdict.readiness {
            Readiness::Ready => continue,
            Readiness::Failed => first_failed.get_or_insert(Error::new(Stall::ObjectFailed, message)),
            Readiness::Progressing => first_unready.get_or_insert(Error::new(Severity::Transient, message)),
        };
        progress.push(verdict.progress_hash);
    }
    let missing = objects.is_empty().then(|| Error::new(Severity::Transient, "it does not exist yet"));
    let obstacle = first_failed.or(first_unready).or(missing);
    Ok(Judged { obstacle, progress: hash((objects.len(), progress)), recheck_at })
}
