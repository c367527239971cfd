//! An Application as a config's spec. A string with a placeholder of a set's template passes through as it is.

use serde_json::{Value, json};

use super::{ignore::ignore_rule, source::Sources, tables};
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

const LOCAL_HOSTS: [&str; 3] = ["kubernetes.default.svc", "kubernetes.default.svc.cluster.local", "kubernetes.default"];
const LOCAL_NAME: &str = "in-cluster";
const DELETES_OBJECTS: &str = "resources-finalizer.argocd.argoproj.io";

pub fn spec(application: &Value, context: &Context, warnings: &mut Vec<String>) -> Result<Value, Failure> {
    let spec = &Field::spec_of(application);
    tables::APPLICATION.check(spec.value, "spec")?;
    let name = &ObjectName::of(application, context.default_namespace);
    let cluster = cluster(&spec.at("destination"))?;
    let mut entries = Sources::new(spec, name, context)?.entries()?;
    match cluster {
        Some(secret) => warnings
            .push(format!("it needs the Secret {}/{secret}, with a kubeconfig of its cluster", context.namespace)),
        // What goes to another cluster is for that cluster's own controllers.
        None => {
            let tree = json!(context.tree_below(name, context.namespace));
            entries.iter_mut().for_each(|entry| extend(entry, json!({"convert": true, "tree": tree})));
        }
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
        "targetNamespace": spec.at("destination.namespace").text()?,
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

/// Returns the name of the Secret of another cluster.
fn cluster<'a>(destination: &Field<'a>) -> Result<Option<&'a str>, Failure> {
    let server = destination.at("server");
    match (server.text()?, destination.at("name").text()?) {
        (None, Some(name)) => Ok(Some(name).filter(|name| *name != LOCAL_NAME)),
        (Some(url), None) => {
            let host = url.strip_prefix("https://").ok_or_else(|| server.refuse("expected an https:// URL"))?;
            Ok(host.split([':', '/']).next().filter(|host| !LOCAL_HOSTS.contains(host)))
        }
        _ => Err(destination.refuse("it must have exactly one of server and name")),
    }
}

fn apply_option(config: &mut Value, option: &Field, warnings: &mut Vec<String>) -> Result<(), Failure> {
    let text = option.required()?;
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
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
