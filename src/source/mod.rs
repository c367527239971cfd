//! Where a config's manifests come from: its sources, or the copy of an earlier revision.

mod archive;
mod content;
pub mod helm;
mod snapshot;
mod watched;

pub use archive::{Archive, Unrestorable};
pub use content::{Content, marks, references};
pub use snapshot::Snapshot;
pub use watched::Sources;
