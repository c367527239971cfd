//! Keeps a chart's generated values as they are. A random password may well hold `$$` or `${`.

use serde_json::Value;

use crate::model::chart::ChartState;

/// A shorter value would be found in other text by chance.
const MIN_BYTES: usize = 4;

/// Returns the values that the chart has drawn or has kept from the cluster, as far as substitution could change them.
pub fn with_dollar_signs(chart: &ChartState) -> Vec<&str> {
    let values = chart.draws.iter().map(|kept| &kept.draw.value).chain(chart.overrides.iter().map(|it| &it.value));
    values.filter_map(Value::as_str).filter(|text| text.len() >= MIN_BYTES && text.contains('$')).collect()
}

/// Doubles each `$` that is part of one of these values.
pub fn escape(manifest: &mut Value, generated: &[&str]) {
    match manifest {
        Value::String(text) if text.contains('$') => {
            let mut is_generated = vec![false; text.len()];
            for (start, found) in generated.iter().flat_map(|value| text.match_indices(value)) {
                is_generated[start..start + found.len()].fill(true);
            }
            let count = |offset: usize, character| if character == '$' && is_generated[offset] { 2 } else { 1 };
            *text = text.char_indices().flat_map(|(offset, it)| std::iter::repeat_n(it, count(offset, it))).collect();
        }
        Value::Array(items) => items.iter_mut().for_each(|item| escape(item, generated)),
        Value::Object(fields) => fields.values_mut().for_each(|value| escape(value, generated)),
        _ => {}
    }
}
