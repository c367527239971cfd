//! The report as text: `-` is what the cluster has, and `+` is what the manifest makes of it.

use std::collections::BTreeMap;

use desiredconfig_core::{
    api::{Drift, Pending, PendingReason},
    model::Verb,
};

use crate::{
    cli::{
        diff_text::{heading_text, to_text},
        terminal::{BOLD, YELLOW, styled_line},
    },
    view::{
        alike::alike,
        diff::{ObjectReport, ObjectState, Report},
        field_diff::field_lines,
        heading::{Heading, unconfirmed_note},
    },
};

/// A label or an annotation that changes alike on at least this many objects is shown once.
const MIN_OBJECTS_TO_FOLD: usize = 3;

/// A difference without its field manager, so that it can be recognised on several objects.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FieldChange<'a> {
    path: &'a str,
    live: Option<&'a str>,
    desired: Option<&'a str>,
}

impl<'a> FieldChange<'a> {
    fn of(drift: &'a Drift) -> Self {
        Self { path: &drift.path, live: drift.live.as_deref(), desired: drift.desired.as_deref() }
    }
}

struct SharedChange<'a> {
    example: &'a Drift,
    object_count: usize,
}

type SharedChanges<'a> = BTreeMap<FieldChange<'a>, SharedChange<'a>>;

/// Returns the changes of labels and annotations that many objects share, such as that of a chart's version.
fn shared_changes(objects: &[ObjectReport]) -> SharedChanges<'_> {
    let mut changes = SharedChanges::new();
    for drift in objects.iter().flat_map(|object| object.drift.iter()) {
        if drift.path.contains(".metadata.labels") || drift.path.contains(".metadata.annotations") {
            let first = SharedChange { example: drift, object_count: 0 };
            changes.entry(FieldChange::of(drift)).or_insert(first).object_count += 1;
        }
    }
    changes.retain(|_, change| change.object_count >= MIN_OBJECTS_TO_FOLD);
    changes
}

/// Returns the whole report for a terminal.
pub fn report_text(report: &Report) -> String {
    let mut text = if report.sets.is_empty() { by_config(report) } else { by_change(report) };
    text += &styled_line(0, BOLD, &summary(report));
    let unconfirmed = report.objects.iter().filter(|object| object.unconfirmed).count();
    if let Some(note) = unconfirmed_note(unconfirmed) {
        text += &styled_line(0, YELLOW, &note);
    }
    if let Some(Pending { id, reason, changes, .. }) = &report.pending {
        let awaited = match reason {
            PendingReason::AwaitingApproval => "an approval",
            PendingReason::OutsideWindow => "a window",
        };
        text += &styled_line(0, YELLOW, &format!("This is the change {id}, which waits for {awaited}: {changes}"));
    }
    text
}

/// The configs of a set mostly change alike.
fn by_change(report: &Report) -> String {
    let mut text = String::new();
    for block in alike(report) {
        text += &format!("{}{}\n", heading_text(&block.heading), to_text(&block.lines()));
    }
    text
}

fn by_config(report: &Report) -> String {
    let shared = shared_changes(&report.objects);
    let has_several_configs = report.objects.iter().any(|object| object.config != report.objects[0].config);
    let mut text = String::new();
    let mut last_config = None;
    for object in &report.objects {
        let Some(shown) = object_text(object, &shared) else { continue };
        if has_several_configs && last_config.replace(&object.config) != Some(&object.config) {
            let title = object.config.as_ref().map_or("Plain manifests".to_owned(), |id| format!("DesiredConfig {id}"));
            text += &styled_line(0, BOLD, &format!("# {title}"));
        }
        text += &shown;
    }
    for SharedChange { example, object_count } in shared.values() {
        text += &styled_line(0, YELLOW.bold(), &format!("~ {object_count} objects differ alike"));
        text += &to_text(&field_lines(example));
        text.push('\n');
    }
    text
}

/// Returns `None` for an object that is in sync, or of which the shared changes say all.
fn object_text(object: &ObjectReport, shared: &SharedChanges) -> Option<String> {
    let is_own = |drift: &Drift| !shared.contains_key(&FieldChange::of(drift));
    let has_only_shared_drift = !object.drift.is_empty() && !object.drift.iter().any(is_own);
    let is_plain_update = object.message.is_empty() && matches!(object.verb, None | Some(Verb::Updated));
    if has_only_shared_drift && is_plain_update {
        return None;
    }
    let heading = Heading::of(object)?;
    Some(format!("{}{}\n", heading_text(&heading), to_text(&object.lines(is_own))))
}

fn summary(report: &Report) -> String {
    let different = report.objects.iter().filter(|object| object.sync != ObjectState::InSync).count();
    let errors = match report.errors.len() {
        0 => String::new(),
        1 => ", and there is 1 error".to_owned(),
        count => format!(", and there are {count} errors"),
    };
    let gaps = match report.not_checked.len() {
        0 => String::new(),
        count => format!("; {count} not checked"),
    };
    format!("{different} of {} objects differ{errors}{gaps}", report.objects.len())
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::model::{Finding, GroupKind, Hold, ObjectKey};

    use super::*;
    use crate::preview::{Preview, PreviewedObject};

    #[test]
    fn a_prune_that_waits_for_another_config_is_not_shown_as_a_delete() {
        let object = PreviewedObject {
            config: None,
            api_version: "v1".into(),
            key: ObjectKey { of: GroupKind::new("v1", "ConfigMap"), namespace: "shop".into(), name: "legacy".into() },
            is_listed: false,
            exists: true,
            finding: Finding::held(Hold::Move, "shop/jobs may take it over"),
            applied_change: None,
            text: Default::default(),
        };
        let mut report = Report::from(Preview { objects: vec![object], ..Preview::default() });
        let title = |report: &Report| Heading::of(&report.objects[0]).unwrap().title;
        assert_eq!(title(&report), "ConfigMap shop/legacy is kept while its prune waits for another config");
        report.objects[0].verb = Some(Verb::Deleted);
        assert_eq!(title(&report), "ConfigMap shop/legacy would be pruned");
    }

    #[test]
    fn a_label_that_changes_on_every_object_is_shown_once_with_the_count() {
        let drift =
            |path: &str| Drift { path: path.into(), live: Some("1".into()), desired: Some("2".into()), manager: None };
        let object = |number: usize| {
            let mut drifts = vec![drift(".metadata.labels.version")];
            if number < 3 {
                drifts.push(drift(".spec.replicas"));
            }
            ObjectReport {
                name: format!("object-{number}"),
                sync: ObjectState::Drifted,
                verb: Some(Verb::Updated),
                drift: drifts.into(),
                ..ObjectReport::default()
            }
        };
        let shown = report_text(&Report { objects: (0..40).map(object).collect(), ..Report::default() });
        let counts = [".metadata.labels.version", "40 objects differ alike", ".spec.replicas", "object-"]
            .map(|part| shown.matches(part).count());
        assert_eq!(counts, [1, 1, 3, 3], "{shown}");
    }
}
