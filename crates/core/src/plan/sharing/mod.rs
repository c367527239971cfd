//! Which replica runs which config.
//!
//! Work is shared by cluster, so all owners of an object are in one process. The leader runs the home cluster. Each other
//! cluster has a Lease that names a replica, and each replica has a Lease that it renews. A cluster's Lease is written only
//! when the cluster moves, so an idle fleet costs one renewal for each replica, whatever its size.
//!
//! - [`assign`] says which replica should have which cluster.
//! - [`Replica`] says what one replica does next to get there.
//! - [`Questions`] lets a removal on one replica wait for the configs that the leader runs.

mod assign;
mod questions;
mod replica;
#[cfg(test)]
mod tests;

pub use assign::assign;
pub use questions::{CannotTell, Note, Questions};
pub use replica::{
    ClusterKey, LEASE_DURATION, LeaseKey, LeaseState, LeaseWrite, RENEW_DEADLINE, Replica, ReplicaName, Step, Tenure,
};
