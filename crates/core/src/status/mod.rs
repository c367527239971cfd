//! Turns what a pass found into a status, Events and notifications. This module does no I/O, and time is an argument.

pub mod budget;
mod builder;
mod culprit;
mod entry;
pub mod events;
mod fair_queue;
#[cfg(test)]
mod fixtures;
mod outbox;
pub mod pending;
mod record;
mod records;
mod state;
mod throttle;

pub use builder::{Progress, StatusBuilder};
pub use culprit::{Culprit, only_unready_children};
pub use entry::{correction_from_change, format_timestamp};
pub use fair_queue::{FairQueue, Ticket};
pub use outbox::NotificationQueue;
pub use record::{Notification, NotificationKind};
pub use records::{NotifiedState, PassResult};
pub use throttle::NotificationThrottle;
