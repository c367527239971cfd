//! Follows many paths into the same values. [`Path::find`] searches each list on its way; this indexes a long one once.

use std::{collections::HashMap, marker::PhantomData};

use serde_json::Value;

use super::path::{Path, Segment, text};

const SHORT: usize = 16;

/// A list by its address, and the names of the keys that it is searched by: none for a set.
type Search = (usize, Vec<String>);

#[derive(Default)]
pub struct Finder<'a> {
    positions: HashMap<Search, HashMap<Segment, usize>>,
    /// Keeps the addresses valid.
    lists: PhantomData<&'a mut &'a Value>,
}

impl<'a> Finder<'a> {
    pub fn find(&mut self, path: &Path, root: &'a Value) -> Option<&'a Value> {
        path.0.iter().try_fold(root, |value, segment| self.step(segment, value))
    }

    /// The same as [`Segment::find`].
    pub fn step(&mut self, segment: &Segment, parent: &'a Value) -> Option<&'a Value> {
        let Some(items) = parent.as_array().filter(|items| items.len() > SHORT) else { return segment.find(parent) };
        let names = match segment {
            Segment::Key(keys) if !keys.is_empty() => keys.iter().map(|(name, _)| name.clone()).collect(),
            Segment::ResolvedObject(_) => Vec::new(),
            Segment::Index(index) => return items.get(*index),
            _ => return segment.find(parent),
        };
        let positions = self.positions.entry((items.as_ptr().addr(), names)).or_insert_with_key(|(_, names)| {
            items.iter().enumerate().map(|(index, item)| (segment_of(item, names), index)).collect()
        });
        items.get(*positions.get(segment)?)
    }
}

fn segment_of(item: &Value, names: &[String]) -> Segment {
    let key = |name: &String| (name.clone(), item.get(name).map(text).unwrap_or_default().into_owned());
    if names.is_empty() {
        Segment::ResolvedObject(text(item).into_owned())
    } else {
        Segment::Key(names.iter().map(key).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_finds_what_a_search_finds() {
        let ports: Value = (0..40).map(|number| json!({"port": number % 30, "name": number})).collect();
        let (root, mut finder) = (json!({"ports": ports, "zones": Vec::from_iter(0..40)}), Finder::default());
        for (path, exists) in [
            (".ports[port=5].name", true),
            (".ports[port=30]", false),
            (".ports[name=5,port=5]", true),
            (r#".ports[port=25,protocol=""]"#, true),
            (".ports[39]", true),
            (".ports[*]", true),
            (".ports.name", false),
            (".zones[=7]", true),
            (".zones[=40]", false),
        ] {
            let path: Path = path.parse().unwrap();
            assert_eq!((finder.find(&path, &root), path.find(&root).is_some()), (path.find(&root), exists), "{path}");
        }
    }
}
