//! Undoing in an object that somebody else may have rewritten since, with no record of who set what.

use serde_json::Value;

use super::{
    flags::{self, Former},
    undo::{Field, Undo},
};
use crate::compare::path::Path;

fn value<'a>(field: &Field, object: &'a Value) -> Option<&'a Value> {
    field.path.parse::<Path>().ok()?.find(object)
}

/// Where the object has the flag, and in which words.
fn spelling(flag: &Former, object: &Value) -> Former {
    let container = flags::find_container(object, &flag.container).ok().and_then(|path| path.find(object).cloned());
    let found = container.and_then(|mut container| flags::set(&mut container, &flag.flag, &Value::Null).ok()?);
    found.unwrap_or_else(|| Former { words: Vec::new(), ..flag.clone() })
}

impl Undo {
    /// The part of this record whose places are in `now` as they were `written`. The rest is no longer ours to undo.
    pub fn standing(&self, written: &Value, now: &Value) -> Self {
        let mut standing = self.clone();
        standing.fields.retain(|field| value(field, written) == value(field, now));
        standing.flags.retain(|flag| spelling(flag, written).words == spelling(flag, now).words);
        standing
    }

    /// The record of the same places that leads back to this object.
    pub fn towards(&self, object: &Value) -> Self {
        let mut record = self.clone();
        record.fields.iter_mut().for_each(|field| field.was = value(field, object).cloned());
        record.flags.iter_mut().for_each(|flag| *flag = spelling(flag, object));
        record
    }
}
