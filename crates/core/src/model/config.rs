//! One DesiredConfig as the cluster stores it.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    hash::hash,
    key::ObjectKey,
    nulls::{self, LastApplied},
    owner::{ConfigId, Owner},
    set_marks::{SetHold, SetMarks},
};
use crate::api::{ApprovalRequest, Entry, RollbackState, SetSpec, Spec, Status, describe_decode_error, names};

/// How `managedFields` spells the finalizer that `--cascade=orphan` adds.
///
/// The garbage collector takes that finalizer off within moments, so an operator that is down never sees it. But the
/// collector's write also takes it out of every manager's record. The operator therefore records itself as the owner
/// of this finalizer without ever setting it: a deleted config that has lost the record was deleted as an orphan.
pub const ORPHAN_RECORD: &str = r#"v:"orphan""#;

/// Identifies one version of one config's spec, within this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpecVersion(u64);

/// The parts of a DesiredConfig that a pass needs.
#[derive(Clone)]
pub struct Config {
    pub owner: Owner,
    pub resource_version: String,
    pub generation: i64,
    /// Whether the config has a `deletionTimestamp`.
    pub is_deleted: bool,
    pub finalizers: Vec<String>,
    pub has_annotations: bool,
    pub reconcile_requested_at: Option<String>,
    pub regenerate_requested_at: Option<String>,
    pub prune_requested_at: Option<String>,
    pub rerun_requested_at: Option<String>,
    pub rollback_request: Option<String>,
    pub rollback_state: Option<Box<RollbackState>>,
    pub approval: Option<Box<ApprovalRequest>>,
    /// The config that lists this one among its manifests, according to the owner annotation.
    pub parent: Option<ConfigId>,
    pub set_marks: Option<Box<SetMarks>>,
    /// Whether `managedFields` still has [`ORPHAN_RECORD`]. It is `None` if there are no `managedFields` at all.
    pub has_orphan_record: Option<bool>,
    /// The spec, or the reason why it does not decode.
    pub spec: Result<Arc<Spec>, String>,
    /// This is `None` if the status does not decode. It may still hold an inventory, so it must not be overwritten.
    pub status: Option<Arc<Status>>,
    /// The size of the stored JSON without the status.
    pub bytes: usize,
}

#[derive(Deserialize)]
struct Stored<'a> {
    kind: Option<String>,
    #[serde(borrow)]
    metadata: StoredMetadata<'a>,
    spec: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredMetadata<'a> {
    namespace: String,
    name: String,
    uid: String,
    resource_version: String,
    generation: i64,
    deletion_timestamp: Option<String>,
    finalizers: Vec<String>,
    #[serde(borrow)]
    annotations: Option<Annotations<'a>>,
    managed_fields: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Annotations<'a> {
    #[serde(rename = "desiredconfig.dev/reconcile-requested-at")]
    reconcile_requested_at: Option<String>,
    #[serde(rename = "desiredconfig.dev/regenerate-requested-at")]
    regenerate_requested_at: Option<String>,
    #[serde(rename = "desiredconfig.dev/prune-requested-at")]
    prune_requested_at: Option<String>,
    #[serde(rename = "desiredconfig.dev/rerun-requested-at")]
    rerun_requested_at: Option<String>,
    #[serde(rename = "desiredconfig.dev/owner")]
    owner: Option<String>,
    #[serde(rename = "desiredconfig.dev/set-content")]
    set_content: Option<String>,
    #[serde(rename = "desiredconfig.dev/set-hold")]
    set_hold: Option<String>,
    #[serde(rename = "desiredconfig.dev/rollback")]
    rollback_request: Option<String>,
    #[serde(rename = "desiredconfig.dev/rollback-state")]
    rollback_state: Option<String>,
    #[serde(rename = "desiredconfig.dev/approved")]
    approved: Option<String>,
    #[serde(rename = "desiredconfig.dev/approved-by")]
    approved_by: Option<String>,
    #[serde(rename = "desiredconfig.dev/approved-now")]
    approved_now: Option<String>,
    #[serde(borrow, rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<&'a RawValue>,
    #[serde(rename = "desiredconfig.dev/first-inventory")]
    first_inventory: Option<&'a RawValue>,
}

