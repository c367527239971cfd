//! Argo CD's Applications.

mod ignore;
mod source;
mod spec;
pub(super) mod tables;
mod variables;

pub(super) use self::{ignore::json_pointer, spec::spec};
