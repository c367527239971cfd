//! Order, ownership and removal.

mod absent;
mod children;
mod deletion;
mod dependencies;
pub mod fixtures;
mod handover;
mod jobs;
mod keeping;
mod kinds;
mod order;
mod patches;
mod pruning;
mod recreate;
mod restore;
mod rules;
mod shared_crds;
mod stuck_pods;
mod wait_for;
mod waves;
