//! `restartOnChange`: rolling a workload when a ConfigMap or Secret that its pods use gets other data.
//!
//! The write that changes the data also puts the time of the change on that object, so no crash can leave one without
//! the other. A workload whose record has an earlier time gets the new time in its pod template, which rolls it once.
//! The template gets only the time, and nothing that is derived from the data. It gets that in the same write as any
//! other edit, and the edit waits for the data, so the pods start once and with both.
//!
//! Times are stored as RFC 3339 text with milliseconds, so they are compared as text.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    desired::Desired,
    desired_object::DesiredObject,
    inventory::ResolvedObject,
    settings::{RestartRole, data_digest},
};
use crate::{
    api::{SyncState, names},
    model::{
        ObjectKey, Outcome, Owner, Record,
        hash::digest,
        live::{annotate, annotation},
    },
};

/// The latest change to the data of the ConfigMaps and Secrets that a workload uses.
#[derive(Clone, Copy, Debug, Hash)]
pub struct DataChange<'a> {
    pub source: &'a ObjectKey,
    pub changed_at: &'a str,
    /// The time of the latest change among those that roll the workload.
    pub restarts_for: Option<&'a str>,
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
    let RestartRole::Workload(uses) = &workload.restart else { return None };
    let restarts_for = workload.restart.restarts_for().filter_map(|key| times.get(key)).max().map(String::as_str);
    let change_of = |source| Some(DataChange { source, changed_at: times.get(source)?, restarts_for });
    uses.iter().filter_map(|used| change_of(&used.key)).max_by_key(|change| change.changed_at)
}

/// Returns whether this is a ConfigMap or Secret whose edit is due, and has not been written.
pub fn has_unwritten_edit(
    desired: &Desired,
    object: &DesiredObject,
    Outcome { record, finding, .. }: &Outcome,
) -> bool {
    object.restart.is_settings()
        && matches!(finding.sync, SyncState::Pending | SyncState::Failed)
        && record.applied.as_ref().is_some_and(|applied| !desired.matches_applied_digest(object, applied))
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
    format_time(time)
}

/// Returns a time as it is stored.
pub(super) fn format_time(time: Timestamp) -> String {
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

/// What is known of a workload whose ConfigMaps or Secrets have changed.
pub(super) struct RestartInput<'a> {
    pub record: &'a Record,
    pub live: &'a Value,
    /// Whether the config is about to adopt the workload, or to take it from another config.
    pub is_changing_hands: bool,
    /// When the pass began, which is the time of every change that it makes.
    pub now: Timestamp,
}

