//! What the record of a ConfigMap, Secret or workload stores about a change of data. [`restart`] explains the scheme.

use jiff::Timestamp;
use serde_json::Value;

use super::input::ObjectInput;
use crate::{
    model::Record,
    plan::{restart, settings::data_digest, waves::Gate, write::WriteResult},
    readiness::SettingsChange,
};

/// Returns whether applying the manifest gives a ConfigMap or Secret other data than its last manifest had.
pub(super) fn changes_data(input: &ObjectInput) -> bool {
    if !input.object.restart.is_settings() || input.is_applied() {
        return false;
    }
    match input.live {
        Some(live) => restart::has_other_data(input.object, input.options.owner, input.record, live),
        None => input.record.applied.is_some(),
    }
}

/// Returns when the data of a ConfigMap or Secret last changed. What an earlier owner has noted does not count.
fn last_change_time(input: &ObjectInput) -> Option<String> {
    if input.is_changing_hands() { None } else { restart::last_change_time(input.record, input.live) }
}

/// Returns when the data of a ConfigMap or Secret will last have changed, once its manifest is applied. `target` is what
/// an update makes of the live object. That is all there is to go by for an object that has no earlier manifest.
pub(super) fn data_changed_at(input: &ObjectInput, target: Option<&Value>) -> Option<String> {
    if !input.object.restart.is_settings() {
        return None;
    }
    let last = last_change_time(input);
    let is_taken_with_other_data = input.is_changing_hands()
        && target.zip(input.live).is_some_and(|(target, live)| data_digest(target) != data_digest(live));
    if changes_data(input) || is_taken_with_other_data {
        Some(restart::next_change_time(last.as_deref(), input.options.now))
    } else {
        last
    }
}

/// Updates the record before any write. A workload records a change that does not roll it at once, so that turning
/// `restartOnChange` on later rolls nothing.
pub(super) fn record_observed_change(input: &ObjectInput, record: &mut Record) {
    if input.object.restart.is_settings() {
        record.data_changed_at = last_change_time(input);
        return;
    }
    let Some(change) = input.sequencing.data_change else { return };
    if let Some(changed_at) = input.restart_due() {
        // The restart must stay due if this pass does not come to write it.
        if record.data_changed_at.as_deref().is_none_or(|handled| handled >= changed_at) {
            record.data_changed_at = Some(restart::format_time(Timestamp::UNIX_EPOCH));
        }
        return;
    }
    // A write whose reply was lost may have made another change at the same time, which does roll the workload.
    let are_all_changes_known = input.sequencing.gate != Some(Gate::Settings);
    if Some(change.changed_at) > record.data_changed_at.as_deref() && are_all_changes_known {
        let is_rolled = input.live.is_some_and(|live| restart::is_rolled_for(live, change));
        record.not_rolled = record.applied.is_some() && !is_rolled;
        record.data_changed_at = Some(change.changed_at.to_owned());
    }
}

/// Updates the record after a write that succeeded. `target` is as for [`data_changed_at`].
pub(super) fn record_written_change(
    input: &ObjectInput,
    target: Option<&Value>,
    reply: &WriteResult,
    record: &mut Record,
) {
    if input.object.restart.is_settings() {
        record.data_changed_at = data_changed_at(input, target);
    } else if input.restart_due().is_some() {
        record.data_changed_at = input.sequencing.data_change.map(|change| change.changed_at.to_owned());
    }
    if let WriteResult::Written(written, _) = reply {
        // Any change to the pod template rolls the pods, which then have the new data.
        let has_same_template = input.live.is_some_and(|live| live["spec"]["template"] == written["spec"]["template"]);
        if !has_same_template {
            record.not_rolled = false;
        }
    }
}

/// Returns the ConfigMap or Secret whose change did not roll this workload, and the time of that change. `record` is
/// the workload's latest record.
pub fn unrolled_change<'a>(input: &ObjectInput<'a>, record: &Record) -> Option<SettingsChange<'a>> {
    if !record.not_rolled {
        return None;
    }
    let change = input.sequencing.data_change?;
    Some(SettingsChange { key: change.source, changed_at: change.changed_at.parse().ok()? })
}
