//! Posts records to a webhook, on the side, so that no pass waits for the receiver.

mod address;
mod receiver;
mod sender;

pub use receiver::Receiver;
pub use sender::Notifier;
