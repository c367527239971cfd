//! Undoing a patch in an object that somebody else may have rewritten since, and that has no `managedFields`.

use serde_json::{Value, json};

use super::{
    flags::{self, FlagUndo},
    undo::{FieldUndo, Undo},
};
use crate::compare::path::Segment;

impl Undo {
    /// Returns the part of this record whose values are the same in `current` as in `written`. Somebody else has set
    /// the others since, so they must not be undone.
    pub fn still_applied(&self, written: &Value, current: &Value) -> Self {
        let mut undo = self.clone();
        undo.fields.retain(|field| field_in(written, field) == field_in(current, field));
        undo.flags.retain(|flag| flag_in(written, flag).words == flag_in(current, flag).words);
        undo
    }

    /// Gives the fields and flags of this record, in `object`, the values that they have in `written`.
    pub fn redo(&self, written: &Value, object: &mut Value) {
        for flag in &self.flags {
            // A revert expects the flag as one word, which is not how everyone writes it.
            if let Ok(path) = flags::find_container(object, &flag.container)
                && let Some(container) = path.find_mut(object)
            {
                // That fails only for a container that takes no flags.
                let _ = flags::set(container, &flag.flag, &Value::Null);
            }
        }
        for path in self.fields.iter().filter_map(FieldUndo::parsed_path) {
            if path.find(written).is_some() {
                add_parents(object, &path.0);
            }
        }
        self.reverting_to(written).revert(object);
    }

    /// Returns a record of the same fields and flags that reverts them to their values in `object`.
    pub fn reverting_to(&self, object: &Value) -> Self {
        let mut undo = self.clone();
        for field in &mut undo.fields {
            field.earlier_value = field_in(object, field).cloned();
        }
        for flag in &mut undo.flags {
            *flag = flag_in(object, flag);
        }
        undo
    }
}

/// Adds the maps and lists that the path leads through, since a revert sets a value only where its parent exists.
fn add_parents(object: &mut Value, path: &[Segment]) {
    let Some((segment, rest)) = path.split_first() else { return };
    let Some(next) = rest.first() else { return };
    if let (Segment::Field(name), Some(fields)) = (segment, object.as_object_mut()) {
        let empty = if matches!(next, Segment::Field(_)) { json!({}) } else { json!([]) };
        fields.entry(name).or_insert(empty);
    }
    if let Some(child) = segment.find_mut(object) {
        add_parents(child, rest);
    }
}

fn field_in<'a>(object: &'a Value, field: &FieldUndo) -> Option<&'a Value> {
    field.parsed_path()?.find(object)
}

/// Returns where the object has the flag, and in which words. The words are empty if the object does not have it.
fn flag_in(object: &Value, flag: &FlagUndo) -> FlagUndo {
    // Removing the flag from a copy gives its words. That fails only for a container that takes no flags.
    if let Ok(path) = flags::find_container(object, &flag.container)
        && let Some(container) = path.find(object)
        && let Ok(Some(found)) = flags::set(&mut container.clone(), &flag.flag, &Value::Null)
    {
        return found;
    }
    FlagUndo { words: Vec::new(), ..flag.clone() }
}
