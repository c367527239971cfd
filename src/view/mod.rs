//! What the command line and the web view share: configs and sets as a user reads them, the actions on them, and the
//! reports of a diff and an audit. Everything here returns values, and prints nothing.

mod actions;
pub mod alike;
pub mod audit;
mod client;
mod configs;
pub mod diff;
pub mod field_diff;
pub mod heading;
pub mod html;
pub mod names;
mod pending;
mod reconcile;
pub mod sources;
mod status;
pub mod text;

pub use actions::Resumed;
pub use client::{ConfigClient, Error};
pub use configs::{ConfigKind, StoredConfig};
pub use pending::PendingMatch;
pub use reconcile::ReconcileRequest;
pub use status::{ConfigReport, ConfigState};
