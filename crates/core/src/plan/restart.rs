//! `restartOnChange`: rolling a workload when a ConfigMap or Secret that its pods use gets other data.
//!
//! The write that changes the data also puts the time of the change on that object, so no crash can leave one without
//! the other. A workload whose record has an earlier time gets the new time in its pod template, which rolls it once.
//! The template gets only the time, and nothing that is derived from the data.
//!
//! Times are stored as RFC 3339 text with milliseconds, so they are compared as text.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    desired_object::DesiredObject,
    inventory::ResolvedObject,
    settings::{RestartRole, data_digest},
};
use crate::{
    api::names,
    model::{
        ObjectKey, Owner, Record,
        hash::digest,
        live::{annotate, annotation},
    },
};

/// A change to the data of a ConfigMap or Secret.
#[derive(Clone, Copy, Debug, Hash)]
pub struct DataChange<'a> {
    pub source: &'a ObjectKey,
    pub changed_at: &'a str,
}

/// The time of the last change, for each of the config's ConfigMaps and Secrets whose data has changed.
pub type DataChangeTimes = HashMap<ObjectKey, String>;

/// Returns the change times that the stored inventory has.
pub fn recorded_change_times(objects: &[ResolvedObject]) -> DataChangeTimes {
    let settings = objects.iter().filter(|object| object.desired.restart.is_settings());
    settings.filter_map(|object| Some((object.key.clone(), object.previous?.data_changed_at.clone()?))).collect()
}

/// Returns the entry that a newer record adds to the [`DataChangeTimes`].
pub fn change_time_entry(object: &DesiredObject, record: &Record) -> Option<(ObjectKey, String)> {
    if !object.restart.is_settings() {
        return None;
    }
    let changed_at = record.data_changed_at.clone()?;
    Some((record.key.clone(), changed_at))
}

/// Returns the latest change to the ConfigMaps and Secrets that a workload uses.
pub fn latest_change<'a>(workload: &'a DesiredObject, times: &'a DataChangeTimes) -> Option<DataChange<'a>> {
    let RestartRole::Workload { settings, .. } = &workload.restart else { return None };
    let changes = settings.iter().filter_map(|source| Some(DataChange { source, changed_at: times.get(source)? }));
    changes.max_by_key(|change| change.changed_at)
}

/// Returns whether an edit gives this ConfigMap or Secret other data than its last manifest had. A hand edit of the
/// live data makes no difference, unless the object was written by a release that stored no digest.
pub(super) fn has_other_data(object: &DesiredObject, owner: &Owner, record: &Record, live: &Value) -> bool {
    let RestartRole::Settings(desired_digest) = &object.restart else { return false };
    let differs = match annotation(live, names::DATA_DIGEST) {
        Some(stored) => stored != salted_digest(owner, desired_digest),
        None => data_digest(live) != *desired_digest,
    };
    record.applied.is_some() && differs
}

fn salted_digest(owner: &Owner, data_digest: &str) -> String {
    digest(&[&owner.uid, data_digest])
}

/// Returns when the data last changed. The record still has that time if the object has been deleted.
pub(super) fn last_change_time(record: &Record, live: Option<&Value>) -> Option<String> {
    let annotated = live.and_then(|live| annotation(live, names::DATA_CHANGED_AT));
    // Anybody can edit the annotation, and text that is not a time could sort after every later change.
    let annotated = annotated.filter(|time| time.parse::<Timestamp>().is_ok());
    annotated.max(record.data_changed_at.as_deref()).map(str::to_owned)
}

/// Returns the time for a new change. It is later than the last one even if the clock has gone back.
pub(super) fn next_change_time(last: Option<&str>, now: Timestamp) -> String {
    let mut time = now;
    if let Some(Ok(last)) = last.map(str::parse::<Timestamp>)
        && let Ok(after_last) = last.checked_add(SignedDuration::from_millis(1))
    {
        time = time.max(after_last);
    }
    format!("{time:.3}")
}

/// Adds the annotations to a ConfigMap or Secret that show later whether its data has changed, and when.
pub(super) fn annotate_settings(object: &DesiredObject, owner: &Owner, changed_at: Option<String>, body: &mut Value) {
    if let RestartRole::Settings(data_digest) = &object.restart {
        annotate(body, names::DATA_DIGEST, Some(salted_digest(owner, data_digest)));
        annotate(body, names::DATA_CHANGED_AT, changed_at);
    }
}

