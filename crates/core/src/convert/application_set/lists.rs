//! An ApplicationSet that reads only lists has all its data at hand. Each of its Applications is converted by itself, which
//! takes more of Go's templates than a translation does. The set then lists what differs between the configs.

use std::{collections::BTreeSet, rc::Rc};

use serde_json::{Map, Value, json};

use super::{
    cel::{Condition, Expr, member},
    generators::{elements, is_blank, items, settings},
    matching::selects,
    parameters::Parameters,
    placeholders::Placeholders,
    template::Engine,
};

const ITEM: &str = "item";
const MAX_APPLICATIONS: usize = 1000;
/// Maps that differ in more of their keys are listed whole, since a set may have only so many expressions.
const MAX_MISSING: usize = 12;

/// Returns the parameters of each Application, if the generator is a list or a matrix of lists. What is wrong with a
/// generator is left for the translation to report.
pub fn applications(generator: &Value, engine: Engine, depth: usize) -> Option<Vec<Parameters>> {
    let mut all: Vec<_> = match settings(generator, "").ok()? {
        (_, settings) if depth > 0 && (!is_blank(&settings["template"]) || settings.to_string().contains("{{")) => {
            return None;
        }
        ("list", list) => {
            elements(list, engine).ok()?.into_iter().map(|it| Parameters::Data(Rc::new(Expr::Constant(it)))).collect()
        }
        ("matrix", matrix) if depth < 2 => {
            let [first, second] = items(&matrix["generators"]) else { return None };
            let (first, second) = (applications(first, engine, depth + 1)?, applications(second, engine, depth + 1)?);
            let pairs = first.iter().flat_map(|one| second.iter().map(|other| one.clone().before(other.clone())));
            pairs.take(MAX_APPLICATIONS + 1).collect()
        }
        _ => return None,
    };
    if all.len() > MAX_APPLICATIONS {
        return None;
    }
    let selected = all.iter().map(|it| selects(&generator["selector"], |name| engine.get(it, name)).ok());
    let mut selected = selected.collect::<Option<Vec<_>>>()?.into_iter();
    all.retain(|_| selected.next() == Some(Condition::Always));
    Some(all)
}

/// Returns a template, and the generator with which it gives these configs.
pub fn factor(configs: &[Value], held: &mut Placeholders) -> (Value, Value) {
    let mut items = vec![Map::new(); configs.len()];
    let template = common(&Vec::from_iter(configs), "", &mut items, held);
    (template, json!({"name": ITEM, "list": items}))
}

/// `values` has what each config holds at one place, which is in the field of this name.
fn common(values: &[&Value], name: &str, items: &mut [Map<String, Value>], held: &mut Placeholders) -> Value {
    let first = values.first().copied().unwrap_or(&Value::Null);
    if values.iter().all(|value| *value == first) {
        return first.clone();
    }
    let names: BTreeSet<_> = values.iter().filter_map(|value| value.as_object()).flat_map(Map::keys).collect();
    let has_most_names = |value: &&Value| value.as_object().is_some_and(|own| own.len() + MAX_MISSING >= names.len());
    if values.iter().all(has_most_names) {
        let field = |name: &String| {
            (name.clone(), common(&Vec::from_iter(values.iter().map(|value| &value[name])), name, items, held))
        };
        return names.into_iter().map(field).collect();
    }
    let length = first.as_array().map(Vec::len);
    if let Some(length) = length.filter(|_| values.iter().all(|value| value.as_array().map(Vec::len) == length)) {
        let item = |index: usize| common(&Vec::from_iter(values.iter().map(|value| &value[index])), name, items, held);
        return (0..length).map(item).collect();
    }
    let mut name = name.to_owned();
    while items.iter().any(|item| item.contains_key(&name)) {
        name += &held.count().to_string();
    }
    for (item, value) in items.iter_mut().zip(values).filter(|(_, value)| !value.is_null()) {
        item.insert(name.clone(), (*value).clone());
    }
    let cel = member(ITEM, &name);
    let expr = if values.iter().all(|value| value.is_string()) {
        Expr::Text(cel)
    } else {
        Condition::has_key(ITEM, &name).choose(Expr::Any(cel), Expr::Constant(Value::Null))
    };
    held.hold(expr).into()
}
