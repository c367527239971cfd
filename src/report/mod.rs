//! From what a pass found to a status, Events and records. No I/O; time is an argument.

pub mod budget;
mod entry;
pub mod events;
#[cfg(test)]
mod fixtures;
mod outbox;
mod record;
mod records;
mod state;
mod status;
mod throttle;
mod turns;

pub use entry::{correction, seconds};
pub use outbox::Outbox;
pub use record::{Happening, Record};
pub use records::{Change, Told};
pub use status::{Progress, Report};
pub use throttle::Throttle;
pub use turns::{Ticket, Turns};
