//! Posts notifications to a webhook from a task of its own, so that no pass waits for the receiver.

mod notifier;
mod webhook;
mod webhook_url;

pub use notifier::Notifier;
pub use webhook::Webhook;
