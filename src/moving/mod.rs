//! Reads Flux's and Argo CD's objects from a cluster, and carries out the [plan](desiredconfig_core::moving) of a move.

mod import;
mod proof;
mod read;
mod run;

pub use import::{Imported, Importer};
pub use read::read_forest;
pub use run::{Mover, Outcome};
