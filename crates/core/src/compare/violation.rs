//! Finds where a manifest breaks its schema, without quoting any of its values.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{
    path::{Path, Segment},
    quantity::Quantity,
    schema::{KindSchema, Scalar, Schema, Shape},
};

/// Describes the first place where the manifest breaks its schema, in words that quote no value.
///
/// The server still decides what is valid. This only explains a refusal whose own text cannot be shown.
pub fn first_violation(manifest: &Value, kind: &KindSchema) -> Option<String> {
    let Violation { mut reversed_path, problem } = validate(manifest, &kind.root).err()?;
    reversed_path.reverse();
    Some(format!("{}: {problem}", Path(reversed_path)))
}

struct Violation {
    /// The path is built on the way back up, so a valid manifest costs no allocation.
    reversed_path: Vec<Segment>,
    problem: &'static str,
}

impl Violation {
    fn new(problem: &'static str) -> Self {
        Self { reversed_path: Vec::new(), problem }
    }

    fn under(mut self, segment: Segment) -> Self {
        self.reversed_path.push(segment);
        self
    }
}

fn validate(value: &Value, schema: &Schema) -> Result<(), Violation> {
    match (&*schema.shape, value) {
        (Shape::Any, _) | (_, Value::Null) => Ok(()),
        (Shape::Object { additional, .. }, Value::Object(fields)) => {
            for (name, child) in fields {
                if additional.is_none() && schema.named_field(name).is_none() {
                    return Err(Violation::new("unknown field").under(Segment::field(name)));
                }
                validate(child, schema.field(name)).map_err(|violation| violation.under(Segment::field(name)))?;
            }
            Ok(())
        }
        (Shape::Object { .. }, _) => Err(Violation::new("expected a map")),
        (Shape::List { item, .. }, Value::Array(items)) => {
            for (index, child) in items.iter().enumerate() {
                validate(child, item).map_err(|violation| violation.under(Segment::Index(index)))?;
            }
            Ok(())
        }
        (Shape::List { .. }, _) => Err(Violation::new("expected a list")),
        (Shape::Scalar(scalar), _) => validate_scalar(value, *scalar),
    }
}

fn validate_scalar(value: &Value, scalar: Scalar) -> Result<(), Violation> {
    let (is_valid, problem) = match scalar {
        Scalar::String => (value.is_string(), "expected a string"),
        Scalar::Bytes => (value.as_str().is_some_and(|text| BASE64_STANDARD.decode(text).is_ok()), "expected base64"),
        Scalar::Integer => (value.as_f64().is_some_and(|number| number.fract() == 0.0), "expected an integer"),
        Scalar::Number => (value.is_number(), "expected a number"),
        Scalar::Boolean => (value.is_boolean(), "expected true or false"),
        Scalar::IntOrString => (value.is_string() || value.is_number(), "expected an integer or a string"),
        Scalar::Quantity => (Quantity::from_value(value).is_some(), "expected a quantity, such as 500m or 1Gi"),
    };
    if is_valid { Ok(()) } else { Err(Violation::new(problem)) }
}