/// Returns the time of the change for which the workload was last rolled.
fn last_rolled_for(live: &Value) -> Option<&str> {
    annotation(&live["spec"]["template"], names::DATA_CHANGED_AT)
}

/// Returns whether the workload has been rolled for this change or a later one.
pub(super) fn is_rolled_for(live: &Value, change: DataChange) -> bool {
    last_rolled_for(live) >= Some(change.changed_at)
}

/// Returns the time of the change if the workload must be rolled for it. A first apply rolls nothing, because there is
/// no earlier time to compare with.
pub(super) fn restart_due<'a>(
    workload: &DesiredObject,
    record: &Record,
    live: &Value,
    change: Option<DataChange<'a>>,
) -> Option<&'a str> {
    let changed_at = change?.changed_at;
    let is_enabled = matches!(workload.restart, RestartRole::Workload { restarts: true, .. });
    if !is_enabled || record.applied.is_none() {
        return None;
    }
    let last_handled = record.data_changed_at.as_deref().max(last_rolled_for(live));
    (Some(changed_at) > last_handled).then_some(changed_at)
}

/// Puts the time of a due restart into the manifest's pod template. Otherwise it keeps the live template's time, since
/// removing that would roll the pods too.
pub(super) fn annotate_pod_template(manifest: &mut Value, live: &Value, restart_due: Option<&str>) {
    if let Some(changed_at) = restart_due.or(last_rolled_for(live))
        && let Some(template) = manifest.pointer_mut("/spec/template")
        && let Some(fields) = template.as_object_mut()
    {
        fields.entry("metadata").or_insert_with(|| json!({}));
        annotate(template, names::DATA_CHANGED_AT, Some(changed_at.to_owned()));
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
    fn a_workload_is_rolled_once_for_a_change_that_it_has_not_handled_yet() {
        let on = json!({names::RESTART_ON_CHANGE: "true"});
        let off = json!({names::RESTART_ON_CHANGE: "false"});
        let rolled = json!({"spec": {"template": {"metadata": {"annotations": {names::DATA_CHANGED_AT: "2"}}}}});
        for (about, is_enabled, workload, handled, live, expected) in [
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
            let desired = desired(json!({"restartOnChange": is_enabled, "resources": [manifest("a", "1"), workload]}));
            let object = &desired.objects[1];
            let times = HashMap::from([(record("a").key, "2".to_owned())]);
            let change = latest_change(object, &times);
            let stored =
                Record { applied: Some("x".into()), data_changed_at: handled.map(str::to_owned), ..record("w") };
            assert_eq!(restart_due(object, &stored, &live, change).is_some(), expected, "{about}");
            assert_eq!(restart_due(object, &record("w"), &live, change), None, "{about}, at adoption");
        }
    }

    #[test]
    fn new_data_is_compared_with_the_last_manifest_and_not_with_the_live_values() {
        let objects = |value| {
            desired(json!({"resources": [manifest("a", value), workload("Deployment", "a", json!({}))]})).objects
        };
        let config = owner("us");
        let applied = Record { applied: Some("x".into()), ..record("a") };
        for (about, annotated_for, live_value, edited_to, expected) in [
            ("an edit", Some("1"), "1", "2", true),
            ("a hotfix is committed", Some("1"), "2", "2", true),
            ("a new label beside drift", Some("1"), "2", "1", false),
            ("an edit after an upgrade", None, "1", "2", true),
            ("a new label after an upgrade", None, "1", "1", false),
        ] {
            let mut live = manifest("a", live_value);
            if let Some(value) = annotated_for {
                annotate_settings(&objects(value)[0], &config, None, &mut live);
            }
            assert_eq!(has_other_data(&objects(edited_to)[0], &config, &applied, &live), expected, "{about}");
        }
    }

    #[test]
    fn the_time_of_a_change_never_goes_back() {
        let last = "2030-01-01T00:00:00.000Z";
        assert_eq!(next_change_time(Some(last), Timestamp::UNIX_EPOCH), "2030-01-01T00:00:00.001Z");
        assert_eq!(next_change_time(None, Timestamp::UNIX_EPOCH), "1970-01-01T00:00:00.000Z");
    }
}
