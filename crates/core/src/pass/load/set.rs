//! Loads a set: asks its generators, expands its template, and with stages pins the remote sources in the result. A
//! failure at any step leaves the last good content in its place.

use std::{collections::HashMap, sync::Arc, time::Instant};

use kube_core::Selector;
use serde_json::{Value, json};

use super::{
    attempt::{Attempt, MISSING_INPUT_TIMEOUT},
    inputs::{forget_other_inputs, read_inputs_of},
};
use crate::{
    api::{ObservedSource, SetSpec, Source},
    manifest::Document,
    model::{
        Error, Fetch, Stall, earlier,
        hash::{digest, hash},
        inputs::{InputKind, InputRef},
        provenance::{ReadVerb, RequiredRead},
    },
    pass::{
        backoff::SlowRetry,
        context::Pass,
        memory::{Assembly, RemoteMemory, SourceMemory},
        ports::{Ports, Sources, Watch},
        set_memory::{Clusters, Expansion, SetMemory},
    },
    plan::{AppliedDigests, inventory::resolve_objects},
    set::{
        self, Generated, Purpose, RemoteQuery, Resolved,
        generators::{self, Needs},
        pins,
    },
    source::{Content, InputValues, NewContent},
};

/// Why a load has given no new content.
enum Stop {
    UnderWay,
    /// Whatever mends this brings a pass.
    Refused(Error),
    /// A read has failed, and is tried again.
    Failed(Error),
}

struct Load<'a, P: Ports> {
    pass: Pass<'a, P>,
    set: &'a SetSpec,
    memory: &'a mut SourceMemory<P::Watch>,
    inputs: InputValues,
    /// Until then, a missing credential may still be on its way.
    inputs_due_at: Instant,
    attempt: Attempt,
}

pub(super) async fn load_set<P: Ports>(
    pass: Pass<'_, P>,
    set: &SetSpec,
    memory: &mut SourceMemory<P::Watch>,
    remote: &mut RemoteMemory,
) -> Result<Attempt, Error> {
    let attempt = Attempt { fetch: Fetch::Done, basis: None, confirmed: Vec::new(), retry_at: None };
    let inputs_due_at = remote.spec_seen_at + MISSING_INPUT_TIMEOUT;
    let mut load = Load { pass, set, memory, inputs: InputValues::default(), inputs_due_at, attempt };
    let fetch = match load.run(remote).await {
        Ok(()) => Fetch::Done,
        Err(Stop::UnderWay) => Fetch::UnderWay,
        Err(Stop::Refused(error)) => Fetch::Failed(error),
        Err(Stop::Failed(error)) => {
            // A credential that the identity may no longer read must not be used, not even to poll.
            if error.is(Stall::Forbidden) {
                pass.ports.sources().stop_rendering();
            }
            return Err(error);
        }
    };
    Ok(Attempt { fetch, ..load.attempt })
}

