//! The operator's loop.
//!
//! Watches queue a config, and a worker makes one [pass](crate::reconcile) over it. A pass never waits for the cluster
//! to change. What it waits for raises a signal, which queues the config again.

mod configs;
mod context;
mod definitions;
mod dependencies;
mod events;
mod install;
mod nodes;
mod notify;
mod object_watch;
mod queue;
mod readiness_inputs;
mod records;
mod registry;
mod selections;
mod shared;
mod status_writer;
mod waits;
mod workers;
mod world;

pub use install::install_crd;
pub use notify::{Notifier, Receiver};
pub use shared::Settings;
pub use workers::Operator;
