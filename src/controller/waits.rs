//! `dependsOn` and `waitFor`.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use serde_json::Value;

use super::{
    BLIND_POLL,
    config::Config,
    configs::CONFIGS,
    memory::{Backoff, Memory},
    pass::Pass,
    registry::Topic,
    slot::Round,
    surroundings::Surroundings,
};
use crate::{
    api::{READY, Readiness, names},
    cluster::{
        ApiError, Resource, Unresolved,
        cache::{Query, Subscribed},
        signal::{Signal, Wake},
    },
    manifest::key::{ObjectKey, describe},
    plan::{
        claim::ConfigId,
        desired::Wait,
        live::{annotation, hash},
        outcome::{Findings, Severity, Trouble, Waiting},
        pacing::earlier,
    },
};

pub struct WaitMemory {
    /// Of the spec that this was made for.
    generation: i64,
    signal: Arc<Signal>,
    subscribed: Option<Subscribed>,
    /// By name, for each object that matches.
    surroundings: HashMap<String, Surroundings>,
    /// What it waits for, if anything, and when to look again without a signal.
    last: Option<(Option<Waiting>, Option<Instant>)>,
    backoff: Backoff,
}

impl WaitMemory {
    fn new(wake: &Wake, generation: i64) -> Self {
        Self {
            generation,
            signal: Signal::new(wake),
            subscribed: None,
            surroundings: HashMap::new(),
            last: None,
            backoff: Backoff::default(),
        }
    }
}

fn dependencies(config: &Config) -> Vec<ConfigId> {
    let all = config.spec.iter().flat_map(|spec| &spec.depends_on);
    all.map(|named| ConfigId::new(named.namespace.as_deref().unwrap_or(&config.id().namespace), &named.name)).collect()
}

fn unmet(reason: &'static str, severity: Severity, message: String, progress: u64) -> Waiting {
    Waiting { trouble: Trouble::new(severity, message), reason, progress }
}

