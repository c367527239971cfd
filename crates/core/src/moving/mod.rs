//! Plans the move of a cluster from Flux or Argo CD, whose objects are here called the *former* objects.
//!
//! The plan keeps no state. Each step follows from what the cluster holds, so a move that was interrupted anywhere goes
//! on when it is planned again, and one that the former tool has set back is repeated.

mod forest;
mod json;
mod plan;
mod projects;
mod secrets;
mod stop;
#[cfg(test)]
mod tests;

pub use forest::{Forest, KEEPER_KINDS, KINDS, Member, listed_keys};
pub use plan::{Move, Step, Successor};
pub use projects::{LiftedLimits, PROJECT_KIND, lifted_limits};
pub use secrets::{SECRET_SELECTOR, secrets_in_use};
pub use stop::{FIELD_MANAGER, HelmRecords, as_before};
