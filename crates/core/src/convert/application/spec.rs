//! An Application as a config's spec. A string with a placeholder of a set's template passes through as it is.

use serde_json::{Value, json};

use super::{cluster::secret_of, ignore::ignore_rule, source::Sources, tables};
use crate::{
    api::names,
    convert::{
        context::Context,
        failure::Failure,
        field::{Field, compact, extend},
        name::ObjectName,
    },
    model::live::annotation,
};

const DELETES_OBJECTS: &str = "resources-finalizer.argocd.argoproj.io";

pub fn spec(application: &Value, context: &Context, warnings: &mut Vec<String>) -> Result<Value, Failure> {
    let spec = &Field::spec_of(application);
    tables::APPLICATION.check(spec.value, "spec")?;
    let name = &ObjectName::of(application, context.default_namespace);
    let cluster = secret_of(&spec.at("destination"), context, warnings)?;
    let mut entries = Sources::new(spec, name, context)?.entries()?;
    // What goes to another cluster is for that cluster's own controllers.
    if cluster.is_none() {
        let tree = json!(context.tree_below(name, context.namespace));
        entries.iter_mut().for_each(|entry| extend(entry, json!({"convert": true, "tree": tree})));
    }

    let automated = spec.at("syncPolicy.automated");
    let is_automated = automated.is_set() && (!automated.at("enabled").is_set() || automated.at("enabled").flag()?);
    let automates = |field: &str| Ok::<_, Failure>(automated.at(field).flag()? && is_automated);
    let mut finalizers =
        application["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let deletes = finalizers.any(|finalizer| finalizer.starts_with(DELETES_OBJECTS));
    let mut config = compact(json!({
        "resourcesFrom": entries,
        "serviceAccountName": context.service_account,
        "targetNamespace": namespace(&spec.at("destination.namespace"))?,
        "cluster": cluster.map(|secret| json!({"secretRef": {"name": secret}})),
        "takeOver": true,
        "suspend": annotation(application, "argocd.argoproj.io/skip-reconcile") == Some("true"),
        "approval": (!is_automated).then_some("Manual"),
        "mode": (!automates("selfHeal")?).then_some("Apply"),
        "prunePolicy": (!automates("prune")?).then_some("Orphan"),
        "deletionPolicy": (!deletes).then_some("Orphan"),
        "allowEmpty": automates("allowEmpty")?,
        "ignore": spec.at("ignoreDifferences").each(ignore_rule)?.into_iter().flatten().collect::<Vec<_>>(),
        "revisionHistoryLimit": spec.at("revisionHistoryLimit").number()?.map(|count| count.clamp(0, 100)),
    }));
    // Argo CD restarts no workload for a change of its ConfigMaps or Secrets.
    config["restartOnChange"] = false.into();
    for option in spec.at("syncPolicy.syncOptions").items()? {
        apply_option(&mut config, &option, warnings)?;
    }
    let metadata = spec.at("syncPolicy.managedNamespaceMetadata");
    if metadata.is_set() && config["createNamespace"] == true {
        let mut annotations = metadata.at("annotations").texts()?;
        annotations[names::PRUNE] = "keep".into();
        let labels = metadata.at("labels").texts()?;
        let metadata =
            compact(json!({"name": config["targetNamespace"], "labels": labels, "annotations": annotations}));
        config["resources"] = json!([{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}]);
    }
    Ok(config)
}

fn namespace<'a>(field: &Field<'a>) -> Result<Option<&'a str>, Failure> {
    match field.text()? {
        Some(name) if !name.contains("${{") && !ObjectName::new("", name, "a").is_valid() => {
            Err(field
                .refuse("it is no valid name of a namespace. Name one, or remove it if every manifest has its own"))
        }
        name => Ok(name),
    }
}

fn apply_option(config: &mut Value, option: &Field, warnings: &mut Vec<String>) -> Result<(), Failure> {
    let text = option.required()?;
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    if text.contains("${{") {
        return Err(option.refuse("it can depend only on lists, or on a condition in `templatePatch`"));
    }
    tables::SYNC_OPTIONS.check(&json!({name: true}), &option.path)?;
    // As in Argo CD, any other value leaves the default.
    match (name, value) {
        ("CreateNamespace", "true") if !config["targetNamespace"].is_null() => config["createNamespace"] = true.into(),
        ("Prune", "false") => config["prunePolicy"] = "Orphan".into(),
        ("Delete", "false" | "confirm") => config["deletionPolicy"] = "Orphan".into(),
        ("Prune", "confirm") if config["approval"].is_null() => config["approval"] = "Deletions".into(),
        ("PrunePropagationPolicy", "foreground") => {
            config["deleteOptions"] = json!({"propagationPolicy": "Foreground"})
        }
        ("PrunePropagationPolicy", "orphan") => config["deleteOptions"] = json!({"propagationPolicy": "Orphan"}),
        ("Force", "true") => {
            warnings.push(format!(
                "{}: an object is replaced only if it has the annotation {}",
                option.path,
                names::RECREATE
            ));
        }
        _ => {}
    }
    Ok(())
}
