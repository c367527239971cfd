//! What an object is converted with, and where its config goes.

use std::collections::BTreeMap;

use serde_json::Value;

use super::name::{MAX_SET_NAME_BYTES, ObjectName};
use crate::api::{ConvertedTree, InputName};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Where the config goes, unless the object names a ServiceAccount of its own.
    pub namespace: &'a str,
    /// The identity that the config inherits.
    pub service_account: Option<&'a str>,
    /// The namespace of an object that names none.
    pub default_namespace: &'a str,
    pub sources: &'a BTreeMap<ObjectName, Value>,
    pub tree: &'a ConvertedTree,
}

/// Where an object's config is, and as whom it acts.
pub(super) struct Place {
    pub namespace: String,
    pub name: String,
    pub service_account: Option<String>,
}

/// Gives each root, which comes with the namespace of its config, its plain name unless another has that too.
pub fn roots(objects: &[(ObjectName, String)]) -> ConvertedTree {
    let mut counts = BTreeMap::<_, usize>::new();
    for (object, namespace) in objects {
        *counts.entry((namespace, &object.name)).or_default() += 1;
    }
    let entry = |(object, namespace): &(ObjectName, String)| {
        let is_shared = counts.get(&(namespace, &object.name)) != Some(&1);
        let is_too_long = object.kind == "ApplicationSet" && object.name.len() > MAX_SET_NAME_BYTES;
        let name = if is_shared || is_too_long { object.config_name() } else { object.name.clone() };
        (object.path(), format!("{namespace}/{name}"))
    };
    ConvertedTree { configs: objects.iter().map(entry).collect(), ..ConvertedTree::default() }
}

impl Context<'_> {
    /// Flux acts as an object's own ServiceAccount, and a config can name only one of its own namespace.
    pub(super) fn place_of(&self, object: &Value, name: &ObjectName) -> Place {
        let default_account =
            self.tree.default_service_account.as_deref().filter(|_| !name.kind.starts_with("Application"));
        let own_account =
            object["spec"]["serviceAccountName"].as_str().filter(|account| !account.is_empty()).or(default_account);
        Place {
            namespace: if own_account.is_some() { name.namespace.clone() } else { self.namespace.to_owned() },
            name: self.known_config(name).map_or_else(|| name.config_name(), |(_, name)| name.to_owned()),
            service_account: own_account.or(self.service_account).map(str::to_owned),
        }
    }

    /// Returns the namespace and the name of the config of an object that the config at `from` refers to.
    pub(super) fn config_of(&self, other: &ObjectName, from: &Place) -> (String, String) {
        if let Some((namespace, name)) = self.known_config(other) {
            return (namespace.to_owned(), name.to_owned());
        }
        let home = self.tree.home.as_deref().unwrap_or(self.namespace);
        let is_in_own = other.namespace == from.namespace || self.tree.default_service_account.is_some();
        let namespace = if is_in_own { other.namespace.as_str() } else { home };
        (namespace.to_owned(), other.config_name())
    }

    /// Returns where the config of an object in another branch may be, the usual namespace first. That depends on which of
    /// the objects above it name a ServiceAccount. There is nothing to search for if the place is known.
    pub(super) fn possible_namespaces(&self, other: &ObjectName, from: &ObjectName, place: &Place) -> Vec<String> {
        if self.known_config(other).is_some() || self.tree.ancestors.contains(&other.path()) {
            return Vec::new();
        }
        let mut namespaces = vec![self.config_of(other, place).0];
        let near = [other.namespace.as_str(), self.namespace, &from.namespace];
        let of_ancestors = self.tree.ancestors.iter().filter_map(|path| path.split('/').nth(1));
        for namespace in near.into_iter().chain(self.tree.home.as_deref()).chain(of_ancestors) {
            if namespaces.iter().all(|known| known != namespace) {
                namespaces.push(namespace.to_owned());
            }
        }
        namespaces
    }

    /// Returns Argo CD's credential for the URL. A prefix ends where a host or a part of the path does, so that no other server gets the credential.
    pub fn credential(&self, url: &str) -> Option<&InputName> {
        let normal = |url: &str| url.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
        let url = normal(url);
        let covers = |prefix: &str| {
            let is_short_ssh = !prefix.contains("://") && prefix.contains('@');
            let ends_there =
                |rest: &str| rest.is_empty() || rest.starts_with('/') || (is_short_ssh && rest.starts_with(':'));
            url.strip_prefix(&normal(prefix)).is_some_and(ends_there)
        };
        let matching = self.tree.credentials.iter().filter(|(prefix, _)| covers(prefix));
        matching.max_by_key(|(prefix, _)| prefix.len()).map(|(_, secret)| secret)
    }

    fn known_config(&self, object: &ObjectName) -> Option<(&str, &str)> {
        self.tree.configs.get(&object.path())?.split_once('/')
    }

    /// Returns the tree for the config of this object, whose namespace is given.
    pub(super) fn tree_below(&self, object: &ObjectName, namespace: &str) -> ConvertedTree {
        let mut tree = self.tree.clone();
        tree.ancestors.push(object.path());
        let home = self.tree.home.as_deref().unwrap_or(self.namespace);
        // Only the objects that might not be found by their names are handed down, so that most new siblings change no
        // other config.
        let is_usual = |config: &str| config.ends_with(".ks") && config.split('/').next() == Some(home);
        tree.configs.retain(|path, config| {
            (path.starts_with("Kustomization/") && !is_usual(config))
                || (path.starts_with("HelmRelease/") && !config.ends_with(".hr"))
        });
        (tree.source, tree.met_when_applied) = (None, false);
        tree.home = (home != namespace).then(|| home.to_owned());
        if namespace != self.namespace {
            tree.credentials.clear();
        }
        tree
    }
}
