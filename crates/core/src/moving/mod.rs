//! Plans the move of a cluster from Flux or Argo CD, whose objects are here called the *former* objects.
//!
//! The plan keeps no state. Each step follows from what the cluster holds, so a move that was interrupted anywhere goes
//! on when it is planned again, and one that the former tool has set back is repeated.

mod credentials;
mod forest;
mod json;
mod marks;
mod plan;
mod stop;
#[cfg(test)]
mod tests;

pub use credentials::{CREDENTIAL_SELECTOR, repository_credentials};
pub use forest::{Forest, KEEPER_KINDS, KINDS, Member, listed_keys};
pub use marks::is_former_mark;
pub use plan::{Move, Step, Successor};
pub use stop::{FIELD_MANAGER, HelmRecords, as_before};
