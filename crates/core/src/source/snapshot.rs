//! A *snapshot* is the stored form of a revision, of the last good content or of the approved content. A release must
//! keep reading every version of it.
//!
//! Version 1 is one gzip stream of JSON lines. The first line is a header with a random salt, and each other is one
//! manifest. The status has a digest of the stream, so nobody who can't write the status can change or swap a snapshot.
//! Because of the salt, that digest says nothing of the manifests.

use std::{
    collections::BTreeSet,
    io::{BufReader, Write},
    sync::Arc,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    api::{Json, SnapshotRef, Spec, Status},
    compare::SecretFields,
    manifest::Document,
    model::{
        chart::ChartState,
        hash::digest,
        provenance::{Provenance, RequiredRead},
    },
    plan::{AppliedDigests, Desired, DesiredObject, Extras, Intent},
};

/// Which of a config's snapshots is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SnapshotSlot {
    Revision(u32),
    /// The last good content. It alternates between 0 and 1, so that the snapshot which the status names is never
    /// overwritten.
    Fetched(u32),
    /// The content that is enforced while a change waits. It alternates in the same way.
    Approved(u32),
}

/// All that it takes to name the objects that hold one snapshot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SnapshotLocation {
    pub slot: SnapshotSlot,
    pub parts: u32,
    pub is_secret: bool,
}

impl SnapshotLocation {
    pub fn new(slot: SnapshotSlot, reference: &SnapshotRef) -> Self {
        Self { slot, parts: reference.parts, is_secret: reference.secret }
    }

    /// Returns every snapshot that the status names.
    pub fn all_in(status: &Status) -> Vec<Self> {
        let of_revisions = status
            .history
            .iter()
            .filter_map(|revision| Some(Self::new(SnapshotSlot::Revision(revision.revision), revision.kept.as_ref()?)));
        let fetched = status.fetched.as_ref().and_then(|fetched| fetched.copy.as_ref());
        let approved = status.approved.as_ref().and_then(|approved| approved.copy.as_ref());
        of_revisions
            .chain(fetched.map(|copy| Self::new(SnapshotSlot::Fetched(copy.slot), &copy.kept)))
            .chain(approved.map(|copy| Self::new(SnapshotSlot::Approved(copy.slot), &copy.kept)))
            .collect()
    }

    /// Returns the snapshots of the content that is enforced: that of its revision, the last good and the approved one.
    pub fn in_use(status: &Status) -> impl Iterator<Item = Self> {
        let enforced = status.revision;
        Self::all_in(status).into_iter().filter(move |location| match location.slot {
            SnapshotSlot::Revision(number) => Some(number) == enforced,
            SnapshotSlot::Fetched(_) | SnapshotSlot::Approved(_) => true,
        })
    }

    /// Whether their objects have the same names, so that storing one replaces the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.slot == other.slot && self.is_secret == other.is_secret
    }
}

const VERSION: u32 = 1;

/// The manifests of one revision.
#[derive(Clone)]
pub struct Snapshot {
    /// The namespace of the manifests that name none.
    namespace: String,
    /// The manifests' digest, as [`Desired::identity`] has it.
    pub whole: String,
    /// Its account is not in the stream, but in the status.
    pub provenance: Provenance,
    charts: Vec<Arc<ChartState>>,
    manifests: Vec<Line>,
    /// The first releases stored none.
    extras: Option<Extras>,
    lacks_a_manifest: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    version: u32,
    salt: String,
    namespace: String,
    whole: String,
    #[serde(default)]
    reads: Option<BTreeSet<RequiredRead>>,
    #[serde(default)]
    used_credential: bool,
    #[serde(default)]
    charts: Vec<Arc<ChartState>>,
    #[serde(default)]
    extras: Option<Extras>,
    #[serde(default)]
    lacks_a_manifest: bool,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    from_secret: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secret_fields: Option<SecretFields>,
    manifest: Json,
    /// The names of the manifest's generated fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    generated: Option<String>,
}

/// Returns the digest that the status keeps of a snapshot: 128 bits of SHA-256, in hex.
pub fn stream_digest(stream: &[u8]) -> String {
    hex::encode(&Sha256::digest(stream)[..16])
}

