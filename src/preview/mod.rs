//! What the operator would do with some input: its own [pass](crate::reconcile), with a dry run in place of each write.

mod bundle;
mod foretell;
mod observe;
mod remote;
mod session;
mod world;

pub use bundle::Input;
pub use foretell::{Foretold, Line, foretell};
pub use observe::observe;
pub use session::Session;
