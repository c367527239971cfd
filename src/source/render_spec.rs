//! What to render for one remote source: its entry in the spec, with the ConfigMaps and Secrets that it names.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use desiredconfig_core::{
    api::{self, Mode, ObservedSource, Spec},
    manifest::{
        read,
        sources::{self, SourceError, source::StoredSource},
    },
    model::{
        ConfigId, Error, Severity, Stall,
        inputs::{InputKind, InputRef},
    },
    source::{InputValues, chart::mask_values},
};
use desiredconfig_render::{
    AccessPolicy, BuildOptions, GitRef, Location, OciRef, Release, Remote, RenderError, Revision,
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
    /// It lacks the cluster's version and APIs, which are added for each render.
    pub release: Release,
    pub options: BuildOptions,
    pub signers: Option<BTreeMap<String, String>>,
    pub interval: Duration,
    /// The positions of the release's values that came from a Secret.
    secret_values: Vec<usize>,
    pub skips_crds: bool,
    /// The config takes over or observes what Helm may have installed.
    pub follows_helm: bool,
    /// A chart reads the cluster as the config's identity, so a change of that or of the mode calls for a new render.
    service_account_name: Option<String>,
    mode: Mode,
    /// A command renders this folder in place of the remote.
    pub local_folder: Option<PathBuf>,
}

pub fn source_error(failure: RenderError) -> Error {
    Error::new(if failure.is_transient { Severity::Transient } else { Stall::InvalidSource.into() }, failure.message)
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
            let ReleaseWithSecrets { release, secret_values } = release(source, spec, id, inputs).map_err(unusable)?;
            all.push(Self {
                index,
                tenant: id.namespace.to_string(),
                remote: Remote { location, credential, access: access.clone() },
                path: source.path.clone().unwrap_or_default(),
                release,
                options: BuildOptions {
                    age_keys: age_keys(source, inputs).map_err(unusable)?,
                    directory: source.directory.clone(),
                    kustomize: source.kustomize.clone(),
                    ..BuildOptions::default()
                },
                signers: source
                    .verify
                    .as_ref()
                    .map(|verify| texts(inputs, &InputRef::of_secret(&verify.secret_ref), None))
                    .transpose()
                    .map_err(unusable)?,
                interval,
                secret_values,
                skips_crds: source.helm.as_ref().is_some_and(|helm| helm.skip_crds),
                follows_helm: spec.take_over || spec.mode == Mode::Observe,
                service_account_name: spec.service_account_name.clone(),
                mode: spec.mode,
                local_folder: None,
            });
        }
        Ok(all)
    }

    /// Returns the release's values, with others in place of those that came from a Secret.
    pub fn masked_values(&self) -> Result<Vec<String>, Error> {
        let mut values = self.release.values.clone();
        for &position in &self.secret_values {
            let masked = mask_values(&values[position]);
            values[position] = masked.ok_or_else(|| Error::new(Stall::InvalidSource, "the values cannot be masked"))?;
        }
        Ok(values)
    }

    pub fn observed(&self, revision: &Revision) -> ObservedSource {
        let kind = match self.remote.location {
            Location::Git { .. } => "Git",
            Location::Oci { .. } => "OCI",
            Location::Url { .. } => "URL",
            Location::Chart { .. } => "Chart",
        };
        let name = self.remote.location.redacted_url();
        ObservedSource { revision: revision.name.clone(), ..ObservedSource::stored(kind, &name, "") }
    }

    /// Says which source the error is about.
    pub fn locate(&self, error: Error) -> Error {
        error.context(format_args!("resourcesFrom[{}]", self.index))
    }
}