impl Snapshot {
    pub fn of(desired: &Desired) -> Self {
        let line = |item: &DesiredObject| match &item.intent {
            Intent::Apply(json) => Some(Line {
                from_secret: item.from_secret,
                secret_fields: (item.from_secret && item.secret_fields != SecretFields::Values)
                    .then(|| item.secret_fields.clone()),
                manifest: json.clone(),
                generated: desired.generated.get(&item.key).cloned(),
            }),
            _ => None,
        };
        let manifests = desired.objects.iter().filter_map(line).collect();
        Self {
            namespace: desired.namespace.clone(),
            whole: desired.identity.full_digest.clone(),
            provenance: desired.provenance.clone(),
            charts: desired.charts.clone(),
            manifests,
            extras: Some(desired.extras.clone()),
            lacks_a_manifest: desired.lacks_a_manifest,
        }
    }

    /// Returns the size of the manifests as JSON.
    pub fn bytes(&self) -> usize {
        self.manifests.iter().map(|line| line.manifest.text().len()).sum()
    }

    pub fn encode(&self, salt: [u8; 16]) -> std::io::Result<Vec<u8>> {
        let (salt, namespace, whole) =
            (format!("{:x}", u128::from_be_bytes(salt)), self.namespace.clone(), self.whole.clone());
        let Provenance { reads, used_credential, .. } = self.provenance.clone();
        let mut stream = GzEncoder::new(Vec::new(), Compression::default());
        stream.write_all(&serde_json::to_vec(&Header {
            version: VERSION,
            salt,
            namespace,
            whole,
            reads,
            used_credential,
            charts: self.charts.clone(),
            extras: self.extras.clone(),
            lacks_a_manifest: self.lacks_a_manifest,
        })?)?;
        for line in &self.manifests {
            stream.write_all(b"\n")?;
            stream.write_all(&serde_json::to_vec(line)?)?;
        }
        stream.finish()
    }

    /// Decodes a stream whose digest has been checked. Returns `None` if it is of a later version.
    pub fn decode(stream: &[u8]) -> Option<Self> {
        let mut json = serde_json::Deserializer::from_reader(BufReader::new(GzDecoder::new(stream)));
        let Header { namespace, whole, reads, used_credential, charts, extras, lacks_a_manifest, .. } =
            Header::deserialize(&mut json).ok().filter(|it| it.version == VERSION)?;
        let provenance = Provenance { account: None, reads, used_credential };
        let manifests = json.into_iter().collect::<Result<_, _>>().ok()?;
        Some(Self { namespace, whole, provenance, charts, manifests, extras, lacks_a_manifest })
    }

    /// Notes that the content had no extras other than those that are stored, as [`SnapshotRef::whole`] says.
    pub fn mark_as_whole(&mut self) {
        self.extras.get_or_insert_with(|| Extras { namespace: self.namespace.clone(), ..Extras::default() });
    }

    /// Does what [`Self::restore`] does, but with the snapshot's own extras where it has them.
    pub fn restore_whole(&self, spec: Spec, config_namespace: &str, pin: &str, generation: i64) -> Desired {
        let spec = match &self.extras {
            Some(extras) => extras.over(spec),
            None => spec,
        };
        let mut desired = self.restore(&spec, config_namespace, pin, generation);
        desired.own_spec = Some(Box::new(spec));
        desired
    }

    /// Returns these manifests under the present spec's rules. `pin` and `generation` tell this from any other content.
    pub fn restore(&self, spec: &Spec, config_namespace: &str, pin: &str, generation: i64) -> Desired {
        let document = |(index, line): (usize, &Line)| Document {
            origin: format!("manifest {index} of the revision"),
            value: line.manifest.parse().unwrap_or_default(),
            from_secret: line.from_secret,
            secret_fields: line.secret_fields.clone(),
        };
        let documents = self.manifests.iter().enumerate().map(document);
        let mut desired =
            Desired::restored(spec, config_namespace, &self.namespace, documents, pinned_digests(pin, generation));
        if self.lacks_a_manifest {
            // Without a problem, the object of that manifest would be pruned.
            desired.lacks_a_manifest = true;
            desired.problems.insert(0, "a document of the revision was not a manifest".to_owned());
        }
        desired.provenance = self.provenance.clone();
        desired.charts.clone_from(&self.charts);
        let notes = desired.objects.iter().zip(&self.manifests);
        desired.generated =
            notes.filter_map(|(item, line)| Some((item.key.clone(), line.generated.clone()?))).collect();
        desired
    }
}

