//! The I/O behind a config's sources and snapshots. The loader that uses it is in the core crate.
//!
//! A [`RenderSpec`] says what to render. For each config, a `worker` renders the sources of one remote in the
//! background, whenever the `poller` that it shares with other configs finds a new revision.

pub mod helm;
mod poller;
mod render_spec;
mod repositories;
mod snapshots;
mod worker;

pub use poller::{RemotePoller, Remotes};
pub use render_spec::{RenderSpec, input_resource, location};
pub use repositories::Repositories;
pub use snapshots::{EncodedSnapshot, Snapshots};
pub use worker::SourceWorkers;
