//! Argo CD finds a repository's credential by its URL, while a config names it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{
    api::{ConvertedTree, InputName},
    convert::{Context, ObjectName},
};

pub const CREDENTIAL_SELECTOR: &str = "argocd.argoproj.io/secret-type in (repository, repo-creds)";

fn entry(secret: &Value, key: &str) -> Option<String> {
    let decoded = || String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok();
    let text = secret["stringData"][key].as_str().map(str::to_owned).or_else(decoded)?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Returns the Secret for each repository that the objects name. The keys are the objects' own URLs, since one that is
/// read from a Secret may not be shown.
pub fn repository_credentials<'a>(
    objects: &[&Value],
    secrets: impl Iterator<Item = (&'a ObjectName, &'a Value)>,
    warnings: &mut Vec<String>,
) -> BTreeMap<String, InputName> {
    let tree = &ConvertedTree { credentials: by_prefix(secrets, warnings), ..ConvertedTree::default() };
    let context =
        Context { namespace: "", service_account: None, default_namespace: "", sources: &BTreeMap::new(), tree };
    let mut unsearched: Vec<&Value> = objects.iter().map(|object| &object["spec"]).collect();
    let mut credentials = BTreeMap::new();
    while let Some(value) = unsearched.pop() {
        unsearched.extend(value.as_array().into_iter().flatten());
        unsearched.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
        if let Some(url) = value["repoURL"].as_str().filter(|url| !url.contains("{{")) {
            credentials.extend(context.credential(url).map(|secret| (url.to_owned(), secret.clone())));
        }
    }
    credentials
}

/// Returns the Secrets that a config can use, by the URL or the prefix that each is for.
fn by_prefix<'a>(
    secrets: impl Iterator<Item = (&'a ObjectName, &'a Value)>,
    warnings: &mut Vec<String>,
) -> BTreeMap<String, InputName> {
    let mut credentials = BTreeMap::new();
    for (name, secret) in secrets {
        let kind = &secret["metadata"]["labels"]["argocd.argoproj.io/secret-type"];
        let Some(url) = entry(secret, "url").filter(|_| kind == "repository" || kind == "repo-creds") else { continue };
        let has = |key| entry(secret, key).is_some();
        let authority = url.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or_default();
        if url.starts_with("http") && authority.contains('@') {
            warnings.push(format!("{name} is not used, since its URL has a login in it"));
        } else if has("password") || has("identity") {
            credentials.insert(url, InputName { name: name.name.clone(), namespace: None });
        } else if has("sshPrivateKey") {
            warnings.push(format!("{name} is not used. For SSH, add the entries `identity` and `known_hosts` to it"));
        } else if has("githubAppPrivateKey")
            || has("gcpServiceAccountKey")
            || has("tlsClientCertKey")
            || has("bearerToken")
        {
            warnings.push(format!("{name} is not used. Add the entries `username` and `password` to it"));
        }
    }
    credentials
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_used_only_if_a_config_can_log_in_with_it() {
        for (entries, is_used, warning_count) in [
            (json!({"url": "https://git.example.com/\n", "password": "a"}), true, 0),
            (json!({"url": "https://git.example.com/"}), false, 0),
            (json!({"url": "https://hunter2@git.example.com/", "password": "a"}), false, 1),
            (json!({"url": "git@git.example.com:shop", "sshPrivateKey": "hunter2"}), false, 1),
        ] {
            let labels = json!({"argocd.argoproj.io/secret-type": "repo-creds"});
            let secret =
                json!({"kind": "Secret", "metadata": {"name": "git", "labels": labels}, "stringData": entries});
            let mut warnings = Vec::new();
            let found = repository_credentials(
                &[&json!({"spec": {"sources": [{"repoURL": "https://git.example.com/shop.git"}]}})],
                [(&ObjectName::of(&secret, "argocd"), &secret)].into_iter(),
                &mut warnings,
            );
            assert_eq!(
                (found.contains_key("https://git.example.com/shop.git"), warnings.len()),
                (is_used, warning_count)
            );
            assert!(!format!("{found:?}{warnings:?}").contains("hunter2"));
        }
    }
}
