//! From a remote source, and the ConfigMaps and Secrets that it names, to what the renderer is asked. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use desiredconfig_core::{
    api::{self, ObservedSource, Spec},
    manifest::{
        read,
        sources::{self, SourceError, source::Source},
    },
    model::{ConfigId, Error, ObjectKey, Severity, Stall},
};
use desiredconfig_render::{Access, Failure, GitRef, Location, OciRef, Release, Remote, Revision};
use serde_json::Value;

use crate::cluster::Resource;

const MAX_REMOTES: usize = 20;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
pub struct Wanted {
    /// Its place in `resourcesFrom`.
    pub index: usize,
    /// The config's namespace.
    pub tenant: String,
    pub remote: Remote,
    pub path: String,
    /// Without the cluster's version and APIs.
    pub release: Release,
    pub age_keys: Vec<String>,
    pub interval: Duration,
}

/// The ConfigMaps and Secrets that the remote sources take.
pub fn inputs(spec: &Spec, namespace: &str) -> Vec<(Arc<Resource>, ObjectKey)> {
    let named: BTreeSet<_> = spec.resources_from.iter().flat_map(api::Source::inputs).collect();
    let reference = |(kind, name)| {
        let resource = Resource::known("v1", kind, if kind == "Secret" { "secrets" } else { "configmaps" }, true);
        let key = resource.key(namespace, name);
        (resource, key)
    };
    named.into_iter().map(reference).collect()
}

/// `objects` has those of the [`inputs`] that exist.
struct Inputs<'a> {
    namespace: &'a str,
    objects: &'a HashMap<ObjectKey, Value>,
}

impl Inputs<'_> {
    fn texts(&self, kind: &str, name: &str, key: Option<&str>) -> Result<BTreeMap<String, String>, SourceError> {
        let source = Source::of(kind, name, key, self.objects.get(&ObjectKey::new("v1", kind, self.namespace, name)))?;
        let text = |key: &str| {
            let text = read::text(&source.bytes(key)?, &format!("{}, key {key}", source.label))?.into_owned();
            Ok((key.to_owned(), text))
        };
        source.keys().into_iter().map(text).collect()
    }
}

impl Wanted {
    /// One for each remote source, in order.
    pub fn all(
        spec: &Spec,
        id: &ConfigId,
        objects: &HashMap<ObjectKey, Value>,
        access: &Access,
    ) -> Result<Vec<Self>, Error> {
        let remotes: Vec<_> = spec.resources_from.iter().enumerate().filter(|(_, it)| it.is_remote()).collect();
        if remotes.len() > MAX_REMOTES {
            let message = format!("resourcesFrom has {} remote sources, and the limit is {MAX_REMOTES}", remotes.len());
            return Err(Error::new(Stall::InvalidSpec, message));
        }
        let inputs = Inputs { namespace: &id.namespace, objects };
        let one = |(index, source): (usize, &api::Source)| {
            sources::check(index, source).map_err(|error| Error::new(Stall::InvalidSpec, error.to_string()))?;
            let failed = |stall: Stall, why: String| Error::new(stall, format!("resourcesFrom[{index}]: {why}"));
            let invalid = |why: &str| failed(Stall::InvalidSpec, why.to_owned());
            let unread = |error: SourceError| failed(Stall::InvalidSource, error.to_string());
            let location = Self::location(source).map_err(invalid)?;
            let credential = source.secret_ref.as_ref().map(|secret| inputs.texts("Secret", &secret.name, None));
            let credential = credential.transpose().map_err(unread)?.unwrap_or_default();
            let interval = source.interval.as_deref().map(str::parse::<kube::core::Duration>).transpose();
            let interval = interval.map_err(|_| invalid("interval is not a duration, such as 1m"))?;
            Ok(Self {
                index,
                tenant: id.namespace.to_string(),
                remote: Remote { location, credential, access: access.clone() },
                path: source.path.clone().unwrap_or_default(),
                release: release(source, (spec, id), &inputs).map_err(unread)?,
                age_keys: age_keys(source, &inputs).map_err(unread)?,
                interval: interval.map_or(DEFAULT_INTERVAL, Duration::from).max(SHORTEST_INTERVAL),
            })
        };
        remotes.into_iter().map(one).collect()
    }

