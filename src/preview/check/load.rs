//! Loads one config as the merge would leave it, unless the merge does not affect it.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use desiredconfig_core::{
    api::Spec,
    model::{Config, ConfigId, Error, ObjectKey, inputs::InputKind},
};
use serde_json::Value;

use super::listed::Manifest;
use crate::{
    cluster::Resource,
    preview::{
        identity::{Access, Failure, Grant, Identity},
        input::{as_proposed, is_edit},
        ports::{GivenConfig, Loading, has_same_data},
        run::HIDDEN_CAUSE,
        session::Session,
    },
    source::input_resource,
};

/// It has `None` for a config that the merge does not affect.
pub type LoadResult = Result<Option<GivenConfig>, Failure>;

/// All that the loading of one config depends on.
pub struct LoadJob {
    pub id: ConfigId,
    /// This is `None` also if the config may not be read.
    pub stored: Option<Arc<Config>>,
    pub spec: Arc<Spec>,
    /// The manifest that the spec is from, if a loaded config lists this one.
    pub manifest: Option<Arc<Manifest>>,
    /// The inputs that loaded configs list, and with `None` those that they delete.
    pub inputs: Vec<(ObjectKey, Option<Arc<Manifest>>)>,
}

impl LoadJob {
    /// Returns a value that changes whenever the result may.
    pub fn fingerprint(&self, grants: &[Grant]) -> u64 {
        let hasher = &mut DefaultHasher::new();
        self.id.hash(hasher);
        for manifest in std::iter::once(&self.manifest).chain(self.inputs.iter().map(|(_, manifest)| manifest)) {
            manifest.as_ref().map(|it| (it.json.text(), &it.lister, it.is_secret)).hash(hasher);
        }
        self.inputs.iter().for_each(|(key, _)| key.hash(hasher));
        let identity = self.identity();
        for grant in grants.iter().filter(|grant| identity.accounts().any(|account| grant.binds(account))) {
            (&grant.namespace, &grant.role, grant.rules.as_ref().map(Value::to_string)).hash(hasher);
        }
        hasher.finish()
    }

    pub async fn run(&self, session: &Session, grants: &[Grant]) -> LoadResult {
        let mut objects = Vec::new();
        for (key, manifest) in &self.inputs {
            let object = manifest.as_ref().map_or(Ok(Value::Null), |manifest| manifest.json.parse());
            objects.push((key, object.map_err(|_| Failure::invalid(format!("{key} is nested too deeply")))?));
        }
        let reads_checkout = session.checkouts.iter().any(|it| it.is_read_by(&self.spec, self.stored.as_deref()));
        let is_read_anew = reads_checkout || session.stand_in_of(&self.id).is_some();
        if let Some(manifest) = self.edit() {
            // Otherwise a pull request could have anything read, by naming a namespace or an account that may read it.
            let (configs, key) = (Resource::of_config(&self.id), self.id.key());
            let allowed = manifest.lister.require(session, grants, Access::to("patch", &configs, &key)).await;
            allowed.map_err(|failure| failure.context("its parent must be allowed to write it"))?;
        } else if !is_read_anew && !has_changed_input(session, &objects).await {
            return Ok(None);
        }

        let mut manifests = self.manifest.iter().chain(self.inputs.iter().flat_map(|(_, manifest)| manifest));
        let is_secret = manifests.any(|manifest| manifest.is_secret);
        let loading = Loading {
            given_objects: Some(&objects.iter().map(|(key, object)| (ObjectKey::clone(key), object)).collect()),
            identity: Some(&self.identity()),
            grants,
            is_pull_request: true,
            is_secret,
        };
        match as_proposed(session, &self.id, self.spec.clone(), loading).await {
            Err(Failure::Error(error)) if is_secret => {
                let message =
                    format!("it cannot be loaded; {HIDDEN_CAUSE}. Each of its remotes needs an --allow-source");
                Err(Error { message, ..error }.into())
            }
            given => given.map(Some),
        }
    }

    /// Returns the manifest if it adds the config or changes its spec.
    fn edit(&self) -> Option<&Manifest> {
        self.manifest.as_deref().filter(|_| self.stored.as_ref().is_none_or(|stored| is_edit(stored, &self.spec)))
    }

    fn identity(&self) -> Identity {
        let identity = Identity::of(&self.id, &self.spec, self.stored.as_deref());
        match self.edit() {
            Some(manifest) => identity.or_within(&manifest.lister),
            None => identity,
        }
    }
}

/// An input that can't be read counts as changed.
async fn has_changed_input(session: &Session, objects: &[(&ObjectKey, Value)]) -> bool {
    for (key, object) in objects {
        let kind = if key.of.is("", "Secret") { InputKind::Secret } else { InputKind::ConfigMap };
        let stored = session.actor.get_value(&input_resource(kind), key).await;
        if object.is_null() || !matches!(stored, Ok(Some(stored)) if has_same_data(&stored, object)) {
            return true;
        }
    }
    false
}
