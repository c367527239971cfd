//! Follows many paths into the same values. [`Path::find`] searches each list on its way, which is quadratic for a
//! path to every item. A [`PathFinder`] indexes a long list once.

use std::{collections::HashMap, marker::PhantomData};

use serde_json::Value;

use super::path::{Path, Segment, value_text};

/// A list up to this length is searched, which is cheaper than indexing it.
const MAX_SEARCHED_ITEMS: usize = 16;

/// Identifies one index of one list.
#[derive(PartialEq, Eq, Hash)]
struct IndexId {
    list_address: usize,
    /// The names of the fields that the list is indexed by. A set has none.
    key_names: Vec<String>,
}

#[derive(Default)]
pub(super) struct PathFinder<'a> {
    indexes: HashMap<IndexId, HashMap<Segment, usize>>,
    /// Borrows the lists, so that their addresses stay valid.
    lists: PhantomData<&'a mut &'a Value>,
}

impl<'a> PathFinder<'a> {
    /// Returns the same as [`Path::find`].
    pub fn find(&mut self, path: &Path, root: &'a Value) -> Option<&'a Value> {
        path.0.iter().try_fold(root, |value, segment| self.find_child(segment, value))
    }

    /// Returns the same as [`Segment::find`].
    pub fn find_child(&mut self, segment: &Segment, parent: &'a Value) -> Option<&'a Value> {
        let items = match parent {
            Value::Array(items) if items.len() > MAX_SEARCHED_ITEMS => items,
            _ => return segment.find(parent),
        };
        let key_names = match segment {
            Segment::Key(keys) if !keys.is_empty() => keys.iter().map(|(name, _)| name.clone()).collect(),
            Segment::SetMember(_) => Vec::new(),
            Segment::Index(position) => return items.get(*position),
            _ => return segment.find(parent),
        };
        let id = IndexId { list_address: items.as_ptr().addr(), key_names };
        let index = self.indexes.entry(id).or_insert_with_key(|id| {
            items.iter().enumerate().map(|(position, item)| (segment_of(item, &id.key_names), position)).collect()
        });
        items.get(*index.get(segment)?)
    }
}

fn segment_of(item: &Value, key_names: &[String]) -> Segment {
    if key_names.is_empty() {
        return Segment::SetMember(value_text(item).into_owned());
    }
    let key = |name: &String| (name.clone(), item.get(name).map(value_text).unwrap_or_default().into_owned());
    Segment::Key(key_names.iter().map(key).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_index_finds_what_a_search_finds() {
        let ports: Value = (0..40).map(|number| json!({"port": number % 30, "name": number})).collect();
        let root = json!({"ports": ports, "zones": Vec::from_iter(0..40)});
        let mut finder = PathFinder::default();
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
            assert_eq!(path.find(&root).is_some(), exists, "{path}");
            assert_eq!(finder.find(&path, &root), path.find(&root), "{path}");
        }
    }
}
