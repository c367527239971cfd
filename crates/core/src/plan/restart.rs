//! `restartOnChange`: rolling a workload when a ConfigMap or Secret that its pods use gets other data.
//!
//! The write that changes the data also puts the time on that object, so no crash can part the two. A workload whose
//! record has an earlier time gets the new one into its pod template, which rolls it once. Only the time gets there.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    inventory::ResolvedObject,
    item::DesiredObject,
    settings::{Part, data_digest},
};
use crate::{
    api::names,
    model::{
        ObjectKey, Owner, Record,
        hash::digest,
        live::{annotate, annotation},
    },
};

/// The latest change to the settings that one workload uses.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Change<'a> {
    pub of: &'a ObjectKey,
    pub at: &'a str,
}

/// The time of each ConfigMap or Secret of the config whose data has changed.
pub type Changes = HashMap<ObjectKey, String>;

/// As the inventory has them.
pub fn recorded(members: &[ResolvedObject]) -> Changes {
    let settings = members.iter().filter(|member| matches!(member.item.restart, Part::Settings(_)));
    settings.filter_map(|member| Some((member.key.clone(), member.previous?.data_changed_at.clone()?))).collect()
}

/// What a newer record adds to them.
pub fn noted(item: &DesiredObject, record: &Record) -> Option<(ObjectKey, String)> {
    let at = record.data_changed_at.as_ref().filter(|_| matches!(item.restart, Part::Settings(_)))?;
    Some((record.key.clone(), at.clone()))
}

pub fn latest<'a>(item: &'a DesiredObject, changed: &'a Changes) -> Option<Change<'a>> {
    let Part::User { settings, .. } = &item.restart else { return None };
    settings.iter().filter_map(|of| Some(Change { of, at: changed.get(of)? })).max_by_key(|change| change.at)
}

/// Whether an edit of its manifest gives this ConfigMap or Secret other data than the last manifest had. What a person
/// has made of the live data meanwhile has no bearing, unless the object is from before digests were kept.
pub fn has_other_data(item: &DesiredObject, us: &Owner, record: &Record, live: &Value) -> bool {
    let Part::Settings(data) = &item.restart else { return false };
    let differs = match annotation(live, names::DATA_DIGEST) {
        Some(known) => known != digest(&[&us.uid, data]),
        None => data_digest(live) != *data,
    };
    record.applied.is_some() && differs
}

/// When the data last changed, by the object or, if that was deleted, by its record.
pub fn changed_at(record: &Record, live: Option<&Value>) -> Option<String> {
    let stamped = live.and_then(|live| annotation(live, names::DATA_CHANGED_AT));
    stamped.filter(|at| at.parse::<Timestamp>().is_ok()).map(str::to_owned).max(record.data_changed_at.clone())
}

/// A time for a change, later than the last one whatever the clocks say.
pub fn time_of_change(last: Option<&str>, now: Timestamp) -> String {
    let after_last =
        last.and_then(|last| last.parse::<Timestamp>().ok()?.checked_add(SignedDuration::from_millis(1)).ok());
    format!("{:.3}", after_last.map_or(now, |after_last| after_last.max(now)))
}

/// Adds to the body of a ConfigMap or Secret what tells later whether, and when, its data changed.
pub fn stamp(item: &DesiredObject, us: &Owner, changed_at: Option<String>, body: &mut Value) {
    if let Part::Settings(data) = &item.restart {
        annotate(body, names::DATA_DIGEST, Some(digest(&[&us.uid, data])));
        annotate(body, names::DATA_CHANGED_AT, changed_at);
    }
}

fn restarted_for(live: &Value) -> Option<&str> {
    annotation(&live["spec"]["template"], names::DATA_CHANGED_AT)
}

pub fn is_rolled_for(live: &Value, change: Change) -> bool {
    restarted_for(live) >= Some(change.at)
}

/// The time that the workload is to be rolled for. A first apply rolls nothing: it has nothing to compare with.
pub fn due<'a>(item: &DesiredObject, record: &Record, live: &Value, change: Option<Change<'a>>) -> Option<&'a str> {
    let is_new = |at: &&str| Some(*at) > record.data_changed_at.as_deref().max(restarted_for(live));
    let restarts = matches!(item.restart, Part::User { restarts: true, .. }) && record.applied.is_some();
    change.map(|change| change.at).filter(|at| restarts && is_new(at))
}

