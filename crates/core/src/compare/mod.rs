//! Compares a manifest with a live object by meaning. This module does no I/O.
//!
//! [`compare`] works from the schema and from field ownership, and yields *suspects*: places that may differ. If there
//! are none, the object is in sync. Otherwise the caller sends [`Comparison::target`] to the server as a dry run (or a
//! real write), and [`Comparison::confirm`] keeps the suspects that the reply still shows. Defaults and the work of
//! admission are in both the reply and the live object, so they cancel out and no table of them is needed.
//!
//! To follow a comparison, start in `comparison.rs`. The walk itself is in `declared.rs`, `declared_lists.rs` and
//! `undeclared.rs`.

pub mod additions;
mod comparison;
mod conform;
mod declared;
mod declared_lists;
mod differences;
pub mod embedded;
mod exempt;
pub mod fields;
mod finder;
pub mod former_marks;
mod ignore;
pub mod irreversible;
mod managed_fields;
mod managers;
pub mod openapi;
mod options;
pub mod owners;
pub mod path;
mod path_syntax;
pub mod quantity;
pub mod quirks;
mod redaction;
mod schema;
mod secrecy;
mod secret_fields;
mod spelling;
mod suspect;
pub mod takeover;
mod tokens;
mod undeclared;
mod values;
pub mod versions;
mod violation;
mod walk;
mod write_back;
mod zeros;

#[cfg(test)]
mod tests;

pub use comparison::{Comparison, compare};
pub use conform::conform;
pub use exempt::exempt_fields;
pub use ignore::IgnoreRules;
pub use managers::is_person;
pub use options::{CompareOptions, ObjectRelation};
pub use path_syntax::PathError;
pub use redaction::{Redaction, ShownField};
pub use schema::KindSchema;
pub use secrecy::Secrecy;
pub use secret_fields::{SecretFields, SecretList, SecretMap};
pub use violation::first_violation;
pub use write_back::WriteBackFields;
