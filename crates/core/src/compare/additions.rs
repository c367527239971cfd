//! What a live object has beyond its manifest, and where that came from.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    finder::PathFinder,
    ignore::Patterns,
    managers::ADOPTED_PREFIX,
    owners::{self, Owners},
    path::{Path, Segment},
    quirks,
    redaction::Redaction,
    schema::{Container, KindSchema, Layout, Schema},
    values::ValueComparer,
};

/// Where an undeclared value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AdditionOrigin {
    /// The server filled in a default.
    Default,
    /// Admission added it, or the server allocated or generated it. The server's records do not tell these apart.
    Admission,
    /// It is a default or the work of admission. There was no dry run to tell which.
    Server,
    /// Another field manager set it.
    Manager,
}

/// A live value that the manifest does not declare, in a form that may be shown.
#[derive(Debug, Serialize)]
pub struct Addition {
    pub path: String,
    pub value: String,
    pub origin: AdditionOrigin,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
}

/// Returns what the live object has beyond its manifest.
///
/// `dry_run` is the reply to a dry-run *create* of the manifest. The server credits a create with the defaults but not
/// with what admission adds afterwards, which is how the two are told apart.
pub fn additions<'a>(
    manifest: &Value,
    live: &Value,
    dry_run: Option<&Value>,
    kind: &KindSchema,
    redaction: impl Into<Redaction<'a>>,
) -> Vec<Addition> {
    let redaction = redaction.into();
    let mut redactor = redaction.redactor();
    let comparer = ValueComparer { is_custom: false, ..ValueComparer::new(live, kind) };
    let mut search = AdditionSearch { comparer, path: Path::default(), found: Vec::new() };
    search.visit(Some(manifest), live, &kind.root, &Patterns::new(quirks::NEVER_REMOVED.iter()));

    let live_owners = owners::read_without_config(live, kind);
    let dry_run_owners = dry_run.map(|dry_run| owners::read_without_config(dry_run, kind)).unwrap_or_default();
    let mut finder = PathFinder::default();
    let mut additions = Vec::new();
    for AddedValue { path, owned_at, value } in search.found {
        let is_in_dry_run = dry_run.and_then(|dry_run| finder.find(&path, dry_run)) == Some(&value);
        let is_default = is_in_dry_run && !Owners::new(&dry_run_owners).at(&owned_at).is_empty();
        // A plain create or update is credited with the defaults too, so the owner of a default did not set it.
        let writer = if is_default { None } else { Owners::new(&live_owners).at(&owned_at).last_other_writer() };
        let origin = match writer {
            Some(_) => AdditionOrigin::Manager,
            None if is_default => AdditionOrigin::Default,
            None if dry_run.is_some() => AdditionOrigin::Admission,
            None => AdditionOrigin::Server,
        };
        let shown = redactor.show(&path, None, Some(&value));
        additions.push(Addition {
            path: shown.path,
            value: shown.live.unwrap_or_default(),
            origin,
            manager: writer.map(|owner| owner.name.trim_start_matches(ADOPTED_PREFIX).to_owned()),
        });
    }
    additions
}

struct AddedValue {
    path: Path,
    /// The path of the atomic value that it is part of, or else the same as `path`.
    owned_at: Path,
    value: Value,
}

struct AdditionSearch<'a> {
    comparer: ValueComparer<'a>,
    path: Path,
    found: Vec<AddedValue>,
}

impl AdditionSearch<'_> {
    fn visit(&mut self, declared: Option<&Value>, live: &Value, schema: &Schema, skipped: &Patterns) {
        if skipped.matches() {
            return;
        }
        match (schema.layout(live), live) {
            (Layout::Struct | Layout::Map, Value::Object(fields)) if declared.is_some() || !fields.is_empty() => {
                let has_account_alias = quirks::has_account_alias(schema);
                for (name, value) in fields {
                    if has_account_alias && name == quirks::SERVICE_ACCOUNT_ALIAS {
                        continue;
                    }
                    let declared_field = declared.and_then(|declared| declared.get(name));
                    self.path.0.push(Segment::field(name));
                    self.visit(declared_field, value, schema.field(name), &skipped.field(name));
                    self.path.0.pop();
                }
            }
            (Layout::KeyedList | Layout::Set, Value::Array(items)) => {
                let declared = declared.and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
                // Of declared items with the same key, the first one counts.
                let declared_by_key: HashMap<_, _> =
                    declared.iter().rev().map(|item| (schema.item_segment(item), item)).collect();
                for item in items {
                    let key = schema.item_segment(item);
                    let declared_item = declared_by_key.get(&key).copied();
                    self.path.0.push(key);
                    match declared_item {
                        Some(_) => self.visit(declared_item, item, schema.item(), &Patterns::default()),
                        None => self.visit_leaf(None, item, schema.item()),
                    }
                    self.path.0.pop();
                }
            }
            _ => self.visit_leaf(declared, live, schema),
        }
    }

    fn visit_leaf(&mut self, declared: Option<&Value>, live: &Value, schema: &Schema) {
        for change in self.comparer.changes(declared, Some(live), schema, &mut self.path, Container::Struct) {
            if let Some(value) = change.live
                && !value.is_null()
            {
                self.found.push(AddedValue { path: change.path, owned_at: self.path.clone(), value });
            }
        }
    }
}
