//! A write that went through or, in a preview, would.

use std::{fmt, sync::Arc};

use super::{key::ObjectKey, owner::ConfigId};
use crate::api::{Drift, HookEvent};

#[derive(Clone, Debug)]
pub struct AppliedChange {
    pub api_version: Arc<str>,
    pub key: ObjectKey,
    pub verb: Verb,
    pub cause: Cause,
    /// The fields that it changed, where the object was there before and after.
    pub drift: Arc<[Drift]>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    Created,
    Updated,
    Adopted,
    Recreated,
    Patched,
    Deleted,
    Released,
    Unpatched,
    HandedOver(ConfigId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The spec asks for something new.
    Edit,
    /// A manifest that was applied already had to be put back: a correction.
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
