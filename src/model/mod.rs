//! The words that all other modules share: which object, whose it is, what is stored of it and what was found. No I/O.

mod claimant;
mod config;
mod deed;
mod fetch;
mod finding;
pub mod hash;
pub mod keep;
mod key;
pub mod live;
mod record;
pub mod size;
mod trouble;

pub use claimant::{Claimant, ConfigId};
pub use config::{Config, ORPHAN_RECORD};
pub use deed::{Cause, Deed, Verb};
pub use fetch::{Fetch, LastGood, SourceVerdict, Standing};
pub use finding::{Finding, Findings, Hold, Outcome, Waiting, earlier};
pub use key::{GroupKind, ObjectKey, describe, is_built_in_group, split_api_version};
pub use record::Record;
pub use trouble::{Blame, Refusal, Severity, Stall, Trouble};
