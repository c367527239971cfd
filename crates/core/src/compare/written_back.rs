//! A custom resource's manifest as its controller has written it back.
//!
//! The server stores a custom resource as it is sent. A Go controller that updates one passes it through its own
//! structs, which respell amounts, leave out empty values and add others. To correct that would be a fight with no end.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use super::{
    options::Options,
    owners::{Class, Owners},
    path::{Path, Segment},
    schema::{Layout, Schema},
    spelling::is_respelled,
    tokens,
    values::is_empty,
};

/// How often an empty value is put back before it is taken to be its controller that leaves it out.
const CORRECTIONS: usize = 2;

/// What there is to remember of it, as tokens.
#[derive(Clone, Debug, Default)]
pub struct Traces {
    /// The empty values that the manifest declares, and those of them that the object lacks.
    declared: BTreeSet<String>,
    left_out: BTreeSet<String>,
    /// The declared fields that a controller has come to own by respelling them.
    lent: BTreeSet<String>,
}

impl Traces {
    /// [`Options::lent`] from now on, until an apply makes those fields the config's again.
    pub fn lent(&self, before: &str) -> String {
        let all: BTreeSet<_> = tokens::split(before).chain(self.lent.iter().map(String::as_str)).collect();
        all.into_iter().collect()
    }

    /// [`Options::restored`] after a write. A field that is no longer declared empty is forgotten.
    pub fn restored(&self, before: &str, is_correction: bool) -> String {
        let before = count(before);
        let times = |token: &String| {
            let added = usize::from(is_correction && self.left_out.contains(token));
            token.repeat((before.get(&**token).unwrap_or(&0) + added).min(CORRECTIONS))
        };
        self.declared.iter().map(times).collect()
    }
}

/// How often the list has each token.
fn count(list: &str) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    tokens::split(list).for_each(|token| *counts.entry(token).or_default() += 1);
    counts
}

/// Rewrites `manifest` wherever the live object differs only in those ways.
pub(super) fn follow(manifest: &mut Value, live: &Value, root: &Schema, owners: &Owners, options: &Options) -> Traces {
    let mut pass =
        Pass { options, restored: count(options.restored), path: Path::default(), traces: Traces::default() };
    pass.visit(manifest, live, root, owners, false);
    pass.traces
}

struct Pass<'a> {
    options: &'a Options<'a>,
    restored: HashMap<&'a str, usize>,
    path: Path,
    traces: Traces,
}

impl Pass<'_> {
    /// Inside an atomic value, `owners` are those of the whole.
    fn visit(&mut self, declared: &mut Value, live: &Value, schema: &Schema, owners: &Owners, in_atomic: bool) {
        let in_atomic = in_atomic || schema.layout(declared) == Layout::Leaf;
        let is_map = Schema { atomic: false, ..schema.clone() }.layout(declared) == Layout::Map;
        let by_controller = || owners.latest_other().is_some_and(|owner| !owner.is_person);
        let descend = |pass: &mut Self, segment: Segment, declared: &mut Value, live: &Value| {
            let (schema, below) =
                (schema.child(&segment), if in_atomic { owners.clone() } else { owners.child(&segment) });
            pass.path.0.push(segment);
            let is_theirs = !in_atomic && schema.layout(declared) == Layout::Leaf && !below.include(Class::Ours);
            let may_be_lent = is_theirs && declared != live;
            pass.visit(declared, live, schema, &below, in_atomic);
            // A token that leaves out the key of a list item would stand for the other items too.
            if may_be_lent && declared == live && pass.path.without_values() == pass.path {
                pass.traces.lent.insert(tokens::of_place(&pass.path));
            }
            pass.path.0.pop();
        };
        match (declared, live) {
            (Value::Object(fields), Value::Object(live)) => {
                let is_root = self.path.0.is_empty();
                for (name, value) in fields.iter_mut().filter(|(name, _)| !is_root || *name != "metadata") {
                    if let Some(live) = live.get(name) {
                        descend(self, Segment::field(name), value, live);
                    }
                }
                // Go keeps every entry of a map.
                if !is_map {
                    self.leave_out(fields, live);
                }
                // An edit may have dropped the very field.
                if in_atomic && !is_map && !self.options.edited && by_controller() {
                    for (name, value) in live.iter().filter(|(_, value)| is_empty(value)) {
                        fields.entry(name).or_insert_with(|| value.clone());
                    }
                }
            }
            (Value::Array(items), Value::Array(live)) if in_atomic => {
                for (index, (item, live)) in items.iter_mut().zip(live).enumerate() {
                    descend(self, Segment::Index(index), item, live);
                }
            }
            (Value::Array(items), Value::Array(live)) => {
                let twins: HashMap<_, _> = live.iter().map(|twin| (schema.identify(twin), twin)).collect();
                for item in items.iter_mut().filter(|item| item.is_object()) {
                    let key = schema.identify(item);
                    if let Some(live) = twins.get(&key) {
                        descend(self, key, item, live);
                    }
                }
            }
            (declared, live) if declared != live && by_controller() && is_respelled(declared, live) => {
                declared.clone_from(live);
            }
            _ => {}
        }
    }

    /// Go writes an empty list as null where it does not leave it out.
    fn leave_out(&mut self, fields: &mut Map<String, Value>, live: &Map<String, Value>) {
        fields.retain(|name, value| {
            if value.is_null() || !is_empty(value) {
                return true;
            }
            let token = tokens::of_place(&Path([&self.path.0[..], &[Segment::field(name)]].concat()));
            self.traces.declared.insert(token.clone());
            if live.get(name).is_some_and(|live| !live.is_null()) {
                return true;
            }
            let is_accepted = self.restored.get(&*token).is_some_and(|times| *times >= CORRECTIONS);
            self.traces.left_out.insert(token);
            if is_accepted {
                *value = Value::Null;
            }
            !is_accepted || live.contains_key(name)
        });
    }
}
