//! What the [inputs](crate::model::inputs) of a spec hold, and the versions that the status records of them.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::rendered::Render;
use crate::{
    api::{Json, ObservedSource, Source},
    model::{
        hash::digest,
        inputs::{InputRef, InputUse, inputs},
    },
};

#[derive(Clone, Default)]
pub struct InputValue {
    /// The object, or the list of a Helm release's records. It is `None` for an object that does not exist.
    pub json: Option<Json>,
    /// The version of the object, or of each record.
    pub versions: Vec<ObservedSource>,
}

#[derive(Default)]
pub struct InputValues(pub HashMap<InputRef, InputValue>);

impl InputValues {
    /// Returns the input as JSON, or null if it does not exist.
    pub fn parse(&self, input: &InputRef) -> Result<Value, String> {
        match self.0.get(input).and_then(|value| value.json.as_ref()) {
            Some(json) => json.parse().map_err(|_| format!("{input} is nested too deeply")),
            None => Ok(Value::Null),
        }
    }

    /// Whether an input that must exist does not.
    pub fn is_any_missing(&self, sources: &[Source]) -> bool {
        let mut required = inputs(sources).into_iter().filter(|input| !input.is_optional);
        required.any(|input| self.0.get(&input.object).is_some_and(|value| value.json.is_none()))
    }

    /// Returns the versions of the inputs that hold manifests or variables.
    pub fn observed(&self, sources: &[Source]) -> Vec<ObservedSource> {
        self.observed_with(sources, &[])
    }

    /// Returns the versions of the inputs that hold manifests, in the order of the spec, then the revisions of the remotes,
    /// and last the versions of the inputs that hold variables.
    pub fn observed_with(&self, sources: &[Source], renders: &[Render]) -> Vec<ObservedSource> {
        let all = inputs(sources);
        let used_for = |purpose| all.iter().filter(move |input| input.used_for == purpose).map(|input| &input.object);
        let versions = |input| self.0.get(input).into_iter().flat_map(|value| &value.versions);
        let mut observed: Vec<_> = used_for(InputUse::Manifests).flat_map(versions).cloned().collect();
        observed.extend(renders.iter().map(|render| render.source.observed.clone()));
        let further = renders.iter().flat_map(|render| &render.source.further);
        for source in further.chain(used_for(InputUse::Variables).flat_map(versions)) {
            if !observed.contains(source) {
                observed.push(source.clone());
            }
        }
        observed
    }
}

/// Returns the *basis* of fetched content: a digest of all that it was made from, other than the remotes. Statuses store
/// it, so the method must stay.
pub fn basis(sources: &[Source], generation: i64, regenerate_request: Option<&str>, values: &InputValues) -> String {
    let with_values = inputs(sources).into_iter().filter(|input| input.used_for == InputUse::Values);
    let with_values: BTreeSet<_> = with_values.map(|input| input.object).collect();
    let of_values = with_values.iter().filter_map(|input| values.0.get(input)).flat_map(|value| &value.versions);
    let of_manifests = values.observed(sources);
    let generation = generation.to_string();
    let mut parts = vec![generation.as_str(), regenerate_request.unwrap_or_default()];
    parts.extend(of_manifests.iter().chain(of_values).map(|source| source.resource_version.as_str()));
    parts.extend(sources.iter().filter_map(Source::values_with_restored_nulls));
    digest(&parts)
}
