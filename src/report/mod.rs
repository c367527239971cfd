//! From what a pass found to a status and Events. No I/O; time is an argument.

pub mod budget;
mod entry;
pub mod events;
mod state;
mod status;

pub use entry::correction;
pub use status::{Progress, Report};
