//! From what a config's sources hold to its desired content, and the stored form of that content.
//!
//! These are the steps of the one [loader](crate::pass::load), which does the reading.

pub mod chart;
mod content;
mod documents;
mod input_values;
mod last_good;
mod rendered;
mod snapshot;
pub(crate) mod substitute;

pub use content::{Content, ContentError, applied_digests};
pub use documents::{LoadedDocuments, load_documents};
pub use input_values::{InputValue, InputValues, basis};
pub use last_good::{LastGood, NewContent};
pub use rendered::{Render, RenderedFile, RenderedSource, Renders, parse_files};
pub use snapshot::{Snapshot, SnapshotLocation, SnapshotSlot, pinned_digests, stream_digest};
