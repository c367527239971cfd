//! What one ConfigMap, Secret or workload notes of a change of data. [`restart`] has the scheme.

use jiff::Timestamp;

use super::input::ObjectInput;
use crate::{
    model::{ObjectKey, Record},
    plan::{restart, settings::Part, write::Reply},
};

/// Whether applying the manifest gives a ConfigMap or Secret other data than its last manifest had.
pub(super) fn changes_data(input: &ObjectInput) -> bool {
    let ObjectInput { item, options, record, live, .. } = *input;
    let differs = |live| restart::has_other_data(item, options.owner, record, live);
    matches!(item.restart, Part::Settings(_)) && !input.is_applied() && live.map_or(record.applied.is_some(), differs)
}

/// When the data of a ConfigMap or Secret last changed, once its manifest is applied.
pub(super) fn data_changed_at(input: &ObjectInput) -> Option<String> {
    let last = restart::changed_at(input.record, input.live);
    if changes_data(input) { Some(restart::time_of_change(last.as_deref(), input.options.now)) } else { last }
}

/// A change that does not roll a workload is met at once, so that turning `restartOnChange` on rolls nothing.
pub(super) fn account_for_look(input: &ObjectInput, record: &mut Record) {
    if matches!(input.item.restart, Part::Settings(_)) {
        record.data_changed_at = restart::changed_at(record, input.live);
    } else if let Some(change) = input.turn.change.filter(|it| Some(it.at) > record.data_changed_at.as_deref())
        && input.restart_due().is_none()
    {
        record.not_rolled =
            record.applied.is_some() && !input.live.is_some_and(|live| restart::is_rolled_for(live, change));
        record.data_changed_at = Some(change.at.to_owned());
    }
}

pub(super) fn account_for_write(input: &ObjectInput, reply: &Reply, record: &mut Record) {
    if matches!(input.item.restart, Part::Settings(_)) {
        record.data_changed_at = data_changed_at(input);
    } else if let Some(at) = input.restart_due() {
        record.data_changed_at = Some(at.to_owned());
    }
    if let Reply::Written(now, _) = reply {
        record.not_rolled &= input.live.is_some_and(|live| live["spec"]["template"] == now["spec"]["template"]);
    }
}

/// The change that a workload was not rolled for: of what, and when. `record` is its latest.
pub fn unmet_change<'a>(input: &ObjectInput<'a>, record: &Record) -> Option<(&'a ObjectKey, Timestamp)> {
    let change = input.turn.change.filter(|_| record.not_rolled)?;
    Some((change.of, change.at.parse().ok()?))
}
