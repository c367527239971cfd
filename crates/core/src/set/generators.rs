//! Checks a set's generators, and turns what they find into the values that expressions read.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube_core::Selector;
use serde_json::{Map, Value, json};

use super::remotes::{Find, Found, RemoteQuery};
use crate::{
    api::{Generator, SetSpec, names},
    manifest::read::{self, ParseBudget},
    model::{Error, Stall},
};

pub const MAX_COMBINATIONS: usize = 10_000;
const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_PATTERNS: usize = 100;
/// In these annotations, tools keep a copy of the Secret with its data, or a digest of that.
const COPIES_OF_DATA: [&str; 6] = [
    names::LAST_APPLIED,
    names::DIGEST,
    names::DATA_DIGEST,
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
];

/// What one generator needs in order to give its values.
pub enum Needs {
    Nothing,
    Secrets(Selector),
    Remote(Box<RemoteQuery>),
}

/// Returns what each generator needs. The CRD checks part of this, but a set may come from a file.
pub fn needs(set: &SetSpec) -> Result<Vec<Needs>, Error> {
    if set.generators.is_empty() {
        return Err(Error::new(Stall::InvalidSpec, "generators must have at least one entry"));
    }
    let mut names = HashSet::new();
    let mut all = Vec::new();
    for (index, generator) in set.generators.iter().enumerate() {
        let place = place(index);
        let is_new = names.insert(&generator.name);
        let needs =
            if is_new { needs_of(generator, &place) } else { Err(format!("{} is named twice", generator.name)) };
        all.push(needs.map_err(|why| Error::new(Stall::InvalidSpec, why).context(&place))?);
    }
    Ok(all)
}

pub fn place(index: usize) -> String {
    format!("generators[{index}]")
}

fn needs_of(generator: &Generator, place: &str) -> Result<Needs, String> {
    let Generator { clusters, folders, files, exclude, interval, secret_ref, list, .. } = generator;
    let patterns = [folders.as_slice(), files].concat();
    let has_git_option = !patterns.is_empty() || !exclude.is_empty() || interval.is_some() || secret_ref.is_some();
    match (clusters, generator.remote(), list) {
        (None, ..) if generator.include_local => Err("includeLocal is only for clusters".into()),
        (_, None, _) if has_git_option => {
            Err("folders, files, exclude, interval and secretRef are only for git".into())
        }
        (None, None, Some(_)) => Ok(Needs::Nothing),
        (Some(selector), None, None) => {
            Selector::try_from(selector.clone()).map(Needs::Secrets).map_err(|error| format!("clusters: {error}"))
        }
        (None, Some(_), None) if folders.is_empty() == files.is_empty() => {
            Err("git needs either folders or files".into())
        }
        (None, Some(_), None) if patterns.len() + exclude.len() > MAX_PATTERNS => {
            Err(format!("it has more than {MAX_PATTERNS} patterns"))
        }
        (None, Some(source), None) => {
            let find = Some(Find { patterns, exclude: exclude.clone(), reads_files: folders.is_empty() });
            Ok(Needs::Remote(RemoteQuery { place: place.to_owned(), source, chart: None, find }.into()))
        }
        _ => Err("it must have exactly one of clusters, git and list".into()),
    }
}

/// Returns the values of a `list`.
pub fn of_list(generator: &Generator) -> Result<Vec<Value>, Error> {
    let values: Result<_, _> = generator.list.iter().flatten().map(|item| item.parse()).collect();
    values.map_err(|_| Error::new(Stall::InvalidSpec, "list is nested too deeply"))
}

/// Returns the values of a `clusters` generator, whose Secrets have these.
pub fn of_clusters(generator: &Generator, of_secrets: &[Value]) -> Vec<Value> {
    let mut values = of_secrets.to_vec();
    let key = |entry: &str| format!("{}{entry}", names::ARGO_CLUSTER_PREFIX);
    let is_local = |value: &Value| value["annotations"][key("server")] == names::ARGO_LOCAL_SERVER;
    if generator.include_local && !values.iter().any(is_local) {
        let entries = [("name", names::ARGO_LOCAL_NAME), ("server", names::ARGO_LOCAL_SERVER), ("project", "")];
        let annotations: Value = entries.into_iter().map(|(entry, text)| (key(entry), text)).collect();
        values.push(json!({"name": "", "labels": {}, "annotations": annotations}));
    }
    values
}

/// Returns a Secret's metadata. A cluster Secret of Argo CD also gives the three entries that its Applications show anyway.
pub fn visible_part(mut secret: Value) -> Value {
    if secret["metadata"]["labels"][names::ARGO_SECRET_TYPE] == "cluster" {
        for entry in ["name", "server", "project"] {
            let key = format!("{}{entry}", names::ARGO_CLUSTER_PREFIX);
            let bytes = secret["data"][entry].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            // No config would use a URL with a login in it.
            let text = text.filter(|text| entry != "server" || !text.contains('@'));
            let metadata = &secret["metadata"];
            let own_name = metadata["name"].as_str().filter(|_| entry == "name");
            let text = text.as_deref().or(metadata["annotations"][&key].as_str()).or(own_name).unwrap_or_default();
            let text = text.trim().to_owned();
            secret["metadata"]["annotations"][&key] = text.into();
        }
    }
    secret["metadata"].take()
}

/// Returns the values for the Secrets that have this metadata. The operator's own snapshots are no clusters.
pub fn of_secrets(metadata: &[Value]) -> Vec<Value> {
    let value = |metadata: &Value| {
        let [labels, mut annotations]: [Map<_, _>; 2] =
            ["labels", "annotations"].map(|field| metadata[field].as_object().cloned().unwrap_or_default());
        annotations.retain(|key, _| !COPIES_OF_DATA.contains(&key.as_str()) && !key.starts_with(names::UNDO_PREFIX));
        json!({"name": metadata["name"], "labels": labels, "annotations": annotations})
    };
    let mut values: Vec<_> = metadata.iter().filter(|it| it["labels"][names::REVISION].is_null()).map(value).collect();
    values.sort_by(|one, other| one["name"].as_str().cmp(&other["name"].as_str()));
    values
}

/// Returns the values for the folders or the files. A file gives one for each of its documents or list items, and an empty
/// file gives one with no content.
pub fn of_paths(generator: &Generator, found: &[Found]) -> Result<Vec<Value>, Error> {
    let unusable = |why: String| Error::new(Stall::InvalidSource, why);
    if found.iter().map(|file| file.text.len()).sum::<usize>() > MAX_FILE_BYTES {
        return Err(unusable(format!("the files together are larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let mut budget = ParseBudget::default();
    let mut values = Vec::new();
    for Found { path, text } in found {
        let segments: Vec<_> = path.split('/').collect();
        let name = segments.last().copied().unwrap_or_default();
        if generator.files.is_empty() {
            values.push(json!({"name": name, "path": path, "segments": segments}));
            continue;
        }
        let name = name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name);
        let mut documents =
            read::values(text.as_bytes(), path, &mut budget).map_err(|error| unusable(error.to_string()))?;
        if documents.is_empty() {
            documents.push(json!({}));
        }
        for content in documents.into_iter().flat_map(|it| if let Value::Array(items) = it { items } else { vec![it] })
        {
            if values.len() >= MAX_COMBINATIONS {
                return Err(unusable(format!("the files give more than {MAX_COMBINATIONS} values")));
            }
            values.push(json!({"name": name, "path": path, "segments": segments, "content": content}));
        }
    }
    Ok(values)
}
