//! Compares a manifest with a live object by meaning. No I/O.
//!
//! [`compare`] works from the schema and from field ownership, and yields *suspects*: places that may differ.
//! With none, the object is in sync. Otherwise [`Comparison::target`] is sent to the server as a dry run (or a real
//! write), and [`Comparison::confirm`] keeps the suspects that the reply still shows. Defaults and admission are in
//! both the reply and the live object, so they cancel out and no table of them is needed.

pub mod additions;
mod comparison;
mod conform;
mod declared;
pub mod fields;
mod finder;
mod ignore;
pub mod lasting;
pub mod openapi;
mod options;
pub mod owners;
pub mod path;
mod people;
pub mod quantity;
pub mod quirks;
mod report;
mod schema;
mod spared;
mod spelling;
mod suspect;
pub mod takeover;
mod tokens;
mod undeclared;
mod values;
pub mod versions;
mod walk;
mod written_back;

#[cfg(test)]
mod tests;

pub use comparison::{Comparison, compare};
pub use conform::{conform, first_violation};
pub use ignore::Ignore;
pub use options::{Options, Stance};
pub use people::is_person;
pub use report::Secrecy;
pub use schema::KindSchema;
pub use spared::spared;
pub use written_back::Traces;
