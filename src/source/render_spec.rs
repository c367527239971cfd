//! What to render for one remote source: its entry in the spec, with the ConfigMaps and Secrets that it names.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use desiredconfig_core::{
    api::{self, Mode, Spec, Tool},
    manifest::sources::{self, SourceError},
    model::{
        ConfigId, Error, Stall,
        inputs::{InputKind, InputRef},
    },
    source::InputValues,
};
use desiredconfig_render::{AccessPolicy, BuildOptions, Release, Remote};

use super::{
    entry::{location, texts},
    values_from::{self, ValuesEntry},
};
use crate::cluster::Resource;

const MAX_REMOTES: usize = 20;

#[derive(Clone, PartialEq)]
pub struct RenderSpec {
    /// The source's position in `resourcesFrom`.
    pub index: usize,
    /// The config's namespace.
    pub tenant: String,
    pub remote: Remote,
    pub path: String,
    /// It lacks the cluster's version and APIs, which are added for each render, and has only the inline values.
    pub release: Release,
    /// These come before the release's own values.
    pub(super) values_from: Vec<ValuesEntry>,
    pub options: BuildOptions,
    pub signers: Option<BTreeMap<String, String>>,
    pub interval: Duration,
    pub skips_crds: bool,
    /// Where Helm's records are, if that is not the release's namespace.
    pub storage_namespace: Option<String>,
    /// The config takes over or observes what Helm may have installed.
    pub follows_helm: bool,
    /// A chart reads the cluster as the config's identity, so a change of that or of the mode calls for a new render.
    service_account_name: Option<String>,
    mode: Mode,
    /// A command renders this folder in place of the remote.
    pub local_folder: Option<PathBuf>,
}

/// Returns the kind of a ConfigMap or Secret that is an input.
pub fn input_resource(kind: InputKind) -> Arc<Resource> {
    match kind {
        InputKind::ConfigMap => Resource::known("v1", "ConfigMap", "configmaps", true),
        InputKind::Secret | InputKind::HelmRelease => Resource::known("v1", "Secret", "secrets", true),
    }
}

impl RenderSpec {
    /// Returns one for each remote source, in the order of the spec.
    pub fn all(spec: &Spec, id: &ConfigId, inputs: &InputValues, access: &AccessPolicy) -> Result<Vec<Self>, Error> {
        let remotes: Vec<_> = spec.resources_from.iter().enumerate().filter(|(_, source)| source.is_remote()).collect();
        if remotes.len() > MAX_REMOTES {
            let message = format!("resourcesFrom has {} remote sources, and the limit is {MAX_REMOTES}", remotes.len());
            return Err(Error::new(Stall::InvalidSpec, message));
        }
        let mut all = Vec::new();
        for (index, source) in remotes {
            sources::validate_source(index, source)
                .map_err(|cause| Error::new(Stall::InvalidSpec, cause.to_string()))?;
            let invalid = |why: &str| Error::new(Stall::InvalidSpec, format!("resourcesFrom[{index}]: {why}"));
            let unusable = |why: String| Error::new(Stall::InvalidSource, format!("resourcesFrom[{index}]: {why}"));
            let location = location(source).map_err(invalid)?;
            let credential = match &source.secret_ref {
                Some(secret) => texts(inputs, &InputRef::of_secret(secret), None).map_err(unusable)?,
                None => BTreeMap::new(),
            };
            let interval = source.poll_interval().ok_or_else(|| invalid("interval is not a duration, such as 1m"))?;
            let remote = Remote { location, credential, access: access.clone() };
            let values_from = values_from::entries(source, &remote, inputs)
                .map_err(|error| error.context(format_args!("resourcesFrom[{index}]")))?;
            // Argo CD keeps no records of a release, so the identity need not be allowed to look for any.
            let is_argo = source.is_read_as(Tool::ArgoCd);
            all.push(Self {
                index,
                tenant: id.namespace.to_string(),
                remote,
                path: source.path.clone().unwrap_or_default(),
                release: release(source, spec, id),
                values_from,
                options: BuildOptions {
                    age_keys: age_keys(source, inputs).map_err(unusable)?,
                    pinned_only: source.pinned_only == Some(true),
                    directory: source.directory.clone(),
                    kustomize: source.kustomize.clone(),
                    read_as: source.read_as.clone(),
                    prefers_helm: source.chart.is_some() || source.helm.is_some(),
                    ..BuildOptions::default()
                },
                signers: source
                    .verify
                    .as_ref()
                    .map(|verify| texts(inputs, &InputRef::of_secret(&verify.secret_ref), None))
                    .transpose()
                    .map_err(unusable)?,
                interval,
                skips_crds: source.helm.as_ref().is_some_and(|helm| helm.skip_crds),
                storage_namespace: source.helm.as_ref().and_then(|helm| helm.storage_namespace.clone()),
                follows_helm: !is_argo && (spec.take_over || spec.mode == Mode::Observe),
                service_account_name: spec.service_account_name.clone(),
                mode: spec.mode,
                local_folder: None,
            });
        }
        Ok(all)
    }

