//! What a live object has beyond its manifest, and where that came from.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    finder::Finder,
    ignore::{Ignore, Patterns},
    options::{Options, Stance},
    owners::{self, Owners},
    path::{Path, Segment},
    people::ADOPTED_PREFIX,
    quirks,
    report::Secrecy,
    schema::{KindSchema, Layout, Schema},
    values::Comparer,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Default,
    /// Admission added it, or the server allocated or generated it. The server's records do not tell these apart.
    Admission,
    /// A default or the work of admission: there was no probe to tell which.
    Server,
    Manager,
}

#[derive(Debug, Serialize)]
pub struct Addition {
    pub path: String,
    pub value: String,
    pub origin: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
}

/// `probe` is the reply to a dry-run *create* of the manifest. The server credits a create with the defaults but not
/// with what admission adds afterwards, which is how the two are told apart.
pub fn additions(
    manifest: &Value,
    live: &Value,
    probe: Option<&Value>,
    kind: &KindSchema,
    secrecy: Secrecy,
) -> Vec<Addition> {
    let ignore = Ignore::default();
    let options = Options::new(Stance::Partial, "", &ignore);
    let live_owners = owners::read(live, kind, &options);
    let probe_owners = probe.map(|probe| owners::read(probe, kind, &options)).unwrap_or_default();
    let mut found = Vec::new();
    let comparer = Comparer { kind: live["kind"].as_str().unwrap_or_default(), verbatim: false };
    let mut search = Search { comparer, path: Path::default(), found: &mut found };
    search.visit(Some(manifest), live, &kind.root, &Patterns::new(quirks::NEVER_REMOVED.iter()));

    let mut finder = Finder::default();
    let classify = |Found { path, owned_at, value }: Found| {
        let owners_at = |owners| Owners::new(owners).at(&owned_at);
        let probed = probe.and_then(|probe| finder.find(&path, probe));
        let is_default = probed == Some(&value) && owners_at(&probe_owners).within().next().is_some();
        let manager = owners_at(&live_owners).latest_other().map(|owner| owner.name.trim_start_matches(ADOPTED_PREFIX));
        // A plain create or update is credited with the defaults too.
        let manager = manager.filter(|_| !is_default);
        let origin = match manager {
            Some(_) => Source::Manager,
            None if is_default => Source::Default,
            None if probe.is_some() => Source::Admission,
            None => Source::Server,
        };
        Addition {
            path: secrecy.path(&path),
            value: secrecy.value(&value),
            origin,
            manager: manager.map(str::to_owned),
        }
    };
    found.into_iter().map(classify).collect()
}

struct Found {
    path: Path,
    /// The atomic value that it is part of, or the same as `path`.
    owned_at: Path,
    value: Value,
}

struct Search<'a> {
    comparer: Comparer<'a>,
    path: Path,
    found: &'a mut Vec<Found>,
}

impl Search<'_> {
    fn visit(&mut self, declared: Option<&Value>, live: &Value, schema: &Schema, skipped: &Patterns) {
        match (schema.layout(live), live) {
            _ if skipped.matches() => {}
            (Layout::Struct | Layout::Map, Value::Object(fields)) if declared.is_some() || !fields.is_empty() => {
                let aliased = quirks::has_account_alias(schema);
                for (name, value) in fields.iter().filter(|(name, _)| !aliased || *name != quirks::ACCOUNT_ALIAS) {
                    self.path.0.push(Segment::field(name));
                    self.visit(declared.and_then(|d| d.get(name)), value, schema.field(name), &skipped.field(name));
                    self.path.0.pop();
                }
            }
            (Layout::Keyed | Layout::Set, Value::Array(items)) => {
                let declared = declared.and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
                let twins: HashMap<_, _> = declared.iter().rev().map(|twin| (schema.identify(twin), twin)).collect();
                for item in items {
                    let key = schema.identify(item);
                    let twin = twins.get(&key).copied();
                    self.path.0.push(key);
                    match twin {
                        Some(_) => self.visit(twin, item, schema.item(), &Patterns::default()),
                        None => self.whole(None, item, schema.item()),
                    }
                    self.path.0.pop();
                }
            }
            _ => self.whole(declared, live, schema),
        }
    }

    fn whole(&mut self, declared: Option<&Value>, live: &Value, schema: &Schema) {
        for change in self.comparer.changes(declared, Some(live), schema, &mut self.path, false) {
            let value = change.live.filter(|value| !value.is_null());
            self.found.extend(value.map(|value| Found { path: change.path, owned_at: self.path.clone(), value }));
        }
    }
}
