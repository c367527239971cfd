//! The manifests of the loaded configs that matter to other configs: child configs, their inputs, and their rights.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use desiredconfig_core::{
    api::{Json, Mode},
    model::{Config, ConfigId, ObjectKey, TargetCluster},
    plan::Intent,
};
use serde_json::Value;

use crate::preview::{
    identity::{Grant, Identity},
    ports::GivenConfig,
    session::RBAC,
};

/// A manifest that a config would apply.
pub struct Manifest {
    pub json: Json,
    /// Where that config lists it.
    pub origin: String,
    /// The identity of that config.
    pub lister: Identity,
    /// It is made from a secret input, and nothing in it says which values are.
    pub is_secret: bool,
}

#[derive(Clone, Default)]
pub struct Listed {
    pub manifests: BTreeMap<ObjectKey, Arc<Manifest>>,
    /// The configs that are in an inventory, and no longer in that config's content.
    pub dropped: HashSet<ObjectKey>,
}

/// Returns the other configs and sets in the config's inventory.
pub fn stored_children(config: &Config) -> impl Iterator<Item = ObjectKey> {
    let entries = config.status.iter().flat_map(|status| &status.resources).filter(|entry| entry.role.is_none());
    let is_at_home = config.target() == TargetCluster::Home;
    entries
        .map(ObjectKey::of_entry)
        .filter(move |key| is_at_home && ConfigId::of_key(key).is_some_and(|id| id != *config.id()))
}

impl Listed {
    /// Adds what the config would apply, and returns the keys of the configs among that.
    pub fn add(&mut self, given: &GivenConfig) -> Vec<ObjectKey> {
        let mut children = Vec::new();
        // What goes to another cluster is nothing to the configs of this one.
        if given.spec.mode == Mode::Observe || given.config.target() != TargetCluster::Home {
            return children;
        }
        for object in given.content.desired.objects.iter().filter(|object| !object.is_dormant_hook()) {
            let Intent::Apply(json) = &object.intent else { continue };
            let mut key = object.key.clone();
            let is_secret_kind = key.of.is("", "Secret");
            if ConfigId::of_key(&key).is_some() {
                children.push(key.clone());
            } else if key.of.is_rbac() && key.of.kind.starts_with("Cluster") {
                key.namespace = "".into();
            } else if !(key.of.is_rbac() || key.of.is("", "ConfigMap") || is_secret_kind) {
                continue;
            }
            // An invalid manifest is not written, so its object stays as it is.
            if object.invalid.is_some() {
                continue;
            }
            let manifest = || Manifest {
                json: json.clone(),
                origin: object.listed_at.to_string(),
                lister: given.identity.clone(),
                // The loader itself hides what comes from a Secret.
                is_secret: !is_secret_kind && (given.is_secret || !object.secret_fields.is_nothing()),
            };
            self.manifests.entry(key).or_insert_with(|| manifest().into());
        }
        if !given.is_partial {
            let still_listed: HashSet<_> = children.iter().collect();
            self.dropped.extend(stored_children(&given.config).filter(|key| !still_listed.contains(key)));
        }
        children
    }

    /// Returns these manifests, with the newer ones in the place of those of the same name.
    pub fn updated_by(&self, newer: &Self) -> Self {
        let mut all = self.clone();
        all.manifests.extend(newer.manifests.clone());
        all.dropped.extend(newer.dropped.iter().cloned());
        all
    }

    pub fn grants(&self) -> Vec<Grant> {
        let bindings = self.manifests.iter().filter(|(key, _)| key.of.is_rbac() && key.of.kind.ends_with("Binding"));
        bindings.filter_map(|(key, manifest)| self.grant(key, manifest)).collect()
    }

    /// Returns `None` for an invalid binding, which the pass reports.
    fn grant(&self, key: &ObjectKey, manifest: &Manifest) -> Option<Grant> {
        let mut binding: Value = manifest.json.parse().ok()?;
        let kind = binding["roleRef"]["kind"].as_str()?;
        let namespace = if kind == "Role" { &key.namespace } else { "" };
        let role = ObjectKey::new(RBAC, kind, namespace, binding["roleRef"]["name"].as_str()?);
        let listed_role: Option<Value> = self.manifests.get(&role).and_then(|role| role.json.parse().ok());
        // The cluster fills in the rules of an aggregated role.
        let rules = listed_role.filter(|role| role["aggregationRule"].is_null()).map(|mut role| role["rules"].take());
        let subjects = binding["subjects"].take();
        Some(Grant { namespace: key.namespace.to_string(), subjects, role, rules, granter: manifest.lister.clone() })
    }
}
