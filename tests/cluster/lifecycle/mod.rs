//! Order, ownership and removal.

mod absent;
mod deletion;
mod dependencies;
pub mod fixtures;
mod handover;
mod jobs;
mod kinds;
mod patches;
mod pruning;
mod recreate;
mod rules;
mod wait_for;
mod waves;
