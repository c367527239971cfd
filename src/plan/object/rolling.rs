//! What one ConfigMap, Secret or workload notes of a change of data. [`restart`] has the scheme.

use jiff::Timestamp;

use super::situation::Situation;
use crate::{
    model::{ObjectKey, Record},
    plan::{restart, settings::Part, write::Reply},
};

/// Whether applying the manifest gives a ConfigMap or Secret other data than its last manifest had.
pub(super) fn changes_data(situation: &Situation) -> bool {
    let Situation { item, terms, record, live, .. } = *situation;
    let differs = |live| restart::has_other_data(item, terms.claimant, record, live);
    matches!(item.restart, Part::Settings(_))
        && !situation.is_applied()
        && live.map_or(record.applied.is_some(), differs)
}

/// When the data of a ConfigMap or Secret last changed, once its manifest is applied.
pub(super) fn data_changed_at(situation: &Situation) -> Option<String> {
    let last = restart::changed_at(situation.record, situation.live);
    if changes_data(situation) { Some(restart::time_of_change(last.as_deref(), situation.terms.now)) } else { last }
}

/// A change that does not roll a workload is met at once, so that turning `restartOnChange` on rolls nothing.
pub(super) fn account_for_look(situation: &Situation, record: &mut Record) {
    if matches!(situation.item.restart, Part::Settings(_)) {
        record.data_changed_at = restart::changed_at(record, situation.live);
    } else if let Some(change) = situation.turn.change.filter(|it| Some(it.at) > record.data_changed_at.as_deref())
        && situation.restart_due().is_none()
    {
        record.not_rolled =
            record.applied.is_some() && !situation.live.is_some_and(|live| restart::is_rolled_for(live, change));
        record.data_changed_at = Some(change.at.to_owned());
    }
}

pub(super) fn account_for_write(situation: &Situation, reply: &Reply, record: &mut Record) {
    if matches!(situation.item.restart, Part::Settings(_)) {
        record.data_changed_at = data_changed_at(situation);
    } else if let Some(at) = situation.restart_due() {
        record.data_changed_at = Some(at.to_owned());
    }
    if let Reply::Written(now, _) = reply {
        record.not_rolled &= situation.live.is_some_and(|live| live["spec"]["template"] == now["spec"]["template"]);
    }
}

/// The change that a workload was not rolled for: of what, and when. `record` is its latest.
pub fn unmet_change<'a>(situation: &Situation<'a>, record: &Record) -> Option<(&'a ObjectKey, Timestamp)> {
    let change = situation.turn.change.filter(|_| record.not_rolled)?;
    Some((change.of, change.at.parse().ok()?))
}
