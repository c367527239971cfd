//! The fields that a Kustomization and a HelmRelease share.

use serde_json::{Value, json};

use super::expression::over_self;
use crate::{
    api::names,
    convert::{
        application::json_pointer,
        context::{Context, Place},
        failure::Failure,
        field::{Field, compact},
        name::{Class, ObjectName, class_of},
    },
    model::split_api_version,
};

/// The object that is being converted.
pub struct Object<'a> {
    pub name: &'a ObjectName,
    pub(in crate::convert) place: &'a Place,
    pub context: &'a Context<'a>,
}

impl Object<'_> {
    /// Returns a reference to a ConfigMap or Secret, as the config must write it.
    pub(super) fn input(&self, namespace: &str, name: &Field) -> Result<Value, Failure> {
        let namespace = Some(namespace).filter(|namespace| *namespace != self.place.namespace);
        Ok(compact(json!({"name": name.required()?, "namespace": namespace})))
    }

    /// Returns the spec that both kinds have, with this entry of `resourcesFrom`.
    pub(super) fn spec(&self, spec: &Field, mut source: Value) -> Result<Value, Failure> {
        let cluster = self.cluster(spec)?;
        // What goes to another cluster is for that cluster's own controllers.
        if cluster.is_null() {
            source["convert"] = true.into();
            source["tree"] = json!(self.context.tree_below(self.name, &self.place.namespace));
        }
        let is_suspended = spec.at("suspend").flag()?;
        let mut config = compact(json!({
            "resourcesFrom": [source],
            "serviceAccountName": self.place.service_account,
            "takeOver": true,
            "suspend": is_suspended,
            // Flux deletes nothing with an object that is suspended.
            "deletionPolicy": is_suspended.then_some("Orphan"),
            "dependsOn": self.dependencies(spec)?,
            "cluster": cluster,
        }));
        // Flux rolls no pod for a ConfigMap or Secret.
        config["restartOnChange"] = false.into();
        Ok(config)
    }

    fn dependencies(&self, spec: &Field) -> Result<Vec<Value>, Failure> {
        let mut dependencies = Vec::new();
        for entry in spec.at("dependsOn").items()? {
            let namespace = entry.at("namespace").text()?.unwrap_or(&self.name.namespace);
            let other = ObjectName::new(&self.name.kind, namespace, entry.at("name").required()?);
            // A config is Ready only with its children, and it is what has applied this one.
            if !self.context.tree.ancestors.contains(&other.path()) {
                let (namespace, name) = self.context.config_of(&other, self.place);
                let namespace = Some(namespace).filter(|namespace| *namespace != self.place.namespace);
                dependencies.push(compact(json!({"name": name, "namespace": namespace})));
            }
        }
        Ok(dependencies)
    }

    fn cluster(&self, spec: &Field) -> Result<Value, Failure> {
        let secret = spec.at("kubeConfig.secretRef");
        if !secret.is_set() {
            return Ok(Value::Null);
        }
        secret.at("key").one_of(&["value", "kubeconfig"])?;
        if spec.at("serviceAccountName").text()?.is_some() {
            return Err(spec
                .at("serviceAccountName")
                .refuse("in another cluster a config acts as the kubeconfig's user"));
        }
        if self.name.namespace != self.place.namespace {
            return Err(secret
                .refuse(format!("a config takes a kubeconfig only from its own namespace, {}", self.place.namespace)));
        }
        Ok(json!({"secretRef": {"name": secret.at("name").required()?}}))
    }
}

/// Returns the Kustomizations and HelmReleases that the object depends on or checks. The conversion refuses a malformed entry.
pub fn awaited_objects(object: &Value, own: &ObjectName) -> Vec<ObjectName> {
    let entries = |field: &str| object["spec"][field].as_array().into_iter().flatten();
    let checked = entries("healthChecks").filter(|_| object["spec"]["wait"] != true).filter_map(|check| {
        let kind = check["kind"].as_str()?;
        (class_of(check["apiVersion"].as_str()?, kind) == Class::Config).then_some((kind, check))
    });
    let all = entries("dependsOn").map(|entry| (own.kind.as_str(), entry)).chain(checked);
    all.filter_map(|(kind, entry)| {
        let namespace = entry["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(&own.namespace);
        Some(ObjectName::new(kind, namespace, entry["name"].as_str()?)).filter(ObjectName::is_valid)
    })
    .collect()
}

/// Returns the rules of `healthCheckExprs`.
pub(super) fn health_rules(spec: &Field) -> Result<Vec<Value>, Failure> {
    spec.at("healthCheckExprs").each(|entry| {
        let in_progress = entry.at("inProgress").text()?.map(over_self);
        let unless_in_progress = |expression: &str| match &in_progress {
            Some(in_progress) => format!("!({in_progress}\n) && ({}\n)", over_self(expression)),
            None => over_self(expression),
        };
        let mut target = compact(json!({"kind": entry.at("kind").text()?}));
        target["group"] = split_api_version(entry.at("apiVersion").required()?).0.into();
        let (ready, failed) = (entry.at("current").required()?, entry.at("failed").text()?);
        Ok(compact(
            json!({"target": target, "ready": unless_in_progress(ready), "failed": failed.map(unless_in_progress)}),
        ))
    })
}

/// Returns the rules under which nothing is waited for but CRDs, which their objects need, and child configs.
pub(super) fn rules_without_wait() -> Vec<Value> {
    let awaited = ["apiextensions.k8s.io", names::GROUP].map(|group| json!({"target": {"group": group}}));
    awaited.into_iter().chain([json!({"skip": true})]).collect()
}

pub(super) fn ignore_rules(rules: &Field) -> Result<Vec<Value>, Failure> {
    rules.each(|rule| {
        let mut target = json!({});
        for name in ["group", "kind", "namespace", "name"] {
            let field = rule.at("target").at(name);
            match field.text()? {
                None | Some(".*") => {}
                Some(text) if text.contains(['*', '+', '?', '|', '(', '[', '^', '$', '\\']) => {
                    return Err(field.refuse("a regular expression is not supported; write a rule for each object"));
                }
                Some(text) => target[name] = text.into(),
            }
        }
        Ok(compact(json!({"target": target, "paths": rule.at("paths").each(json_pointer)?})))
    })
}

/// Returns the patches, with those in the two forms that earlier API versions had.
pub(super) fn patches(settings: &Field) -> Result<Vec<Value>, Failure> {
    let patch = |entry: &Field, text: String| {
        compact(json!({"patch": text, "target": compact(entry.at("target").value.clone())}))
    };
    let mut all = settings.at("patches").each(|entry| Ok(patch(entry, entry.at("patch").required()?.to_owned())))?;
    all.extend(settings.at("patchesStrategicMerge").each(|entry| Ok(json!({"patch": entry.value.to_string()})))?);
    all.extend(settings.at("patchesJson6902").each(|entry| Ok(patch(entry, entry.at("patch").value.to_string())))?);
    Ok(all)
}

pub(super) fn images(settings: &Field) -> Result<Vec<Value>, Failure> {
    settings.at("images").each(|image| Ok(compact(image.texts()?)))
}
