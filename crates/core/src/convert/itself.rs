//! Recognises the object that stands for the converting config itself, as Flux's `flux-system` does.

use serde_json::Value;

use crate::api::Source;

pub fn has_same_path(object: &Value, source: &Source) -> bool {
    let segments = |path: Option<&str>| -> Vec<String> {
        path.unwrap_or_default().split('/').filter(|it| !["", "."].contains(it)).map(str::to_owned).collect()
    };
    let path = object["spec"]["path"].as_str().or(object["spec"]["source"]["path"].as_str());
    object["kind"] != "HelmRelease" && segments(path) == segments(source.path.as_deref())
}

/// One repository may be written with HTTPS in one place, and with SSH in another.
pub fn has_same_remote(converted: &Value, source: &Source) -> bool {
    let repository = |url: &str| {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let rest = rest.rsplit('@').next().unwrap_or(rest).trim_end_matches('/').trim_end_matches(".git");
        rest.replace(':', "/").to_lowercase()
    };
    let own = source.git.as_ref().map(|git| &git.url).or(source.oci.as_ref().map(|oci| &oci.url));
    let other = converted["git"]["url"].as_str().or(converted["oci"]["url"].as_str());
    own.zip(other).is_some_and(|(own, other)| repository(own) == repository(other))
}

/// Returns a setting that changes the manifests, and that the source does not have as the converted one does.
pub fn first_difference(converted: &Value, source: &Source, was_imported: bool) -> Option<&'static str> {
    let own: Value = serde_json::to_string(source).ok()?.parse().ok()?;
    // A person may have written the same place in another form.
    let of_place = ["git", "oci", "path"].into_iter().filter(|_| was_imported);
    let mut fields = ["kustomize", "substitute", "decryption", "directory", "helm"].into_iter().chain(of_place);
    fields.find(|field| own[*field] != converted[*field])
}
