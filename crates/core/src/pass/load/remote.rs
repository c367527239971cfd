//! Loads a config with remote sources, and keeps its last good content.

use std::{sync::Arc, time::Instant};

use super::{
    answers::{find_answers, note_reads},
    attempt::{Attempt, MISSING_INPUT_TIMEOUT},
    inputs::{parsing_cost, read_inputs, run_sized},
    loaded::Loaded,
    set::load_set,
};
use crate::{
    api::{Fetched, Source, Spec, Status},
    convert::Answers,
    manifest::{
        Document, KnownTexts,
        sources::{MAX_BYTES, SourceError},
    },
    model::{Config, Error, Fetch, Freshness, SnapshotError, SourceState, Stall, earlier, hash::hash},
    pass::{
        access::{self, NamedSnapshot},
        backoff::SlowRetry,
        context::Pass,
        memory::{Assembly, Memory, RemoteMemory, SourceMemory},
        ports::{Ports, Sources},
    },
    plan::{AppliedDigests, Desired, inventory::resolve_objects, moves::ContentProgress},
    source::{
        self, Content, InputValues, LastGood, LoadedDocuments, NewContent, Render, Renders, SnapshotSlot, basis,
        chart::{Earlier, drop_repeated_crds},
        load_documents,
    },
};

pub(super) async fn load_remote<P: Ports>(
    pass: Pass<'_, P>,
    memory: &mut SourceMemory<P::Watch>,
    now: Instant,
) -> Loaded {
    let Pass { ports, options, config, previous } = pass;
    let requests = hash((&config.reconcile_requested_at, &config.regenerate_requested_at));
    let mut remote = memory.remote.take().unwrap_or_else(|| {
        Box::new(RemoteMemory {
            spec_version: config.spec_version(),
            spec_seen_at: now,
            requests,
            first_regenerate_request: config.regenerate_requested_at.clone(),
            has_same_basis: false,
            rolled_back_to: None,
            last_good: LastGood::of(previous),
            assembly: None,
            save_retry: SlowRetry::default(),
        })
    });
    if remote.spec_version != config.spec_version() {
        remote.spec_version = config.spec_version();
        remote.spec_seen_at = now;
    }
    if remote.requests != requests {
        remote.requests = requests;
        ports.sources().stop_rendering();
    }

    let attempt = load_newest(pass, memory, &mut remote).await.unwrap_or_else(|error| {
        let retry_at = Some(memory.backoff.fail(ports.now(), error.severity.longest_delay()));
        Attempt { fetch: Fetch::Failed(error), basis: None, confirmed: Vec::new(), retry_at }
    });
    let freshness = remote.last_good.freshness(attempt.basis.as_deref());
    let of_generators = options.spec.set.as_ref().map(|set| set.repositories()).unwrap_or_default();
    let remotes = || options.spec.resources_from.iter().chain(&of_generators).filter(|source| source.is_remote());
    let progress = match &attempt.fetch {
        Fetch::Done => ContentProgress::Loaded(attempt.confirmed),
        _ if freshness == Freshness::Current && remotes().all(|source| source.is_pinned()) => {
            ContentProgress::Loaded(Vec::new())
        }
        Fetch::UnderWay => ContentProgress::Fetching,
        Fetch::Failed(_) => ContentProgress::Failed,
    };
    let content = remote.last_good.content().cloned();
    let observed = match &content {
        Some(content) => content.observed.clone(),
        // Only the status says which revisions of the remotes a snapshot holds, so a failed read must not erase that.
        None if remote.last_good.snapshot().is_some() => previous.observed_sources.clone(),
        None => Vec::new(),
    };
    let state = SourceState { fetch: attempt.fetch.clone(), last_good: freshness, spec_seen_at: remote.spec_seen_at };
    memory.remote = Some(remote);
    Loaded {
        observed,
        content,
        fetch: attempt.fetch,
        remote: Some(state),
        progress,
        began_at: now,
        retry_at: earlier(attempt.retry_at, access::recheck_credentials_at(options.spec, now)),
    }
}

