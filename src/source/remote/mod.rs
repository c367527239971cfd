//! Sources outside the cluster.
//!
//! A `follower` looks at one source in the background and renders it, sharing the look with others through `looks`.
//! A pass only picks up what is done: `tracker` has it assembled with the config's other manifests and kept, and falls
//! back on the last good content.

mod assemble;
mod basis;
mod follower;
mod last_good;
mod looks;
mod output;
mod place;
mod tracker;
mod wanted;

pub use assemble::assemble;
pub use basis::{basis, values};
pub use looks::Remotes;
pub use output::{Output, render};
pub use place::Place;
pub use tracker::Tracker;
pub use wanted::{Wanted, inputs};
