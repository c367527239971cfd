//! The copies of a config's revisions and fetched content, in its namespace: ControllerRevisions, or Secrets if any
//! manifest is secret.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use desiredconfig_core::{
    api::{SnapshotRef, names},
    model::{ObjectKey, Owner},
    plan::Desired,
};
use serde_json::{Value, json};

use super::snapshot::{Snapshot, pin};
use crate::cluster::{Actor, ApiError, Resource};

/// In base64 this stays below the 1 MiB that a Secret may hold.
const PART_BYTES: usize = 700 << 10;
const KEY: &str = "manifests.gz.part";

/// Which copy.
#[derive(Clone, Copy)]
pub enum Shelf {
    Revision(u32),
    /// In this slot.
    Fetched(u32),
}

#[derive(Debug, thiserror::Error)]
pub enum Unrestorable {
    #[error("its copy, {0}, has been deleted")]
    Deleted(ObjectKey),
    #[error("its copy, {0}, has been altered")]
    Altered(ObjectKey),
    #[error("its copy is in the format of a later release")]
    Format,
    #[error(transparent)]
    Unread(#[from] ApiError),
}

pub struct Archive<'a> {
    pub actor: Actor,
    pub config: &'a Owner,
}

impl Archive<'_> {
    /// The config's UID is in the name, so that a later config of the same name never meets it.
    fn place(&self, shelf: Shelf, part: u32, secret: bool) -> (Arc<Resource>, ObjectKey) {
        let resource = match secret {
            true => Resource::known("v1", "Secret", "secrets", true),
            false => Resource::known("apps/v1", "ControllerRevision", "controllerrevisions", true),
        };
        let Owner { id, uid } = self.config;
        let stem = id.name.get(..200).unwrap_or(&id.name).trim_end_matches(['.', '-']);
        let name = match shelf {
            Shelf::Revision(number) => format!("{stem}.{uid:.8}.r{number}.{part}"),
            Shelf::Fetched(slot) => format!("{stem}.{uid:.8}.fetched{slot}.{part}"),
        };
        let key = resource.key(&id.namespace, &name);
        (resource, key)
    }

    fn object(&self, key: &ObjectKey, shelf: Shelf, bytes: &[u8]) -> Value {
        // As its controller, so that no DaemonSet with a wide selector adopts it.
        let Owner { id, uid } = self.config;
        let owner = json!({"apiVersion": names::API_VERSION, "kind": names::KIND, "name": id.name, "uid": uid, "controller": true});
        let (label, number) = match shelf {
            Shelf::Revision(number) => (number.to_string(), number),
            Shelf::Fetched(_) => ("fetched".to_owned(), 0),
        };
        let metadata = json!({"name": key.name, "labels": {names::REVISION: label}, "ownerReferences": [owner]});
        let data = json!({KEY: BASE64_STANDARD.encode(bytes)});
        match key.of.is("", "Secret") {
            true => json!({"metadata": metadata, "type": names::REVISION, "immutable": true, "data": data}),
            false => json!({"metadata": metadata, "revision": number, "data": data}),
        }
    }

    pub async fn keep(&self, shelf: Shelf, desired: &Desired) -> Result<SnapshotRef, ApiError> {
        let (snapshot, secret) =
            (Snapshot::of(desired), desired.items.iter().any(|it| it.role().is_none() && it.is_secret()));
        let encode = || {
            let mut salt = [0; 16];
            getrandom::fill(&mut salt).map_err(|error| std::io::Error::other(error.to_string()))?;
            snapshot.encode(salt)
        };
        let stream = snapshot.at_length(encode).map_err(|error| ApiError::new(0, error.to_string()))?;
        let mut parts = 0;
        for bytes in stream.chunks(PART_BYTES) {
            parts += 1;
            let (resource, key) = self.place(shelf, parts, secret);
            let object = self.object(&key, shelf, bytes);
            match self.actor.create(&resource, &key.namespace, &object).await {
                // A crash came before its digest was stored.
                Err(error) if error.code == 409 => {
                    self.actor.delete(&resource, &key, &Value::Null, &Default::default()).await?;
                    self.actor.create(&resource, &key.namespace, &object).await?;
                }
                created => created?,
            }
        }
        Ok(SnapshotRef { digest: pin(&stream), parts, secret })
    }

    pub async fn fetch(&self, shelf: Shelf, kept: &SnapshotRef) -> Result<Snapshot, Unrestorable> {
        let mut stream = Vec::new();
        for part in 1..=kept.parts {
            let (resource, key) = self.place(shelf, part, kept.secret);
            let object =
                self.actor.get_value(&resource, &key).await?.ok_or_else(|| Unrestorable::Deleted(key.clone()))?;
            let text = object["data"][KEY].as_str().unwrap_or_default();
            BASE64_STANDARD.decode_vec(text, &mut stream).map_err(|_| Unrestorable::Altered(key))?;
        }
        if pin(&stream) != kept.digest {
            return Err(Unrestorable::Altered(self.place(shelf, 1, kept.secret).1));
        }
        tokio::task::block_in_place(|| Snapshot::decode(&stream)).ok_or(Unrestorable::Format)
    }

    pub async fn discard(&self, shelf: Shelf, kept: &SnapshotRef) -> Result<(), ApiError> {
        for part in 1..=kept.parts {
            let (resource, key) = self.place(shelf, part, kept.secret);
            self.actor.delete(&resource, &key, &Value::Null, &Default::default()).await?;
        }
        Ok(())
    }
}
