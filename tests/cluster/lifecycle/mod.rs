//! Order, ownership and removal.

mod absent;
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
mod wait_for;
mod waves;
