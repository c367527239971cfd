//! From a set and the values of its generators to the manifests of its configs.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    generators::MAX_COMBINATIONS,
    stages::StageRules,
    template::{Template, scalar_text},
};
use crate::{
    api::{Json, SetSpec, names},
    manifest::sources::MAX_OBJECTS,
    model::{ConfigId, Error, Stall, is_dns_subdomain},
    readiness::{Budget, Formula, Variable},
};

/// The cost of all the evaluations of one set, in the units of the CEL meter.
const COST_LIMIT: usize = 50_000_000;
const MAX_TOTAL_BYTES: usize = 32 << 20;
const MAX_LABEL_BYTES: usize = 63;

/// One config of a set.
pub struct Generated {
    pub name: String,
    pub manifest: Json,
}

struct Compiled<'a> {
    id: &'a ConfigId,
    service_account_name: Option<String>,
    filter: Option<Formula>,
    template: Template,
    /// A stage with no filter takes every config.
    stages: Vec<Option<Formula>>,
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::new(Stall::InvalidSpec, problem)
}

/// Returns the configs in the order of their names. `values` has a list for each generator.
pub fn expand(set: &SetSpec, id: &ConfigId, values: Vec<Vec<Value>>) -> Result<Vec<Generated>, Error> {
    let compiled = Compiled::new(set, id)?;
    let count = values.iter().map(Vec::len).fold(1, usize::saturating_mul);
    if count > MAX_COMBINATIONS {
        let message = format!("the generators give {count} combinations, and the limit is {MAX_COMBINATIONS}");
        return Err(Error::new(Stall::TooLarge, message));
    }
    let lists: Vec<Vec<_>> = (set.generators.iter().zip(values))
        .map(|(generator, values)| values.into_iter().map(|value| Variable::new(&generator.name, value)).collect())
        .collect();

    let mut budget = Budget::new(COST_LIMIT);
    let mut configs = BTreeMap::new();
    let mut bytes = 0;
    for number in 0..count {
        let variables: Vec<_> = positions(&lists, number).map(|(list, at)| &list[at]).collect();
        let locate = |error: Error| Error {
            message: format!("{} (for {})", error.message, describe(set, &lists, number)),
            ..error
        };
        let Some(config) = compiled.config(&variables, &mut budget).map_err(locate)? else { continue };
        bytes += config.manifest.text().len();
        if let Some((other, _)) = configs.insert(config.name.clone(), (number, config.manifest)) {
            let [one, other] = [other, number].map(|number| describe(set, &lists, number));
            return Err(invalid(format!(
                "two configs are named {}: that for {one}, and that for {other}",
                config.name
            )));
        }
        if configs.len() > MAX_OBJECTS || bytes > MAX_TOTAL_BYTES {
            let message = format!("a set may have {MAX_OBJECTS} configs, of {} MiB together", MAX_TOTAL_BYTES >> 20);
            return Err(Error::new(Stall::TooLarge, message));
        }
    }
    Ok(configs.into_iter().map(|(name, (_, manifest))| Generated { name, manifest }).collect())
}

/// Returns each list with its position in the combination of this number. No list may be empty.
fn positions(lists: &[Vec<Variable>], mut number: usize) -> impl Iterator<Item = (&Vec<Variable>, usize)> {
    lists.iter().map(move |list| {
        let at = number % list.len();
        number /= list.len();
        (list, at)
    })
}

/// Names a combination, such as `cluster edge-1, size [0]`.
fn describe(set: &SetSpec, lists: &[Vec<Variable>], number: usize) -> String {
    let names = set.generators.iter().zip(positions(lists, number)).map(|(generator, (list, at))| {
        let value = list[at].value();
        match value["path"].as_str().or(value["name"].as_str()) {
            Some(name) => format!("{} {name:.100}", generator.name),
            None => format!("{} [{at}]", generator.name),
        }
    });
    names.collect::<Vec<_>>().join(", ")
}

