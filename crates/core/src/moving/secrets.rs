//! Argo CD finds the Secret of a repository or a cluster by what is in it, while a config names it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{
    api::{
        ConvertedTree, InputName,
        names::{ARGO_LOCAL_NAME, ARGO_LOCAL_SERVER, ARGO_SECRET_TYPE},
    },
    convert::{Context, ObjectName},
};

pub const SECRET_SELECTOR: &str = "argocd.argoproj.io/secret-type in (repository, repo-creds, cluster)";

fn entry(secret: &Value, key: &str) -> Option<String> {
    let decoded = || String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok();
    let text = secret["stringData"][key].as_str().map(str::to_owned).or_else(decoded)?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Returns a tree with the Secret for each repository and each cluster that the objects name. The keys are the objects' own
/// texts, since one that is read from a Secret may not be shown.
pub fn secrets_in_use(
    objects: &[&Value],
    secrets: &[(&ObjectName, &Value)],
    warnings: &mut Vec<String>,
) -> ConvertedTree {
    let tree = &ConvertedTree { credentials: by_prefix(secrets, warnings), ..ConvertedTree::default() };
    let context =
        Context { namespace: "", service_account: None, default_namespace: "", sources: &BTreeMap::new(), tree };
    let clusters = by_name_and_server(secrets);
    let mut unsearched: Vec<&Value> = objects.iter().map(|object| &object["spec"]).collect();
    let mut used = ConvertedTree::default();
    while let Some(value) = unsearched.pop() {
        unsearched.extend(value.as_array().into_iter().flatten());
        unsearched.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
        if let Some(url) = value["repoURL"].as_str().filter(|url| !url.contains("{{")) {
            used.credentials.extend(context.credential(url).map(|secret| (url.to_owned(), secret.clone())));
        }
        // A list's element may have a cluster in any of its fields.
        if let Some((given, secret)) =
            value.as_str().and_then(|text| clusters.get_key_value(text.trim_end_matches('/')))
        {
            used.clusters.insert(given.clone(), secret.clone());
        }
    }
    used
}

fn by_name_and_server(secrets: &[(&ObjectName, &Value)]) -> BTreeMap<String, String> {
    let mut clusters = BTreeMap::new();
    for (name, secret) in secrets.iter().filter(|(_, it)| it["metadata"]["labels"][ARGO_SECRET_TYPE] == "cluster") {
        let server = entry(secret, "server").map(|url| url.trim_end_matches('/').to_owned());
        let own = if server.as_deref() == Some(ARGO_LOCAL_SERVER) { ARGO_LOCAL_NAME } else { &name.name };
        clusters.extend(entry(secret, "name").into_iter().chain(server).map(|given| (given, own.to_owned())));
    }
    clusters
}

/// Returns the Secrets that a config can use, by the URL or the prefix that each is for.
fn by_prefix(secrets: &[(&ObjectName, &Value)], warnings: &mut Vec<String>) -> BTreeMap<String, InputName> {
    let mut credentials = BTreeMap::new();
    for (name, secret) in secrets {
        let kind = &secret["metadata"]["labels"][ARGO_SECRET_TYPE];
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
    fn a_cluster_is_found_by_its_name_or_its_server_whatever_its_secret_is_called() {
        let secrets = [
            ("cluster-1", "Edge 1", "https://rancher.example.com/c-1/\n"),
            ("cluster-2", "unused", "https://rancher.example.com/c-2"),
            ("cluster-3", "hub", ARGO_LOCAL_SERVER),
        ]
        .map(|(secret, name, server)| {
            let metadata = json!({"name": secret, "labels": {ARGO_SECRET_TYPE: "cluster"}});
            (
                ObjectName::new("Secret", "argocd", secret),
                json!({"metadata": metadata, "stringData": {"name": name, "server": server}}),
            )
        });
        let object = json!({"spec": {"destination": {"server": "https://rancher.example.com/c-1"}, "elements": ["Edge 1", "hub"]}});
        let found =
            secrets_in_use(&[&object], &Vec::from_iter(secrets.iter().map(|it| (&it.0, &it.1))), &mut Vec::new());
        assert_eq!(
            json!(found.clusters),
            json!({"Edge 1": "cluster-1", "https://rancher.example.com/c-1": "cluster-1", "hub": "in-cluster"})
        );
    }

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
            let found = secrets_in_use(
                &[&json!({"spec": {"sources": [{"repoURL": "https://git.example.com/shop.git"}]}})],
                &[(&ObjectName::of(&secret, "argocd"), &secret)],
                &mut warnings,
            );
            assert_eq!(
                (found.credentials.contains_key("https://git.example.com/shop.git"), warnings.len()),
                (is_used, warning_count)
            );
            assert!(!format!("{found:?}{warnings:?}").contains("hunter2"));
        }
    }
}
