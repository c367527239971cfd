//! The I/O behind a config's sources and snapshots. The loader that uses it is in the core crate.
//!
//! A [`RenderSpec`] says what to render. For each config, a `worker` renders the sources of one remote in the
//! background, whenever the `poller` that it shares with other configs finds a new revision. The same goes for
//! the *further remotes* that a source leads to: repositories of values, remote bases and a kustomization's charts.

mod cached_render;
mod chart_origin;
mod entry;
mod followed;
pub mod helm;
mod lookups;
mod poller;
mod post_render;
mod queries;
mod render;
mod render_slot;
mod render_spec;
mod repositories;
mod requests;
mod secret_metadata;
mod snapshots;
mod task;
mod templates;
mod values_from;
mod worker;

pub use entry::{location, source_error};
pub use lookups::LookupReader;
pub use poller::{RemotePoller, Remotes};
pub use queries::QuerySpec;
pub use render::RenderJob;
pub use render_spec::{RenderSpec, input_resource};
pub use repositories::Repositories;
pub use secret_metadata::list_secret_metadata;
pub use snapshots::{EncodedSnapshot, Snapshots};
pub use task::WorkerContext;
pub use worker::SourceWorkers;
