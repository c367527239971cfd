//! One object that a config names, and what it wants of it.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{
    settings::RestartRole,
    stage::{Stage, stage},
};
use crate::{
    api::{Json, ObjectRef, Patch, Role, Spec, names},
    compare::{KindSchema, Secrecy, conform, quirks},
    manifest::{
        hook::{Hook, name_unnamed_hook},
        prepare::{Directives, ManifestIdentity, have_equal_content, strip_server_fields},
    },
    model::{
        ObjectKey, Owner,
        hash::{digest, hash},
        live::{annotation, fingerprint},
    },
};

pub enum Intent {
    Apply(Json),
    /// All patches of one object.
    Patch(Vec<Patch>),
    Absent {
        force: bool,
    },
}

pub struct DesiredObject {
    pub api_version: Arc<str>,
    /// With a namespace even if the kind turns out to have none.
    pub key: ObjectKey,
    /// Where it is listed, for messages.
    pub listed_at: Box<str>,
    pub intent: Intent,
    pub directives: Directives,
    pub stage: Stage,
    /// Only in a config that runs hooks.
    pub hook: Option<Box<Hook>>,
    pub restart: RestartRole,
    pub secrecy: Secrecy,
    /// It was loaded from a Secret.
    pub from_secret: bool,
    /// Of a secret manifest, this stays in memory or goes on the object itself.
    pub digest: String,
    /// A Job with `ttlSecondsAfterFinished`.
    pub removes_itself: bool,
    pub declares_replicas: bool,
    pub invalid: Option<String>,
}

impl DesiredObject {
    fn new(identity: ManifestIdentity, namespace: &str, intent: Intent) -> Self {
        let ManifestIdentity { api_version, kind, name, .. } = &identity;
        let key = ObjectKey::new(api_version, kind, identity.namespace.as_deref().unwrap_or(namespace), name);
        Self {
            api_version: api_version.as_str().into(),
            secrecy: if key.of.is("", "Secret") { Secrecy::Secret } else { Secrecy::Public },
            stage: stage(&key.of, &Value::Null),
            hook: None,
            restart: RestartRole::None,
            key,
            listed_at: "".into(),
            intent,
            directives: Directives::default(),
            digest: "-".to_owned(),
            from_secret: false,
            removes_itself: false,
            declares_replicas: false,
            invalid: None,
        }
    }

    pub(super) fn refer(target: &ObjectRef, namespace: &str, intent: Intent) -> Result<Self, String> {
        let identity =
            ManifestIdentity::new(&target.api_version, &target.kind, target.namespace.as_deref(), &target.name)?;
        let mut item = Self::new(identity, namespace, intent);
        if matches!(item.intent, Intent::Absent { force: false }) && item.key.of.is_protected() {
            item.invalid = Some(format!("deleting a {} loses data; set force: true if that is meant", target.kind));
        }
        Ok(item)
    }

    pub(super) fn manifest(
        mut manifest: Value,
        namespace: &str,
        from_secret: bool,
        spec: &Spec,
    ) -> Result<Self, String> {
        let hook = spec.runs_hooks().then(|| Hook::from_manifest(&manifest)).flatten().map(Box::new);
        if spec.runs_hooks() {
            name_unnamed_hook(&mut manifest);
        }
        let identity = ManifestIdentity::from_manifest(&manifest)?;
        strip_server_fields(&mut manifest);
        let checked =
            quirks::normalize(&mut manifest).and_then(|()| Directives::from_manifest(&manifest, spec.runs_hooks()));
        let json = Json::from(&manifest);
        let item = Self::new(identity, namespace, Intent::Apply(json.clone()));
        let directives = checked.clone().unwrap_or_default();
        let restarts = directives.restart_on_change.unwrap_or(spec.restart_on_change);
        Ok(Self {
            directives,
            stage: stage(&item.key.of, &manifest),
            restart: if hook.is_none() {
                RestartRole::for_manifest(&item.key, &manifest, restarts)
            } else {
                RestartRole::None
            },
            hook,
            invalid: checked.err(),
            secrecy: if from_secret { Secrecy::Secret } else { item.secrecy },
            from_secret,
            digest: digest(&[json.text()]),
            removes_itself: item.key.of.is("batch", "Job") && manifest["spec"]["ttlSecondsAfterFinished"].is_number(),
            declares_replicas: manifest["spec"]["replicas"].is_number(),
            ..item
        })
    }

    /// Whether another item for the same object wants the same of it.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        match (&self.intent, &other.intent) {
            (Intent::Apply(one), Intent::Apply(other)) => {
                one.parse().is_ok_and(|one| other.parse().is_ok_and(|other| have_equal_content(&one, &other)))
            }
            (Intent::Absent { .. }, Intent::Absent { .. }) => self.invalid == other.invalid,
            _ => false,
        }
    }

    pub fn is_secret(&self) -> bool {
        self.secrecy == Secrecy::Secret
    }

    /// The live values may have come from a Secret even though this manifest does not.
    pub fn secrecy_with_live(&self, live: &Value) -> Secrecy {
        if annotation(live, names::DIGEST).is_some() { Secrecy::Secret } else { self.secrecy }
    }

    /// Changes with the manifest, and with all in the live object that can be drift.
    pub fn comparison_hash(&self, live: Option<&Value>) -> u64 {
        hash((live.map(fingerprint), &self.digest))
    }

    /// What a secret object carries of its manifest.
    pub fn salted_digest(&self, owner: &Owner) -> String {
        digest(&[&owner.uid, &self.digest])
    }

    pub fn role(&self) -> Option<Role> {
        match self.intent {
            Intent::Apply(_) => None,
            Intent::Patch(_) => Some(Role::Patch),
            Intent::Absent { .. } => Some(Role::Absent),
        }
    }
}

/// Leaves a [`Part`] only to the settings and the workloads that meet within the config.
pub fn pair_up(items: &mut [DesiredObject]) {
    let is_settings = |item: &&DesiredObject| matches!(item.restart, RestartRole::Settings(_));
    let listed: HashSet<_> = items.iter().filter(is_settings).map(|item| item.key.clone()).collect();
    let mut used = HashSet::new();
    for item in items.iter_mut() {
        if let RestartRole::Workload { settings, .. } = &mut item.restart {
            settings.retain(|key| listed.contains(key));
            used.extend(settings.iter().cloned());
        }
    }
    for item in
        items.iter_mut().filter(|item| matches!(item.restart, RestartRole::Settings(_)) && !used.contains(&item.key))
    {
        item.restart = RestartRole::None;
    }
}

/// The manifest as it is compared and applied.
pub fn finish_manifest(json: &Json, key: &ObjectKey, kind: &KindSchema) -> Result<Value, String> {
    let mut manifest = json.parse().map_err(|_| "it is nested too deeply")?;
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("namespace");
        metadata.extend((!key.namespace.is_empty()).then(|| ("namespace".to_owned(), (*key.namespace).into())));
    }
    conform(&mut manifest, kind);
    Ok(manifest)
}
