//! `ignoreDifferences`, whose JSON pointers and jq expressions become paths.

use serde_json::{Value, json};

use crate::{
    compare::path::{Path, Segment},
    convert::{
        failure::Failure,
        field::{Field, compact},
    },
};

/// Returns `None` for an entry that ignores nothing.
pub(super) fn ignore_rule(entry: &Field) -> Result<Option<Value>, Failure> {
    let mut paths = entry.at("jsonPointers").each(json_pointer)?;
    paths.extend(entry.at("jqPathExpressions").each(|expression| {
        let path = jq_path(expression.required()?).filter(|path| !path.is_empty());
        let why = "only fields, [], [N] and select(.field == \"value\") are supported";
        path.map(|path| Path(path).to_string()).ok_or_else(|| expression.refuse(why))
    })?);
    let managers = entry.at("managedFieldsManagers").each(Field::required)?;
    if paths.is_empty() && managers.is_empty() {
        return Ok(None);
    }
    let mut target = compact(json!({"namespace": entry.at("namespace").text()?, "name": entry.at("name").text()?}));
    // With no group, an entry is for the core group.
    for (name, text) in
        [("group", entry.at("group").text()?.unwrap_or_default()), ("kind", entry.at("kind").required()?)]
    {
        if text.contains(['*', '?']) && text != "*" {
            return Err(entry.at(name).refuse("a glob other than * is not supported"));
        } else if text != "*" {
            target[name] = text.into();
        }
    }
    Ok(Some(compact(json!({"target": target, "paths": paths, "managers": managers}))))
}

pub(in crate::convert) fn json_pointer(pointer: &Field) -> Result<String, Failure> {
    let steps = pointer.required()?.strip_prefix('/').ok_or_else(|| pointer.refuse("a JSON pointer begins with /"))?;
    let segment = |step: &str| match step.parse() {
        Ok(index) => Segment::Index(index),
        Err(_) if step == "*" => Segment::Any,
        Err(_) => Segment::Field(step.replace("~1", "/").replace("~0", "~")),
    };
    Ok(Path(steps.split('/').map(segment).collect()).to_string())
}

fn jq_path(expression: &str) -> Option<Vec<Segment>> {
    let mut path = Vec::new();
    let mut rest = expression;
    loop {
        rest = rest.trim_start_matches(|it: char| it.is_whitespace() || it == '?' || it == '|');
        if rest.is_empty() {
            return Some(path);
        }
        if let Some(condition) = rest.strip_prefix("select(") {
            let (field, value) = condition.trim_start().strip_prefix('.')?.split_once("==")?;
            let (field, (value, after)) = (field.trim(), string(value.trim_start())?);
            if path.pop()? != Segment::Any || word_length(field) != field.len() {
                return None;
            }
            path.push(Segment::Key(vec![(field.to_owned(), value)]));
            rest = after.trim_start().strip_prefix(')')?;
        } else if let Some(inner) = rest.strip_prefix('[').or_else(|| rest.strip_prefix(".[")) {
            let (segment, after) = match string(inner) {
                Some((name, after)) => (Segment::Field(name), after.strip_prefix(']')?),
                None => match inner.split_once(']')? {
                    ("", after) => (Segment::Any, after),
                    (index, after) => (Segment::Index(index.parse().ok()?), after),
                },
            };
            path.push(segment);
            rest = after;
        } else {
            let step = rest.strip_prefix('.')?;
            let (word, after) = step.split_at(word_length(step));
            let (name, after) = if word.is_empty() { string(step)? } else { (word.to_owned(), after) };
            path.push(Segment::Field(name));
            rest = after;
        }
    }
}

fn word_length(text: &str) -> usize {
    text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(text.len())
}

/// Returns the string in quotes at the start of the text, and what follows it.
fn string(text: &str) -> Option<(String, &str)> {
    let (string, rest) = text.strip_prefix('"')?.split_once('"')?;
    (!string.contains('\\')).then(|| (string.to_owned(), rest))
}
