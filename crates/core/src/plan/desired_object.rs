//! One object that a config names, and what it wants of it.

use std::{borrow::Cow, collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{
    settings::RestartRole,
    stage::{Stage, stage},
};
use crate::{
    api::{HookEvent, Json, ObjectRef, Patch, Role, Spec, names},
    compare::{KindSchema, Redaction, Secrecy, SecretFields, conform, embedded, quirks},
    convert::marks,
    manifest::{
        Document,
        hook::Hook,
        prepare::{Directives, ManifestIdentity, have_equal_content, strip_server_fields},
    },
    model::{
        Error, ObjectKey, Owner, Severity,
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
    pub hook: Option<Box<Hook>>,
    /// Whether the config lists this name both as a hook and as an ordinary object.
    pub is_hook_and_ordinary: bool,
    pub restart: RestartRole,
    /// Whether text that may quote the manifest or the patches can be shown.
    pub secrecy: Secrecy,
    /// The fields that are secret by their origin. The data of a Secret is hidden too, also inside another object.
    pub secret_fields: SecretFields,
    /// Whether the manifest was loaded from a Secret, or made with secret inputs.
    pub from_secret: bool,
    /// Whether the object is no Secret, and its manifest or one of its patches has one inside.
    pub holds_secret: bool,
    /// The digest of the manifest or the patches. That of a secret manifest is never stored in the status.
    pub digest: String,
    /// Whether the object is a Job with `ttlSecondsAfterFinished`.
    pub removes_itself: bool,
    pub declares_replicas: bool,
    /// Whether the object is a CRD from a chart's `crds/`, or a converted source or Namespace, which other configs may bring too.
    pub is_shared: bool,
    /// Why the object must not be written, if it is invalid.
    pub invalid: Option<String>,
    /// Whether it is invalid only until another config brings a source.
    pub awaits_source: bool,
}

impl DesiredObject {
    fn new(identity: ManifestIdentity, namespace: &str, intent: Intent) -> Self {
        let ManifestIdentity { api_version, kind, name, .. } = &identity;
        let key = ObjectKey::new(api_version, kind, identity.namespace.as_deref().unwrap_or(namespace), name);
        let is_secret = key.of.is("", "Secret");
        Self {
            api_version: api_version.as_str().into(),
            secrecy: if is_secret { Secrecy::Secret } else { Secrecy::Public },
            secret_fields: if is_secret { SecretFields::Values } else { SecretFields::Nothing },
            holds_secret: false,
            stage: stage(&key.of, &Value::Null),
            hook: None,
            is_hook_and_ordinary: false,
            restart: RestartRole::None,
            key,
            listed_at: "".into(),
            intent,
            directives: Directives::default(),
            digest: "-".to_owned(),
            from_secret: false,
            removes_itself: false,
            declares_replicas: false,
            is_shared: false,
            invalid: None,
            awaits_source: false,
        }
    }

    /// Builds the target of a patch or an entry of `absent`.
    pub(super) fn from_target(target: &ObjectRef, namespace: &str, intent: Intent) -> Result<Self, String> {
        let identity =
            ManifestIdentity::new(&target.api_version, &target.kind, target.namespace.as_deref(), &target.name)?;
        let mut object = Self::new(identity, namespace, intent);
        if let Intent::Patch(patches) = &object.intent {
            // Fields that do not parse are refused where they are applied.
            let fields: Value = patches.iter().filter_map(|patch| patch.fields.as_ref()?.parse().ok()).collect();
            object.holds_secret = !object.is_secret() && embedded::holds_secret(&fields);
            object.secrecy = Secrecy::of(&fields, &object.secret_fields);
        }
        if matches!(object.intent, Intent::Absent { force: false }) && object.key.of.is_protected() {
            object.invalid = Some(format!("deleting a {} loses data; set force: true if that is meant", target.kind));
        }
        Ok(object)
    }

    /// Fails only if the manifest does not name an object. Any other fault is kept in `invalid`, so that the object stays
    /// in the inventory and is not pruned.
    pub(super) fn from_manifest(document: Document, namespace: &str, spec: &Spec) -> Result<Self, String> {
        let Document { value: mut manifest, from_secret, secret_fields, .. } = document;
        let hook = Hook::from_manifest(&manifest);
        let is_marked_as_hook = hook.is_some();
        let hook = if spec.runs_hooks() { hook } else { hook.and_then(Hook::turned_off) }.map(Box::new);
        let identity = ManifestIdentity::from_manifest(&manifest)?;
        let is_from_crds_folder = annotation(&manifest, names::CHART_CRD) == Some("true");
        annotate(&mut manifest, names::CHART_CRD, None);
        strip_server_fields(&mut manifest);
        let validated =
            quirks::normalize(&mut manifest).and_then(|()| Directives::from_manifest(&manifest, spec.runs_hooks()));
        let (mut directives, invalid) = match validated {
            Ok(directives) => (directives, None),
            Err(error) => (Directives::default(), Some(error)),
        };
        let awaited = annotation(&manifest, names::AWAITS_SOURCE);
        let invalid = awaited.or(annotation(&manifest, names::UNCONVERTED)).map(str::to_owned).or(invalid);
        let awaits_source = awaited.is_some();
        marks::add_directives(&mut directives, &manifest, spec);
        let mut json = Json::from(&manifest);
        let digest = digest(&[json.text()]);
        if is_from_crds_folder {
            // The mark counts in no digest, but a snapshot of the manifest must have it.
            annotate(&mut manifest, names::CHART_CRD, Some("true".to_owned()));
            json = Json::from(&manifest);
        }
        let object = Self::new(identity, namespace, Intent::Apply(json));
        // With hooks turned off, a chart's hook Job is an ordinary one. It is still made to be replaced at each upgrade.
        let is_job_or_pod = object.key.of.runs_to_completion();
        if is_marked_as_hook && hook.is_none() && is_job_or_pod && annotation(&manifest, names::RECREATE).is_none() {
            directives.recreate = true;
        }
        let restart_on_change = directives.restart_on_change.or(spec.restart_on_change);
        let restart = match hook {
            Some(_) => RestartRole::None,
            None => RestartRole::for_manifest(&object.key, &manifest, restart_on_change),
        };
        let secret_fields =
            if from_secret { secret_fields.unwrap_or(SecretFields::Values) } else { object.secret_fields.clone() };
        Ok(Self {
            directives,
            stage: stage(&object.key.of, &manifest),
            restart,
            hook,
            invalid,
            awaits_source,
            secrecy: object.secrecy.or(Secrecy::of(&manifest, &secret_fields)),
            secret_fields,
            holds_secret: !object.is_secret() && embedded::holds_secret(&manifest),
            from_secret,
            digest,
            is_shared: (is_from_crds_folder && object.key.of.is_crd()) || marks::is_shared(&manifest, spec),
            removes_itself: object.key.of.is("batch", "Job") && manifest["spec"]["ttlSecondsAfterFinished"].is_number(),
            declares_replicas: manifest["spec"]["replicas"].is_number(),
            ..object
        })
    }

    /// Returns why the object must not be written.
    pub(super) fn error(&self) -> Option<Error> {
        let why = self.invalid.as_ref()?;
        Some(if self.awaits_source { Error::new(Severity::Transient, why) } else { Error::invalid(why) })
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

    pub fn runs_at(&self, event: HookEvent) -> bool {
        self.hook.as_ref().is_some_and(|hook| hook.events.contains(&event))
    }

    /// Whether it is a hook that no new revision runs, such as one for a deletion. It is in the inventory only from its
    /// first run on, so that until then it needs no right, no served kind and no watch.
    pub fn is_dormant_hook(&self) -> bool {
        self.hook.as_ref().is_some_and(|hook| !hook.is_of_a_release()) && !self.runs_at(HookEvent::SyncFail)
    }

    /// Whether the manifest or the patches may be stored only in a Secret, and no digest of them in the status.
    pub fn is_secret(&self) -> bool {
        self.from_secret || self.holds_secret || self.key.of.is("", "Secret")
    }

    /// Returns the secrecy of a comparison with the live object. Its values may have come from a Secret even though
    /// this manifest's do not.
    pub fn secrecy_with_live(&self, live: &Value) -> Secrecy {
        self.secrecy.or(Secrecy::of(live, &self.secret_fields_of_live(live)))
    }

    /// Returns the secrecy of what the live object's status says.
    pub fn secrecy_of_status(&self, live: &Value) -> Secrecy {
        let mut fields = self.secret_fields_of_live(live).into_owned();
        fields.add(self.secret_fields.clone());
        Secrecy::of_status(live, &fields)
    }

    /// Returns what to hide in a comparison of the finished manifest with the live object.
    pub fn redaction<'a>(&'a self, manifest: &'a Value, live: &'a Value) -> Redaction<'a> {
        Redaction {
            manifest,
            manifest_fields: &self.secret_fields,
            live,
            live_fields: self.secret_fields_of_live(live),
        }
    }

    /// An object that was written from this very manifest has its secret fields, whether or not it says so.
    fn secret_fields_of_live(&self, live: &Value) -> Cow<'_, SecretFields> {
        if let Some(digest) = annotation(live, names::DIGEST)
            && Owner::of(live).is_some_and(|owner| digest == self.salted_digest(&owner))
        {
            return Cow::Borrowed(&self.secret_fields);
        }
        Cow::Owned(SecretFields::of_live(live))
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

/// Sets [`DesiredObject::is_hook_and_ordinary`].
pub(super) fn mark_names_of_hooks_and_ordinary_objects(objects: &mut [DesiredObject]) {
    let hooks: HashSet<_> = objects.iter().filter(|object| object.hook.is_some()).map(|hook| &hook.key).collect();
    let shared = objects.iter().filter(|object| object.hook.is_none() && hooks.contains(&object.key));
    let shared: HashSet<_> = shared.map(|object| object.key.clone()).collect();
    for object in objects.iter_mut().filter(|object| shared.contains(&object.key)) {
        object.is_hook_and_ordinary = true;
    }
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

#[cfg(test)]
mod tests;
