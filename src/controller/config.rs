//! One DesiredConfig as it is stored.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    api::{Entry, Spec, Status, describe_decode_error, names},
    cluster::Metadata,
    plan::{
        claim::{Claimant, ConfigId},
        patch::restore_nulls,
    },
};

/// How `managedFields` spells the finalizer that `--cascade=orphan` adds.
///
/// The garbage collector takes that finalizer off within moments, so an operator that is down never sees it. But the
/// collector's write also takes it out of every manager's record. The operator therefore records itself as the owner
/// of this finalizer without ever setting it: a deleted config that has lost the record was deleted as an orphan.
pub const ORPHAN_WITNESS: &str = r#"v:"orphan""#;

pub struct Config {
    pub claimant: Claimant,
    pub resource_version: String,
    pub(super) version: u64,
    pub generation: i64,
    pub is_deleted: bool,
    pub finalizers: Vec<String>,
    pub has_annotations: bool,
    pub reconcile_requested_at: Option<String>,
    /// `None` if it has no `managedFields` at all. See [`ORPHAN_WITNESS`].
    pub has_witness: Option<bool>,
    /// The same `Arc` for as long as the spec is the same.
    pub spec: Result<Arc<Spec>, String>,
    /// `None` if it does not decode. It may hold an inventory, so it must not be overwritten.
    pub status: Option<Arc<Status>>,
    /// The size of all but the status.
    pub bytes: usize,
}

#[derive(Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    metadata: StoredMetadata<'a>,
    spec: Option<&'a RawValue>,
    status: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredMetadata<'a> {
    uid: String,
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
    #[serde(borrow, rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<&'a RawValue>,
    #[serde(rename = "desiredconfig.dev/first-inventory")]
    first_inventory: Option<&'a RawValue>,
}

impl Config {
    pub fn id(&self) -> &ConfigId {
        &self.claimant.id
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == names::FINALIZER)
    }

    /// Whether its deletion said `--cascade=orphan`, or there is no telling.
    pub fn orphans(&self) -> bool {
        self.has_witness != Some(true) || self.finalizers.iter().any(|finalizer| finalizer == "orphan")
    }

    /// Whether nothing has changed since `before` that calls for a pass, the status aside.
    pub(super) fn is_as(&self, before: &Self) -> bool {
        let facts = |config: &'_ Self| {
            (
                config.generation,
                config.is_deleted,
                config.spec.as_ref().ok().map(Arc::as_ptr),
                config.reconcile_requested_at.clone(),
            )
        };
        self.claimant == before.claimant
            && facts(self) == facts(before)
            && self.has_witness >= before.has_witness
            && before.finalizers.iter().all(|finalizer| self.finalizers.contains(finalizer))
    }

    pub(super) fn decode(peeked: &Metadata, object: &RawValue, before: Option<&Self>) -> Option<Self> {
        let Stored { metadata, spec, status } = serde_json::from_str(object.get()).ok()?;
        let before = before.filter(|before| *before.claimant.uid == metadata.uid);
        let claimant =
            || Claimant { id: ConfigId::new(&peeked.namespace, &peeked.name), uid: metadata.uid.as_str().into() };
        let (spec, status) = (spec.map_or("{}", RawValue::get), status.map_or("{}", RawValue::get));
        let same_generation = before.filter(|before| before.generation == metadata.generation);
        let witness = serde_json::to_string(ORPHAN_WITNESS).ok()?;
        let has_annotations = metadata.annotations.is_some();
        let annotations = metadata.annotations.unwrap_or_default();
        Some(Self {
            has_annotations,
            claimant: before.map_or_else(claimant, |before| before.claimant.clone()),
            resource_version: peeked.resource_version.to_string(),
            version: peeked.version(),
            generation: metadata.generation,
            is_deleted: metadata.deletion_timestamp.is_some(),
            has_witness: metadata.managed_fields.map(|records| records.get().contains(&witness)),
            spec: decode_spec(
                spec,
                annotations.last_applied,
                same_generation.and_then(|before| before.spec.as_ref().ok()),
            ),
            status: decode_status(status, annotations.first_inventory),
            bytes: object.get().len().saturating_sub(status.len()),
            finalizers: metadata.finalizers,
            reconcile_requested_at: annotations.reconcile_requested_at,
        })
    }
}

fn decode_status(json: &str, first_inventory: Option<&RawValue>) -> Option<Arc<Status>> {
    let mut status: Status = serde_json::from_str(json).ok()?;
    if let Some(annotation) = first_inventory.filter(|_| status == Status::default()) {
        let text: String = serde_json::from_str(annotation.get()).ok()?;
        // Anyone who may patch the config can write this, so it says where to look and proves no ownership.
        let unproven = |entry| Entry { uid: None, origin: None, applied: None, ..entry };
        status.resources = serde_json::from_str::<Vec<Entry>>(&text).into_iter().flatten().map(unproven).collect();
    }
    Some(status.into())
}

/// `known` is the spec of the same generation, which only the nulls in the annotation can have changed.
fn decode_spec(json: &str, last_applied: Option<&RawValue>, known: Option<&Arc<Spec>>) -> Result<Arc<Spec>, String> {
    let options = |spec: &Spec| {
        spec.patches.iter().filter_map(|patch| Some(patch.options.as_ref()?.set.clone())).collect::<Vec<_>>()
    };
    if let Some(known) = known.filter(|known| options(known).is_empty()) {
        return Ok(known.clone());
    }
    let mut spec: Spec = serde_json::from_str(json)
        .map_err(|error| format!("the stored spec does not decode: {}", describe_decode_error(&error)))?;
    if let Some(text) =
        last_applied.filter(|_| !spec.patches.is_empty()).and_then(|raw| serde_json::from_str::<String>(raw.get()).ok())
    {
        restore_nulls(&mut spec.patches, &text);
    }
    Ok(known.filter(|known| options(known) == options(&spec)).cloned().unwrap_or_else(|| spec.into()))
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
        assert_eq!(entries(r#"{"observedGeneration": 1}"#), []);
    }
}