impl Config {
    /// Returns a config as it is just after its creation.
    pub fn new(owner: Owner, spec: Arc<Spec>) -> Self {
        Self {
            owner,
            resource_version: String::new(),
            generation: 1,
            is_deleted: false,
            finalizers: Vec::new(),
            has_annotations: false,
            reconcile_requested_at: None,
            regenerate_requested_at: None,
            prune_requested_at: None,
            rerun_requested_at: None,
            rollback_request: None,
            rollback_state: None,
            approval: None,
            parent: None,
            set_marks: None,
            has_orphan_record: Some(false),
            spec: Ok(spec),
            status: Some(Arc::default()),
            bytes: 0,
        }
    }

    /// Returns `None` if the metadata does not decode. `before` is an earlier version of the config, whose spec is
    /// reused if it has not changed.
    pub fn decode(json: &str, before: Option<&Self>) -> Option<Self> {
        let Stored { kind, metadata, spec, status } = serde_json::from_str(json).ok()?;
        let is_set = kind.is_some_and(|kind| kind == names::SET_KIND);
        let id = if is_set { ConfigId::of_set } else { ConfigId::new };
        let before = before.filter(|before| *before.owner.uid == metadata.uid);
        let owner = || Owner::new(id(&metadata.namespace, &metadata.name), metadata.uid.as_str());
        let (spec, status) = (spec.map_or("{}", RawValue::get), status.map_or("{}", RawValue::get));
        let known_spec = before
            .filter(|before| before.generation == metadata.generation)
            .and_then(|before| before.spec.as_ref().ok());
        let orphan_record = serde_json::to_string(ORPHAN_RECORD).ok()?;
        let has_annotations = metadata.annotations.is_some();
        let annotations = metadata.annotations.unwrap_or_default();
        // Most annotations have no null in them, and need not be parsed.
        let with_nulls = annotations.last_applied.filter(|annotation| annotation.get().contains("null"));
        let manifest = with_nulls.and_then(|annotation| serde_json::from_str::<String>(annotation.get()).ok());
        let managed_fields = metadata.managed_fields.map_or("[]", RawValue::get);
        let last_applied = manifest.as_deref().map(|manifest| LastApplied { manifest, managed_fields });
        let decoded_status = decode_status(status, annotations.first_inventory);
        let home = decoded_status.as_ref().and_then(|status| status.home_cluster.as_deref()).map(Arc::from);
        let parent = annotations.owner.as_deref().and_then(Owner::parse);
        Some(Self {
            has_annotations,
            owner: Owner { home, ..before.map_or_else(owner, |before| before.owner.clone()) },
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            is_deleted: metadata.deletion_timestamp.is_some(),
            has_orphan_record: metadata.managed_fields.map(|records| records.get().contains(&orphan_record)),
            spec: if is_set { decode_set(spec, known_spec) } else { decode_spec(spec, last_applied, known_spec) },
            status: decoded_status,
            bytes: json.len().saturating_sub(status.len()),
            finalizers: metadata.finalizers,
            reconcile_requested_at: annotations.reconcile_requested_at,
            regenerate_requested_at: annotations.regenerate_requested_at,
            prune_requested_at: annotations.prune_requested_at,
            rerun_requested_at: annotations.rerun_requested_at,
            rollback_request: annotations.rollback_request,
            // One that does not decode was not written by the operator, and is ignored like one that was removed.
            rollback_state: annotations.rollback_state.and_then(|text| serde_json::from_str(&text).ok()),
            approval: annotations.approved.map(|id| {
                let overrides_windows = annotations.approved_now.as_ref() == Some(&id);
                Box::new(ApprovalRequest { id, by: annotations.approved_by, overrides_windows })
            }),
            set_marks: (annotations.set_content)
                .map(|content| Box::new(SetMarks { content, hold: SetHold::parse(annotations.set_hold.as_deref()) })),
            // A config in another cluster that lists this one is unknown here.
            parent: parent.filter(|owner| owner.home.is_none()).map(|owner| owner.id),
        })
    }

    pub fn id(&self) -> &ConfigId {
        &self.owner.id
    }

