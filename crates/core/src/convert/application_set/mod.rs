//! Converts an ApplicationSet to a DesiredConfigSet.
//!
//! Argo CD's generators become the set's, and each parameter an expression over their variables. The template is then
//! converted like any Application, with a placeholder for each expression. [Lists](lists) need no expressions.

mod branch;
mod cel;
mod choices;
mod config;
pub(super) mod fields;
mod generators;
mod go;
mod go_constants;
mod go_functions;
mod go_syntax;
mod lists;
mod matching;
mod parameters;
mod patch;
mod paths;
mod placeholders;
mod template;
#[cfg(test)]
mod tests;
mod union;

use std::collections::HashSet;

use serde_json::{Value, json};

use self::{
    cel::{Condition, Expr, Parameter},
    config::{Converter, Input},
    generators::{is_blank, items, settings},
    placeholders::{CONSTANTS, Placeholders},
    template::Engine,
    union::Generated,
};
use super::{context::Context, failure::Failure, name::ObjectName};
use crate::readiness::Formula;

/// These are the limits of a set.
const MAX_GENERATORS: usize = 8;
const MAX_STAGES: usize = 20;
const MAX_EXPRESSIONS: usize = 500;

/// The parts of a set, with placeholders in its template.
struct Parts {
    generators: Vec<Value>,
    filter: Condition,
    template: Value,
}

pub(super) fn spec(
    set: &Value,
    name: &ObjectName,
    context: &Context,
    warnings: &mut Vec<String>,
) -> Result<Value, Failure> {
    let set = &set["spec"];
    fields::SET.check(set, "spec")?;
    if set["syncPolicy"]["applicationsSync"].as_str().is_some_and(|it| !["sync", "create-update"].contains(&it)) {
        return Err(Failure::new("spec.syncPolicy.applicationsSync", "a set always updates its configs"));
    }
    let mut own_warnings = Vec::new();
    let mut converter = Converter { set, name, context, warnings: &mut own_warnings, held: Placeholders::default() };
    let Parts { mut generators, filter, mut template } = match of_lists(&mut converter)? {
        Some(parts) => parts,
        None => translated(&mut converter)?,
    };
    let held = converter.held;
    let mut seen = HashSet::new();
    warnings.extend(own_warnings.into_iter().filter(|warning| seen.insert(warning.clone())));

    let stages = stages(&set["strategy"], &template["metadata"]["labels"], &held)?;
    let mut expressions = Vec::new();
    held.resolve(&mut template, "template", &mut expressions);
    if !held.constants.is_empty() {
        generators.push(json!({"name": CONSTANTS, "list": [held.constants]}));
    }
    expressions.push(("where".to_owned(), filter.to_string()));
    expressions
        .extend(stages.iter().filter_map(|stage| Some(("stages".to_owned(), stage["where"].as_str()?.to_owned()))));
    check_limits(&generators, stages.len(), &expressions)?;

    // Kubernetes deletes the Applications of an ApplicationSet along with it.
    let mut spec = json!({"generators": generators, "template": template, "deletionPolicy": "Delete"});
    if let Some(account) = context.service_account {
        spec["serviceAccountName"] = account.into();
    }
    if filter != Condition::Always {
        spec["where"] = filter.to_string().into();
    }
    if !stages.is_empty() {
        spec["stages"] = stages.into();
    }
    Ok(spec)
}

/// Returns `None` unless the generators are lists, with at least one element, that leave nothing for an expression to do.
fn of_lists(converter: &mut Converter) -> Result<Option<Parts>, Failure> {
    let (generators, engine) = (items(&converter.set["generators"]), Engine::of(converter.set));
    let all: Option<Vec<_>> = generators.iter().map(|generator| lists::applications(generator, engine, 0)).collect();
    let mut configs = Vec::new();
    for (generator, applications) in generators.iter().zip(all.unwrap_or_default()) {
        let overrides = &settings(generator, "")?.1["template"];
        for parameters in &applications {
            configs.push(converter.config(&Input { overrides, parameters, generators: &[] })?);
        }
    }
    if configs.is_empty() || converter.held.count() > 0 {
        converter.held = Placeholders::default();
        converter.warnings.clear();
        return Ok(None);
    }
    let (template, generator) = lists::factor(&configs, &mut converter.held);
    Ok(Some(Parts { generators: vec![generator], filter: Condition::Always, template }))
}

