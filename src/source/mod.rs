//! Where a config's manifests come from: its sources, or the copy of an earlier revision.

mod archive;
mod content;
pub mod helm;
pub mod remote;
mod snapshot;
mod watched;

pub use archive::{Archive, Shelf, Unrestorable};
pub use content::{Content, marks, references, unpack};
pub use snapshot::{Snapshot, pinned_marks};
pub use watched::Sources;
