//! The variables of one source.

use std::collections::HashMap;

use crate::{
    api::{Substitute, Undefined},
    manifest::{
        read::decode_text,
        sources::{SourceError, is_variable_name, source::StoredSource},
    },
    model::inputs::InputRef,
    source::input_values::InputValues,
};

pub struct Variable {
    /// It is `None` for an entry that is not text, which is an error only where it is used.
    pub text: Option<String>,
    pub is_secret: bool,
}

#[derive(Default)]
pub struct Variables {
    by_name: HashMap<String, Variable>,
    undefined: Undefined,
}

impl Variables {
    pub fn new(substitute: &Substitute, inputs: &InputValues) -> Result<Self, SourceError> {
        let mut variables = Self { undefined: substitute.undefined.unwrap_or_default(), ..Self::default() };
        for from in &substitute.from {
            let Some(input) = InputRef::of_variables(from) else { continue };
            let too_deep = |_| SourceError::Damaged(input.to_string(), "it is nested too deeply");
            let object = inputs.parse(&input).map_err(too_deep)?;
            if object.is_null() && from.optional {
                continue;
            }
            let source = StoredSource::of_input(&input, None, Some(&object))?;
            // Flux leaves a ConfigMap's `binaryData` out.
            for name in object["data"].as_object().into_iter().flat_map(|data| data.keys()) {
                if !is_variable_name(name) {
                    return Err(SourceError::InvalidVariable(source.label, name.clone()));
                }
                variables.set(name, decode_text(&source.bytes(name)?, name).ok().as_deref(), source.is_secret);
            }
        }
        for (name, text) in &substitute.values {
            variables.set(name, Some(text), false);
        }
        Ok(variables)
    }

    /// Line breaks are dropped, since they would break the YAML around the value.
    pub fn set(&mut self, name: &str, text: Option<&str>, is_secret: bool) {
        let text = text.map(|text| text.replace("\r\n", "").replace('\n', ""));
        self.by_name.insert(name.to_owned(), Variable { text, is_secret });
    }

    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.by_name.get(name)
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn allows_undefined(&self) -> bool {
        self.undefined == Undefined::Empty
    }
}
