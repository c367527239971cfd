//! What a comparison is told besides the two objects.

use super::ignore::Ignore;

/// How the config stands to the live object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stance {
    Owned,
    /// It is about to take the object over.
    Adopting,
    /// It only looks at an object that no config has adopted.
    Foreign,
    /// The manifest is a patch: nothing that it leaves out is of interest.
    Partial,
}

#[derive(Clone, Copy, Hash)]
pub struct Options<'a> {
    pub stance: Stance,
    pub manager: &'a str,
    pub ignore: &'a Ignore,
    /// Undeclared fields that a person added are drift.
    pub hand_edits: bool,
    /// An adoption also removes what Helm, Flux or Argo CD declared.
    pub take_over: bool,
    /// The patterns of further managers that are people.
    pub people: &'a [String],
    /// The fields that stay although a person set them, as `spared` lists them.
    pub spared: &'a str,
    /// The empty values that corrections have put back, each as often as that was done.
    pub restored: &'a str,
    /// The fields that the last apply declared, and that a controller owns since it respelled them.
    pub lent: &'a str,
    /// The manifest is new, and about to be written.
    pub edited: bool,
    /// This very manifest was applied to this object, so a field that the config still owns is as the server took it.
    pub settled: bool,
    /// That apply came back with a declared value changed.
    pub mutated: bool,
    /// The fields that the server objected to in an earlier attempt. Undeclared siblings that clash with them go.
    pub refused: &'a [String],
}

impl<'a> Options<'a> {
    /// For a manifest of which nothing is known yet.
    pub fn new(stance: Stance, manager: &'a str, ignore: &'a Ignore) -> Self {
        Self {
            stance,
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
