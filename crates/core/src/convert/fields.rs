//! What becomes of each field of a kind. The docs' tables are made from the same rows.

use serde_json::Value;

use super::{failure::Failure, field::is_blank};

/// Each case has a sentence for the docs. That of a refusal is also its message.
#[derive(Clone, Copy)]
pub enum Treatment {
    Honoured(&'static str),
    NoEffect(&'static str),
    Refused(&'static str),
}

/// A row has one path such as `helm.parameters[].name`, or several with spaces between them. The last part of a path may
/// be a choice such as `{name,value}`. A field with no rows below it may have any content.
pub struct Table {
    pub title: &'static str,
    pub rows: &'static [(&'static str, Treatment)],
}

impl Table {
    /// Fails if the value has a field that is refused, or that has no row. `place` is the path of the value.
    pub fn check(&self, value: &Value, place: &str) -> Result<(), Failure> {
        let mut rows = Vec::new();
        for (paths, treatment) in self.rows {
            for path in paths.split_whitespace() {
                let (start, choices) = path.strip_suffix('}').and_then(|it| it.split_once('{')).unwrap_or((path, ""));
                rows.extend(choices.split(',').map(|end| (format!("{start}{end}"), *treatment)));
            }
        }
        self.check_below(&rows, "", value, place)
    }

    /// `prefix` is empty or ends in a dot.
    fn check_below(
        &self,
        rows: &[(String, Treatment)],
        prefix: &str,
        value: &Value,
        place: &str,
    ) -> Result<(), Failure> {
        if !value.is_null() && !value.is_object() {
            return Err(Failure::new(place, "expected a map"));
        }
        for (name, value) in value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let (path, place) = (format!("{prefix}{name}"), format!("{place}.{name}"));
            let (of_fields, of_items) = (format!("{path}."), format!("{path}[]."));
            let has_rows = |prefix: &str| rows.iter().any(|(row, _)| row.starts_with(prefix));
            let is_name = !name.contains(['.', '[']);
            match rows.iter().find(|(row, _)| is_name && *row == path) {
                Some((_, Treatment::Refused(why))) if !is_blank(value) => return Err(Failure::new(place, *why)),
                _ if is_name && has_rows(&of_fields) => self.check_below(rows, &of_fields, value, &place)?,
                _ if is_name && has_rows(&of_items) => {
                    let items = value.as_array().ok_or_else(|| Failure::new(&place, "expected a list"))?;
                    for (index, item) in items.iter().enumerate() {
                        self.check_below(rows, &of_items, item, &format!("{place}[{index}]"))?;
                    }
                }
                Some(_) => {}
                None => return Err(Failure::new(place, format!("it is no known field of the {}", self.title))),
            }
        }
        Ok(())
    }
}
