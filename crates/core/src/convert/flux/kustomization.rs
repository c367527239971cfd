//! A Kustomization as a config's spec.

use serde_json::{Value, json};

use super::{
    common::{Object, health_rules, ignore_rules, images, patches, rules_without_wait},
    source::{Remote, find},
    tables,
};
use crate::{
    api::names,
    convert::{
        failure::Failure,
        field::{Field, compact, extend},
        name::{Class, ObjectName, class_of},
    },
    model::split_api_version,
};

pub fn kustomization(manifest: &Value, object: &Object, warnings: &mut Vec<String>) -> Result<Value, Failure> {
    let spec = &Field::spec_of(manifest);
    tables::KUSTOMIZATION.check(spec.value, "spec")?;
    let kinds = ["GitRepository", "OCIRepository", "ExternalArtifact"];
    let source = find(object, &spec.at("sourceRef"), &object.name.namespace, &kinds)?;
    let Remote { mut entry, is_suspended } = source.files(object, spec.at("path").text()?)?;
    let decryption = decryption(spec, object, warnings)?;
    extend(
        &mut entry,
        json!({"kustomize": kustomize(spec)?, "decryption": decryption, "substitute": substitute(spec, object)?}),
    );

    let prunes = spec.at("prune").flag()?;
    let deletes = match spec.at("deletionPolicy").one_of(&["MirrorPrune", "Delete", "WaitForTermination", "Orphan"])? {
        "MirrorPrune" => prunes,
        policy => policy != "Orphan",
    };
    let waits = spec.at("wait").flag()?;
    let mut readiness = health_rules(spec)?;
    // With `wait`, Flux ignores the list of health checks.
    let checks = if waits { Vec::new() } else { health_checks(spec, object, &readiness)? };
    if !waits {
        readiness = rules_without_wait();
    }
    let mut config = object.spec(spec, entry)?;
    if let Some(tree) = config.pointer_mut("/resourcesFrom/0/tree") {
        extend(tree, json!({"source": source.name.path(), "metWhenApplied": !waits && checks.is_empty()}));
    }
    extend(
        &mut config,
        json!({
            "targetNamespace": spec.at("targetNamespace").text()?,
            "suspend": is_suspended,
            "prunePolicy": (!prunes).then_some("Orphan"),
            "deletionPolicy": (!deletes).then_some("Orphan"),
            "progressDeadline": spec.at("timeout").text()?.filter(|_| waits || !checks.is_empty()),
            "readiness": readiness,
            "waitFor": checks,
            "ignore": ignore_rules(&spec.at("ignore"))?,
        }),
    );
    // Flux applies a hook's manifest like any other.
    config["hooks"] = false.into();
    Ok(config)
}

fn kustomize(spec: &Field) -> Result<Value, Failure> {
    let mut annotations = spec.at("commonMetadata.annotations").texts()?;
    if spec.at("force").flag()? {
        annotations[names::RECREATE] = "true".into();
    }
    Ok(compact(json!({
        "namespace": spec.at("targetNamespace").text()?,
        "namePrefix": spec.at("namePrefix").text()?,
        "nameSuffix": spec.at("nameSuffix").text()?,
        "labels": spec.at("commonMetadata.labels").texts()?,
        "annotations": annotations,
        "components": spec.at("components").each(Field::required)?,
        "ignoreMissingComponents": spec.at("ignoreMissingComponents").flag()?,
        "images": images(spec)?,
        "patches": patches(spec)?,
    })))
}

fn decryption(spec: &Field, object: &Object, warnings: &mut Vec<String>) -> Result<Value, Failure> {
    let decryption = spec.at("decryption");
    decryption.at("provider").one_of(&["sops"])?;
    if decryption.at("secretRef").is_set() {
        return Ok(json!({"secretRef": object.input(&object.name.namespace, &decryption.at("secretRef.name"))?}));
    }
    if let Some(keys) = object.context.tree.decryption.as_ref().filter(|_| decryption.is_set()) {
        return Ok(json!({"secretRef": keys}));
    }
    if decryption.is_set() {
        warnings.push(
            "spec.decryption has no secretRef, so a file that is encrypted cannot be read; give the root a decryption"
                .to_owned(),
        );
    }
    Ok(Value::Null)
}

fn substitute(spec: &Field, object: &Object) -> Result<Value, Failure> {
    let from = spec.at("postBuild.substituteFrom").each(|entry| {
        let kind = if entry.at("kind").one_of(&["ConfigMap", "Secret"])? == "Secret" { "secret" } else { "configMap" };
        let input = object.input(&object.name.namespace, &entry.at("name"))?;
        Ok(compact(json!({kind: input, "optional": entry.at("optional").flag()?})))
    })?;
    let is_always = spec.at("postBuild.substituteStrategy").one_of(&["WithVariables", "Always"])? == "Always";
    let mut values = spec.at("postBuild.substitute").texts()?;
    // A source with no variable at all would be skipped.
    if is_always && values.as_object().is_some_and(|values| values.is_empty()) {
        values["_"] = "".into();
    }
    let mut substitute = compact(json!({"values": values, "from": from}));
    // By itself, `undefined` would turn the substitution on.
    if substitute != json!({}) {
        extend(&mut substitute, json!({"undefined": object.context.tree.undefined}));
    }
    Ok(substitute)
}

/// Returns entries of `waitFor`. Each has the first of the rules that is for its kind.
fn health_checks(spec: &Field, object: &Object, rules: &[Value]) -> Result<Vec<Value>, Failure> {
    spec.at("healthChecks").each(|check| {
        let (api_version, kind) = (check.at("apiVersion").text()?.unwrap_or("apps/v1"), check.at("kind").required()?);
        let (namespace, name) = (check.at("namespace").text()?, check.at("name").required()?);
        match class_of(api_version, kind) {
            Class::Other => {}
            Class::Config => {
                let other = ObjectName::new(kind, namespace.unwrap_or(&object.name.namespace), name);
                // A config is Ready only with its children, so it would wait for itself.
                if other == *object.name || object.context.tree.ancestors.contains(&other.path()) {
                    return Ok(None);
                }
                let (namespace, name) = object.context.config_of(&other, object.place);
                return Ok(Some(json!({"apiVersion": names::API_VERSION, "kind": names::KIND, "namespace": namespace, "name": name})));
            }
            // These are not applied, so nothing would ever make them ready.
            _ => return Ok(None),
        }
        let mut wait = compact(json!({"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name}));
        let is_for_kind = |target: &Value| {
            target["group"] == split_api_version(api_version).0 && target["kind"].as_str().is_none_or(|own| own == kind)
        };
        if let Some(rule) = rules.iter().find(|rule| is_for_kind(&rule["target"])) {
            extend(&mut wait, json!({"ready": rule["ready"], "failed": rule["failed"]}));
        }
        Ok(Some(wait))
    }).map(|checks| checks.into_iter().flatten().collect())
}
