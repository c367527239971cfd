//! `waitFor`.

use std::{collections::HashMap, sync::Arc, time::Instant};

use desiredconfig_core::{
    api::{Readiness, names},
    model::{Error, Findings, ObjectKey, Severity, Stall, Waiting, describe, earlier, hash::hash, live::annotation},
    plan::Wait,
};
use serde_json::Value;

use super::{context::Context, readiness_inputs::ReadinessInputs};
use crate::{
    cluster::{
        ApiError, Resource, Unresolved,
        cache::{Query, Subscribed},
        parse_object,
        signal::{Signal, Wake},
    },
    reconcile::{BLIND_POLL, Backoff, world::Doubt},
};

/// What is known of each entry.
#[derive(Default)]
pub struct Waits(Vec<Known>);

struct Known {
    /// Of the spec that this was made for.
    generation: i64,
    signal: Arc<Signal>,
    subscribed: Option<Subscribed>,
    /// By name, for each object that matches.
    readiness_inputs: HashMap<String, ReadinessInputs>,
    /// What it waits for, if anything, and when to look again without a signal.
    last: Option<(Option<Waiting>, Option<Instant>)>,
    backoff: Backoff,
}

impl Known {
    fn new(wake: &Wake, generation: i64) -> Self {
        Self {
            generation,
            signal: Signal::new(wake),
            subscribed: None,
            readiness_inputs: HashMap::new(),
            last: None,
            backoff: Backoff::default(),
        }
    }
}

impl Waits {
    /// Adds the entries of this wave that do not hold.
    pub async fn check(
        &mut self,
        context: &Context<'_>,
        wake: &Wake,
        (waits, wave): (&[Wait], i32),
        doubt: Doubt,
        findings: &mut Findings,
    ) {
        let generation = context.config.generation;
        self.0.resize_with(waits.len(), || Known::new(wake, generation));
        for (wait, known) in waits.iter().zip(&mut self.0) {
            if wait.wave != wave {
                continue;
            }
            // The former subscription keeps the watch running until the new one is in place.
            let _former =
                (known.generation != generation).then(|| std::mem::replace(known, Known::new(wake, generation)));
            let (waiting, retry) = check_wait(context, wait, doubt, known).await;
            findings.waiting.extend(waiting);
            findings.retry_by(retry);
        }
    }
}

async fn check_wait(
    context: &Context<'_>,
    wait: &Wait,
    doubt: Doubt,
    known: &mut Known,
) -> (Option<Waiting>, Option<Instant>) {
    context.follow_group(&wait.key.of);
    let resource = context.shared.cluster.catalog.resolve(&wait.api_version, &wait.key.of.kind).await;
    let is_same_kind = resource.as_ref().ok() == known.subscribed.as_ref().map(Subscribed::resource);
    // What held when it was last polled may not hold now, and must not let the config turn Ready.
    let stands = |(waiting, retry): &(Option<Waiting>, Option<Instant>)| {
        retry.is_none_or(|at| Instant::now() < at && (waiting.is_some() || doubt == Doubt::None))
    };
    if !known.signal.take()
        && doubt != Doubt::All
        && is_same_kind
        && let Some(last) = known.last.clone().filter(stands)
    {
        return last;
    }
    let namespace = if resource.as_ref().is_ok_and(|resource| !resource.namespaced) { "" } else { &wait.key.namespace };
    let names = match (wait.exact, wait.selector.selects_all()) {
        (true, _) => wait.key.name.to_string(),
        (false, true) => format!("{}*", wait.key.name),
        (false, false) => format!("[{}]", wait.selector),
    };
    let subject = describe(&wait.key.of.kind, namespace, &names);
    let waiting = |severity, text: &str, progress| Waiting {
        error: Error::new(severity, format!("waitFor {subject}: {text}")),
        reason: "WaitingFor",
        progress,
    };
    if !is_same_kind {
        known.subscribed = None;
    }
    let result = match resource {
        Ok(resource) => find(context, wait, &resource, known).await.map_err(|error| context.explain(&error)),
        Err(Unresolved::NotServed { .. }) => Err(Error::new(Severity::Transient, "its kind is not served yet")),
        Err(unavailable) => Err(unavailable.into()),
    };
    let outcome = match result {
        Ok((unready, retry)) => {
            known.backoff.reset();
            (unready.map(|(severity, text, progress)| waiting(severity, &text, progress)), retry)
        }
        Err(error) => (
            Some(waiting(error.severity, &error.message, 0)),
            Some(known.backoff.fail(Instant::now(), error.severity.longest_delay())),
        ),
    };
    known.last.insert(outcome).clone()
}

/// Reads the matching objects as the config's identity. The watch only says when to.
async fn matches(
    context: &Context<'_>,
    wait: &Wait,
    resource: &Arc<Resource>,
    known: &mut Known,
) -> Result<Vec<Value>, ApiError> {
    let ObjectKey { namespace, name, .. } = &resource.key(&wait.key.namespace, &wait.key.name);
    if known.subscribed.is_none() {
        let (verb, exact_name) = if wait.exact { ("get", &**name) } else { ("list", "") };
        context.actor.require(verb, resource, namespace, exact_name).await?;
        let query =
            Query { namespace: namespace.to_string(), name_prefix: name.to_string(), selector: wait.selector.clone() };
        known.subscribed = Some(context.shared.cache.subscribe(resource, query, &known.signal));
    }
    if wait.exact {
        return Ok(context.actor.get_value(resource, &resource.key(namespace, name)).await?.into_iter().collect());
    }
    let pick = |found: &str, json: &str| found.starts_with(&**name).then(|| parse_object(resource, json));
    context.actor.list(resource, namespace, &wait.selector.to_string(), pick).await?.into_iter().collect()
}

async fn find(
    context: &Context<'_>,
    wait: &Wait,
    resource: &Arc<Resource>,
    known: &mut Known,
) -> Result<(Option<(Severity, String, u64)>, Option<Instant>), ApiError> {
    let objects = matches(context, wait, resource, known).await?;
    let kind = context.shared.cluster.catalog.info(resource).await?;
    let mut retry =
        known.subscribed.as_ref().is_some_and(|watch| !watch.is_watched()).then(|| Instant::now() + BLIND_POLL);
    let mut former = std::mem::take(&mut known.readiness_inputs);
    let mut unready = Vec::new();
    for object in &objects {
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let readiness_inputs =
            known.readiness_inputs.entry(name.to_owned()).or_insert(former.remove(name).unwrap_or_default());
        let (verdict, again) = readiness_inputs
            .judge(context, &known.signal, object, &kind, (wait.rule.as_ref(), Default::default()))
            .await?;
        retry = earlier(retry, again);
        if verdict.state != Readiness::Ready {
            let is_secret = resource.of.is("", "Secret") || annotation(object, names::DIGEST).is_some();
            let message = if is_secret { verdict.redacted } else { verdict.message };
            unready.push((
                verdict.state,
                if wait.exact { message } else { format!("{name}: {message}") },
                verdict.progress,
            ));
        }
    }
    let progress = hash((objects.len(), unready.iter().map(|(_, _, progress)| progress).collect::<Vec<_>>()));
    unready.sort_by_key(|(state, ..)| *state != Readiness::Failed);
    let first = match unready.into_iter().next() {
        Some((Readiness::Failed, message, _)) => Some((Stall::ObjectFailed.into(), message)),
        Some((_, message, _)) => Some((Severity::Transient, message)),
        None => objects.is_empty().then(|| (Severity::Transient, "it does not exist yet".to_owned())),
    };
    Ok((first.map(|(severity, message)| (severity, message, progress)), retry))
}