fn translated(converter: &mut Converter) -> Result<Parts, Failure> {
    let all = items(&converter.set["generators"]);
    let Generated { mut generators, filter, parameters } = union::translate(all, Engine::of(converter.set))?;
    for generator in &mut generators {
        if let Some(secret) = generator["git"]["url"].as_str().and_then(|url| converter.context.credential(url)) {
            generator["secretRef"] = json!(secret);
        }
    }
    let mut overrides = &Value::Null;
    for (index, generator) in all.iter().enumerate() {
        let field = format!("spec.generators[{index}]");
        let (kind, settings) = settings(generator, &field)?;
        overrides = &settings["template"];
        if all.len() > 1 && !is_blank(overrides) {
            return Err(Failure::new(
                format!("{field}.{kind}.template"),
                "a set has one template for all its generators",
            ));
        }
    }
    let template = converter.config(&Input { overrides, parameters: &parameters, generators: &generators })?;
    Ok(Parts { generators, filter, template })
}

/// Refuses what would only give a set that stalls. `expressions` has each with its place in the set.
fn check_limits(generators: &[Value], stages: usize, expressions: &[(String, String)]) -> Result<(), Failure> {
    for (count, limit, what) in [
        (generators.len(), MAX_GENERATORS, "generators"),
        (stages, MAX_STAGES, "stages"),
        (expressions.len(), MAX_EXPRESSIONS, "expressions"),
    ] {
        if count > limit {
            return Err(Failure::new(
                "spec",
                format!("its set would need {count} {what}, and may have {limit}; split it"),
            ));
        }
    }
    let names: Vec<_> =
        generators.iter().filter_map(|generator| Some(generator["name"].as_str()?.to_owned())).collect();
    let mut compiled = HashSet::new();
    for (place, cel) in expressions.iter().filter(|(_, cel)| compiled.insert(cel)) {
        // The compiler's message would quote the expression, with the values in it.
        if Formula::compile(cel, &names).is_err_and(|error| error.stall().is_some()) {
            let why = format!(
                "the expression for its set's {place} would be too long or too deep, or would need a `range` there. Give \
                 it fewer generators or conditions"
            );
            return Err(Failure::new("spec", why));
        }
    }
    Ok(())
}

/// Returns a stage for each step of a rolling sync. The steps select by the template's labels.
fn stages(strategy: &Value, labels: &Value, held: &Placeholders) -> Result<Vec<Value>, Failure> {
    let steps = if strategy["type"] == "RollingSync" { items(&strategy["rollingSync"]["steps"]) } else { &[] };
    let label = |name: &str| match labels[name].as_str().map(|text| held.expression(text)) {
        _ if labels.is_string() => Err("some of the Applications have no labels".to_owned()),
        None => Ok(Parameter::absent()),
        Some(Expr::Any(cel)) => {
            Ok(Parameter { is_present: Condition::When(format!("{cel} != null")), value: Expr::Text(cel) })
        }
        Some(text) => Ok(text.into()),
    };
    let stage = |(index, step): (usize, &Value)| {
        let refusal = |why: String| Failure::new(format!("spec.strategy.rollingSync.steps[{index}]"), why);
        let selected =
            matching::selects(&json!({"matchExpressions": step["matchExpressions"]}), label).map_err(refusal)?;
        let mut stage = json!({"where": selected.to_string()});
        match &step["maxUpdate"] {
            Value::Null => {}
            limit if *limit == 0 || limit == "0%" => {
                return Err(refusal("a stage cannot wait for a manual sync".to_owned()));
            }
            limit => stage["maxConcurrent"] = limit.clone(),
        }
        Ok(stage)
    };
    steps.iter().enumerate().map(stage).collect()
}
