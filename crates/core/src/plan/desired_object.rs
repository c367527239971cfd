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
        live::{annotate, annotation, fingerprint},
    },
};

/// What the config wants of an object.
pub enum Intent {
    /// The object should match this manifest.
    Apply(Json),
    /// The object should have all these patches.
    Patch(Vec<Patch>),
    /// The object should not exist.
    Absent { force: bool },
}

/// A manifest, the target of patches, or an entry of `absent`.
pub struct DesiredObject {
    pub api_version: Arc<str>,
    /// The key has a namespace even if the kind turns out to be cluster-scoped.
    pub key: ObjectKey,
    /// Where the config lists the object, such as `resources[2]`.
    pub listed_at: Box<str>,
    pub intent: Intent,
    pub directives: Directives,
    pub stage: Stage,
    /// This is set only in a config that runs hooks.
    pub hook: Option<Box<Hook>>,
    pub restart: RestartRole,
    pub secrecy: Secrecy,
    /// Whether the manifest was loaded from a Secret.
    pub from_secret: bool,
    /// The digest of the manifest or the patches. That of a secret manifest is never stored in the status.
    pub digest: String,
    /// Whether the object is a Job with `ttlSecondsAfterFinished`.
    pub removes_itself: bool,
    pub declares_replicas: bool,
    /// Whether the object is a CRD from a chart's `crds/`, which other releases may bring too.
    pub is_chart_crd: bool,
    /// Why the object must not be written, if it is invalid.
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
            is_chart_crd: false,
            invalid: None,
        }
    }

    /// Builds the target of a patch or an entry of `absent`.
    pub(super) fn from_target(target: &ObjectRef, namespace: &str, intent: Intent) -> Result<Self, String> {
        let identity =
            ManifestIdentity::new(&target.api_version, &target.kind, target.namespace.as_deref(), &target.name)?;
        let mut object = Self::new(identity, namespace, intent);
        if matches!(object.intent, Intent::Absent { force: false }) && object.key.of.is_protected() {
            object.invalid = Some(format!("deleting a {} loses data; set force: true if that is meant", target.kind));
        }
        Ok(object)
    }

    /// Fails only if the manifest does not name an object. Any other fault is kept in `invalid`, so that the object stays
    /// in the inventory and is not pruned.
    pub(super) fn from_manifest(
        mut manifest: Value,
        namespace: &str,
        from_secret: bool,
        spec: &Spec,
    ) -> Result<Self, String> {
        let mut hook = None;
        if spec.runs_hooks() {
            hook = Hook::from_manifest(&manifest).map(Box::new);
            name_unnamed_hook(&mut manifest);
        }
        let identity = ManifestIdentity::from_manifest(&manifest)?;
        let is_from_crds_folder = annotation(&manifest, names::CHART_CRD) == Some("true");
        annotate(&mut manifest, names::CHART_CRD, None);
        strip_server_fields(&mut manifest);
        let validated =
            quirks::normalize(&mut manifest).and_then(|()| Directives::from_manifest(&manifest, spec.runs_hooks()));
        let (directives, invalid) = match validated {
            Ok(directives) => (directives, None),
            Err(error) => (Directives::default(), Some(error)),
        };
        let mut json = Json::from(&manifest);
        let digest = digest(&[json.text()]);
        if is_from_crds_folder {
            // The mark counts in no digest, but a snapshot of the manifest must have it.
            annotate(&mut manifest, names::CHART_CRD, Some("true".to_owned()));
            json = Json::from(&manifest);
        }
        let object = Self::new(identity, namespace, Intent::Apply(json));
        let restart_on_change = directives.restart_on_change.or(spec.restart_on_change);
        let restart = match hook {
            Some(_) => RestartRole::None,
            None => RestartRole::for_manifest(&object.key, &manifest, restart_on_change),
        };
        Ok(Self {
            directives,
            stage: stage(&object.key.of, &manifest),
            restart,
            hook,
            invalid,
            secrecy: if from_secret { Secrecy::Secret } else { object.secrecy },
            from_secret,
            digest,
            is_chart_crd: is_from_crds_folder && object.key.of.is_crd(),
            removes_itself: object.key.of.is("batch", "Job") && manifest["spec"]["ttlSecondsAfterFinished"].is_number(),
            declares_replicas: manifest["spec"]["replicas"].is_number(),
            ..object
        })
    }

    /// Returns whether another entry for the same object wants the same of it.
    pub(super) fn has_same_intent(&self, other: &Self) -> bool {
        match (&self.intent, &other.intent) {
            (Intent::Apply(one), Intent::Apply(other)) => {
                parse(one).is_ok_and(|one| parse(other).is_ok_and(|other| have_equal_content(&one, &other)))
            }
            (Intent::Absent { .. }, Intent::Absent { .. }) => self.invalid == other.invalid,
            _ => false,
        }
    }

    pub fn is_secret(&self) -> bool {
        self.secrecy == Secrecy::Secret
    }

    /// Returns the secrecy of a comparison with the live object. Its values may have come from a Secret even though
    /// this manifest does not.
    pub fn secrecy_with_live(&self, live: &Value) -> Secrecy {
        if annotation(live, names::DIGEST).is_some() { Secrecy::Secret } else { self.secrecy }
    }

    /// Returns a hash that changes with the manifest, and with everything in the live object that can be drift.
    pub fn comparison_hash(&self, live: Option<&Value>) -> u64 {
        hash((live.map(fingerprint), &self.digest))
    }

    /// Returns the digest that is stored on the live object of a secret manifest.
    pub fn salted_digest(&self, owner: &Owner) -> String {
        digest(&[&owner.uid, &self.digest])
    }

    /// Returns the role of the object's inventory entry. A manifest has none.
    pub fn role(&self) -> Option<Role> {
        match self.intent {
            Intent::Apply(_) => None,
            Intent::Patch(_) => Some(Role::Patch),
            Intent::Absent { .. } => Some(Role::Absent),
        }
    }
}

/// Limits each workload's settings to the ConfigMaps and Secrets that this config lists, and takes the [`RestartRole`]
/// from those that none of its workloads uses.
pub(super) fn link_settings_to_workloads(objects: &mut [DesiredObject]) {
    let all_settings = objects.iter().filter(|object| object.restart.is_settings());
    let listed: HashSet<_> = all_settings.map(|object| object.key.clone()).collect();
    let mut used = HashSet::new();
    for object in objects.iter_mut() {
        if let RestartRole::Workload(uses) = &mut object.restart {
            uses.retain(|settings| listed.contains(&settings.key));
            used.extend(uses.iter().map(|settings| settings.key.clone()));
        }
    }
    for object in objects {
        if object.restart.is_settings() && !used.contains(&object.key) {
            object.restart = RestartRole::None;
        }
    }
}

/// Returns the manifest without the loader's mark.
fn parse(json: &Json) -> Result<Value, &'static str> {
    let mut manifest = json.parse().map_err(|_| "it is nested too deeply")?;
    if annotation(&manifest, names::CHART_CRD).is_some() {
        annotate(&mut manifest, names::CHART_CRD, None);
    }
    Ok(manifest)
}

/// Returns the manifest as it is compared and applied: in its resolved namespace, and conformed to the kind's schema.
pub fn finish_manifest(json: &Json, key: &ObjectKey, kind: &KindSchema) -> Result<Value, String> {
    let mut manifest = parse(json)?;
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("namespace");
        if !key.namespace.is_empty() {
            metadata.insert("namespace".to_owned(), (*key.namespace).into());
        }
    }
    conform(&mut manifest, kind);
    Ok(manifest)
}
