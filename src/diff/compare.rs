//! One comparison of a manifest with a live object: its inputs, its walk and its result.

use serde_json::Value;

use super::{
    fields::Fields,
    ignore::{Ignore, Patterns},
    owners::{self, Owners},
    path::{Path, Segment},
    quirks,
    schema::{KindSchema, Schema},
    values::{Change, Comparer},
};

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
        Self { stance, manager, ignore, hand_edits: true, settled: false, mutated: false, refused: &[] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Confidence {
    /// Probably a default, or an empty value that the server dropped.
    Doubtful,
    Likely,
    /// Not worth a dry run before a write.
    Certain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Declared,
    Undeclared,
    Order,
}

/// A place that differs, unless the server says otherwise.
#[derive(Debug)]
pub(super) struct Suspect {
    pub path: Path,
    pub cause: Cause,
    pub confidence: Confidence,
    pub manager: Option<String>,
    /// The differences at or below `path`, as far as they can be told locally.
    pub changes: Vec<Change>,
}

#[derive(Debug)]
pub struct Comparison {
    pub(super) suspects: Vec<Suspect>,
    /// What to apply: the manifest, with the live value wherever that is ignored or only spelled differently.
    pub body: Value,
    /// The live object as it should become.
    pub target: Value,
    /// Applying `body` would not be enough to get to `target`.
    pub needs_patch: bool,
}

impl Comparison {
    pub fn is_clean(&self) -> bool {
        self.suspects.is_empty()
    }

    pub fn certainly_differs(&self) -> bool {
        self.suspects.iter().any(|suspect| suspect.confidence == Confidence::Certain)
    }

    /// Whether something declared differs. Of the reply to an apply, this says that the server changed it.
    pub fn declared_differs(&self) -> bool {
        let hard = |suspect: &Suspect| suspect.changes.iter().any(|change| !change.maybe_default);
        self.suspects.iter().any(|suspect| suspect.cause != Cause::Undeclared && hard(suspect))
    }
}

/// `manifest` has been through [`super::conform`].
pub fn compare(manifest: &Value, live: &Value, kind: &KindSchema, options: &Options) -> Comparison {
    let owners = owners::read(live, kind, options);
    let last_applied = (options.stance == Stance::Foreign).then(|| owners::last_applied(live, kind)).flatten();
    let secret_keys =
        (options.stance == Stance::Adopting && quirks::is_secret(live)).then(|| Path::of_fields(&["data"]));
    let mut walk = Walk {
        options,
        comparer: Comparer { kind: live["kind"].as_str().unwrap_or_default(), verbatim: kind.verbatim },
        last_applied: last_applied.as_ref(),
        path: Path::default(),
        suspects: Vec::new(),
        needs_patch: false,
    };
    let root = Place {
        schema: &kind.root,
        owners: Owners::new(&owners),
        ignored: Patterns::new(&options.ignore.paths),
        never_removed: Patterns::new(quirks::NEVER_REMOVED.iter()),
        operational: Patterns::new(quirks::OPERATIONAL.iter().chain(&secret_keys)),
        in_map: false,
    };
    let merged = walk.declared(manifest, Some(live), &root);
    Comparison {
        suspects: walk.suspects,
        body: merged.body.unwrap_or_default(),
        target: merged.target.unwrap_or_default(),
        needs_patch: walk.needs_patch,
    }
}

pub(super) struct Walk<'a> {
    pub options: &'a Options<'a>,
    pub comparer: Comparer<'a>,
    pub last_applied: Option<&'a Fields>,
    pub path: Path,
    pub suspects: Vec<Suspect>,
    pub needs_patch: bool,
}

/// One node of [`Comparison::body`] and of [`Comparison::target`].
#[derive(Default)]
pub(super) struct Merged {
    pub body: Option<Value>,
    pub target: Option<Value>,
}

/// All that is known of one place in the object, apart from its values.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub schema: &'a Schema,
    pub owners: Owners<'a>,
    pub ignored: Patterns<'a>,
    pub never_removed: Patterns<'a>,
    pub operational: Patterns<'a>,
    pub in_map: bool,
}

impl Walk<'_> {
    pub fn field<'p, T>(
        &mut self,
        parent: &Place<'p>,
        name: &str,
        in_map: bool,
        visit: impl FnOnce(&mut Self, &Place<'p>) -> T,
    ) -> T {
        self.enter(parent, Segment::field(name), in_map, |patterns| patterns.field(name), visit)
    }

    pub fn item<'p, T>(
        &mut self,
        parent: &Place<'p>,
        index: usize,
        item: &Value,
        visit: impl FnOnce(&mut Self, &Place<'p>) -> T,
    ) -> T {
        self.enter(parent, parent.schema.identify(item), true, |patterns| patterns.item(index, item), visit)
    }

    fn enter<'p, T>(
        &mut self,
        parent: &Place<'p>,
        segment: Segment,
        in_map: bool,
        step: impl Fn(&Patterns<'p>) -> Patterns<'p>,
        visit: impl FnOnce(&mut Self, &Place<'p>) -> T,
    ) -> T {
        let place = Place {
            schema: parent.schema.child(&segment),
            owners: parent.owners.child(&segment),
            ignored: step(&parent.ignored),
            never_removed: step(&parent.never_removed),
            operational: step(&parent.operational),
            in_map,
        };
        self.path.0.push(segment);
        let result = visit(self, &place);
        self.path.0.pop();
        result
    }

    pub fn suspect(&mut self, place: &Place, cause: Cause, confidence: Confidence, changes: Vec<Change>) {
        let manager = place.owners.latest_other().filter(|_| cause != Cause::Order).map(|owner| owner.name.to_owned());
        self.suspects.push(Suspect { path: self.path.clone(), cause, confidence, manager, changes });
    }

    pub fn change(&self, desired: Option<Value>, live: Option<Value>) -> Vec<Change> {
        vec![Change { path: self.path.clone(), desired, live, maybe_default: false }]
    }

    pub fn field_name(&self) -> &str {
        match self.path.0.last() {
            Some(Segment::Field(name)) => name,
            _ => "",
        }
    }
}