/// Puts the time into the manifest's pod template. One that is there stays, since taking it off would roll the pods too.
pub fn mark(manifest: &mut Value, live: &Value, due: Option<&str>) {
    if let Some((at, template)) = due.or(restarted_for(live)).zip(manifest.pointer_mut("/spec/template"))
        && let Some(fields) = template.as_object_mut()
    {
        fields.entry("metadata").or_insert_with(|| json!({}));
        annotate(template, names::DATA_CHANGED_AT, Some(at.to_owned()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{desired, manifest, owner, record};

    fn workload(kind: &str, uses: &str, annotations: Value) -> Value {
        json!({"apiVersion": if kind == "Job" { "batch/v1" } else { "apps/v1" }, "kind": kind,
               "metadata": {"name": uses, "annotations": annotations},
               "spec": {"template": {"spec": {"volumes": [{"configMap": {"name": uses}}]}}}})
    }

    #[test]
    fn a_workload_is_rolled_once_for_a_change_that_it_has_not_accounted_for() {
        let (on, off) = (json!({names::RESTART_ON_CHANGE: "true"}), json!({names::RESTART_ON_CHANGE: "false"}));
        let rolled = json!({"spec": {"template": {"metadata": {"annotations": {names::DATA_CHANGED_AT: "2"}}}}});
        for (about, config, manifest_, seen, live, expected) in [
            ("a change", true, workload("Deployment", "a", json!({})), Some("1"), json!({}), true),
            ("the first change", true, workload("DaemonSet", "a", json!({})), None, json!({}), true),
            ("on for this one", false, workload("StatefulSet", "a", on), None, json!({}), true),
            ("off for this one", true, workload("Deployment", "a", off), None, json!({}), false),
            ("off", false, workload("Deployment", "a", json!({})), None, json!({}), false),
            ("turned on afterwards", true, workload("Deployment", "a", json!({})), Some("2"), json!({}), false),
            ("rolled just before a crash", true, workload("Deployment", "a", json!({})), Some("1"), rolled, false),
            ("it uses another", true, workload("Deployment", "b", json!({})), None, json!({}), false),
            ("it does not roll", true, workload("Job", "a", json!({})), None, json!({}), false),
        ] {
            let desired = desired(json!({"restartOnChange": config, "resources": [manifest("a", "1"), manifest_]}));
            let (item, changed) = (&desired.items[1], HashMap::from([(record("a").key, "2".to_owned())]));
            let stored = Record { applied: Some("x".into()), data_changed_at: seen.map(str::to_owned), ..record("w") };
            assert_eq!(due(item, &stored, &live, latest(item, &changed)).is_some(), expected, "{about}");
            assert_eq!(due(item, &record("w"), &live, latest(item, &changed)), None, "{about}, at adoption");
        }
    }

    #[test]
    fn other_data_is_told_from_the_last_manifest_and_not_from_the_live_values() {
        let items =
            |value| desired(json!({"resources": [manifest("a", value), workload("Deployment", "a", json!({}))]})).items;
        let (us, applied) = (owner("us"), Record { applied: Some("x".into()), ..record("a") });
        for (about, stamped_as, live_value, edited_to, expected) in [
            ("an edit", Some("1"), "1", "2", true),
            ("a hotfix is committed", Some("1"), "2", "2", true),
            ("a new label beside drift", Some("1"), "2", "1", false),
            ("an edit after an upgrade", None, "1", "2", true),
            ("a new label after an upgrade", None, "1", "1", false),
        ] {
            let mut live = manifest("a", live_value);
            stamped_as.into_iter().for_each(|value| stamp(&items(value)[0], &us, None, &mut live));
            assert_eq!(has_other_data(&items(edited_to)[0], &us, &applied, &live), expected, "{about}");
        }
    }

    #[test]
    fn the_time_of_a_change_never_goes_back() {
        let last = "2030-01-01T00:00:00.000Z";
        assert_eq!(time_of_change(Some(last), Timestamp::UNIX_EPOCH), "2030-01-01T00:00:00.001Z");
        assert_eq!(time_of_change(None, Timestamp::UNIX_EPOCH), "1970-01-01T00:00:00.000Z");
    }
}
