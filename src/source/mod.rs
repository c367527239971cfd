//! The I/O behind a config's sources and snapshots. The loader that uses it is in the core crate.
//!
//! A [`RenderSpec`] says what to render. For each config, a `worker` renders the sources of one remote in the
//! background, whenever the `poller` that it shares with other configs finds a new revision.

mod cached_render;
pub mod helm;
mod lookups;
mod poller;
mod render;
mod render_spec;
mod repositories;
mod snapshots;
mod worker;

pub use lookups::LookupReader;
pub use poller::{RemotePoller, Remotes};
pub use render::RenderJob;
pub use render_spec::{RenderSpec, input_resource, location, source_error};
pub use repositories::Repositories;
pub use snapshots::{EncodedSnapshot, Snapshots};
pub use worker::{SourceWorkers, WorkerContext};
