//! Reads what `convert` asks of the cluster: Flux's sources, where a dependency is, and whether a child may act as another
//! account.

use serde_json::{Value, json};

use super::inputs::{parsing_cost, run_sized};
use crate::{
    api::names,
    compare::Secrecy,
    convert::{Answer, Answers, Need, ObjectName, SOURCE_KEY, marks, source_api_versions},
    model::{
        Error, ObjectKey, Stall,
        hash::hash,
        inputs::{InputKind, InputRef},
        provenance::{ReadVerb, RequiredRead},
    },
    pass::{
        context::Pass,
        conversion::ConversionMemory,
        memory::SourceMemory,
        ports::{Cluster, Ports, Sources, Target, VersionMatch, Watch},
    },
    plan::Desired,
    source::{InputValues, Render, load_documents},
};

/// A source can lead to one more, and an account is asked for only after both. The last round confirms the result.
const MAX_ROUNDS: usize = 6;

/// Returns the current answers to all that the conversion of these inputs asks. It converts only if something has changed.
pub(super) async fn find_answers<P: Ports>(
    pass: Pass<'_, P>,
    memory: &mut SourceMemory<P::Watch>,
    values: &InputValues,
    renders: &[Render],
) -> Result<Answers, Error> {
    let Pass { ports, options, config, .. } = pass;
    let spec = options.spec;
    if !spec.resources_from.iter().any(|source| source.convert) {
        memory.conversion = None;
        return Ok(Answers::new());
    }
    let memory = memory.conversion.get_or_insert_default();
    let observed = values.observed(&spec.resources_from);
    let versions: Vec<_> = observed.iter().map(|source| &source.resource_version).collect();
    let render_ids: Vec<_> = renders.iter().map(|render| render.source.id).collect();
    let mut answers = Answers::new();
    for _ in 0..MAX_ROUNDS {
        Box::pin(add_answers(pass, memory, &mut answers)).await.map_err(|error| error.context("resourcesFrom"))?;
        let inputs = Some(hash((config.generation, &versions, &render_ids, &answers)));
        if memory.inputs == inputs {
            break;
        }
        let load = || load_documents(config.id(), spec, values, renders, &answers);
        // The caller meets the same error, and reports it.
        let needs = run_sized(ports, parsing_cost(config, spec, values), load).map(|it| it.needs).unwrap_or_default();
        let is_settled = needs == memory.needs;
        (memory.needs, memory.inputs) = (needs, inputs);
        if is_settled {
            break;
        }
    }
    memory.watches.retain(|need, _| memory.needs.contains(need));
    Ok(answers)
}

/// Leaves just the answers to the present needs. A refusal is the fault of one object only, so it is an answer too.
async fn add_answers<P: Ports>(
    pass: Pass<'_, P>,
    memory: &mut ConversionMemory<P::Watch>,
    answers: &mut Answers,
) -> Result<(), Error> {
    answers.retain(|need, _| memory.needs.contains(need));
    for need in &memory.needs {
        if answers.contains_key(need) {
            continue;
        }
        let new_watches = || std::array::from_fn(|_| pass.ports.sources().new_watch());
        let watches = memory.watches.entry(need.clone()).or_insert_with(new_watches);
        let answer = match need {
            Need::Source(name) => read_source(pass, name, watches).await,
            Need::Config { namespace, name } => {
                let key = &ObjectKey::new(names::API_VERSION, names::KIND, namespace, name);
                let found = read_object(pass, names::API_VERSION, key, &mut watches[0]).await;
                found.map(|found| found.map(|found| Answer { value: true.into(), ..found }).unwrap_or_default())
            }
            Need::Account { namespace, name } => {
                let (group, plural) = (String::new(), "serviceaccounts".to_owned());
                let read = RequiredRead {
                    verb: ReadVerb::Impersonate,
                    group,
                    plural,
                    namespace: namespace.clone(),
                    name: name.clone(),
                };
                let allowed = pass.ports.sources().require_read(&read).await;
                allowed.map(|()| Answer { value: true.into(), read: Some(read) })
            }
        };
        let answer = match answer {
            Err(error) if error.is(Stall::Forbidden) => Err(error.message),
            answer => Ok(answer?),
        };
        answers.insert(need.clone(), answer);
    }
    Ok(())
}