impl<'a> Compiled<'a> {
    fn new(set: &SetSpec, id: &'a ConfigId) -> Result<Self, Error> {
        if id.object_name().len() > MAX_LABEL_BYTES {
            return Err(invalid(format!(
                "a set's name is a label of its configs, so it may have {MAX_LABEL_BYTES} characters"
            )));
        }
        StageRules::all(set)?;
        let names: &Vec<_> = &set.generators.iter().map(|generator| generator.name.clone()).collect();
        let compile = |filter: &Option<String>, place: &str| {
            filter.as_ref().map(|source| Formula::compile(source, names)).transpose().map_err(|it| it.context(place))
        };
        let template = set.template.parse().map_err(|_| invalid("template is nested too deeply"))?;
        let stages = set.stages.iter().enumerate().map(|(index, stage)| compile(&stage.filter, &stage_place(index)));
        Ok(Self {
            id,
            service_account_name: set.service_account_name.clone(),
            filter: compile(&set.filter, "where")?,
            template: Template::compile(&template, names)?,
            stages: stages.collect::<Result<_, _>>()?,
        })
    }

    fn config(&self, variables: &[&Variable], budget: &mut Budget) -> Result<Option<Generated>, Error> {
        let holds = |filter: &Option<Formula>, budget: &mut Budget| {
            filter.as_ref().map_or(Ok(true), |it| it.holds(variables, budget))
        };
        if !holds(&self.filter, budget).map_err(|error| error.context("where"))? {
            return Ok(None);
        }
        let mut stage = self.stages.len();
        for (index, filter) in self.stages.iter().enumerate() {
            if holds(filter, budget).map_err(|error| error.context(stage_place(index)))? {
                stage = index;
                break;
            }
        }
        let rendered = self.template.render(variables, budget)?;
        self.manifest(rendered, (!self.stages.is_empty()).then_some(stage)).map(Some).map_err(invalid)
    }

    fn manifest(&self, rendered: Value, stage: Option<usize>) -> Result<Generated, String> {
        let mut template = fields(rendered, "template")?;
        let mut spec = fields(template.remove("spec").ok_or("template.spec is missing")?, "template.spec")?;
        // In a trusted namespace, a config that names no account would act as the operator.
        if let Some(account) = &self.service_account_name
            && spec.get("serviceAccountName").is_none_or(Value::is_null)
        {
            spec.insert("serviceAccountName".into(), account.as_str().into());
        }
        let mut metadata = fields(template.remove("metadata").unwrap_or_default(), "template.metadata")?;
        let name = metadata.remove("name").and_then(scalar_text).ok_or("template.metadata.name must be a text")?;
        let mut labels = texts(&mut metadata, "labels")?;
        let mut annotations = texts(&mut metadata, "annotations")?;
        if metadata.remove("namespace").is_some_and(|namespace| namespace != *self.id.namespace) {
            return Err(
                "template.metadata.namespace is not the set's own; spec.targetNamespace moves the objects".into()
            );
        }
        if let Some(key) = template.keys().chain(metadata.keys()).next() {
            return Err(format!(
                "template has {key:.64}, and takes only spec and metadata's name, labels and annotations"
            ));
        }
        if !is_dns_subdomain(&name) {
            return Err(format!(
                "template.metadata.name gives {name:.100?}, which is no valid name; normalize(…) makes one"
            ));
        }
        labels.insert(names::SET_LABEL.into(), self.id.object_name().into());
        annotations.extend(stage.map(|stage| (names::STAGE.into(), (stage + 1).to_string().into())));
        let mut metadata = json!({"name": name, "labels": labels});
        if !annotations.is_empty() {
            metadata["annotations"] = annotations.into();
        }
        let manifest =
            json!({"apiVersion": names::API_VERSION, "kind": names::KIND, "metadata": metadata, "spec": spec});
        Ok(Generated { name, manifest: Json::from(&manifest) })
    }
}

fn stage_place(index: usize) -> String {
    format!("stages[{index}].where")
}

fn fields(value: Value, place: &str) -> Result<Map<String, Value>, String> {
    match value {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        _ => Err(format!("{place} must be a map")),
    }
}

/// Takes the labels or the annotations out. They hold only text, so a number or a boolean becomes text.
fn texts(metadata: &mut Map<String, Value>, field: &str) -> Result<Map<String, Value>, String> {
    let place = &format!("template.metadata.{field}");
    let as_text = |(key, value)| match scalar_text(value) {
        Some(text) => Ok((key, text.into())),
        None => Err(format!("{place}.{key:.64} must be a text")),
    };
    fields(metadata.remove(field).unwrap_or_default(), place)?.into_iter().map(as_text).collect()
}