    /// Returns the other repositories that hold values.
    pub(super) fn values_remotes(&self) -> impl Iterator<Item = &Remote> {
        self.values_from.iter().filter_map(ValuesEntry::remote)
    }

    /// Says which source the error is about.
    pub fn locate(&self, error: Error) -> Error {
        error.context(format_args!("resourcesFrom[{}]", self.index))
    }
}

fn release(source: &api::Source, spec: &Spec, id: &ConfigId) -> Release {
    let helm = source.helm.as_ref();
    let application = source.read_as.as_ref().and_then(|read_as| read_as.application.clone());
    let namespace = helm.and_then(|helm| helm.namespace.clone()).or_else(|| spec.target_namespace.clone());
    Release {
        parameters: helm.map(|helm| helm.parameters.clone()).unwrap_or_default(),
        edits: helm.and_then(|helm| helm.chart.clone()).unwrap_or_default(),
        name: helm.and_then(|helm| helm.release_name.clone()).or(application).unwrap_or_else(|| id.name.to_string()),
        namespace: namespace.unwrap_or_else(|| id.namespace.to_string()),
        values: helm.iter().flat_map(|helm| &helm.values).map(|values| values.text().to_owned()).collect(),
        ..Release::default()
    }
}

fn age_keys(source: &api::Source, inputs: &InputValues) -> Result<Vec<String>, String> {
    let Some(decryption) = &source.decryption else { return Ok(Vec::new()) };
    let input = InputRef::of_secret(&decryption.secret_ref);
    let mut entries = texts(inputs, &input, None)?;
    entries.retain(|key, _| key.ends_with(".agekey"));
    if entries.is_empty() {
        return Err(SourceError::MissingKey(input.to_string(), "*.agekey".to_owned()).to_string());
    }
    Ok(entries.into_values().collect())
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::{
        api::Json,
        source::{InputValue, chart::Values},
    };
    use serde_json::{Value, json};

    use super::*;

    fn render_spec(source: Value) -> Result<RenderSpec, String> {
        let value = |object: Value| InputValue { json: Some(Json::from(&object)), versions: Vec::new() };
        let inputs = InputValues(
            [
                (
                    InputRef::new(InputKind::ConfigMap, "m"),
                    value(json!({"data": {"b": "second", "a": "\u{feff}first"}})),
                ),
                (InputRef::new(InputKind::Secret, "s"), value(json!({"data": {"values.yaml": "dGhpcmQ="}}))),
                (InputRef::new(InputKind::Secret, "login"), value(json!({"data": {"password": "dGhpcmQ="}}))),
            ]
            .into(),
        );
        let spec = serde_json::from_str(&json!({"resourcesFrom": [source]}).to_string()).unwrap();
        let all = RenderSpec::all(&spec, &ConfigId::new("n", "c"), &inputs, &AccessPolicy::default());
        all.map(|mut all| all.remove(0)).map_err(|error| error.message)
    }

    #[test]
    fn values_keep_their_order_and_optional_ones_may_be_missing() {
        let from = json!([
            {"configMap": {"name": "m"}},
            {"configMap": {"name": "m", "key": "gone"}, "optional": true},
            {"secret": {"name": "gone"}, "optional": true},
            {"secret": {"name": "s"}},
        ]);
        let source = json!({"git": {"url": "u"}, "interval": "0s", "helm": {"values": {"a": 1}, "valuesFrom": from}});
        let RenderSpec { release, values_from, interval, .. } = render_spec(source).unwrap();
        let file = |(text, is_secret): (&str, bool)| ValuesEntry::Stored(Values::File { text: text.into(), is_secret });
        assert!(values_from == [("first", false), ("second", false), ("third", true)].map(file));
        assert_eq!(release.values, [r#"{"a":1}"#]);
        assert_eq!((&*release.name, interval), ("c", api::Source::SHORTEST_INTERVAL));
    }

    #[test]
    fn a_repository_of_values_gets_the_sources_credential_only_on_the_same_server() {
        let file = |url: &str| json!({"git": {"url": url}, "file": "a.yaml"});
        let from = ["https://example.com/chart", "https://example.com/values", "https://example.org/values"].map(file);
        let git = json!({"url": "https://example.com/chart.git"});
        let spec = render_spec(json!({"git": git, "secretRef": {"name": "login"}, "helm": {"valuesFrom": from}}));
        let spec = spec.unwrap();
        let has_password: Vec<_> = spec.values_remotes().map(|it| it.credential.contains_key("password")).collect();
        assert_eq!(has_password, [true, false]);
    }

    #[test]
    fn what_is_ambiguous_or_missing_is_named() {
        for (source, cause) in [
            (json!({"git": {"url": "u", "branch": "b", "tag": "t"}}), "only one of branch"),
            (json!({"git": {"url": "u"}, "url": {"url": "u"}}), "exactly one of"),
            (json!({"git": {"url": "u"}, "secretRef": {"name": "gone"}}), "Secret gone was not found"),
            (json!({"git": {"url": "u"}, "decryption": {"secretRef": {"name": "s"}}}), "*.agekey"),
        ] {
            let message = render_spec(source).err().unwrap();
            assert!(message.contains(cause), "{message}");
        }
    }
}
