//! What a watch tells its reader.

use serde_json::value::RawValue;

use crate::cluster::{error::ApiError, resource::Metadata};

/// Receives the objects of one watch, and is told whenever some of their changes may be missing.
pub trait Sink: Send + Sync + 'static {
    /// Whether the server is asked to send only the metadata of each object.
    const METADATA_ONLY: bool = false;
    /// Set for a watch that the operator can do without, to what the log calls its objects. A 403 then counts as no
    /// failure, and takes the watch out of the metrics.
    const OPTIONAL_NAME: Option<&'static str> = None;

    /// A full list begins. Any object that it does not bring is gone.
    fn list_started(&self);

    /// An object was listed, created or changed.
    fn put(&self, metadata: &Metadata, object: &RawValue);

    /// Gives the resource version of the list that is about to finish, or 0 if it is no number.
    fn list_version(&self, _version: u64) {}

    /// The list has brought every object.
    fn list_finished(&self);

    /// An object was deleted. `object` is its last state.
    fn delete(&self, metadata: &Metadata, object: &RawValue);

    /// Changes may be missing, until the watch has caught up or a list has finished.
    fn interrupted(&self) {}

    /// The watch has resumed, and has delivered what was missed.
    fn caught_up(&self) {}

    /// Changes are being missed, until a list has finished. The watch always lists next.
    fn down(&self, error: &ApiError);
}
