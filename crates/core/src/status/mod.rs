//! From what a pass found to a status, Events and records. No I/O; time is an argument.

pub mod budget;
mod builder;
mod entry;
pub mod events;
mod fair_queue;
#[cfg(test)]
mod fixtures;
mod outbox;
mod record;
mod records;
mod state;
mod throttle;

pub use builder::{Progress, StatusBuilder};
pub use entry::{correction, seconds};
pub use fair_queue::{FairQueue, Ticket};
pub use outbox::Outbox;
pub use record::{NotificationKind, Record};
pub use records::{Change, NotifiedState};
pub use throttle::Throttle;