    pub fn location(source: &api::Source) -> Result<Location, &'static str> {
        fn only<T>(given: impl IntoIterator<Item = Option<T>>, fault: &'static str) -> Result<Option<T>, &'static str> {
            let mut given = given.into_iter().flatten();
            let first = given.next();
            given.next().map_or(Ok(first), |_| Err(fault))
        }
        match source {
            api::Source { git: Some(git), .. } => {
                let api::GitSource { url, branch, tag, semver, commit } = git.clone();
                let at = [
                    branch.map(GitRef::Branch),
                    tag.map(GitRef::Tag),
                    semver.map(GitRef::Semver),
                    commit.map(GitRef::Commit),
                ];
                let at = only(at, "git takes only one of branch, tag, semver and commit")?;
                Ok(Location::Git { url, at: at.unwrap_or(GitRef::Head) })
            }
            api::Source { oci: Some(oci), .. } => {
                let api::OciSource { url, tag, semver, digest } = oci.clone();
                let at = [tag.map(OciRef::Tag), semver.map(OciRef::Semver), digest.map(OciRef::Digest)];
                let at = only(at, "oci takes only one of tag, semver and digest")?;
                Ok(Location::Oci { url, at: at.unwrap_or_else(|| OciRef::Tag("latest".to_owned())) })
            }
            api::Source { url: Some(it), .. } => Ok(Location::Url { url: it.url.clone(), sha256: it.sha256.clone() }),
            api::Source { chart: Some(chart), .. } => {
                let api::ChartSource { repository, name, version } = chart.clone();
                Ok(Location::Chart { repository, name, version })
            }
            _ => Err("it names no remote"),
        }
    }

    pub fn observed(&self, revision: &Revision) -> ObservedSource {
        let kind = match self.remote.location {
            Location::Git { .. } => "Git",
            Location::Oci { .. } => "OCI",
            Location::Url { .. } => "URL",
            Location::Chart { .. } => "Chart",
        };
        let name = self.remote.location.shown();
        ObservedSource { revision: revision.name.clone(), ..ObservedSource::stored(kind, &name, "") }
    }

    pub fn explain(&self, failure: &Failure) -> Error {
        let severity = if failure.is_transient { Severity::Transient } else { Stall::InvalidSource.into() };
        Error::new(severity, format!("resourcesFrom[{}]: {failure}", self.index))
    }
}

fn release(source: &api::Source, (spec, id): (&Spec, &ConfigId), inputs: &Inputs) -> Result<Release, SourceError> {
    let helm = source.helm.clone().unwrap_or_default();
    let mut release = Release {
        name: helm.release_name.unwrap_or_else(|| id.name.to_string()),
        namespace: spec.target_namespace.clone().unwrap_or_else(|| id.namespace.to_string()),
        ..Release::default()
    };
    for (kind, named) in helm.values_from.iter().filter_map(api::ValuesSource::reference) {
        release.values.extend(inputs.texts(kind, &named.name, named.key.as_deref())?.into_values());
        release.has_secret_values |= kind == "Secret";
    }
    release.values.extend(helm.values.map(|values| values.text().to_owned()));
    Ok(release)
}

fn age_keys(source: &api::Source, inputs: &Inputs) -> Result<Vec<String>, SourceError> {
    let Some(name) = source.decryption.as_ref().map(|it| &it.secret_ref.name) else { return Ok(Vec::new()) };
    let mut entries = inputs.texts("Secret", name, None)?;
    entries.retain(|key, _| key.ends_with(".agekey"));
    match entries.is_empty() {
        true => Err(SourceError::MissingKey(format!("Secret {name}"), "*.agekey".to_owned())),
        false => Ok(entries.into_values().collect()),
    }
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::plan::fixtures::spec;
    use serde_json::json;

    use super::*;

    fn wanted(source: Value) -> Result<Wanted, String> {
        let objects = HashMap::from([
            (ObjectKey::new("v1", "ConfigMap", "n", "m"), json!({"data": {"b": "second", "a": "\u{feff}first"}})),
            (ObjectKey::new("v1", "Secret", "n", "s"), json!({"data": {"values.yaml": "dGhpcmQ="}})),
        ]);
        let all = Wanted::all(
            &spec(json!({"resourcesFrom": [source]})),
            &ConfigId::new("n", "c"),
            &objects,
            &Access::default(),
        );
        all.map(|mut all| all.remove(0)).map_err(|error| error.message)
    }

    #[test]
    fn inline_values_come_last_and_a_secret_among_them_is_noted() {
        let from = json!([{"configMap": {"name": "m"}}, {"secret": {"name": "s"}}]);
        let source = json!({"git": {"url": "u"}, "interval": "0s", "helm": {"values": {"a": 1}, "valuesFrom": from}});
        let Wanted { release, interval, .. } = wanted(source).unwrap();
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
            let message = wanted(source).err().unwrap();
            assert!(message.contains(cause), "{message}");
        }
    }
}
