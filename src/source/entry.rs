//! Translates between an entry of `resourcesFrom` and the renderer's terms.

use std::collections::BTreeMap;

use desiredconfig_core::{
    api::{self, ObservedSource},
    manifest::{
        read,
        sources::{SourceError, source::StoredSource},
    },
    model::{Error, Severity, Stall, inputs::InputRef},
    source::InputValues,
};
use desiredconfig_render::{GitRef, Location, OciRef, RenderError, Revision};

pub fn source_error(failure: RenderError) -> Error {
    Error::new(if failure.is_transient { Severity::Transient } else { Stall::InvalidSource.into() }, failure.message)
}

/// Returns what the status says of one revision of a remote.
pub(super) fn observed(location: &Location, revision: &Revision) -> ObservedSource {
    let kind = match location {
        Location::Git { .. } => "Git",
        Location::Oci { .. } => "OCI",
        Location::Url { .. } => "URL",
        Location::Chart { .. } => "Chart",
    };
    ObservedSource { revision: revision.name.clone(), ..ObservedSource::stored(kind, &location.redacted_url(), "") }
}

fn at_most_one<T>(given: impl IntoIterator<Item = Option<T>>, fault: &'static str) -> Result<Option<T>, &'static str> {
    let mut given = given.into_iter().flatten();
    let first = given.next();
    if given.next().is_some() { Err(fault) } else { Ok(first) }
}

pub(super) fn git_location(git: &api::GitSource) -> Result<Location, &'static str> {
    let api::GitSource { url, branch, tag, semver, commit, revision } = git.clone();
    let refs = [
        branch.map(GitRef::Branch),
        tag.map(GitRef::Tag),
        semver.map(GitRef::Semver),
        commit.map(GitRef::Commit),
        revision.map(GitRef::of_revision),
    ];
    let at = at_most_one(refs, "git takes only one of branch, tag, semver, commit and revision")?;
    Ok(Location::Git { url, at: at.unwrap_or(GitRef::Head) })
}

/// Returns the remote that the source names, and which revision of it.
pub fn location(source: &api::Source) -> Result<Location, &'static str> {
    match source {
        api::Source { git: Some(git), .. } => git_location(git),
        api::Source { oci: Some(oci), .. } => {
            let api::OciSource { url, tag, semver, digest } = oci.clone();
            let refs = [tag.map(OciRef::Tag), semver.map(OciRef::Semver), digest.map(OciRef::Digest)];
            let at = at_most_one(refs, "oci takes only one of tag, semver and digest")?;
            Ok(Location::Oci { url, at: at.unwrap_or_else(|| OciRef::Tag("latest".to_owned())) })
        }
        api::Source { url: Some(file), .. } => Ok(Location::Url { url: file.url.clone(), sha256: file.sha256.clone() }),
        api::Source { chart: Some(chart), .. } => {
            let api::ChartSource { repository, name, version, digest, ignores_index_digest } = chart.clone();
            Ok(Location::Chart { repository, name, version, digest, ignores_index_digest })
        }
        _ => Err("it names no remote"),
    }
}

/// Returns the entries of a ConfigMap or Secret as text: all of them, or the one with this key.
pub(super) fn texts(
    inputs: &InputValues,
    input: &InputRef,
    key: Option<&str>,
) -> Result<BTreeMap<String, String>, String> {
    let object = inputs.parse(input)?;
    let read_all = || {
        let source = StoredSource::of_input(input, key, Some(&object))?;
        let mut texts = BTreeMap::new();
        for key in source.keys() {
            let text = read::decode_text(&source.bytes(key)?, &format!("{}, key {key}", source.label))?.into_owned();
            texts.insert(key.to_owned(), text);
        }
        Ok(texts)
    };
    read_all().map_err(|cause: SourceError| cause.to_string())
}