    /// Returns the resource version as a number that grows, or 0 from a server that does not count that way.
    pub fn version(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    /// Returns a value that changes whenever the spec does. That can happen within one generation; see
    /// [`LastApplied`].
    pub fn spec_version(&self) -> SpecVersion {
        SpecVersion(hash((&self.owner.uid, self.generation, self.spec.as_deref().ok().map(nulls::fingerprint))))
    }

    /// Returns what its set has told it to put off. That ends when the set releases it.
    pub fn set_hold(&self) -> SetHold {
        let marks = self.set_marks.as_ref().filter(|_| self.parent.as_ref().is_some_and(ConfigId::is_set));
        marks.map_or(SetHold::Nothing, |marks| marks.hold)
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == names::FINALIZER)
    }

    /// Returns whether the config was deleted with `--cascade=orphan`. If that can't be told, the answer is yes.
    pub fn orphans(&self) -> bool {
        self.has_orphan_record != Some(true) || self.finalizers.iter().any(|finalizer| finalizer == "orphan")
    }

    /// Returns whether the stored inventory has the object as a manifest. A status that does not decode may have any
    /// object.
    pub fn records(&self, key: &ObjectKey) -> bool {
        self.status
            .as_ref()
            .is_none_or(|status| status.resources.iter().any(|entry| entry.role.is_none() && key.is_of(entry)))
    }
}

fn decode_status(json: &str, first_inventory: Option<&RawValue>) -> Option<Arc<Status>> {
    let mut status: Status = serde_json::from_str(json).ok()?;
    if let Some(annotation) = first_inventory
        && status.is_blank()
    {
        let text: String = serde_json::from_str(annotation.get()).ok()?;
        // Anyone who may patch the config can write the annotation, so it only says where to look and proves no
        // ownership. One that does not decode was not written by the operator, and is ignored like one that was removed.
        if let Ok(entries) = serde_json::from_str::<Vec<Entry>>(&text) {
            let without_ownership = |entry| Entry { uid: None, origin: None, applied: None, ..entry };
            status.resources = entries.into_iter().map(without_ownership).collect();
        }
    }
    Some(status.into())
}

/// Decodes the spec. `known` is the spec that was decoded earlier for the same generation. It can differ only in the
/// nulls that come from kubectl's annotation.
fn decode_spec(json: &str, last_applied: Option<LastApplied>, known: Option<&Arc<Spec>>) -> Result<Arc<Spec>, String> {
    if let Some(known) = known
        && !nulls::may_differ(known, last_applied)
    {
        return Ok(known.clone());
    }
    let mut spec: Spec = serde_json::from_str(json).map_err(undecodable)?;
    if let Some(last_applied) = last_applied {
        last_applied.restore_nulls(&mut spec);
    }
    match known {
        Some(known) if nulls::fingerprint(known) == nulls::fingerprint(&spec) => Ok(known.clone()),
        _ => Ok(spec.into()),
    }
}

fn decode_set(json: &str, known: Option<&Arc<Spec>>) -> Result<Arc<Spec>, String> {
    match known {
        Some(known) => Ok(known.clone()),
        None => Ok(Arc::new(serde_json::from_str::<SetSpec>(json).map_err(undecodable)?.into())),
    }
}

fn undecodable(error: serde_json::Error) -> String {
    format!("the stored spec does not decode: {}", describe_decode_error(&error))
}

#[cfg(test)]
mod tests {
    use serde_json::{json, value::to_raw_value};

    use super::*;

    #[test]
    fn the_first_inventory_counts_only_without_a_status_and_claims_nothing() {
        let forged = json!([{"apiVersion": "v1", "kind": "Secret", "name": "theirs", "sync": "InSync",
            "readiness": "Ready", "uid": "1", "origin": "created"}]);
        let annotation = to_raw_value(&forged.to_string()).unwrap();
        let entries = |status| decode_status(status, Some(&annotation)).unwrap().resources.clone();
        let first = entries(r#"{"observedGeneration": -1}"#);
        assert_eq!((first[0].name.as_str(), &first[0].uid, first[0].origin), ("theirs", &None, None));
        assert_eq!(entries(r#"{"observedGeneration": -1, "cluster": "edge", "homeCluster": "hub"}"#), first);
        assert_eq!(entries(r#"{"observedGeneration": 1}"#), []);
    }
}