impl Pass<'_> {
    pub async fn check_dependencies(&self, memory: &mut Memory, findings: &mut Findings) {
        for id in dependencies(self.config) {
            let waiting = |severity, text: &str, progress| {
                unmet("DependencyNotReady", severity, format!("dependsOn {id}: {text}"), progress)
            };
            if let Err(error) = self.may_see(&id).await {
                let trouble = self.explain(&error);
                findings.retry_by(Some(memory.dependency_backoff.fail(trouble.longest_delay())));
                findings.waiting.push(waiting(trouble.severity, &trouble.message, 0));
            } else if let Some(cycle) = self.cycle_through(&id).await {
                findings.waiting.push(waiting(
                    Severity::Stalling("DependencyCycle"),
                    &format!("this is a cycle: {cycle}"),
                    0,
                ));
            } else {
                let Some(other) = self.follow(&id) else {
                    findings.waiting.push(waiting(Severity::Transient, "it does not exist", 0));
                    continue;
                };
                let current = other.status.as_ref().filter(|status| status.observed_generation == other.generation);
                if other.is_deleted || !current.is_some_and(|status| status.holds(READY)) {
                    let progress = hash(other.status.as_ref().map(|status| &status.last_progress_time));
                    findings.waiting.push(waiting(Severity::Transient, "it is not Ready", progress));
                }
            }
        }
    }

    async fn may_see(&self, id: &ConfigId) -> Result<(), ApiError> {
        self.actor.require("get", &CONFIGS, &id.namespace, &id.name).await
    }

    fn follow(&self, id: &ConfigId) -> Option<Arc<Config>> {
        self.operator.registry.follow(Topic::Config(id.clone()), self.config.id());
        self.operator.configs.get(id)
    }

    /// A way back to this config, through configs that its identity may read.
    async fn cycle_through(&self, first: &ConfigId) -> Option<String> {
        let own = self.config.id();
        let mut open = vec![(first.clone(), format!("{own} -> {first}"))];
        let mut seen = HashSet::new();
        while let Some((id, way)) = open.pop() {
            if id == *own {
                return Some(way);
            }
            if seen.insert(id.clone()) && self.may_see(&id).await.is_ok() {
                let next = self.follow(&id).map(|config| dependencies(&config)).unwrap_or_default();
                open.extend(next.into_iter().map(|next| (next.clone(), format!("{way} -> {next}"))));
            }
        }
        None
    }

    /// Says whether all `waitFor` entries of the wave hold.
    pub async fn check_waits(
        &self,
        round: &Round<'_>,
        wave: i32,
        memory: &mut Memory,
        findings: &mut Findings,
    ) -> bool {
        let generation = self.config.generation;
        memory.waits.resize_with(round.desired.waits.len(), || WaitMemory::new(&memory.wake, generation));
        let before = findings.waiting.len();
        for (wait, known) in round.desired.waits.iter().zip(&mut memory.waits) {
            if wait.wave != wave {
                continue;
            }
            // The former subscription keeps the watch running until the new one is in place.
            let _former = (known.generation != generation)
                .then(|| std::mem::replace(known, WaitMemory::new(&memory.wake, generation)));
            let (waiting, retry) = self.check_wait(wait, known).await;
            findings.waiting.extend(waiting);
            findings.retry_by(retry);
        }
        findings.waiting.len() == before
    }

    async fn check_wait(&self, wait: &Wait, known: &mut WaitMemory) -> (Option<Waiting>, Option<Instant>) {
        self.follow_group(&wait.key);
        let resource = self.operator.cluster.catalog.resolve(&wait.api_version, &wait.key.of.kind).await;
        let is_same_kind = resource.as_ref().ok() == known.subscribed.as_ref().map(Subscribed::resource);
        // What held when it was last polled may not hold now, and must not let the config turn Ready.
        let stands = |(waiting, retry): &(Option<Waiting>, Option<Instant>)| {
            retry.is_none_or(|at| Instant::now() < at && (waiting.is_some() || self.was_ready()))
        };
        if !known.signal.take()
            && !self.forced
            && is_same_kind
            && let Some(last) = known.last.clone().filter(stands)
        {
            return last;
        }
        let namespace =
            if resource.as_ref().is_ok_and(|resource| !resource.namespaced) { "" } else { &wait.key.namespace };
        let names = match (wait.exact, wait.selector.selects_all()) {
            (true, _) => wait.key.name.to_string(),
            (false, true) => format!("{}*", wait.key.name),
            (false, false) => format!("[{}]", wait.selector),
        };
        let subject = describe(&wait.key.of.kind, namespace, &names);
        let waiting = |severity, text: &str, progress| {
            unmet("WaitingFor", severity, format!("waitFor {subject}: {text}"), progress)
        };
        if !is_same_kind {
            known.subscribed = None;
        }
        let result = match resource {
            Ok(resource) => self.find(wait, &resource, known).await.map_err(|error| self.explain(&error)),
            Err(Unresolved::NotServed { .. }) => Err(Trouble::new(Severity::Transient, "its kind is not served yet")),
            Err(unavailable) => Err((&unavailable).into()),
        };
        let outcome = match result {
            Ok((unready, retry)) => {
                known.backoff.reset();
                (unready.map(|(severity, text, progress)| waiting(severity, &text, progress)), retry)
            }
            Err(trouble) => (
                Some(waiting(trouble.severity, &trouble.message, 0)),
                Some(known.backoff.fail(trouble.longest_delay())),
            ),
        };
        known.last.insert(outcome).clone()
    }

    /// Reads the matching objects as the config's identity. The watch only says when to.
    async fn matches(
        &self,
        wait: &Wait,
        resource: &Arc<Resource>,
        known: &mut WaitMemory,
    ) -> Result<Vec<Value>, ApiError> {
        let ObjectKey { namespace, name, .. } = &resource.key(&wait.key.namespace, &wait.key.name);
        if known.subscribed.is_none() {
            let (verb, exact_name) = if wait.exact { ("get", &**name) } else { ("list", "") };
            self.actor.require(verb, resource, namespace, exact_name).await?;
            let query = Query {
                namespace: namespace.to_string(),
                name_prefix: name.to_string(),
                selector: wait.selector.clone(),
            };
            known.subscribed = Some(self.operator.cache.subscribe(resource, query, &known.signal));
        }
        if wait.exact {
            return Ok(self.actor.get_value(resource, &resource.key(namespace, name)).await?.into_iter().collect());
        }
        let pick = |found: &str, json: &str| found.starts_with(&**name).then(|| resource.parse(json));
        self.actor.list(resource, namespace, &wait.selector.to_string(), pick).await?.into_iter().collect()
    }

    async fn find(
        &self,
        wait: &Wait,
        resource: &Arc<Resource>,
        known: &mut WaitMemory,
    ) -> Result<(Option<(Severity, String, u64)>, Option<Instant>), ApiError> {
        let objects = self.matches(wait, resource, known).await?;
        let kind = self.operator.cluster.catalog.info(resource).await?;
        let mut retry =
            known.subscribed.as_ref().is_some_and(|watch| !watch.is_watched()).then(|| Instant::now() + BLIND_POLL);
        let mut former = std::mem::take(&mut known.surroundings);
        let mut unready = Vec::new();
        for object in &objects {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            let surroundings =
                known.surroundings.entry(name.to_owned()).or_insert(former.remove(name).unwrap_or_default());
            let (verdict, again) = surroundings.judge(self, &known.signal, object, &kind, wait.rule.as_ref()).await?;
            retry = earlier(retry, again);
            if verdict.state != Readiness::Ready {
                let is_secret = resource.of.is("", "Secret") || annotation(object, names::DIGEST).is_some();
                let message = if is_secret { verdict.discreet } else { verdict.message };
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
            Some((Readiness::Failed, message, _)) => Some((Severity::Stalling("ObjectFailed"), message)),
            Some((_, message, _)) => Some((Severity::Transient, message)),
            None => objects.is_empty().then(|| (Severity::Transient, "it does not exist yet".to_owned())),
        };
        Ok((first.map(|(severity, message)| (severity, message, progress)), retry))
    }
}