impl<P: Ports> Load<'_, P> {
    async fn run(&mut self, remote: &mut RemoteMemory) -> Result<(), Stop> {
        let Pass { ports, config, previous, .. } = self.pass;
        let set = self.set;
        let needs = generators::needs(set).map_err(Stop::Refused)?;
        let mut clusters = Vec::new();
        let mut queries = Vec::new();
        for (index, needs) in needs.iter().enumerate() {
            match needs {
                Needs::Nothing => {}
                Needs::Secrets(selector) => clusters.push(self.clusters(index, selector).await?),
                Needs::Remote(query) => queries.push(RemoteQuery::clone(query)),
            }
        }
        let mut parts = vec![config.generation.to_string()];
        parts.extend(clusters.iter().map(|(_, digest)| digest.clone()));
        let basis = digest(&Vec::from_iter(parts.iter().map(String::as_str)));
        self.attempt.basis = Some(basis.clone());

        let mut resolved = self.resolve(Purpose::Generators, &queries).await?;
        let unpinned = queries.iter().zip(&resolved).filter(|(query, _)| !query.source.is_pinned());
        self.attempt.confirmed = unpinned.map(|(_, resolved)| resolved.last_confirmed.clone()).collect();
        let made_from = |resolved: &[Resolved]| {
            hash((&basis, Vec::from_iter(resolved.iter().map(|it| (&it.observed.revision, &it.chart_digest)))))
        };
        let inputs = made_from(&resolved);
        let expansion = match self.memory().expansion.clone().filter(|known| known.inputs == inputs) {
            Some(known) => known,
            None => {
                let result = ports.run_blocking(|| {
                    let configs = set::expand(set, config.id(), values(set, &needs, &clusters, &resolved)?)?;
                    let to_pin = if set.stages.is_empty() { Vec::new() } else { pins::queries(&configs, &queries)? };
                    Ok::<_, Error>((configs, to_pin))
                });
                if let Err(error) = &result
                    && error.stall().is_none()
                {
                    return Err(Stop::Failed(error.clone()));
                }
                self.memory().expansion.insert(Arc::new(Expansion { inputs, result })).clone()
            }
        };
        let (configs, to_pin) = expansion.result.as_ref().map_err(|error| Stop::Refused(error.clone()))?;

        resolved.extend(self.resolve(Purpose::Pins, to_pin).await?);
        queries.extend_from_slice(to_pin);
        forget_other_inputs(self.memory, &self.inputs);
        let inputs = made_from(&resolved);
        if remote.assembly.as_ref().is_none_or(|last| last.inputs != inputs) {
            let content = ports.run_blocking(|| self.assemble(configs, &queries, &resolved));
            let refusal = content.map(|content| {
                remote.last_good.replace(
                    config,
                    previous,
                    NewContent { content, basis: &basis, regenerate_request: None },
                );
                remote.save_retry = SlowRetry::default();
            });
            remote.assembly = Some(Assembly { inputs, refusal: refusal.err() });
        }
        remote
            .assembly
            .as_ref()
            .and_then(|assembly| assembly.refusal.clone())
            .map_or(Ok(()), |it| Err(Stop::Refused(it)))
    }

    /// What is remembered belongs to one version of the spec, whose identity has read it.
    fn memory(&mut self) -> &mut SetMemory<P::Watch> {
        let spec_version = self.pass.config.spec_version();
        self.memory.set.take_if(|known| known.spec_version != spec_version);
        self.memory
            .set
            .get_or_insert_with(|| SetMemory { spec_version, clusters: HashMap::new(), expansion: None }.into())
    }

    /// Returns the values of a `clusters` generator and their digest. It lists the Secrets only if they may have changed.
    async fn clusters(&mut self, index: usize, selector: &Selector) -> Result<(Arc<[Value]>, String), Stop> {
        let Pass { ports, options, .. } = self.pass;
        let sources = ports.sources();
        let new = || Clusters { watch: sources.new_watch(), last: None };
        let Clusters { watch, last } = self.memory().clusters.entry(index).or_insert_with(new);
        if watch.take_change() || watch.is_down() || options.forced {
            *last = None;
        }
        if let Some(last) = last {
            return Ok(last.clone());
        }
        let metadata = sources.list_secrets(watch, selector).await;
        let values =
            generators::of_secrets(&metadata.map_err(|it| Stop::Failed(it.context(generators::place(index))))?);
        let digest = digest(&[&json!(values).to_string()]);
        Ok(last.insert((values.into(), digest)).clone())
    }

    async fn resolve(&mut self, purpose: Purpose, queries: &[RemoteQuery]) -> Result<Vec<Resolved>, Stop> {
        let Pass { ports, options, .. } = self.pass;
        let mut may_still_arrive = false;
        for query in queries {
            let sources: Vec<Source> = query.sources().filter(|source| source.has_credential()).cloned().collect();
            let read = read_inputs_of(self.pass, &sources, self.memory, &mut self.inputs).await;
            read.map_err(|error| Stop::Failed(error.context(&query.place)))?;
            may_still_arrive |=
                self.inputs.is_any_missing(&sources) && !options.is_preview && ports.now() < self.inputs_due_at;
            // No watch tells of a right to a credential that is taken away.
            let recheck_at = sources.first().and_then(|source| ports.now().checked_add(source.poll_interval()?));
            self.attempt.retry_at = earlier(self.attempt.retry_at, recheck_at);
        }
        if may_still_arrive {
            self.attempt.retry_at = earlier(self.attempt.retry_at, Some(self.inputs_due_at));
            return Err(Stop::UnderWay);
        }
        let resolved = ports.sources().resolve(purpose, queries, &self.inputs).await;
        let resolved = resolved.map_err(Stop::Refused)?.ok_or(Stop::UnderWay)?;
        // Two generators in one repository must not combine the paths of different commits.
        let mut revisions = HashMap::new();
        for (query, Resolved { observed, .. }) in queries.iter().zip(&resolved) {
            if revisions.insert(query.remote_key(), &observed.revision).is_some_and(|other| *other != observed.revision)
            {
                return Err(Stop::UnderWay);
            }
        }
        Ok(resolved)
    }

    fn assemble(
        &self,
        configs: &[Generated],
        queries: &[RemoteQuery],
        resolved: &[Resolved],
    ) -> Result<Content, Error> {
        let Pass { options, config, previous, .. } = self.pass;
        let namespace = &config.id().namespace;
        let revisions = queries.iter().map(RemoteQuery::remote_key).zip(resolved).collect();
        let mut failure = None;
        let documents = configs.iter().map_while(|generated| {
            let value =
                if self.set.stages.is_empty() { pins::parse(generated) } else { pins::pin(generated, &revisions) };
            let value = value.map_err(|error| failure = Some(error)).ok()?;
            Some(Document {
                origin: format!("the config {}", generated.name),
                value,
                from_secret: false,
                secret_fields: None,
            })
        });
        let mut observed: Vec<ObservedSource> = Vec::new();
        for Resolved { observed: source, .. } in resolved {
            if !observed.contains(source) {
                observed.push(source.clone());
            }
        }
        let mut content = Content::new(options.spec, namespace, documents, AppliedDigests::default(), observed)?;
        let desired = &mut content.desired;
        let problem = desired.problems.first().map(|problem| Error::new(Stall::InvalidSpec, problem));
        if let Some(refusal) =
            failure.or(problem).or(resolve_objects(desired, &previous.resources, |_| None).refusal(config))
        {
            return Err(refusal);
        }

        if !self.set.stages.is_empty() {
            desired.warnings.extend(pins::unstaged_input(configs)?.map(|message| ("NotStaged", message)));
        }

        let provenance = &mut desired.provenance;
        provenance.used_credential = !self.inputs.0.is_empty();
        for input in self.inputs.0.keys() {
            provenance.require(RequiredRead::of_input(namespace, input));
        }
        if self.set.generators.iter().any(|generator| generator.clusters.is_some()) {
            let all_secrets = RequiredRead::of_input(namespace, &InputRef::new(InputKind::Secret, ""));
            provenance.require(RequiredRead { verb: ReadVerb::List, ..all_secrets });
        }
        Ok(content)
    }
}

/// Returns the values of each generator. `clusters` and `resolved` have an entry for each generator of their kind.
fn values(
    set: &SetSpec,
    needs: &[Needs],
    clusters: &[(Arc<[Value]>, String)],
    resolved: &[Resolved],
) -> Result<Vec<Vec<Value>>, Error> {
    let (mut clusters, mut resolved) = (clusters.iter(), resolved.iter());
    let lists = set.generators.iter().zip(needs).enumerate().map(|(index, (generator, needs))| {
        let values = match needs {
            Needs::Nothing => Some(generators::of_list(generator)),
            Needs::Secrets(_) => clusters.next().map(|(values, _)| Ok(generators::of_clusters(generator, values))),
            Needs::Remote(_) => resolved.next().map(|resolved| generators::of_paths(generator, &resolved.found)),
        };
        let values = values.unwrap_or_else(|| Err(Error::new(Stall::InvalidSource, "it has given no answer")));
        values.map_err(|error| error.context(generators::place(index)))
    });
    lists.collect()
}
