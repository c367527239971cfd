//! Pins the remote sources in a set's configs, so that a later stage gets exactly what an earlier one has had.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{
    expand::Generated,
    remotes::{RemoteQuery, Resolved},
};
use crate::{
    api::{Source, describe_decode_error, names},
    model::{
        Error, Stall,
        hash::digest,
        inputs::{Input, InputKind, InputUse, inputs},
        live::annotate,
    },
};

const MAX_REMOTES: usize = 200;

/// One remote in a manifest that a push can change.
struct Unpinned {
    /// Points to the entry that has `git`, `oci`, `url` or `chart`.
    pointer: String,
    query: RemoteQuery,
    /// The template has `pinnedOnly: false`.
    is_exempt: bool,
}

/// Returns one query for each distinct remote and ref that the configs follow, other than those that are `known`. Where
/// several configs name one, it has the credential of the first and the shortest interval.
pub fn queries(configs: &[Generated], known: &[RemoteQuery]) -> Result<Vec<RemoteQuery>, Error> {
    let mut queries: BTreeMap<String, RemoteQuery> = BTreeMap::new();
    for config in configs {
        for Unpinned { query, .. } in unpinned(&parse(config)?, &config.name)? {
            let first = queries.entry(query.remote_key()).or_insert_with(|| query.clone());
            if query.source.poll_interval() < first.source.poll_interval() {
                first.source.interval = query.source.interval;
            }
        }
    }
    for query in known {
        queries.remove(&query.remote_key());
    }
    if queries.len() > MAX_REMOTES {
        let message =
            format!("its configs follow {} remotes, and with stages the limit is {MAX_REMOTES}", queries.len());
        return Err(Error::new(Stall::TooLarge, message));
    }
    Ok(queries.into_values().collect())
}

/// Returns the config's manifest with its remotes at these revisions, which are by [`RemoteQuery::remote_key`].
pub fn pin(config: &Generated, revisions: &HashMap<String, &Resolved>) -> Result<Value, Error> {
    let mut manifest = parse(config)?;
    for Unpinned { pointer, query, is_exempt } in unpinned(&manifest, &config.name)? {
        let refuse = |why: &str| Err(Error::new(Stall::InvalidSource, why).context(&query.place));
        let (kind, field) = match &query.source {
            Source { git: Some(_), .. } => ("git", "commit"),
            Source { oci: Some(_), .. } => ("oci", "digest"),
            Source { url: Some(_), .. } => ("url", "sha256"),
            _ => ("chart", "version"),
        };
        let remote = manifest.pointer_mut(&format!("{pointer}/{kind}")).and_then(Value::as_object_mut);
        let Some((remote, resolved)) = remote.zip(revisions.get(&query.remote_key())) else {
            return refuse("its revision is not known");
        };
        remote.retain(|key, _| !["branch", "tag", "semver", "revision"].contains(&key.as_str()));
        remote.insert(field.to_owned(), resolved.observed.revision.as_str().into());
        let Some(chart) = &query.source.chart else { continue };
        if let Some(digest) = resolved.chart_digest.as_deref().filter(|_| !chart.ignores_index_digest) {
            remote.insert("digest".to_owned(), digest.into());
        } else if !is_exempt {
            return refuse(
                "the index gives the chart no digest that counts, so stages could get different packages of one \
                 version; set pinnedOnly: false on the source to accept that",
            );
        }
    }
    let entries = manifest.pointer_mut("/spec/resourcesFrom").and_then(Value::as_array_mut);
    for entry in entries.into_iter().flatten().filter_map(Value::as_object_mut) {
        if ["git", "oci", "url", "chart"].iter().any(|kind| entry.contains_key(*kind)) {
            entry.entry("pinnedOnly").or_insert(true.into());
        }
    }
    let content = digest(&[&manifest.to_string()]);
    annotate(&mut manifest, names::SET_CONTENT, Some(content));
    Ok(manifest)
}

/// Returns a warning about the first ConfigMap, or Secret of manifests, that several configs read. No earlier version of it
/// is kept that a config could be pinned to. Other Secrets are meant to reach all configs at once.
pub fn unstaged_input(configs: &[Generated]) -> Result<Option<String>, Error> {
    let mut readers = HashMap::new();
    for config in configs {
        for Input { object, used_for, .. } in inputs(&sources(&parse(config)?, &config.name)?) {
            let is_content = object.kind == InputKind::ConfigMap || used_for == InputUse::Manifests;
            let first = *readers.entry(object.clone()).or_insert(&config.name);
            if is_content && *first != config.name {
                return Ok(Some(format!(
                    "{first} and {} both read the {object}, and an edit of that reaches them at once, whatever their \
                     stages; to roll a change out in stages, put it under a new name and give that in the template",
                    config.name
                )));
            }
        }
    }
    Ok(None)
}

pub fn parse(config: &Generated) -> Result<Value, Error> {
    config
        .manifest
        .parse()
        .map_err(|_| Error::new(Stall::InvalidSpec, format!("the config {} is nested too deeply", config.name)))
}

fn place(index: usize, name: &str) -> String {
    format!("resourcesFrom[{index}] of {name}")
}

fn sources(manifest: &Value, name: &str) -> Result<Vec<Source>, Error> {
    let decode = |(index, entry): (usize, &Value)| {
        serde_json::from_str(&entry.to_string())
            .map_err(|error| Error::new(Stall::InvalidSpec, describe_decode_error(&error)).context(place(index, name)))
    };
    manifest["spec"]["resourcesFrom"].as_array().into_iter().flatten().enumerate().map(decode).collect()
}

fn unpinned(manifest: &Value, name: &str) -> Result<Vec<Unpinned>, Error> {
    let mut found = Vec::new();
    for (index, source) in sources(manifest, name)?.into_iter().enumerate() {
        let place = place(index, name);
        let pointer = format!("/spec/resourcesFrom/{index}");
        let Source { git, oci, url, chart, interval, secret_ref, helm, pinned_only, .. } = source;
        let is_exempt = pinned_only == Some(false);
        let own = Source { git, oci, url, chart, interval, secret_ref, ..Source::default() };
        let query = |source, chart| RemoteQuery { place: place.clone(), source, chart, find: None };
        found.push(Unpinned { pointer: pointer.clone(), query: query(own.clone(), None), is_exempt });
        for (position, values) in helm.into_iter().flat_map(|helm| helm.values_from).enumerate() {
            let (git, secret_ref, interval) = (values.git, values.secret_ref, own.interval.clone());
            let query = query(Source { git, secret_ref, interval, ..Source::default() }, Some(own.clone()));
            found.push(Unpinned { pointer: format!("{pointer}/helm/valuesFrom/{position}"), query, is_exempt });
        }
    }
    // A chart's version can be published again.
    let may_change =
        |source: &Source| source.chart.as_ref().map_or(!source.is_pinned(), |chart| chart.digest.is_none());
    found.retain(|Unpinned { query, .. }| query.source.is_remote() && may_change(&query.source));
    Ok(found)
}
