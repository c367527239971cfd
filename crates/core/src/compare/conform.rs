//! Fits a manifest to its schema, so that server-side apply takes what `kubectl apply` would have taken.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{
    path::{Path, Segment},
    quantity::Quantity,
    quirks,
    schema::{KindSchema, Layout, Scalar, Schema, Shape},
};

/// Drops nulls that mean "unset", placeholders, line breaks in base64 and list entries that a later one overrides.
pub fn conform(manifest: &mut Value, kind: &KindSchema) {
    visit(manifest, "", &kind.root, kind.verbatim);
}

fn visit(value: &mut Value, name: &str, schema: &Schema, verbatim: bool) {
    if schema.is_free_form() {
        return;
    }
    let layout = schema.layout(value);
    match value {
        Value::String(text) if schema.scalar() == Some(Scalar::Bytes) => text.retain(|c| c != '\n' && c != '\r'),
        Value::Object(fields) => {
            fields.retain(|child_name, child| {
                let child_schema = schema.field(child_name);
                visit(child, child_name, child_schema, verbatim);
                let null_is_stored = child_schema.nullable || (verbatim && keeps_unknown(schema, child_name));
                let placeholder = layout == Layout::Struct && quirks::is_placeholder(name, child_name, child);
                !placeholder && (null_is_stored || !child.is_null())
            });
            if !verbatim
                && quirks::has_account_alias(schema)
                && let Some(alias) = fields.remove(quirks::ACCOUNT_ALIAS)
                && fields.get(quirks::ACCOUNT).is_none_or(|account| account == "")
            {
                fields.insert(quirks::ACCOUNT.to_owned(), alias);
            }
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|item| visit(item, "", schema.item(), verbatim));
            if layout != Layout::Leaf {
                items.iter_mut().filter(|_| !verbatim).for_each(|item| schema.drop_empty_keys(item));
                drop_overridden(items, schema, quirks::last_duplicate_wins(name));
            }
        }
        _ => {}
    }
}

fn keeps_unknown(schema: &Schema, name: &str) -> bool {
    schema.named_field(name).is_none()
        && matches!(&*schema.shape, Shape::Object { rest: Some(rest), .. } if rest.is_free_form())
}

/// Other duplicates stay, for the server to refuse.
fn drop_overridden(items: &mut Vec<Value>, schema: &Schema, last_wins: bool) {
    let mut later = std::collections::HashMap::new();
    let mut kept: Vec<Value> = Vec::with_capacity(items.len());
    for item in items.drain(..).rev() {
        let twin = *later.entry(schema.identify(&item)).or_insert(kept.len());
        if kept.get(twin).is_none_or(|twin| !last_wins && *twin != item) {
            kept.push(item);
        }
    }
    items.extend(kept.into_iter().rev());
}

/// The first place where the manifest breaks its schema, in words that quote no value.
///
/// The server stays the judge. This only explains a refusal whose own text can't be shown.
pub fn first_violation(manifest: &Value, kind: &KindSchema) -> Option<String> {
    let (mut reversed, problem) = violation(manifest, &kind.root)?;
    reversed.reverse();
    Some(format!("{}: {problem}", Path(reversed)))
}

fn violation(value: &Value, schema: &Schema) -> Option<(Vec<Segment>, &'static str)> {
    let here = |fits: bool, problem| (!fits).then(|| (Vec::new(), problem));
    let below = |segment, found: Option<(Vec<Segment>, _)>| {
        found.map(|(mut path, problem)| {
            path.push(segment);
            (path, problem)
        })
    };
    match (&*schema.shape, value) {
        (Shape::Any, _) | (_, Value::Null) => None,
        (Shape::Object { rest, .. }, Value::Object(fields)) => fields.iter().find_map(|(name, child)| {
            let known = here(rest.is_some() || schema.named_field(name).is_some(), "unknown field");
            below(Segment::field(name), known.or_else(|| violation(child, schema.field(name))))
        }),
        (Shape::Object { .. }, _) => here(false, "expected a map"),
        (Shape::List { item, .. }, Value::Array(items)) => {
            items.iter().enumerate().find_map(|(index, child)| below(Segment::Index(index), violation(child, item)))
        }
        (Shape::List { .. }, _) => here(false, "expected a list"),
        (Shape::Scalar(scalar), _) => match scalar {
            Scalar::String => here(value.is_string(), "expected a string"),
            Scalar::Bytes => {
                here(value.as_str().is_some_and(|text| BASE64_STANDARD.decode(text).is_ok()), "expected base64")
            }
            Scalar::Integer => here(value.as_f64().is_some_and(|number| number.fract() == 0.0), "expected an integer"),
            Scalar::Number => here(value.is_number(), "expected a number"),
            Scalar::Boolean => here(value.is_boolean(), "expected true or false"),
            Scalar::IntOrString => here(value.is_string() || value.is_number(), "expected an integer or a string"),
            Scalar::Quantity => here(Quantity::of(value).is_some(), "expected a quantity, such as 500m or 1Gi"),
        },
    }
}
