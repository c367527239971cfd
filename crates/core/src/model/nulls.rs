//! The nulls of a spec that a client-side `kubectl apply` drops on the way to the server, and keeps in its annotation. A
//! null removes a flag, or a default of a chart.
//!
//! The annotation goes stale when another tool writes the spec. So it is trusted only for flags or values that match it
//! in everything but the nulls.

use serde_json::Value;

use super::hash::hash;
use crate::api::{FlagOptions, Json, Source, Spec, names::LAST_APPLIED};

/// What the last client-side apply of a config has left on it.
#[derive(Clone, Copy)]
pub struct LastApplied<'a> {
    /// The text of kubectl's annotation.
    pub manifest: &'a str,
    /// The config's `managedFields`, as JSON.
    pub managed_fields: &'a str,
}

fn flag_options(spec: &Spec) -> impl Iterator<Item = &FlagOptions> {
    let of_patches = spec.patches.iter().map(|patch| &patch.options);
    of_patches.chain(spec.static_pods.iter().map(|pod| &pod.options)).flatten()
}

fn has_values(spec: &Spec) -> bool {
    spec.resources_from.iter().any(|source| source.helm.as_ref().is_some_and(|helm| helm.values.is_some()))
}

/// Returns a hash of all that can differ between two specs of one generation.
pub(super) fn fingerprint(spec: &Spec) -> u64 {
    let flags: Vec<_> = flag_options(spec).map(|options| &options.set).collect();
    hash((flags, spec.resources_from.iter().map(Source::values_with_restored_nulls).collect::<Vec<_>>()))
}

/// Returns whether a spec of the same generation as `known` can have other nulls.
pub(super) fn may_differ(known: &Spec, last_applied: Option<LastApplied>) -> bool {
    flag_options(known).next().is_some()
        || (last_applied.is_some() && has_values(known))
        || known.resources_from.iter().any(|source| source.values_with_restored_nulls().is_some())
}