/// Records what the content was converted with, for `rights` and for whoever is given its snapshot.
pub(super) fn note_reads(desired: &mut Desired, answers: &Answers) {
    for read in answers.values().flatten().filter_map(|answer| answer.read.clone()) {
        desired.provenance.require(read);
    }
}

/// Returns the source that a config of this namespace has, or else one of the root's, or else the one in the cluster.
async fn read_source<P: Ports>(
    pass: Pass<'_, P>,
    name: &ObjectName,
    [here, at_home, in_cluster]: &mut [P::Watch; 3],
) -> Result<Answer, Error> {
    let own = read_config_map(pass, name, None, here).await;
    match &own {
        Ok(answer) if !answer.value.is_null() => {
            at_home.stop();
            in_cluster.stop();
            return own;
        }
        Err(error) if !error.is(Stall::Forbidden) => return own,
        _ => {}
    }
    if let Some(home) = pass.options.spec.resources_from.iter().find_map(|source| source.tree.as_ref()?.home.clone()) {
        match read_config_map(pass, name, Some(home), at_home).await {
            Ok(answer) if !answer.value.is_null() => {
                in_cluster.stop();
                return Ok(answer);
            }
            Err(error) if !error.is(Stall::Forbidden) => return Err(error),
            // Few tenants may read there, and their source may be on its way to their own namespace.
            _ => {}
        }
    }
    let Some(api_version) = source_api_versions(&name.kind).first() else { return own };
    let key = &ObjectKey::new(api_version, &name.kind, &name.namespace, &name.name);
    match read_object(pass, api_version, key, in_cluster).await? {
        Some(Answer { value, read }) => Ok(Answer { value: json!({"spec": value["spec"]}), read }),
        None => own,
    }
}

async fn read_config_map<P: Ports>(
    pass: Pass<'_, P>,
    name: &ObjectName,
    namespace: Option<String>,
    watch: &mut P::Watch,
) -> Result<Answer, Error> {
    watch.take_change();
    let input = InputRef { namespace, ..InputRef::new(InputKind::ConfigMap, &name.config_name()) };
    let stored = pass.ports.sources().read_input(watch, &input, pass.read_from()).await?;
    let config_map = stored.json.and_then(|json| json.parse().ok()).filter(marks::is_source).unwrap_or_default();
    // Its owner corrects a ConfigMap that somebody has edited.
    let source: Option<Value> = config_map["data"][SOURCE_KEY].as_str().and_then(|text| text.parse().ok());
    let read = RequiredRead::of_input(&pass.config.id().namespace, &input);
    Ok(Answer { value: source.unwrap_or_default(), read: Some(read) })
}

async fn read_object<P: Ports>(
    pass: Pass<'_, P>,
    api_version: &str,
    key: &ObjectKey,
    watch: &mut P::Watch,
) -> Result<Option<Answer>, Error> {
    let cluster = pass.ports.cluster();
    let kind = match cluster.kind(api_version, &key.of, VersionMatch::Any).await {
        Err(error) if error.is(Stall::UnknownKind) => return Ok(None),
        kind => kind?,
    };
    watch.take_change();
    let found = cluster.read(watch, Target { kind: &kind, key, secrecy: Secrecy::Public }, pass.read_from()).await?;
    let read = RequiredRead {
        verb: ReadVerb::Get,
        group: key.of.group.to_string(),
        plural: kind.resource.plural.clone(),
        namespace: key.namespace.to_string(),
        name: key.name.to_string(),
    };
    Ok(found.map(|value| Answer { value, read: Some(read) }))
}
