//! One object against the server: check it, write it, patch it. The controller and `desiredconfig diff` share this.

mod check;
mod patch;
mod trouble;
mod write;

pub use check::Checked;
pub use patch::PatchPlan;
pub use trouble::explain;
pub use write::IMMUTABLE;

use crate::{
    cluster::{Actor, Resource},
    diff::{KindSchema, Secrecy},
    manifest::key::ObjectKey,
};

/// How many objects of one config are dealt with at a time.
pub const WIDTH: usize = 8;
/// How often an object is read, if it keeps changing under a request.
pub const ATTEMPTS: usize = 5;

/// One object, and who deals with it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub actor: &'a Actor,
    pub resource: &'a Resource,
    pub kind: &'a KindSchema,
    pub key: &'a ObjectKey,
    pub secrecy: Secrecy,
    pub manager: &'a str,
}