impl LastApplied<'_> {
    /// Returns null for an annotation that is not JSON. kubectl did not write that, so no nulls were dropped with it.
    fn spec(self) -> Value {
        let manifest: Option<Value> = serde_json::from_str(self.manifest).ok();
        manifest.and_then(|mut manifest| manifest.get_mut("spec").map(Value::take)).unwrap_or_default()
    }

    pub(super) fn restore_nulls(self, spec: &mut Spec) {
        if flag_options(spec).next().is_some() {
            self.restore_null_flags(spec);
        }
        if has_values(spec) {
            self.restore_null_values(&mut spec.resources_from);
        }
    }

    fn restore_null_flags(self, spec: &mut Spec) {
        let applied = self.spec();
        let restore = |options: &mut Option<FlagOptions>, applied: &Value| {
            let (Some(options), Some(set)) = (options, applied["set"].as_object()) else { return };
            if applied["container"] == options.container
                && set.iter().filter(|(_, value)| !value.is_null()).eq(&options.set)
            {
                options.set = set.clone().into_iter().collect();
            }
        };
        for (patch, applied) in spec.patches.iter_mut().zip(items(&applied["patches"])) {
            if applied["target"]["name"] == patch.target.name {
                restore(&mut patch.options, &applied["options"]);
            }
        }
        for (pod, applied) in spec.static_pods.iter_mut().zip(items(&applied["staticPods"])) {
            if applied["name"] == pod.name {
                restore(&mut pod.options, &applied["options"]);
            }
        }
    }

    /// Puts the nulls back into the `helm.values` of each source.
    pub fn restore_null_values(self, sources: &mut [Source]) {
        let applied = self.spec();
        for (source, applied) in sources.iter_mut().zip(items(&applied["resourcesFrom"])) {
            let is_same_chart = applied["chart"]["name"].as_str() == source.chart.as_ref().map(|chart| &*chart.name);
            let Some(helm) = &mut source.helm else { continue };
            let Some(Ok(stored)) = helm.values.as_ref().map(Json::parse) else { continue };
            let values = &applied["helm"]["values"];
            if is_same_chart
                && applied["helm"]["releaseName"].as_str() == helm.release_name.as_deref()
                && stored != *values
                && lacks_only_nulls(&stored, values)
                && !self.is_overtaken_by_server_side_apply()
            {
                helm.values = Some(Json::from(values));
                helm.has_restored_nulls = true;
            }
        }
    }

    /// A server-side apply stores its nulls, so one that came after the annotation has said all there is to say.
    fn is_overtaken_by_server_side_apply(self) -> bool {
        let entries: Value = serde_json::from_str(self.managed_fields).unwrap_or_default();
        let annotation = format!("f:{LAST_APPLIED}");
        let wrote_annotation =
            |entry: &&Value| entry["fieldsV1"]["f:metadata"]["f:annotations"][&annotation].is_object();
        let applied_sources = |entry: &&Value| {
            entry["operation"] == "Apply" && entry["fieldsV1"]["f:spec"]["f:resourcesFrom"].is_object()
        };
        let annotated_at = items(&entries).filter(wrote_annotation).filter_map(|entry| entry["time"].as_str()).max();
        items(&entries).filter(applied_sources).any(|entry| entry["time"].as_str() >= annotated_at)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Returns whether `stored` is `applied` without some or all of its null fields.
fn lacks_only_nulls(stored: &Value, applied: &Value) -> bool {
    match (stored, applied) {
        (Value::Object(stored), Value::Object(applied)) => {
            stored.keys().all(|name| applied.contains_key(name))
                && applied.iter().all(|(name, value)| lacks_only_nulls(stored.get(name).unwrap_or(&Value::Null), value))
        }
        (Value::Array(stored), Value::Array(applied)) => {
            stored.len() == applied.len() && stored.iter().zip(applied).all(|(one, other)| lacks_only_nulls(one, other))
        }
        _ => stored == applied,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        model::Config,
        source::{InputValues, basis},
    };

    fn stored_config(values: &Value, applied: Option<&Value>, more_entries: &[Value]) -> String {
        let spec = |values: &Value| json!({"resourcesFrom": [{"git": {"url": "u"}, "helm": {"values": values}}]});
        let annotations = applied.map(|values| json!({LAST_APPLIED: json!({"spec": spec(values)}).to_string()}));
        let fields = json!({"f:metadata": {"f:annotations": {format!("f:{LAST_APPLIED}"): {}}}});
        let entries = [&[json!({"operation": "Update", "time": "2", "fieldsV1": fields})], more_entries].concat();
        let metadata = json!({"uid": "1", "generation": 1, "annotations": annotations, "managedFields": entries});
        json!({"metadata": metadata, "spec": spec(values)}).to_string()
    }

    fn values_of(config: &Config) -> Value {
        let source = &config.spec.as_ref().unwrap().resources_from[0];
        source.helm.as_ref().unwrap().values.as_ref().unwrap().parse().unwrap()
    }

    #[test]
    fn nulls_come_back_from_an_annotation_that_is_not_stale() {
        let applied = json!({"a": {"user": null}, "list": [{"b": null, "c": 1}]});
        let dropped = json!({"a": {}, "list": [{"c": 1}]});
        let server_side = |time: &str| {
            vec![json!({"operation": "Apply", "time": time, "fieldsV1": {"f:spec": {"f:resourcesFrom": {}}}})]
        };
        for (about, stored, entries, is_restored) in [
            ("all were dropped", dropped.clone(), vec![], true),
            ("some were dropped", json!({"a": {}, "list": [{"b": null, "c": 1}]}), vec![], true),
            ("the field was set since", json!({"a": {"user": "x"}, "list": [{"c": 1}]}), vec![], false),
            ("other values were written since", json!({"a": {}, "list": [{"c": 2}]}), vec![], false),
            ("a later server-side apply", dropped.clone(), server_side("3"), false),
            ("an earlier server-side apply", dropped.clone(), server_side("1"), true),
        ] {
            let config = Config::decode(&stored_config(&stored, Some(&applied), &entries), None).unwrap();
            assert_eq!(&values_of(&config), if is_restored { &applied } else { &stored }, "{about}");
        }
    }

    #[test]
    fn a_change_to_nothing_but_a_null_is_a_new_spec_with_a_new_basis() {
        let basis_of =
            |config: &Config| basis(&config.spec.as_ref().unwrap().resources_from, 1, None, &InputValues::default());
        let first = Config::decode(&stored_config(&json!({}), None, &[]), None).unwrap();
        let mut last = first.clone();
        for applied in [json!({"a": null}), json!({"b": null}), json!({})] {
            let next = Config::decode(&stored_config(&json!({}), Some(&applied), &[]), Some(&last)).unwrap();
            assert_eq!(values_of(&next), applied);
            assert!(next.spec_version() != last.spec_version() && basis_of(&next) != basis_of(&last), "{applied}");
            last = next;
        }
        let with_stored_null = json!({"a": null});
        let stored = Config::decode(&stored_config(&with_stored_null, Some(&with_stored_null), &[]), None).unwrap();
        assert_eq!([basis_of(&last), basis_of(&stored)], [basis_of(&first), basis_of(&first)]);
    }
}
