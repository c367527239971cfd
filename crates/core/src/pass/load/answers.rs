//! Reads what `convert` asks of the cluster: Flux's sources, and whether a child may act as another account.

use serde_json::{Value, json};

use super::inputs::{parsing_cost, run_sized};
use crate::{
    compare::Secrecy,
    convert::{Answers, Need, ObjectName, SOURCE_KEY, marks, source_api_versions},
    model::{
        Error, GroupKind, ObjectKey, Stall,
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
    memory.watches.retain(|name, _| memory.needs.contains(&Need::Source(name.clone())));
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
        let answer = match need {
            Need::Source(name) => {
                let new_watches = || [pass.ports.sources().new_watch(), pass.ports.sources().new_watch()];
                read_source(pass, name, memory.watches.entry(name.clone()).or_insert_with(new_watches)).await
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
                pass.ports.sources().require_read(&read).await.map(|()| Value::Null)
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

/// Returns the source that a config of this namespace has, or else the one in the cluster, or else null.
async fn read_source<P: Ports>(
    pass: Pass<'_, P>,
    name: &ObjectName,
    [of_config_map, of_object]: &mut [P::Watch; 2],
) -> Result<Value, Error> {
    of_config_map.take_change();
    let input = InputRef::new(InputKind::ConfigMap, &name.config_name());
    let stored = pass.ports.sources().read_input(of_config_map, &input, pass.read_from()).await;
    let config_map = stored.as_ref().ok().and_then(|stored| stored.json.as_ref()?.parse().ok());
    if let Some(config_map) = config_map.filter(marks::is_source) {
        of_object.stop();
        let source = config_map["data"][SOURCE_KEY].as_str().and_then(|text| text.parse().ok());
        // Its owner corrects a ConfigMap that somebody has edited.
        return Ok(source.unwrap_or_default());
    }
    let refusal = match stored {
        Err(error) if !error.is(Stall::Forbidden) => return Err(error),
        stored => stored.err(),
    };
    // An identity that may not read ConfigMaps cannot have written one either.
    match (read_from_cluster(pass, name, of_object).await?, refusal) {
        (Some(source), _) => Ok(json!({"spec": source["spec"]})),
        (None, Some(refusal)) => Err(refusal),
        (None, None) => Ok(Value::Null),
    }
}

async fn read_from_cluster<P: Ports>(
    pass: Pass<'_, P>,
    name: &ObjectName,
    watch: &mut P::Watch,
) -> Result<Option<Value>, Error> {
    let Some(api_version) = source_api_versions(&name.kind).first() else { return Ok(None) };
    let cluster = pass.ports.cluster();
    let kind = match cluster.kind(api_version, &GroupKind::new(api_version, &name.kind), VersionMatch::Any).await {
        Err(error) if error.is(Stall::UnknownKind) => return Ok(None),
        kind => kind?,
    };
    let key = &ObjectKey::new(api_version, &name.kind, &name.namespace, &name.name);
    watch.take_change();
    cluster.read(watch, Target { kind: &kind, key, secrecy: Secrecy::Public }, pass.read_from()).await
}