/// Returns whether the workload must be rolled for the change at this time.
pub(super) fn is_restart_due(input: &RestartInput, changed_at: &str) -> bool {
    let RestartInput { record, live, .. } = input;
    if last_rolled_for(live) >= Some(changed_at) {
        return false;
    }
    let handled = record.data_changed_at.as_deref();
    let is_of_this_pass = changed_at == format_time(input.now);
    if record.applied.is_some() {
        // A change in an earlier wave, which did not roll the workload, has the very same time.
        return handled < Some(changed_at) || (is_of_this_pass && record.not_rolled);
    }
    // Nothing says whether the pods of a workload that is new to the config have seen an earlier change.
    input.is_changing_hands && (is_of_this_pass || handled.is_some_and(|handled| handled < changed_at))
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

    fn workload(kind: &str, annotations: Value, pod_spec: &Value) -> Value {
        json!({"apiVersion": if kind == "Job" { "batch/v1" } else { "apps/v1" }, "kind": kind,
               "metadata": {"name": "w", "annotations": annotations}, "spec": {"template": {"spec": pod_spec}}})
    }

    fn mounting(mount: Value) -> Value {
        json!({"volumes": [{"name": "v", "configMap": {"name": "a"}}], "containers": [{"volumeMounts": [mount]}]})
    }

    /// Returns whether a change to the ConfigMap `a` rolls the workload.
    fn rolls(restart_on_change: Option<bool>, workload: Value) -> bool {
        let desired =
            desired(json!({"restartOnChange": restart_on_change, "resources": [manifest("a", "1"), workload]}));
        let times = HashMap::from([(record("a").key, "2".to_owned())]);
        latest_change(&desired.objects[1], &times).is_some_and(|change| change.restarts_for == Some("2"))
    }

    #[test]
    fn by_default_a_workload_rolls_for_what_a_running_pod_never_sees_again() {
        let named = json!({"name": "a"});
        let projected = json!({"volumes": [{"name": "v", "projected": {"sources": [{"configMap": named}]}}],
                               "initContainers": [{"volumeMounts": [{"name": "v", "subPath": "key"}]}]});
        for (pod_spec, by_default, if_true) in [
            (json!({"containers": [{"envFrom": [{"configMapRef": named}]}]}), true, true),
            (json!({"initContainers": [{"env": [{"valueFrom": {"configMapKeyRef": named}}]}]}), true, true),
            (mounting(json!({"name": "v", "subPath": "key"})), true, true),
            (mounting(json!({"name": "v", "subPathExpr": "$(POD)"})), true, true),
            (projected, true, true),
            (mounting(json!({"name": "v", "subPath": ""})), false, true),
            (mounting(json!({"name": "other", "subPath": "key"})), false, true),
            (json!({"containers": [{"envFrom": [{"secretRef": named}]}]}), false, false),
        ] {
            let with = |setting| rolls(setting, workload("Deployment", json!({}), &pod_spec));
            assert_eq!([None, Some(true), Some(false)].map(with), [by_default, if_true, false], "{pod_spec}");
            let annotated = |value: &str| workload("StatefulSet", json!({names::RESTART_ON_CHANGE: value}), &pod_spec);
            assert_eq!(rolls(Some(false), annotated("true")), if_true, "{pod_spec}");
            assert!(!rolls(None, annotated("false")) && !rolls(Some(true), workload("Job", json!({}), &pod_spec)));
        }
    }

    #[test]
    fn a_later_change_to_a_volume_does_not_hide_one_to_the_environment() {
        let mut pod_spec = mounting(json!({"name": "v"}));
        pod_spec["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "b"}}]);
        let resources = [manifest("a", "1"), manifest("b", "1"), workload("Deployment", json!({}), &pod_spec)];
        let desired = desired(json!({"resources": resources}));
        let times = HashMap::from([(record("a").key, "3".to_owned()), (record("b").key, "2".to_owned())]);
        let change = latest_change(&desired.objects[2], &times).unwrap();
        assert_eq!((change.changed_at, change.restarts_for), ("3", Some("2")));
    }

    #[test]
    fn a_workload_is_rolled_once_for_a_change_that_it_has_not_handled_yet() {
        let time = |second| Timestamp::from_second(second).unwrap();
        let changed_at = format_time(time(2));
        let rolled = json!({"spec": {"template": {"metadata": {"annotations": {names::DATA_CHANGED_AT: changed_at}}}}});
        let new = |handled: Option<i64>| Record { data_changed_at: handled.map(time).map(format_time), ..record("w") };
        let applied = |handled| Record { applied: Some("x".into()), ..new(handled) };
        let left_running = || Record { not_rolled: true, ..applied(Some(2)) };
        let plain = json!({});
        for (about, record, live, is_changing_hands, now, expected) in [
            ("a change", applied(Some(1)), &plain, false, 9, true),
            ("the first change", applied(None), &plain, false, 9, true),
            ("turned on afterwards, or by an upgrade", left_running(), &plain, false, 9, false),
            ("after a volume's change in the same pass", left_running(), &plain, false, 2, true),
            ("created after the change", applied(Some(2)), &plain, false, 2, false),
            ("rolled just before a crash", applied(Some(1)), &rolled, false, 9, false),
            ("the status was lost", new(None), &plain, false, 9, false),
            ("adopted long after the change", new(None), &plain, true, 9, false),
            ("adopted with the change", new(None), &plain, true, 2, true),
            ("adopted in a later wave than the change", new(Some(0)), &plain, true, 9, true),
        ] {
            let input = RestartInput { record: &record, live, is_changing_hands, now: time(now) };
            assert_eq!(is_restart_due(&input, &changed_at), expected, "{about}");
        }
    }

    #[test]
    fn new_data_is_compared_with_the_last_manifest_and_not_with_the_live_values() {
        let objects = |value| {
            let user = workload("Deployment", json!({}), &mounting(json!({})));
            desired(json!({"resources": [manifest("a", value), user]})).objects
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
