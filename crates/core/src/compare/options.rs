//! The inputs of a comparison other than the two objects and their schema.

use super::ignore::Ignore;

/// How the config relates to the live object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
// RENAME: ObjectRelation
pub enum Stance {
    /// The config manages the object.
    Owned,
    /// The config is about to take the object over.
    Adopting,
    /// The config only observes an object that no config has adopted.
    // RENAME: Unmanaged
    Foreign,
    /// The manifest is a patch, so the fields that it leaves out do not matter.
    // RENAME: Patching
    Partial,
}

/// The config's settings, and what is known of its earlier writes to the object.
///
/// The lists of fields that are one string are in the format of `tokens.rs`.
#[derive(Clone, Copy, Hash)]
// RENAME: CompareOptions
pub struct Options<'a> {
    // RENAME: relation
    pub stance: Stance,
    /// The config's own field manager.
    pub manager: &'a str,
    pub ignore: &'a Ignore,
    /// Whether undeclared fields that a person added are drift.
    // RENAME: hand_edits_are_drift
    pub hand_edits: bool,
    /// Whether an adoption also removes what Helm, Flux or Argo CD declared.
    pub take_over: bool,
    /// Patterns for the names of further field managers that count as people.
    // RENAME: hand_edit_managers
    pub people: &'a [String],
    /// The fields that stay although a person set them, as `exempt_fields` lists them.
    // RENAME: exempt_fields
    pub spared: &'a str,
    /// The empty values that corrections have put back. Each is listed once for each correction.
    // RENAME: restored_empty_fields
    pub restored: &'a str,
    /// The fields that the last apply declared, and that a controller owns because it respelled them.
    // RENAME: respelled_fields
    pub lent: &'a str,
    /// Whether the manifest has changed and is about to be written.
    // RENAME: manifest_changed
    pub edited: bool,
    /// Whether this very manifest was applied to this object. If so, a field that the config still owns has the value
    /// that the server gave it in that apply.
    // RENAME: already_applied
    pub settled: bool,
    /// Whether the reply to that apply had a declared value changed, as by a mutating webhook.
    // RENAME: apply_was_mutated
    pub mutated: bool,
    /// The fields that the server objected to in an earlier attempt. Undeclared siblings that clash with them are
    /// removed.
    // RENAME: refused_fields
    pub refused: &'a [String],
}

impl<'a> Options<'a> {
    /// Returns the options for a manifest with no known history.
    pub fn new(relation: Stance, manager: &'a str, ignore: &'a Ignore) -> Self {
        Self {
            stance: relation,
            manager,
            ignore,
            hand_edits: true,
            take_over: false,
            people: &[],
            spared: "",
            restored: "",
            lent: "",
            edited: false,
            settled: false,
            mutated: false,
            refused: &[],
        }
    }
}
