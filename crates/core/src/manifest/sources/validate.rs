//! Checks one entry of `resourcesFrom` by itself. A field that would have no effect where it stands is refused.

use super::error::{NAME_RULE, SourceError};
use crate::api::{ReadAs, Source, Tool, ValuesSource};

/// Checks that an entry of `resourcesFrom` has exactly one kind of source, and only the options for that kind.
///
/// The CRD checks part of this, but a config may be older than its CRD or come from a file.
pub fn validate_source(index: usize, source: &Source) -> Result<(), SourceError> {
    let stored = [source.config_map.is_some(), source.secret.is_some(), source.helm_release.is_some()];
    let remote = [source.git.is_some(), source.oci.is_some(), source.url.is_some(), source.chart.is_some()];
    if !is_exactly_one(stored.into_iter().chain(remote)) {
        return Err(SourceError::Malformed(index));
    }
    if !source.is_remote()
        && let Some(field) = first_remote_option(source)
    {
        return Err(SourceError::NotRemote(index, field));
    }
    check_options(source).map_err(|why| SourceError::Invalid(index, why))
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

fn is_exactly_one(are_set: impl IntoIterator<Item = bool>) -> bool {
    are_set.into_iter().filter(|is_set| *is_set).count() == 1
}

fn first_remote_option(source: &Source) -> Option<&'static str> {
    let options = [
        ("path", source.path.is_some()),
        ("interval", source.interval.is_some()),
        ("secretRef", source.secret_ref.is_some()),
        ("decryption", source.decryption.is_some()),
        ("helm", source.helm.is_some()),
        ("directory", source.directory.is_some()),
        ("kustomize", source.kustomize.is_some()),
        ("verify", source.verify.is_some()),
        ("pinnedOnly", source.pinned_only.is_some()),
        ("readAs", source.read_as.is_some()),
    ];
    options.into_iter().find_map(|(field, is_set)| is_set.then_some(field))
}

fn check_options(source: &Source) -> Result<(), String> {
    if source.directory.is_some() && (source.chart.is_some() || source.helm.is_some()) {
        return Err("directory is only for a plain folder, and not for a chart".to_owned());
    }
    if source.tree.is_some() && !source.convert {
        return Err("tree is only for a source with convert".to_owned());
    }
    if let Some(helm) = &source.helm {
        if helm.skip_crds && helm.skip_crd_upgrades {
            return Err("helm.skipCrdUpgrades has no effect beside helm.skipCrds".to_owned());
        }
        if source.git.is_none() && helm.chart.as_ref().is_some_and(|chart| chart.hold_until_new_version) {
            return Err("helm.chart.holdUntilNewVersion is only for git".to_owned());
        }
    }
    match source.read_as {
        Some(ReadAs { tool: Tool::Flux, application: Some(_), .. }) => {
            return Err("readAs.application is only for ArgoCD".to_owned());
        }
        Some(ReadAs { tool: Tool::ArgoCd, ignore: Some(_), .. }) => {
            return Err("readAs.ignore is only for Flux".to_owned());
        }
        _ => {}
    }
    let is_http_chart = source.chart.as_ref().is_some_and(|chart| !chart.repository.starts_with("oci://"));
    if source.verify.is_some() && (source.url.is_some() || is_http_chart) {
        return Err("verify is only for git, oci and a chart in an oci:// repository".to_owned());
    }
    for (index, values) in source.helm.iter().flat_map(|helm| &helm.values_from).enumerate() {
        check_values(values).map_err(|why| format!("helm.valuesFrom[{index}] {why}"))?;
    }
    for (index, from) in source.substitute.iter().flat_map(|substitute| &substitute.from).enumerate() {
        if from.config_map.is_some() == from.secret.is_some() {
            return Err(format!("substitute.from[{index}] must have exactly one of configMap and secret"));
        }
    }
    match source.substitute.iter().flat_map(|substitute| substitute.values.keys()).find(|name| !is_variable_name(name))
    {
        Some(name) => Err(format!("substitute.values has the key {name:?}, but {NAME_RULE}")),
        None => Ok(()),
    }
}

fn check_values(values: &ValuesSource) -> Result<(), &'static str> {
    if values.git.is_some() && values.file.is_none() {
        return Err("has git, and needs file to say which file of it holds the values");
    }
    if !is_exactly_one([
        values.config_map.is_some(),
        values.secret.is_some(),
        values.file.is_some(),
        values.text.is_some(),
    ]) {
        return Err("must have exactly one of configMap, secret, file and text");
    }
    if values.literal && values.target_path.is_none() {
        return Err("has literal, which is only for targetPath");
    }
    if values.secret_ref.is_some() && values.git.is_none() {
        return Err("has secretRef, which is only for git");
    }
    if values.target_path.is_some() && values.key().is_none() {
        return Err("has targetPath, which needs a configMap or secret with a key");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn validate(source: &Value) -> Result<(), String> {
        validate_source(0, &serde_json::from_str(&source.to_string()).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_field_without_effect_is_refused() {
        let (named, git) = (json!({"name": "a"}), json!({"url": "u"}));
        let values = |entry: Value| json!({"git": git, "helm": {"valuesFrom": [entry]}});
        let verify = json!({"secretRef": named});
        for (source, cause) in [
            (json!({"configMap": named, "kustomize": {}}), "kustomize is only for git"),
            (json!({"secret": named, "directory": {}}), "directory is only for git"),
            (json!({"url": git, "verify": verify}), "verify is only for"),
            (json!({"chart": {"repository": "https://example.com", "name": "a"}, "verify": verify}), "verify is only"),
            (json!({"git": git, "helm": {}, "directory": {}}), "plain folder"),
            (json!({"oci": git, "helm": {"chart": {"holdUntilNewVersion": true}}}), "only for git"),
            (json!({"git": git, "substitute": {"from": [{}]}}), "substitute.from[0] must have exactly one"),
            (json!({"git": git, "substitute": {"values": {"a-b": ""}}}), "has the key \"a-b\""),
            (values(json!({"git": git, "secret": named})), "needs file"),
            (values(json!({"file": "f", "secret": named})), "exactly one"),
            (values(json!({"file": "f", "secretRef": named})), "only for git"),
            (values(json!({"secret": named, "targetPath": "a"})), "with a key"),
        ] {
            assert!(validate(&source).is_err_and(|message| message.contains(cause)), "{source}");
        }
        for source in [
            json!({"configMap": named, "substitute": {"from": [{"secret": named}]}}),
            json!({"chart": {"repository": "oci://example.com", "name": "a"}, "verify": verify, "kustomize": {}}),
            values(json!({"git": git, "file": "f", "secretRef": named})),
            values(json!({"secret": {"name": "a", "key": "k"}, "targetPath": "a"})),
        ] {
            assert_eq!(validate(&source), Ok(()));
        }
    }
}
