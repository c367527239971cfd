//! A config's snapshots, as objects in its namespace: ControllerRevisions, or Secrets if the content is not public.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use desiredconfig_core::{
    api::{SnapshotRef, names},
    model::{Error, ObjectKey, Owner, Severity, SnapshotError, Stall},
    plan::Desired,
    source::{Snapshot, SnapshotLocation, SnapshotSlot, stream_digest},
};
use serde_json::{Value, json};

use crate::cluster::{ApiError, ObjectClient, Resource, WriteReply};

/// In base64 this stays below the 1 MiB that a Secret may hold.
const PART_BYTES: usize = 700 << 10;
const KEY: &str = "manifests.gz.part";
/// Work on more bytes than this would hold up the other configs on the thread.
const LARGE_BYTES: usize = 64 << 10;

pub struct Snapshots<'a> {
    pub actor: ObjectClient,
    pub config: &'a Owner,
}

/// A snapshot that is ready to be stored.
pub struct EncodedSnapshot {
    stream: Vec<u8>,
    pub reference: SnapshotRef,
}

impl EncodedSnapshot {
    pub fn of(desired: &Desired) -> Result<Self, Error> {
        let snapshot = Snapshot::of(desired);
        let encode = || {
            let mut salt = [0; 16];
            getrandom::fill(&mut salt).map_err(|cause| std::io::Error::other(cause.to_string()))?;
            snapshot.encode(salt)
        };
        let stream = if snapshot.bytes() < LARGE_BYTES { encode() } else { tokio::task::block_in_place(encode) };
        let stream = stream.map_err(|cause| Error::new(Severity::Transient, cause.to_string()))?;
        let parts = stream.len().div_ceil(PART_BYTES).try_into().unwrap_or(u32::MAX);
        let reference = SnapshotRef {
            digest: stream_digest(&stream),
            parts,
            secret: desired.needs_secret_snapshot(),
            ..SnapshotRef::default()
        };
        Ok(Self { stream, reference })
    }
}

impl Snapshots<'_> {
    pub fn resource(is_secret: bool) -> Arc<Resource> {
        if is_secret {
            Resource::known("v1", "Secret", "secrets", true)
        } else {
            Resource::known("apps/v1", "ControllerRevision", "controllerrevisions", true)
        }
    }

    /// The message quotes nothing that the server said, since the snapshot may be secret.
    pub fn explain(error: &ApiError) -> Error {
        Error::new(if error.is_transient() { Severity::Transient } else { Stall::Forbidden.into() }, error.redacted())
    }

    /// The config's UID is in each name, so that a later config of the same name never meets these objects.
    fn name_prefix(&self) -> String {
        let Owner { id, uid, .. } = self.config;
        let stem = id.object_name().get(..200).unwrap_or(id.object_name()).trim_end_matches(['.', '-']);
        format!("{stem}.{uid:.8}.")
    }

    /// Returns the key of each part, in order.
    pub fn keys(&self, location: SnapshotLocation) -> Vec<ObjectKey> {
        let resource = Self::resource(location.is_secret);
        let stem = match location.slot {
            SnapshotSlot::Revision(number) => format!("{}r{number}", self.name_prefix()),
            SnapshotSlot::Fetched(slot) => format!("{}fetched{slot}", self.name_prefix()),
            SnapshotSlot::Approved(slot) => format!("{}approved{slot}", self.name_prefix()),
        };
        (1..=location.parts).map(|part| resource.key(&self.config.id.namespace, &format!("{stem}.{part}"))).collect()
    }

    fn object(&self, key: &ObjectKey, slot: SnapshotSlot, bytes: &[u8]) -> Value {
        // The config is its controller, so that no DaemonSet with a wide selector adopts it.
        let Owner { id, uid, .. } = self.config;
        let owner = json!({"apiVersion": names::API_VERSION, "kind": id.kind(), "name": id.object_name(), "uid": uid, "controller": true});
        let (label, number) = match slot {
            SnapshotSlot::Revision(number) => (number.to_string(), number),
            SnapshotSlot::Fetched(_) => ("fetched".to_owned(), 0),
            SnapshotSlot::Approved(_) => ("approved".to_owned(), 0),
        };
        let metadata = json!({"name": key.name, "labels": {names::REVISION: label}, "ownerReferences": [owner]});
        let data = json!({KEY: BASE64_STANDARD.encode(bytes)});
        if key.of.is("", "Secret") {
            json!({"metadata": metadata, "type": names::REVISION, "immutable": true, "data": data})
        } else {
            json!({"metadata": metadata, "revision": number, "data": data})
        }
    }

    /// Returns the server's reply for each part.
    pub async fn save(&self, slot: SnapshotSlot, snapshot: &EncodedSnapshot) -> Result<Vec<WriteReply>, ApiError> {
        let mut parts = Vec::new();
        let location = SnapshotLocation::new(slot, &snapshot.reference);
        let resource = Self::resource(location.is_secret);
        for (key, bytes) in self.keys(location).iter().zip(snapshot.stream.chunks(PART_BYTES)) {
            let object = self.object(key, slot, bytes);
            let reply = match self.actor.create(&resource, &key.namespace, &object).await {
                // It is left over, as from a crash before its digest was stored.
                Err(error) if error.code == 409 => {
                    self.delete_part(&resource, key).await?;
                    self.actor.create(&resource, &key.namespace, &object).await?
                }
                created => created?,
            };
            parts.push(reply);
        }
        Ok(parts)
    }

    pub async fn load(&self, slot: SnapshotSlot, reference: &SnapshotRef) -> Result<Snapshot, SnapshotError> {
        let resource = Self::resource(reference.secret);
        let keys = self.keys(SnapshotLocation::new(slot, reference));
        let lost = |key: &ObjectKey, how| SnapshotError::Lost(format!("its copy, {key}, has been {how}"));
        let mut stream = Vec::new();
        for key in &keys {
            let object = self.actor.get_value(&resource, key).await;
            let object = object.map_err(|error| SnapshotError::Request(Self::explain(&error)))?;
            let object = object.ok_or_else(|| lost(key, "deleted"))?;
            let text = object["data"][KEY].as_str().ok_or_else(|| lost(key, "altered"))?;
            BASE64_STANDARD.decode_vec(text, &mut stream).map_err(|_| lost(key, "altered"))?;
        }
        if let Some(first) = keys.first()
            && stream_digest(&stream) != reference.digest
        {
            return Err(lost(first, "altered"));
        }
        tokio::task::block_in_place(|| Snapshot::decode(&stream))
            .ok_or_else(|| SnapshotError::Lost("its copy is in the format of a later release".to_owned()))
    }

    pub async fn delete(&self, location: SnapshotLocation) -> Result<(), ApiError> {
        let resource = Self::resource(location.is_secret);
        for key in self.keys(location) {
            self.delete_part(&resource, &key).await?;
        }
        Ok(())
    }

    /// Deletes every snapshot of the config, by the label and the names.
    pub async fn delete_all(&self) -> Result<(), ApiError> {
        let namespace = &self.config.id.namespace;
        let prefix = self.name_prefix();
        for resource in [Self::resource(true), Self::resource(false)] {
            let own_key = |name: &str, _: &str| Ok(name.starts_with(&prefix).then(|| resource.key(namespace, name)));
            for key in self.actor.list(&resource, namespace, names::REVISION, own_key).await? {
                self.delete_part(&resource, &key).await?;
            }
        }
        Ok(())
    }

    async fn delete_part(&self, resource: &Resource, key: &ObjectKey) -> Result<(), ApiError> {
        self.actor.delete(resource, key, &Value::Null, &Default::default()).await.map(drop)
    }
}
