//! The inputs of a comparison other than the two objects and their schema.

use super::ignore::IgnoreRules;

/// How the config relates to the live object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectRelation {
    /// The config manages the object.
    Owned,
    /// The config is about to take the object over.
    Adopting,
    /// The config only observes an object that no config has adopted.
    Unmanaged,
    /// The manifest is a patch, so the fields that it leaves out do not matter.
    Patching,
}

/// The config's settings, and what is known of its earlier writes to the object.
///
/// The lists of fields that are one string are in the format of `tokens.rs`.
#[derive(Clone, Copy, Hash)]
pub struct CompareOptions<'a> {
    pub relation: ObjectRelation,
    /// The config's own field manager.
    pub manager: &'a str,
    pub ignore: &'a IgnoreRules,
    /// Whether undeclared fields that a person added are drift.
    pub hand_edits_are_drift: bool,
    /// Whether an adoption also removes what Helm, Flux or Argo CD declared.
    pub take_over: bool,
    /// Patterns for the names of further field managers that count as people.
    pub hand_edit_managers: &'a [String],
    /// The fields that stay although a person set them, as `exempt_fields` lists them.
    pub exempt_fields: &'a str,
    /// The empty values that corrections have put back. Each is listed once for each correction.
    pub restored_empty_fields: &'a str,
    /// The fields that the last apply declared, and that a controller owns because it respelled them.
    pub respelled_fields: &'a str,
    /// Whether the manifest has changed and is about to be written.
    pub manifest_changed: bool,
    /// Whether this very manifest was applied to this object. If so, a field that the config still owns has the value
    /// that the server gave it in that apply.
    pub already_applied: bool,
    /// Whether the reply to that apply had a declared value changed, as by a mutating webhook.
    pub apply_was_mutated: bool,
    /// The fields that the server objected to in an earlier attempt. Undeclared siblings that clash with them are
    /// removed.
    pub refused_fields: &'a [String],
}

impl<'a> CompareOptions<'a> {
    /// Returns the options for a manifest with no known history.
    pub fn new(relation: ObjectRelation, manager: &'a str, ignore: &'a IgnoreRules) -> Self {
        Self {
            relation,
            manager,
            ignore,
            hand_edits_are_drift: true,
            take_over: false,
            hand_edit_managers: &[],
            exempt_fields: "",
            restored_empty_fields: "",
            respelled_fields: "",
            manifest_changed: false,
            already_applied: false,
            apply_was_mutated: false,
            refused_fields: &[],
        }
    }
}
