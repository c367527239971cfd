//! Argo CD adds up what several generators give, while a set multiplies it.
//!
//! So the set gets one list, of *variants*. Each variant names one of Argo CD's generators, and has one combination of
//! the items of its lists. Clusters, folders and files are shared, and the filter lets each variant have only its own.

use serde_json::{Value, json};

use super::{
    cel::Condition,
    generators::{Translator, items},
    parameters::Parameters,
    template::Engine,
};
use crate::convert::failure::Failure;

const VARIANT: &str = "variant";
const MAX_GENERATORS: usize = 32;
const MAX_VARIANTS: usize = 10_000;

pub struct Generated {
    pub generators: Vec<Value>,
    pub filter: Condition,
    pub parameters: Parameters,
}

pub fn translate(all: &[Value], engine: Engine) -> Result<Generated, Failure> {
    let translate_one = |index: usize, variant| {
        let mut translator = Translator { engine, variant, generators: Vec::new(), filter: Condition::Always };
        let parameters =
            translator.translate(&all[index], &format!("spec.generators[{index}]"), &Parameters::None, 0)?;
        Ok(Generated { generators: translator.generators, filter: translator.filter, parameters })
    };
    match all.len() {
        1 => return translate_one(0, None),
        2..=MAX_GENERATORS => {}
        _ => {
            return Err(Failure::new("spec.generators", format!("it must have from 1 to {MAX_GENERATORS} generators")));
        }
    }
    let mut shared: Option<Vec<Value>> = None;
    let (mut variants, mut alternatives, mut filter) = (Vec::new(), Vec::new(), Condition::Always);
    for index in 0..all.len() {
        let one = translate_one(index, Some(VARIANT))?;
        let refusal = |why: String| Failure::new(format!("spec.generators[{index}]"), why);
        let (lists, others): (Vec<_>, Vec<_>) = one.generators.into_iter().partition(|it| it["list"].is_array());
        variants.extend(combinations(index, &lists).map_err(refusal)?);
        shared = Some(match shared {
            None => others,
            Some(shared) => share(shared, others).ok_or_else(|| {
                let why = "several generators must all read lists, or clusters, or the same kind of path in one repository. \
                           Give this one an ApplicationSet of its own";
                refusal(why.to_owned())
            })?,
        });
        let is_chosen = Condition::When(format!("{VARIANT}.generator == {index}"));
        filter = filter.and(is_chosen.clone().negated().or(one.filter));
        alternatives.push((is_chosen, one.parameters));
    }
    let mut generators = shared.unwrap_or_default();
    generators.push(json!({"name": VARIANT, "list": variants}));
    Ok(Generated { generators, filter, parameters: Parameters::OneOf(alternatives.into()) })
}

fn combinations(index: usize, lists: &[Value]) -> Result<Vec<Value>, String> {
    let mut variants = vec![json!({"generator": index})];
    for list in lists {
        if variants.len() * items(&list["list"]).len() > MAX_VARIANTS {
            return Err(format!("its lists give more than the limit of {MAX_VARIANTS} combinations"));
        }
        let with = |variant: &Value, item: &Value| {
            let mut variant = variant.clone();
            variant[list["name"].as_str().unwrap_or_default()] = item.clone();
            variant
        };
        variants =
            variants.iter().flat_map(|variant| items(&list["list"]).iter().map(|item| with(variant, item))).collect();
    }
    Ok(variants)
}

/// Returns generators that give all that either side does, if the two differ in their patterns alone.
fn share(mut shared: Vec<Value>, others: Vec<Value>) -> Option<Vec<Value>> {
    if shared.len() != others.len() {
        return None;
    }
    for (generator, other) in shared.iter_mut().zip(others) {
        if generator["name"] != other["name"] || generator["git"] != other["git"] {
            return None;
        }
        for field in ["folders", "files"] {
            if let Some(Value::Array(patterns)) = generator.get_mut(field) {
                let new: Vec<_> = items(&other[field]).iter().filter(|it| !patterns.contains(it)).cloned().collect();
                patterns.extend(new);
            }
        }
    }
    Some(shared)
}
