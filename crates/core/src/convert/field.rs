//! Reads the fields of an object, with errors that name them, and builds those of a config.

use serde_json::Value;

use super::failure::Failure;

/// A value with its path. A field that is absent is null.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub value: &'a Value,
    pub path: String,
}

impl<'a> Field<'a> {
    pub fn spec_of(object: &'a Value) -> Self {
        Self { value: &object["spec"], path: "spec".to_owned() }
    }

    /// Goes down a path of names with dots between them.
    pub fn at(&self, path: &str) -> Self {
        let value = path.split('.').fold(self.value, |value, name| &value[name]);
        Self { value, path: format!("{}.{path}", self.path) }
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn refuse(&self, why: impl Into<String>) -> Failure {
        Failure::new(&self.path, why)
    }

    /// As in Go, an empty string counts as none.
    pub fn text(&self) -> Result<Option<&'a str>, Failure> {
        match self.value {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
            _ => Err(self.refuse("expected a string")),
        }
    }

    pub fn required(&self) -> Result<&'a str, Failure> {
        self.text()?.ok_or_else(|| self.refuse("it is missing"))
    }

    /// Returns one of these words. The first is the default.
    pub fn one_of(&self, words: &[&'static str]) -> Result<&'static str, Failure> {
        let text = self.text()?;
        let word = words.iter().find(|word| text.is_none_or(|text| text == **word));
        word.copied().ok_or_else(|| self.refuse(format!("expected {}", words.join(" or "))))
    }

    pub fn flag(&self) -> Result<bool, Failure> {
        if self.is_set() {
            self.value.as_bool().ok_or_else(|| self.refuse("expected true or false"))
        } else {
            Ok(false)
        }
    }

    pub fn number(&self) -> Result<Option<i64>, Failure> {
        let number = || self.value.as_i64().ok_or_else(|| self.refuse("expected a whole number"));
        self.is_set().then(number).transpose()
    }

    pub fn items(&self) -> Result<Vec<Self>, Failure> {
        let item = |(index, value)| Self { value, path: format!("{}[{index}]", self.path) };
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) => Ok(items.iter().enumerate().map(item).collect()),
            _ => Err(self.refuse("expected a list")),
        }
    }

    pub fn each<T>(&self, convert: impl FnMut(&Self) -> Result<T, Failure>) -> Result<Vec<T>, Failure> {
        self.items()?.iter().map(convert).collect()
    }

    /// Returns a map of strings, with each passed through `convert`. An entry that is null is left out, as the API server
    /// leaves it out.
    pub fn text_map(&self, convert: impl Fn(&Self) -> Result<String, Failure>) -> Result<Value, Failure> {
        if self.is_set() && !self.value.is_object() {
            return Err(self.refuse("expected a map"));
        }
        let entries = self.value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        entries.map(|(key, value)| Ok((key, convert(&Self { value, path: format!("{}.{key}", self.path) })?))).collect()
    }

    pub fn texts(&self) -> Result<Value, Failure> {
        self.text_map(|entry| Ok(entry.text()?.unwrap_or_default().to_owned()))
    }
}

/// Removes the fields of a map that are null, false or empty.
pub(super) fn compact(mut map: Value) -> Value {
    if let Some(fields) = map.as_object_mut() {
        fields.retain(|_, value| !is_blank(value) && !value.as_object().is_some_and(|map| map.is_empty()));
    }
    map
}

pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// Adds the fields of `more` that are not blank.
pub(super) fn extend(map: &mut Value, more: Value) {
    if let (Some(map), Value::Object(more)) = (map.as_object_mut(), compact(more)) {
        map.extend(more);
    }
}

/// Gives a chart its inline values, after those that `helm.valuesFrom` has so far.
pub(super) fn set_values(helm: &mut Value, values: &Field) -> Result<(), Failure> {
    if values.is_set() && !values.value.is_object() {
        return Err(values.refuse("expected a map"));
    }
    // A null removes one of the chart's defaults. In an applied manifest it would only remove that field of the config.
    if has_null(values.value) && values.is_set() {
        let mut from = helm["valuesFrom"].as_array().cloned().unwrap_or_default();
        from.push(serde_json::json!({"text": values.value.to_string()}));
        helm["valuesFrom"] = from.into();
    } else {
        extend(helm, serde_json::json!({"values": values.value}));
    }
    Ok(())
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(has_null),
        Value::Array(items) => items.iter().any(has_null),
        _ => value.is_null(),
    }
}
