//! Replaces the variables in a source's manifests, as Flux's `postBuild` does: each object is printed as YAML, the
//! expressions in that text are replaced, and the result is parsed again.

mod expand;
mod failure;
mod generated;
mod glob;
mod secrecy;
mod syntax;
#[cfg(test)]
mod tests;
mod text;
mod variables;

use serde_json::Value;

use self::expand::Expansion;
#[cfg(any(test, fuzzing))]
pub(crate) use self::text::to_string as print;
pub(crate) use self::{
    expand::{Allowance, expand},
    variables::Variables,
};
use super::{input_values::InputValues, rendered::RenderedSource};
use crate::{
    api::Substitute,
    compare::SecretFields,
    manifest::{
        CompactDocument, Document,
        read::{self, ParseBudget},
        sources::SourceError,
    },
};

/// An object with this label or annotation set to `disabled` is left as it is.
const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// Substitutes in the sources of one config, which share its limits.
#[derive(Default)]
pub struct Substitution {
    allowance: Allowance,
    budget: ParseBudget,
    public_budget: ParseBudget,
}

impl Substitution {
    /// Each document keeps its position. `render` is where the documents came from, if that is a remote. Returns a warning
    /// if the source is skipped.
    pub fn apply(
        &mut self,
        substitute: &Substitute,
        inputs: &InputValues,
        render: Option<&RenderedSource>,
        documents: &mut [CompactDocument],
    ) -> Result<Option<&'static str>, SourceError> {
        let variables = Variables::new(substitute, inputs)?;
        // Flux skips a source that has no variables. `undefined` by itself would then never have an effect.
        let is_asked_for = substitute.from.is_empty() && substitute.undefined.is_some();
        let chart = render.and_then(|render| render.chart.as_deref());
        let generated = chart.map(generated::with_dollar_signs).unwrap_or_default();
        for (position, compact) in documents.iter_mut().enumerate() {
            if !["${", "$$"].iter().any(|sign| compact.json.text().contains(sign)) {
                continue;
            }
            let mut document = Document::from(compact.clone());
            if ["labels", "annotations"].iter().any(|map| document.value["metadata"][map][OPT_OUT] == "disabled") {
                continue;
            }
            if variables.is_empty() && !is_asked_for {
                return Ok(Some("substitute has no variable at all, so each ${…} is left as it is"));
            }
            if !generated.is_empty() {
                generated::escape(&mut document.value, &generated);
            }
            let failed = |why: String| SourceError::Substitution(describe(&document), why);
            let substituted = self.substitute(&document, &variables).map_err(failed)?;
            let is_renamed = |field: &&str| document.value["metadata"][field] != substituted.value["metadata"][field];
            // The chart's state knows an object by the name that the templates gave it.
            if render.is_some_and(|render| render.generated_fields.contains_key(&position))
                && ["name", "namespace"].iter().any(is_renamed)
            {
                let why = "it has generated values, which cannot be kept if a variable is in its name or namespace";
                return Err(failed(why.to_owned()));
            }
            *compact = substituted.into();
        }
        Ok(None)
    }

    fn substitute(&mut self, document: &Document, variables: &Variables) -> Result<Document, String> {
        let Expansion { text, without_secrets } =
            expand(&text::to_string(&document.value), variables, &mut self.allowance)
                .map_err(|error| failure::describe(&error, document, variables))?;
        let value = parse(&text, &mut self.budget).map_err(|cause| {
            format!("with its variables replaced, it cannot be read: {cause}; a value may need quotes of its own")
        })?;
        let from_secret = document.from_secret || without_secrets.is_some();
        let of_variables = without_secrets.map_or(SecretFields::Nothing, |public| {
            secrecy::of_variables(&value, parse(&public, &mut self.public_budget).ok())
        });
        let secret_fields = from_secret.then(|| secrecy::combine(document, &value, of_variables));
        Ok(Document { origin: document.origin.clone(), value, from_secret, secret_fields })
    }
}

/// No error quotes the text.
fn parse(text: &str, budget: &mut ParseBudget) -> Result<Value, String> {
    let documents = read::documents_within(text.as_bytes(), "", budget).map_err(|error| error.cause())?;
    let [document] = <[_; 1]>::try_from(documents).map_err(|_| "it is no longer one document")?;
    Ok(document.value)
}

fn describe(document: &Document) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    format!("{} {} at {}", text(&document.value["kind"]), text(&document.value["metadata"]["name"]), document.origin)
}
