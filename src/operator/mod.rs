//! The operator's loop.
//!
//! Watches queue a config, and a worker makes one [pass](desiredconfig_core::pass) over it through the `ports`. A pass
//! never waits for the cluster to change. What it waits for raises a signal, which queues the config again.

mod configs;
mod crd_watch;
mod definitions;
mod duties;
mod events;
mod install;
mod notify;
mod other_clusters;
mod ports;
mod queue;
mod quotas;
mod registry;
mod report;
mod shared;
mod sharing;
mod state;
mod workers;

pub use install::{install_crd, keep_admission_policy};
pub use notify::{Notifier, Webhook};
pub use shared::Settings;
pub use workers::Operator;
