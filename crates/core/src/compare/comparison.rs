//! One comparison of a manifest with a live object, and its result.

use serde_json::Value;

use super::{
    ignore::Patterns,
    irreversible,
    options::{CompareOptions, ObjectRelation},
    owners::{self, Owners},
    path::Path,
    quirks,
    schema::{Container, KindSchema},
    suspect::{Cause, Confidence, Suspect},
    values::ValueComparer,
    walk::{Place, Walk},
    write_back::{self, WriteBackFields},
};

/// What the local comparison found, and what to write to bring the object in sync.
#[derive(Debug)]
pub struct Comparison {
    pub(super) suspects: Vec<Suspect>,
    /// What to apply: the manifest, with the live value wherever that is ignored or only spelled differently.
    pub apply_body: Value,
    /// The live object as it should become.
    pub target: Value,
    /// Whether it takes a patch to reach `target`, because an apply would leave something behind.
    pub needs_patch: bool,
    /// What the inventory should remember of how a controller wrote the object back.
    pub write_back: WriteBackFields,
    /// Whether `target` is a Service with an address while the live one is headless. The server accepts such a write
    /// and leaves the Service headless.
    pub drops_headless: bool,
}

impl Comparison {
    /// Whether the object is in sync, with no need to ask the server.
    pub fn is_clean(&self) -> bool {
        self.suspects.is_empty()
    }

    /// Whether the object differs in a way that a dry run could not explain away.
    pub fn certainly_differs(&self) -> bool {
        self.suspects.iter().any(|suspect| suspect.confidence == Confidence::Certain)
    }

    /// Whether a declared value differs. If the live object is the reply to an apply, the server changed that value.
    pub fn declared_differs(&self) -> bool {
        let mut declared = self.suspects.iter().filter(|suspect| suspect.cause != Cause::Undeclared);
        declared.any(|suspect| suspect.changes.iter().any(|change| !change.maybe_default))
    }

    /// Returns the path of every suspect.
    pub fn suspect_paths(&self) -> impl Iterator<Item = &Path> {
        self.suspects.iter().map(|suspect| &suspect.path)
    }
}

/// Compares a manifest with its live object. The manifest must have been through [`super::conform()`].
pub fn compare(manifest: &Value, live: &Value, kind: &KindSchema, options: &CompareOptions) -> Comparison {
    let all_owners = owners::read(live, kind, options);
    let owners = Owners::new(&all_owners);

    // Some differences cannot or should not be corrected. There, a copy of the manifest takes the live value.
    let mut adjusted = irreversible::with_grown_size(manifest, live, &owners);
    let mut traces = WriteBackFields::default();
    if kind.is_custom {
        let copy = adjusted.insert(manifest.clone());
        traces = write_back::accept_rewrites(copy, live, &kind.root, &owners, options);
    }
    let manifest = adjusted.as_ref().unwrap_or(manifest);

    let mut operational = quirks::operational_fields_of_kind(live);
    if options.relation == ObjectRelation::Adopting && quirks::is_secret(live) {
        // An adoption removes no key from a Secret.
        operational.push(Path::from_fields(&["data"]));
    }
    let last_applied = match options.relation {
        ObjectRelation::Unmanaged => owners::last_applied_fields(live, kind),
        _ => None,
    };
    let root = Place {
        schema: &kind.root,
        owners,
        ignored: Patterns::new(&options.ignore.paths),
        never_removed: Patterns::new(quirks::NEVER_REMOVED.iter()),
        operational: Patterns::new(quirks::OPERATIONAL.iter().chain(&operational)),
        container: Container::Struct,
    };
    let mut walk = Walk {
        options,
        comparer: ValueComparer::new(live, kind),
        last_applied: last_applied.as_ref(),
        path: Path::default(),
        suspects: Vec::new(),
        needs_patch: false,
    };
    let merged = walk.visit_declared(manifest, Some(live), &root);

    let body = merged.body.unwrap_or_default();
    Comparison {
        drops_headless: irreversible::drops_headless(&walk.suspects, &body, live),
        write_back: traces,
        suspects: walk.suspects,
        apply_body: body,
        target: merged.target.unwrap_or_default(),
        needs_patch: walk.needs_patch,
    }
}
