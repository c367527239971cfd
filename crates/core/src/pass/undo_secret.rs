//! Reads, writes and deletes the [undo Secret](crate::plan::patch::undo_secret) of a patched Secret.

use serde_json::Value;

use super::ports::{Cluster, Target};
use crate::{
    compare::Secrecy,
    model::{Error, ObjectKey, Stall},
    plan::{
        ReconcileOptions, Write, WriteResult,
        patch::undo_secret::{self, UndoSecret},
    },
};

/// The way to the undo Secret of one patch.
pub(super) struct UndoSecretClient<'a, C> {
    pub cluster: &'a C,
    pub options: &'a ReconcileOptions<'a>,
    /// The patched object.
    pub patched: Target<'a>,
}

impl<C: Cluster> UndoSecretClient<'_, C> {
    fn key(&self) -> Option<ObjectKey> {
        undo_secret::key(&self.options.owner.id, self.patched.key)
    }

    fn target<'a>(&'a self, key: &'a ObjectKey) -> Target<'a> {
        Target { kind: self.patched.kind, key, secrecy: Secrecy::Secret }
    }

    pub async fn read(&self) -> UndoSecret {
        let Some(key) = self.key() else { return Ok(None) };
        self.cluster.get(self.target(&key)).await.map_err(|error| explain(error, &key))
    }

    /// Returns the undo Secret as it is after the write.
    pub async fn write(&self, live: Option<&Value>, write: &Write) -> UndoSecret {
        let Some(key) = self.key() else { return Ok(None) };
        let watch = self.cluster.new_watch();
        match self.cluster.write(self.options, &watch, self.target(&key), live, write).await {
            Ok(WriteResult::Written(written, _)) => Ok(Some(written)),
            Ok(_) => Ok(None),
            Err(refusal) => Err(explain(refusal.error, &key)),
        }
    }

    /// Deletes the undo Secret, if there is one. An identity that may not read it has never written it.
    pub async fn delete(&self) -> Result<(), Error> {
        match self.read().await {
            Ok(Some(live)) => self.write(Some(&live), &Write::Delete).await.map(drop),
            Err(error) if !error.is(Stall::Forbidden) => Err(error),
            Ok(None) | Err(_) => Ok(()),
        }
    }
}

fn explain(error: Error, key: &ObjectKey) -> Error {
    error.context(format!("the values that the patch replaces are kept in {key}"))
}
