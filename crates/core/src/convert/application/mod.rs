//! Argo CD's Applications.

mod cluster;
mod ignore;
mod source;
mod spec;
pub(super) mod tables;
mod variables;

pub(super) use self::{
    cluster::{LOCAL_NAMES, normalize},
    ignore::json_pointer,
    source::references,
    spec::spec,
};
