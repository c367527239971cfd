//! One comparison of a manifest with a live object, and its result.

use serde_json::Value;

use super::{
    ignore::Patterns,
    lasting,
    options::{Options, Stance},
    owners::{self, Owners},
    path::Path,
    quirks,
    schema::KindSchema,
    suspect::{Cause, Confidence, Suspect},
    values::Comparer,
    walk::{Place, Walk},
    written_back::{self, Traces},
};

#[derive(Debug)]
pub struct Comparison {
    pub(super) suspects: Vec<Suspect>,
    /// What to apply: the manifest, with the live value wherever that is ignored or only spelled differently.
    pub body: Value,
    /// The live object as it should become.
    pub target: Value,
    /// Applying `body` would not be enough to get to `target`.
    pub needs_patch: bool,
    pub traces: Traces,
    /// `target` is a Service with an address, and the live one is headless. No write gets there, and none is refused.
    pub drops_headless: bool,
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
    let operational = quirks::operational_in(live);
    let (mut adjusted, mut traces) = (lasting::grown(manifest, live, Owners::new(&owners)), Traces::default());
    if kind.verbatim {
        let manifest = adjusted.insert(manifest.clone());
        traces = written_back::follow(manifest, live, &kind.root, &Owners::new(&owners), options);
    }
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
        operational: Patterns::new(quirks::OPERATIONAL.iter().chain(&secret_keys).chain(&operational)),
        in_map: false,
    };
    let merged = walk.declared(adjusted.as_ref().unwrap_or(manifest), Some(live), &root);
    let body = merged.body.unwrap_or_default();
    Comparison {
        drops_headless: lasting::drops_headless(&walk.suspects, &body, live),
        traces,
        suspects: walk.suspects,
        body,
        target: merged.target.unwrap_or_default(),
        needs_patch: walk.needs_patch,
    }
}