/// Makes the newest content the last good one, if it is rendered and is not refused. Fails if a read does.
async fn load_newest<P: Ports>(
    pass: Pass<'_, P>,
    memory: &mut SourceMemory<P::Watch>,
    remote: &mut RemoteMemory,
) -> Result<Attempt, Error> {
    let Pass { ports, options, config, previous } = pass;
    let spec = options.spec;
    let mut retry_at = None;
    match restore(ports, config, spec, previous, &mut remote.last_good).await {
        Ok(()) => {}
        Err(SnapshotError::Request(error)) if error.stall().is_none() => {
            return Err(error.context("resourcesFrom: cannot read the last good content"));
        }
        // The operator may have lost the right for good, so the sources are fetched meanwhile.
        Err(SnapshotError::Request(_)) => retry_at = Some(remote.save_retry.fail(ports.now())),
        Err(lost) => {
            tracing::warn!(error = Error::from(lost).message, "the last good content of the sources is lost");
            remote.last_good.set_snapshot(None);
        }
    }
    if let Some(set) = &spec.set {
        let attempt = Box::pin(load_set(pass, set, memory, remote)).await?;
        return Ok(Attempt { retry_at: earlier(retry_at, attempt.retry_at), ..attempt });
    }
    let values = read_inputs(pass, memory).await.inspect_err(|error| {
        // A credential that the identity may no longer read must not be used, not even to poll.
        if error.is(Stall::Forbidden) {
            ports.sources().stop_rendering();
        }
    })?;
    let regenerate_request = config.regenerate_requested_at.as_deref();
    let basis = basis(&spec.resources_from, config.generation, regenerate_request, &values);
    let inputs_due_at = remote.spec_seen_at + MISSING_INPUT_TIMEOUT;
    let may_still_arrive =
        values.is_any_missing(&spec.resources_from) && !options.is_preview && ports.now() < inputs_due_at;
    if may_still_arrive {
        retry_at = earlier(retry_at, Some(inputs_due_at));
    }

    remote.has_same_basis = remote.last_good.fetched().is_some_and(|fetched| fetched.basis == basis);
    let earlier_content = earlier_of(pass, remote, previous);
    let (fetch, renders) = match ports.sources().render(spec, &values, earlier_content.clone()).await {
        Renders::UnderWay => (Fetch::UnderWay, Vec::new()),
        Renders::Failed(_) | Renders::Done(_) if may_still_arrive => (Fetch::UnderWay, Vec::new()),
        Renders::Failed(error) => (Fetch::Failed(error), Vec::new()),
        Renders::Done(renders) => {
            let regenerate_request = earlier_content.regenerate_request.as_deref();
            let render_ids: Vec<_> = renders.iter().map(|render| render.source.id).collect();
            let answers = find_answers(pass, memory, &values, &renders).await?;
            let inputs = hash((&basis, regenerate_request, render_ids, &answers));
            if remote.assembly.as_ref().is_none_or(|last| last.inputs != inputs) {
                // Content with no state of its charts was made without the nulls that kubectl had dropped.
                let sources = spec.resources_from.iter().map(Source::without_restored_nulls).collect::<Vec<_>>();
                let request = config.regenerate_requested_at.as_deref();
                let bases = [basis.clone(), source::basis(&sources, config.generation, request, &values)];
                let refusal = match assemble(pass, &values, &renders, &answers) {
                    Ok(content) if bases.iter().any(|basis| remote.last_good.outlasts(basis, &content)) => {
                        remote.last_good.set_basis(&basis);
                        None
                    }
                    Ok(content) => {
                        let new = NewContent { content, basis: &basis, regenerate_request };
                        remote.last_good.replace(config, previous, new);
                        remote.has_same_basis = true;
                        remote.save_retry = SlowRetry::default();
                        None
                    }
                    Err(error) => Some(error),
                };
                remote.assembly = Some(Assembly { inputs, refusal });
            }
            let refusal = remote.assembly.as_ref().and_then(|assembly| assembly.refusal.clone());
            (refusal.map_or(Fetch::Done, Fetch::Failed), renders)
        }
    };
    let remotes = spec.resources_from.iter().filter(|source| source.is_remote());
    let unpinned = remotes.zip(renders).filter(|(source, _)| !source.is_pinned());
    let confirmed = unpinned.map(|(_, render)| render.last_confirmed).collect();
    Ok(Attempt { fetch, basis: Some(basis), confirmed, retry_at })
}

fn earlier_of<P>(pass: Pass<'_, P>, remote: &RemoteMemory, status: &Arc<Status>) -> Arc<Earlier> {
    let Pass { options, config, .. } = pass;
    // A request that is older than the first content, as on a config from a backup, renews nothing.
    let handled = remote.last_good.fetched().map_or(&remote.first_regenerate_request, |fetched| &fetched.regenerated);
    let is_due = options.writes() && !options.is_preview && config.regenerate_requested_at != *handled;
    Arc::new(Earlier {
        content: remote.last_good.content().cloned(),
        rolled_back_to: remote.rolled_back_to.clone(),
        status: status.clone(),
        has_same_basis: remote.has_same_basis,
        regenerate_request: if is_due { config.regenerate_requested_at.clone() } else { None },
    })
}