/// Returns the remote that the source names, and which revision of it.
pub fn location(source: &api::Source) -> Result<Location, &'static str> {
    fn at_most_one<T>(
        given: impl IntoIterator<Item = Option<T>>,
        fault: &'static str,
    ) -> Result<Option<T>, &'static str> {
        let mut given = given.into_iter().flatten();
        let first = given.next();
        if given.next().is_some() { Err(fault) } else { Ok(first) }
    }
    match source {
        api::Source { git: Some(git), .. } => {
            let api::GitSource { url, branch, tag, semver, commit } = git.clone();
            let refs = [
                branch.map(GitRef::Branch),
                tag.map(GitRef::Tag),
                semver.map(GitRef::Semver),
                commit.map(GitRef::Commit),
            ];
            let at = at_most_one(refs, "git takes only one of branch, tag, semver and commit")?;
            Ok(Location::Git { url, at: at.unwrap_or(GitRef::Head) })
        }
        api::Source { oci: Some(oci), .. } => {
            let api::OciSource { url, tag, semver, digest } = oci.clone();
            let refs = [tag.map(OciRef::Tag), semver.map(OciRef::Semver), digest.map(OciRef::Digest)];
            let at = at_most_one(refs, "oci takes only one of tag, semver and digest")?;
            Ok(Location::Oci { url, at: at.unwrap_or_else(|| OciRef::Tag("latest".to_owned())) })
        }
        api::Source { url: Some(file), .. } => Ok(Location::Url { url: file.url.clone(), sha256: file.sha256.clone() }),
        api::Source { chart: Some(chart), .. } => {
            let api::ChartSource { repository, name, version, ignores_index_digest } = chart.clone();
            Ok(Location::Chart { repository, name, version, ignores_index_digest })
        }
        _ => Err("it names no remote"),
    }
}

/// Returns the entries of a ConfigMap or Secret as text: all of them, or the one with this key.
fn texts(inputs: &InputValues, input: &InputRef, key: Option<&str>) -> Result<BTreeMap<String, String>, String> {
    let object = inputs.parse(input)?;
    let read_all = || {
        let source = StoredSource::new(input.kind.name(), &input.name, key, Some(&object))?;
        let mut texts = BTreeMap::new();
        for key in source.keys() {
            let text = read::decode_text(&source.bytes(key)?, &format!("{}, key {key}", source.label))?.into_owned();
            texts.insert(key.to_owned(), text);
        }
        Ok(texts)
    };
    read_all().map_err(|cause: SourceError| cause.to_string())
}

struct ReleaseWithSecrets {
    release: Release,
    secret_values: Vec<usize>,
}

fn release(
    source: &api::Source,
    spec: &Spec,
    id: &ConfigId,
    inputs: &InputValues,
) -> Result<ReleaseWithSecrets, String> {
    let helm = source.helm.clone().unwrap_or_default();
    let mut release = Release {
        name: helm.release_name.unwrap_or_else(|| id.name.to_string()),
        namespace: spec.target_namespace.clone().unwrap_or_else(|| id.namespace.to_string()),
        ..Release::default()
    };
    let mut secret_values = Vec::new();
    for values in &helm.values_from {
        let Some(input) = InputRef::of_values(values) else { continue };
        let first_position = release.values.len();
        release.values.extend(texts(inputs, &input, values.key())?.into_values());
        if input.kind == InputKind::Secret {
            release.has_secret_values = true;
            secret_values.extend(first_position..release.values.len());
        }
    }
    release.values.extend(helm.values.map(|values| values.text().to_owned()));
    Ok(ReleaseWithSecrets { release, secret_values })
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
    use desiredconfig_core::{api::Json, source::InputValue};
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
            ]
            .into(),
        );
        let spec = serde_json::from_str(&json!({"resourcesFrom": [source]}).to_string()).unwrap();
        let all = RenderSpec::all(&spec, &ConfigId::new("n", "c"), &inputs, &AccessPolicy::default());
        all.map(|mut all| all.remove(0)).map_err(|error| error.message)
    }

    #[test]
    fn inline_values_come_last_and_a_secret_among_them_is_noted() {
        let from = json!([{"configMap": {"name": "m"}}, {"secret": {"name": "s"}}]);
        let source = json!({"git": {"url": "u"}, "interval": "0s", "helm": {"values": {"a": 1}, "valuesFrom": from}});
        let RenderSpec { release, interval, .. } = render_spec(source).unwrap();
        assert_eq!(release.values, ["first", "second", "third", r#"{"a":1}"#]);
        assert_eq!((release.has_secret_values, &*release.name, interval), (true, "c", api::Source::SHORTEST_INTERVAL));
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
