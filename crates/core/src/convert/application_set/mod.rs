//! Converts an ApplicationSet to a DesiredConfigSet.
//!
//! Argo CD's generators become the set's, and each parameter an expression over their variables. The template is then
//! converted like any Application, with a placeholder for each expression.

mod cel;
mod choices;
pub(super) mod fields;
mod generators;
mod go;
mod go_syntax;
mod matching;
mod parameters;
mod placeholders;
mod template;
#[cfg(test)]
mod tests;
mod union;

use serde_json::{Value, json};

use self::{
    cel::{Condition, Parameter},
    choices::{Destination, complete_remotes},
    generators::{is_blank, items, settings},
    placeholders::Placeholders,
    template::Engine,
    union::Generated,
};
use super::{application, context::Context, failure::Failure, name::ObjectName};
use crate::api::names::{ARGO_CLUSTER_PREFIX, CONVERTED_FROM};

pub(super) fn spec(
    set: &Value,
    name: &ObjectName,
    context: &Context,
    warnings: &mut Vec<String>,
) -> Result<Value, Failure> {
    let set = &set["spec"];
    fields::SET.check(set, "spec")?;
    if set["syncPolicy"]["applicationsSync"].as_str().is_some_and(|policy| policy != "sync") {
        return Err(Failure::new(
            "spec.syncPolicy.applicationsSync",
            "a set always creates, updates and deletes its configs",
        ));
    }
    let engine = Engine::of(set);
    let Generated { mut generators, filter, parameters } = union::translate(items(&set["generators"]), engine)?;
    if generators.iter().any(|it| it["clusters"].is_object()) {
        warnings.push(format!(
            "its clusters are the Secrets in {}. Each needs the annotations {ARGO_CLUSTER_PREFIX}name and {ARGO_CLUSTER_PREFIX}server",
            context.namespace
        ));
    }
    for generator in &mut generators {
        if let Some(secret) = generator["git"]["url"].as_str().and_then(|url| context.credential(url)) {
            generator["secretRef"] = json!(secret);
        }
    }

    let mut application = application_of(set, name)?;
    let mut held = Placeholders::default();
    held.put_in(&mut application, "spec.template", engine, &parameters)?;
    let destination = Destination::take(&mut application["spec"]["destination"], &held, &generators);
    let in_template = |failure: Failure| Failure { field: format!("spec.template.{}", failure.field), ..failure };
    let mut config = application::spec(&application, context, warnings).map_err(in_template)?;
    if let Some(destination) = destination {
        destination.put_into(&mut config, &mut held);
    }
    complete_remotes(&mut config, &mut held, context);

    let metadata = &application["metadata"];
    let stages = stages(&set["strategy"], &metadata["labels"], &held)?;
    let config_name =
        metadata["name"].as_str().ok_or_else(|| Failure::new("spec.template.metadata.name", "it is missing"))?;
    let origin = format!("Application/{}/{config_name}", name.namespace);
    let mut template =
        json!({"metadata": {"name": config_name, "annotations": {CONVERTED_FROM: origin}}, "spec": config});
    if !is_blank(&metadata["labels"]) {
        template["metadata"]["labels"] = metadata["labels"].clone();
    }
    held.resolve(&mut template);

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

/// Returns the template as Argo CD completes it.
fn application_of(set: &Value, name: &ObjectName) -> Result<Value, Failure> {
    let mut application = set["template"].clone();
    let generators = items(&set["generators"]);
    for (index, generator) in generators.iter().enumerate() {
        let field = format!("spec.generators[{index}]");
        let (kind, settings) = settings(generator, &field)?;
        if generators.len() > 1 && !is_blank(&settings["template"]) {
            return Err(Failure::new(
                format!("{field}.{kind}.template"),
                "a set has one template for all its generators",
            ));
        }
        overlay(&mut application, &settings["template"]);
    }
    if !application["metadata"].is_object() || !application["spec"]["destination"].is_object() {
        return Err(Failure::new("spec.template", "it needs `metadata` and `spec.destination`"));
    }
    application["kind"] = "Application".into();
    application["metadata"]["namespace"] = name.namespace.as_str().into();
    if is_blank(&application["metadata"]["finalizers"]) && set["syncPolicy"]["preserveResourcesOnDeletion"] != true {
        application["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
    }
    // A rolling sync is started by the ApplicationSet, whatever the template says.
    if set["strategy"]["type"] == "RollingSync" && application["spec"]["syncPolicy"]["automated"].is_null() {
        overlay(&mut application, &json!({"spec": {"syncPolicy": {"automated": {"enabled": true}}}}));
    }
    Ok(application)
}

/// Sets each field that is not blank in `over`.
fn overlay(base: &mut Value, over: &Value) {
    match (base, over) {
        _ if is_blank(over) => {}
        (Value::Object(base), Value::Object(over)) => {
            for (name, value) in over.iter().filter(|(_, value)| !is_blank(value)) {
                overlay(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (base, _) => *base = over.clone(),
    }
}

/// Returns a stage for each step of a rolling sync. The steps select by the template's labels.
fn stages(strategy: &Value, labels: &Value, held: &Placeholders) -> Result<Vec<Value>, Failure> {
    let steps = if strategy["type"] == "RollingSync" { items(&strategy["rollingSync"]["steps"]) } else { &[] };
    let label =
        |name: &str| Ok(labels[name].as_str().map_or_else(Parameter::absent, |text| held.expression(text).into()));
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
