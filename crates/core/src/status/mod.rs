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
pub use entry::{correction_from_change, format_timestamp};
pub use fair_queue::{FairQueue, Ticket};
pub use outbox::NotificationQueue;
pub use record::{Notification, NotificationKind};
pub use records::{NotifiedState, PassResult};
pub use throttle::NotificationThrottle;
