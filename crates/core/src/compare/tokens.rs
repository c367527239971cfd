//! Lists of fields that are short enough for the inventory: eight hex digits for each field, with nothing between.
//! Clusters store these, so the method must stay.

use serde_json::Value;

use super::path::Path;
use crate::model::hash::digest;

const WIDTH: usize = 8;

/// Stands for a place, and says nothing of any value: of the keys of list items only names go into it.
pub(super) fn of_place(path: &Path) -> String {
    short(&[&path.without_values().to_string()])
}

/// Stands for one value at one place.
pub(super) fn of_value(path: &Path, value: &Value) -> String {
    short(&[&path.to_string(), &value.to_string()])
}

fn short(parts: &[&str]) -> String {
    digest(parts).chars().take(WIDTH).collect()
}

pub(super) fn split(list: &str) -> impl Iterator<Item = &str> {
    (0..list.len()).step_by(WIDTH).filter_map(|start| list.get(start..start + WIDTH))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Never change these to suit the code.
    #[test]
    fn stored_tokens_keep_their_meaning() {
        let path: Path = ".spec.ports[port=53].name".parse().unwrap();
        assert_eq!([of_place(&path), of_value(&path, &"dns".into())], ["90822b8c", "1632cb91"]);
    }
}
