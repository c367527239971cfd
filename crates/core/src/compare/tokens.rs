//! Lists of fields in a form that is short enough for the inventory. Each field is a *token* of eight hex digits, and a
//! list is its tokens with nothing between them. Clusters store these lists, so the method must never change.

use serde_json::Value;

use super::path::Path;
use crate::model::hash::digest;

const TOKEN_LENGTH: usize = 8;

/// Returns the token for a path. It reveals no value: of the keys of list items, only `name` goes into it.
pub(super) fn of_path(path: &Path) -> String {
    token(&[&path.without_values().to_string()])
}

/// Returns the token for one value at one path.
pub(super) fn of_value(path: &Path, value: &Value) -> String {
    token(&[&path.to_string(), &value.to_string()])
}

fn token(parts: &[&str]) -> String {
    digest(parts).chars().take(TOKEN_LENGTH).collect()
}

pub(super) fn split(list: &str) -> impl Iterator<Item = &str> {
    (0..list.len()).step_by(TOKEN_LENGTH).filter_map(|start| list.get(start..start + TOKEN_LENGTH))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Never change these to suit the code.
    #[test]
    fn stored_tokens_keep_their_meaning() {
        let path: Path = ".spec.ports[port=53].name".parse().unwrap();
        assert_eq!([of_path(&path), of_value(&path, &"dns".into())], ["90822b8c", "1632cb91"]);
    }
}
