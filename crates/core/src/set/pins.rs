//! Pins the remote sources in a set's configs, so that a later stage gets exactly what an earlier one has had.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{expand::Generated, remotes::RemoteQuery};
use crate::{
    api::{Source, describe_decode_error, names},
    model::{Error, Stall, hash::digest, live::annotate},
};

const MAX_REMOTES: usize = 200;

/// One remote in a manifest that a push can change.
struct Unpinned {
    /// Points to the entry that has `git`, `oci`, `url` or `chart`.
    pointer: String,
    query: RemoteQuery,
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
pub fn pin(config: &Generated, revisions: &HashMap<String, &str>) -> Result<Value, Error> {
    let mut manifest = parse(config)?;
    for Unpinned { pointer, query } in unpinned(&manifest, &config.name)? {
        let (kind, field) = match &query.source {
            Source { git: Some(_), .. } => ("git", "commit"),
            Source { oci: Some(_), .. } => ("oci", "digest"),
            Source { url: Some(_), .. } => ("url", "sha256"),
            _ => ("chart", "version"),
        };
        let remote = manifest.pointer_mut(&format!("{pointer}/{kind}")).and_then(Value::as_object_mut);
        let Some((remote, revision)) = remote.zip(revisions.get(&query.remote_key())) else {
            return Err(Error::new(Stall::InvalidSource, "its revision is not known").context(query.place));
        };
        remote.retain(|key, _| !["branch", "tag", "semver", "revision"].contains(&key.as_str()));
        remote.insert(field.to_owned(), (*revision).into());
    }
    let content = digest(&[&manifest.to_string()]);
    annotate(&mut manifest, names::SET_CONTENT, Some(content));
    Ok(manifest)
}

pub fn parse(config: &Generated) -> Result<Value, Error> {
    config
        .manifest
        .parse()
        .map_err(|_| Error::new(Stall::InvalidSpec, format!("the config {} is nested too deeply", config.name)))
}

fn unpinned(manifest: &Value, name: &str) -> Result<Vec<Unpinned>, Error> {
    let mut found = Vec::new();
    for (index, entry) in manifest["spec"]["resourcesFrom"].as_array().into_iter().flatten().enumerate() {
        let place = format!("resourcesFrom[{index}] of {name}");
        let pointer = format!("/spec/resourcesFrom/{index}");
        let Source { git, oci, url, chart, interval, secret_ref, helm, .. } = serde_json::from_str(&entry.to_string())
            .map_err(|error| Error::new(Stall::InvalidSpec, describe_decode_error(&error)).context(&place))?;
        let own = Source { git, oci, url, chart, interval, secret_ref, ..Source::default() };
        let query = |source, chart| RemoteQuery { place: place.clone(), source, chart, find: None };
        found.push(Unpinned { pointer: pointer.clone(), query: query(own.clone(), None) });
        for (position, values) in helm.into_iter().flat_map(|helm| helm.values_from).enumerate() {
            let (git, secret_ref, interval) = (values.git, values.secret_ref, own.interval.clone());
            let query = query(Source { git, secret_ref, interval, ..Source::default() }, Some(own.clone()));
            found.push(Unpinned { pointer: format!("{pointer}/helm/valuesFrom/{position}"), query });
        }
    }
    found.retain(|Unpinned { query, .. }| query.source.is_remote() && !query.source.is_pinned());
    Ok(found)
}
