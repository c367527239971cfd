//! Label selectors, as conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::cel::{Condition, Expr, Parameter};

/// Returns when the labels that `get` gives match the selector. No selector matches all.
pub fn selects(selector: &Value, get: impl Fn(&str) -> Result<Parameter, String>) -> Result<Condition, String> {
    let selector = Option::<LabelSelector>::deserialize(selector).map_err(|_| "it is no label selector")?;
    let LabelSelector { match_labels, match_expressions } = selector.unwrap_or_default();
    let is_one_of = |label: Parameter, values: &[String]| {
        label.is_present.and(match label.value.into_text() {
            Expr::Constant(value) => values.iter().any(|it| value == *it).into(),
            value => Condition::When(format!("{value} in {}", Value::from(values))),
        })
    };
    let mut all = Condition::Always;
    for (name, value) in match_labels.unwrap_or_default() {
        all = all.and(is_one_of(get(&name)?, &[value]));
    }
    for requirement in match_expressions.unwrap_or_default() {
        let (label, values) = (get(&requirement.key)?, requirement.values.unwrap_or_default());
        all = all.and(match &*requirement.operator {
            "In" => is_one_of(label, &values),
            "NotIn" => is_one_of(label, &values).negated(),
            "Exists" => label.is_present,
            "DoesNotExist" => label.is_present.negated(),
            other => return Err(format!("`{other}` is no operator of a label selector")),
        });
    }
    Ok(all)
}
