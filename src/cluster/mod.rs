//! Everything that talks to the API server: requests, discovery, schemas, identities, watches and the cache. It knows
//! nothing of configs.

mod access;
mod actor;
pub mod cache;
mod capabilities;
mod catalog;
mod client;
mod error;
mod executor;
mod explain;
mod handle;
mod health;
mod limits;
pub mod nodes;
pub mod other;
mod pages;
mod quota_refusal;
mod request;
mod resource;
mod reviews;
pub mod signal;
mod store;
mod upgrades;
pub mod watch;
pub mod write_deadline;

pub use access::{ClusterAccess, UserOrigin};
pub use actor::{ObjectClient, Precondition, WriteReply};
pub use capabilities::Capabilities;
pub use catalog::ResolveError;
pub use client::Client;
pub use desiredconfig_core::discovery::{Kind, KindInfo, Resource};
pub use error::ApiError;
pub use executor::Executor;
pub use explain::{Audience, explain, explain_for};
pub use handle::Cluster;
pub use health::Health;
pub use request::{Request, add_operation};
pub use resource::{Metadata, parse_object};
pub use reviews::may_self;
pub use upgrades::follow_upgrades;
