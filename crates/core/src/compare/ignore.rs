//! The `ignore` rules that hold for one object, and their path patterns followed down a value.

use serde_json::Value;

use super::path::{Path, Segment};

#[derive(Clone, Debug, Default, Hash)]
pub struct Ignore {
    pub paths: Vec<Path>,
    pub managers: Vec<String>,
}

/// What is left of each pattern at one place in an object.
#[derive(Clone, Default)]
pub(super) struct Patterns<'a>(Vec<&'a [Segment]>);

impl<'a> Patterns<'a> {
    pub fn new(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        Self(paths.into_iter().map(|path| path.0.as_slice()).collect())
    }

    /// Matches here and everywhere below.
    pub fn everything() -> Self {
        Self(vec![&[]])
    }

    /// A pattern matches this place or one above it.
    pub fn matches(&self) -> bool {
        self.0.iter().any(|rest| rest.is_empty())
    }

    /// No pattern matches here or anywhere below.
    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    pub fn field(&self, name: &str) -> Self {
        self.step(|next| matches!(next, Segment::Any) || matches!(next, Segment::Field(field) if field == name))
    }

    pub fn item(&self, index: usize, item: &Value) -> Self {
        self.step(|next| next.picks(index, item))
    }

    fn step(&self, follows: impl Fn(&Segment) -> bool) -> Self {
        let advance = |rest: &&'a [Segment]| match rest.split_first() {
            None => Some(*rest),
            Some((next, after)) => follows(next).then_some(after),
        };
        Self(self.0.iter().filter_map(advance).collect())
    }

    /// `desired`, with the live value at every place that a pattern matches. For the inside of an atomic value.
    pub fn graft(&self, desired: Option<&Value>, live: Option<&Value>) -> Option<Value> {
        if self.matches() {
            return live.cloned();
        }
        match (desired, live) {
            _ if self.is_spent() => desired.cloned(),
            (None | Some(Value::Object(_)), Some(Value::Object(live))) => {
                let declared = desired.and_then(Value::as_object);
                let names = declared.into_iter().flatten().chain(live).map(|(name, _)| name);
                let graft = |name: &String| {
                    Some((name.clone(), self.field(name).graft(declared.and_then(|d| d.get(name)), live.get(name))?))
                };
                let fields: serde_json::Map<_, _> = names.filter_map(graft).collect();
                (declared.is_some() || !fields.is_empty()).then(|| fields.into())
            }
            (Some(Value::Array(desired)), Some(Value::Array(live))) => {
                let graft = |index: usize| {
                    let (desired, live) = (desired.get(index), live.get(index));
                    let patterns = self.item(index, live.or(desired)?);
                    if desired.is_some() || patterns.matches() { patterns.graft(desired, live) } else { None }
                };
                Some((0..desired.len().max(live.len())).filter_map(graft).collect())
            }
            _ => desired.cloned(),
        }
    }
}
