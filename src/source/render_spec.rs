//! What to render for one remote source: its entry in the spec, with the ConfigMaps and Secrets that it names.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use desiredconfig_core::{
    api::{self, ObservedSource, Spec},
    manifest::{
        read,
        sources::{self, SourceError, source::StoredSource},
    },
    model::{
        ConfigId, Error, Severity, Stall,
        inputs::{InputKind, InputRef},
    },
    source::{InputValues, RenderedFile, RenderedSource},
};
use desiredconfig_render::{
    AccessPolicy, GitRef, Location, OciRef, OutputFile, Release, Remote, RenderError, RenderRequest, Renderer, Revision,
};

use crate::cluster::{Capabilities, Resource};

const MAX_REMOTES: usize = 20;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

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
    pub age_keys: Vec<String>,
    pub interval: Duration,
}

pub struct RenderOutput {
    pub source: Arc<RenderedSource>,
    /// Helm made it, so it depends on the cluster's version and APIs.
    pub is_chart: bool,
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
                Some(secret) => {
                    texts(inputs, &InputRef::new(InputKind::Secret, &secret.name), None).map_err(unusable)?
                }
                None => BTreeMap::new(),
            };
            let interval = match source.interval.as_deref().map(str::parse::<kube::core::Duration>) {
                Some(parsed) => parsed.map_err(|_| invalid("interval is not a duration, such as 1m"))?.into(),
                None => DEFAULT_INTERVAL,
            };
            all.push(Self {
                index,
                tenant: id.namespace.to_string(),
                remote: Remote { location, credential, access: access.clone() },
                path: source.path.clone().unwrap_or_default(),
                release: release(source, spec, id, inputs).map_err(unusable)?,
                age_keys: age_keys(source, inputs).map_err(unusable)?,
                interval: interval.max(SHORTEST_INTERVAL),
            });
        }
        Ok(all)
    }

    /// Has the renderer render this revision, and parses what it gives.
    pub async fn render(
        &self,
        renderer: &Renderer,
        revision: &Revision,
        cluster: &Capabilities,
    ) -> Result<RenderOutput, RenderError> {
        let release = Release {
            kube_version: cluster.version.clone(),
            api_versions: cluster.api_versions.clone(),
            ..self.release.clone()
        };
        let request = RenderRequest {
            tenant: self.tenant.clone(),
            remote: self.remote.clone(),
            revision: revision.clone(),
            path: self.path.clone(),
            release,
            age_keys: self.age_keys.clone(),
        };
        let rendered = renderer.render(&request).await?;
        let (observed, is_chart) = (self.observed(revision), rendered.is_chart);
        let parse = move || {
            RenderedSource::parse(
                observed,
                convert(rendered.files),
                rendered.second_render.map(convert),
                rendered.masked_files.map(convert),
            )
        };
        match tokio::task::spawn_blocking(parse).await {
            Ok(Ok(source)) => Ok(RenderOutput { source: source.into(), is_chart }),
            Ok(Err(cause)) => Err(RenderError::permanent(cause.to_string())),
            Err(_) => Err(RenderError::permanent("the manifests could not be parsed")),
        }
    }

    fn observed(&self, revision: &Revision) -> ObservedSource {
        let kind = match self.remote.location {
            Location::Git { .. } => "Git",
            Location::Oci { .. } => "OCI",
            Location::Url { .. } => "URL",
            Location::Chart { .. } => "Chart",
        };
        let name = self.remote.location.redacted_url();
        ObservedSource { revision: revision.name.clone(), ..ObservedSource::stored(kind, &name, "") }
    }

    pub fn explain(&self, failure: &RenderError) -> Error {
        let severity = if failure.is_transient { Severity::Transient } else { Stall::InvalidSource.into() };
        Error::new(severity, format!("resourcesFrom[{}]: {failure}", self.index))
    }
}

fn convert(files: Vec<OutputFile>) -> Vec<RenderedFile> {
    let convert = |file: OutputFile| RenderedFile {
        name: file.name,
        text: file.text,
        is_secret: file.is_secret,
        is_optional: file.is_discovered,
    };
    files.into_iter().map(convert).collect()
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
            let api::ChartSource { repository, name, version } = chart.clone();
            Ok(Location::Chart { repository, name, version })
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

fn release(source: &api::Source, spec: &Spec, id: &ConfigId, inputs: &InputValues) -> Result<Release, String> {
    let helm = source.helm.clone().unwrap_or_default();
    let mut release = Release {
        name: helm.release_name.unwrap_or_else(|| id.name.to_string()),
        namespace: spec.target_namespace.clone().unwrap_or_else(|| id.namespace.to_string()),
        ..Release::default()
    };
    for values in &helm.values_from {
        let Some(input) = InputRef::of_values(values) else { continue };
        release.values.extend(texts(inputs, &input, values.key())?.into_values());
        release.has_secret_values |= input.kind == InputKind::Secret;
    }
    release.values.extend(helm.values.map(|values| values.text().to_owned()));
    Ok(release)
}

fn age_keys(source: &api::Source, inputs: &InputValues) -> Result<Vec<String>, String> {
    let Some(decryption) = &source.decryption else { return Ok(Vec::new()) };
    let input = InputRef::new(InputKind::Secret, &decryption.secret_ref.name);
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
        assert_eq!((release.has_secret_values, &*release.name, interval), (true, "c", SHORTEST_INTERVAL));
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
