//! The *basis* of fetched content: all that it was made from, other than the remotes.

use std::collections::BTreeSet;

use desiredconfig_core::{
    api::{ObservedSource, Source, ValuesSource},
    model::hash::digest,
};

/// The ConfigMaps and Secrets with values for charts, by kind and name.
pub fn values(sources: &[Source]) -> BTreeSet<(&'static str, &str)> {
    let named = sources.iter().flat_map(|source| &source.helm).flat_map(|helm| &helm.values_from);
    named.filter_map(ValuesSource::reference).map(|(kind, it)| (kind, &*it.name)).collect()
}

/// `versions` are those of the [`values`], in their order.
pub fn basis(generation: i64, regenerate: Option<&String>, observed: &[ObservedSource], versions: &[String]) -> String {
    let stored = observed.iter().map(|source| &source.resource_version).filter(|version| !version.is_empty());
    let own = [generation.to_string(), regenerate.cloned().unwrap_or_default()];
    digest(&own.iter().chain(stored).chain(versions).map(String::as_str).collect::<Vec<_>>())
}
