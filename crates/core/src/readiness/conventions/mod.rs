//! A general reading of a custom resource's status, for the kinds that no rule covers.
//!
//! Each reader looks for one convention and returns findings: the reasons why the object is not ready. The worst one
//! is the verdict, and with none the object is Ready. A finding is Failed only where the status itself says so.

mod conditions;
mod counters;
mod fields;
mod finding;
mod reading;
mod vocabulary;
mod words;

pub(super) use reading::{evidence, is_behind, judge, stage};
