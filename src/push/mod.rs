//! Receives the push webhooks of GitHub, GitLab and Gitea.
//!
//! A push carries no content into the cluster. It only has the remotes in one repository polled sooner, so one that is
//! lost or replayed costs a delay or a poll. The `server` bounds connections, the `receiver` checks each delivery, and the
//! `relay` tells the other replicas.

mod payload;
mod rate_limit;
mod receiver;
mod relay;
mod repository;
mod secret;
mod server;

pub use receiver::Receiver;
pub use relay::Relay;
pub use secret::SecretFile;
pub use server::serve;