/// Returns what the inventory notes of secret manifests, for content that `pin` tells from any other.
pub fn pinned_digests(pin: &str, generation: i64) -> AppliedDigests {
    AppliedDigests {
        of_config: format!("v{}", digest(&[pin, &generation.to_string()])),
        of_secrets: format!("v{}", digest(&[pin])),
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;

    use super::*;
    use crate::plan::fixtures::{desired, manifest, spec};

    #[test]
    fn a_revision_comes_back_as_it_was_whatever_the_target_namespace_is_by_then() {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "\n1.0"}});
        let before = desired(json!({"targetNamespace": "old", "resources": [manifest("a", "é"), secret]}));
        let streams = [1, 2].map(|salt| Snapshot::of(&before).encode([salt; 16]).unwrap());
        assert_ne!(stream_digest(&streams[0]), stream_digest(&streams[1]));
        let now = spec(json!({"targetNamespace": "new", "resources": [manifest("b", "1")]}));
        let after = Snapshot::decode(&streams[0]).unwrap().restore(&now, "n", "pin", 2);
        assert_eq!(
            (after.identity.full_digest, &*after.objects[0].key.namespace),
            (before.identity.full_digest, "old")
        );
    }

    #[test]
    fn a_revision_brings_its_own_extras_and_a_patch_of_a_secret_is_kept_secret() {
        let target = |kind| json!({"apiVersion": "v1", "kind": kind, "name": "t"});
        let patch = json!({"target": target("Secret"), "fields": {"stringData": {"a": "1"}}});
        let before = desired(json!({"targetNamespace": "old", "patches": [patch], "absent": [target("Service")]}));
        let stream = Snapshot::of(&before).encode([0; 16]).unwrap();
        let now = spec(json!({"absent": [target("ConfigMap")]}));
        let after = Snapshot::decode(&stream).unwrap().restore_whole(now, "n", "pin", 2);
        let keys: Vec<_> = after.objects.iter().map(|object| object.key.to_string()).collect();
        assert_eq!(keys, ["Secret old/t", "Service old/t"]);
        assert_eq!(after.identity.whole_digest(), before.identity.whole_digest());
        assert!(
            after.needs_secret_snapshot() && !desired(json!({"absent": [target("Secret")]})).needs_secret_snapshot()
        );
    }

    #[test]
    fn content_that_lacks_a_manifest_still_prunes_nothing_when_it_is_restored() {
        let stream = Snapshot::of(&desired(json!({"resources": [{"kind": "Service"}]}))).encode([0; 16]).unwrap();
        assert_eq!(Snapshot::decode(&stream).unwrap().restore(&Spec::default(), "n", "pin", 1).problems.len(), 1);
    }

    #[test]
    fn the_first_version_of_the_format_is_read() {
        let stored = "H4sIAAAAAAAAAzWNsQ7CMAxEdz7j5gx0QurKzITEbloHLBonSkI7RPl3nIHt3lnP17BzLhIV8+RQaKuYcYGDUuCSaG\
                      Hjg5/WHO+4DTqjnxp8juHOS2YTav6yQyAVz8W4gZI8/n+xT2Z/RFfL16heXjdKVgWutFKlIYw5OxN67z9W9TYslAAA\
                      AA==";
        let stream = BASE64_STANDARD.decode(stored).unwrap();
        let restored = Snapshot::decode(&stream).unwrap().restore(&Spec::default(), "n", "pin", 1);
        assert_eq!(
            (restored.objects[0].key.to_string().as_str(), restored.objects[0].from_secret),
            ("ConfigMap web/a", true)
        );
    }
}
