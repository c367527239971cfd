//! Converts between JSON and CEL's values.

use std::collections::HashMap;

use cel::common::{
    types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString, CelUInt},
    value::Val,
};
use serde_json::Value;

/// The `cel` crate's own conversion is not used, because it makes positive integers `uint`. An expression such as
/// `self.spec.replicas - 1` would then be an error.
pub(super) fn to_cel_value(value: &Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(int), _) => Box::new(CelInt::from(int)),
            (None, Some(uint)) => Box::new(CelUInt::from(uint)),
            (None, None) => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.clone())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(to_cel_value).collect::<Vec<_>>())),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| (CelMapKey::String(key.clone().into()), to_cel_value(value)));
            Box::new(CelMap::from(fields.collect::<HashMap<_, _>>()))
        }
    }
}

pub(super) fn to_json(value: &(dyn Val + '_)) -> Result<Value, String> {
    let unfit = || format!("a manifest cannot hold this {}", value.get_type().name());
    if let Some(text) = text(value) {
        Ok(text.into())
    } else if let Some(flag) = value.downcast_ref::<CelBool>() {
        Ok((*flag.inner()).into())
    } else if let Some(number) = value.downcast_ref::<CelInt>() {
        Ok((*number.inner()).into())
    } else if let Some(number) = value.downcast_ref::<CelUInt>() {
        Ok((*number.inner()).into())
    } else if let Some(number) = value.downcast_ref::<CelDouble>() {
        serde_json::Number::from_f64(*number.inner()).map(Value::from).ok_or_else(unfit)
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| to_json(item.as_ref())).collect()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        let mut fields = Vec::new();
        for (key, item) in map.inner() {
            fields.push((text(key.inner()).ok_or_else(unfit)?, to_json(item.as_ref())?));
        }
        fields.sort_unstable_by_key(|(key, _)| *key);
        Ok(fields.into_iter().collect())
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().map_or(Ok(Value::Null), to_json)
    } else {
        value.downcast_ref::<CelNull>().map(|_| Value::Null).ok_or_else(unfit)
    }
}

pub(super) fn text<'a>(value: &'a (dyn Val + '_)) -> Option<&'a str> {
    value.downcast_ref::<CelString>().map(CelString::inner)
}
