//! Whether a live object is ready: a pure function of the object, its pods and the user's rule.
//!
//! A custom resource without such a rule goes to the [`catalogue`], and then to the general reading in [`conventions`].
//!
//! No verdict latches. Each is worked out afresh, so a failed object is ready as soon as it recovers.

mod builtin;
mod catalogue;
mod cel;
mod context;
mod conventions;
mod gateway;
mod judge;
mod kstatus;
mod olm;
mod owner;
mod pods;
mod rule;
mod status;
#[cfg(test)]
mod tests;
mod verdict;
mod workload;

pub use context::Context;
pub use judge::judge;
pub use owner::Workload;
pub use pods::PodFacts;
pub use rule::Rule;
pub use verdict::Verdict;
pub use workload::{current_revision, needs_pods, needs_revision, revision_key};
