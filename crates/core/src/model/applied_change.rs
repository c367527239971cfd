//! A write that went through or, in a preview, would.

use std::{fmt, sync::Arc};

use super::{key::ObjectKey, owner::ConfigId};
use crate::api::{Drift, HookEvent};

/// One write to one object, as Events, notifications and `status.corrections` report it.
#[derive(Clone, Debug)]
pub struct AppliedChange {
    pub api_version: Arc<str>,
    pub key: ObjectKey,
    pub verb: Verb,
    pub cause: Cause,
    /// The fields that the write changed. This is empty unless the object existed both before and after.
    pub drift: Arc<[Drift]>,
}

/// What a write does to its object.
#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    Created,
    Updated,
    Adopted,
    Recreated,
    Patched,
    Deleted,
    /// The config's annotations are removed, and the object stays.
    Released,
    /// A patch is taken off again.
    Unpatched,
    /// The object is annotated for this other config, which lists it now.
    HandedOver(ConfigId),
}

/// Why a write was made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The spec asks for something new.
    Edit,
    /// The write is a correction: it puts back a manifest that had been applied before.
    Drift,
    /// The config no longer lists the object, or is being deleted.
    Removal,
    /// A hook is run.
    Hook(HookEvent),
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Updated => "updated",
            Self::Adopted => "adopted",
            Self::Recreated => "recreated",
            Self::Patched => "patched",
            Self::Deleted => "deleted",
            Self::Released => "released",
            Self::Unpatched => "unpatched",
            Self::HandedOver(heir) => return write!(f, "handed over to {heir}"),
        })
    }
}