/// Tells the renders in the background how the pass has ended, since a chart's next revision depends on that.
pub(in crate::pass) fn note_status<P: Ports>(pass: Pass<'_, P>, status: &Arc<Status>, memory: &mut Memory<P::Watch>) {
    if let Some(remote) = &mut memory.sources.remote {
        remote.rolled_back_to = memory.revisions.rolled_back_to.as_ref().map(|restored| restored.content.clone());
        pass.ports.sources().set_earlier(earlier_of(pass, remote, status));
    }
}

/// Reads the last good content from its snapshot unless it is at hand, and puts it under this spec's rules.
pub(super) async fn restore<P: Ports>(
    ports: &P,
    config: &Config,
    spec: &Spec,
    status: &Status,
    last_good: &mut LastGood,
) -> Result<(), SnapshotError> {
    if let Some(content) = last_good.content() {
        if last_good.has_earlier_rules(config) {
            run_sized(ports, content.desired.bytes(), || last_good.update_rules(config, spec));
        }
    } else if let Some(copy) = last_good.snapshot() {
        let named = NamedSnapshot {
            slot: SnapshotSlot::Fetched(copy.slot),
            reference: &copy.kept,
            sources: &status.observed_sources,
        };
        let snapshot = access::load_snapshot(ports, named, spec, status).await?;
        let observed = status.observed_sources.clone();
        run_sized(ports, snapshot.bytes(), || last_good.restore(&snapshot, config, spec, observed));
    }
    access::withhold_last_good(ports, config, spec, status, last_good).await;
    Ok(())
}

/// Makes one content of the renders and the config's other manifests. Fails if that content is refused.
fn assemble<P: Ports>(
    pass: Pass<'_, P>,
    values: &InputValues,
    renders: &[Render],
    answers: &Answers,
) -> Result<Content, Error> {
    let Pass { ports, options, config, previous } = pass;
    let spec = options.spec;
    let refused = |why: &str| Error::new(Stall::InvalidSource, format!("resourcesFrom: {why}"));
    let cost = parsing_cost(config, spec, values);
    let LoadedDocuments { mut documents, warnings, .. } =
        run_sized(ports, cost, || load_documents(config.id(), spec, values, renders, answers))
            .map_err(|cause| cause.error)?;
    let sources = || renders.iter().map(|render| &render.source);
    let bytes: usize = documents.iter().map(|document| document.json.text().len()).sum();
    if bytes > MAX_BYTES {
        return Err(refused(&SourceError::TooLarge("the last of them".to_owned()).to_string()));
    }

    let observed = values.observed_with(&spec.resources_from, renders);
    let mut content = run_sized(ports, cost + bytes, || {
        drop_repeated_crds(&mut documents);
        let documents = documents.into_iter().map(Document::from);
        let known = KnownTexts::of(sources().flat_map(|source| &source.documents));
        Desired::sharing(spec, &config.id().namespace, documents, &known)
            .map(|desired| Content { desired: desired.with_applied_digests(AppliedDigests::default()), observed })
            .map_err(|why| Error::new(Stall::InvalidSpec, why))
    })?;
    let desired = &mut content.desired;
    if desired.lacks_a_manifest {
        // A snapshot of this would lack that manifest, and its object would be pruned.
        return Err(refused(desired.problems.first().map_or("", String::as_str)));
    }
    if let Some(refusal) = resolve_objects(desired, &previous.resources, |_| None).refusal(config) {
        return Err(refusal);
    }
    desired.warnings.extend(warnings);
    note_reads(desired, answers);
    desired.generated = sources().flat_map(|source| source.generated_fields_by_key(&desired.namespace)).collect();
    desired.charts = sources().filter_map(|source| source.chart.clone()).collect();
    for read in sources().flat_map(|source| &source.reads) {
        desired.provenance.require(read.clone());
    }
    Ok(content)
}

impl<W> SourceMemory<W> {
    /// Returns what `status.fetched` is to say.
    pub fn fetched(&self) -> Option<&Fetched> {
        self.remote.as_ref()?.last_good.fetched()
    }
}
