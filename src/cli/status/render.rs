//! Reports as text. The control characters of everything that comes from the cluster are escaped.

use anstyle::Style;
use desiredconfig_core::api::{Correction, Drift, Entry, Readiness, SOURCE_READY, STALLED, SyncState};

use super::waiting::{pending_lines, stage_table};
use crate::cli::{
    table::{Cell, table},
    terminal::{BOLD, GREEN, RED, YELLOW, escape_controls},
};
use crate::view::{ConfigReport, ConfigState};

/// Returns a table with one row for each config.
pub fn overview(reports: &[ConfigReport], with_namespace: bool) -> String {
    let with_cluster = reports.iter().any(|report| report.cluster.is_some());
    let mut header = vec!["NAME", "MODE", "STATE", "READY", "DRIFTED", "MESSAGE"];
    if with_cluster {
        header.insert(1, "CLUSTER");
    }
    if with_namespace {
        header.insert(0, "NAMESPACE");
    }
    let rows = reports.iter().map(|report| {
        let mut row = config_row(report);
        if with_cluster {
            row.insert(1, Cell::plain(report.cluster.as_deref().unwrap_or("-")));
        }
        if with_namespace {
            row.insert(0, Cell::plain(&report.namespace));
        }
        row
    });
    table(header, rows)
}

fn config_row(report: &ConfigReport) -> Vec<Cell> {
    let summary = report.status.summary;
    vec![
        Cell::plain(report.id().command_name()),
        Cell::plain(if report.pause_until.is_some() { "Paused".into() } else { format!("{:?}", report.mode) }),
        Cell::styled(format!("{:?}", report.state), state_style(report.state)),
        Cell::plain(summary.map_or("-".into(), |summary| format!("{}/{}", summary.ready, summary.total))),
        Cell::plain(summary.map_or("-".into(), |summary| summary.drifted.to_string())),
        Cell::plain(&report.message),
    ]
}

/// Returns all that is known of one config: its objects, sources, drift and recent corrections.
pub fn detail(report: &ConfigReport) -> String {
    let status = &report.status;
    let mut text = headline(report);
    text += &section("Pending change", pending_lines(report).iter().map(|line| list_item(line)));
    text += &stage_table(&status.stages);
    if !status.resources.is_empty() {
        if matches!(report.state, ConfigState::Pending | ConfigState::Suspended) {
            text += "What follows is the operator's last report, and may be out of date.\n";
        }
        let header = ["KIND", "NAMESPACE", "NAME", "SYNC", "READINESS", "MESSAGE"];
        text.push('\n');
        text += &table(header, status.resources.iter().map(object_row));
    }
    let drifted = status.resources.iter().filter(|entry| !entry.drift.is_empty());
    text += &section("Sources", source_lines(report).iter().map(|line| list_item(line)));
    text += &section("Waiting for", status.waiting_for.iter().map(|awaited| list_item(awaited)));
    text += &section("Drift", drifted.map(drift_item));
    text += &section("Recent corrections", status.corrections.iter().map(correction_item));
    text
}

fn headline(report: &ConfigReport) -> String {
    let ConfigReport { namespace, mode, state, message, .. } = report;
    let cluster =
        report.cluster.as_ref().map(|name| format!(", cluster {}", escape_controls(name))).unwrap_or_default();
    let style = state_style(*state);
    let pause = report
        .pause_until
        .as_ref()
        .map(|until| format!(", paused until {}", escape_controls(until)))
        .unwrap_or_default();
    let revision = report.status.revision.map(|number| format!(", revision {number}")).unwrap_or_default();
    format!(
        "{BOLD}{}/{}{BOLD:#} ({mode:?}{cluster}{revision}{pause})\n{style}{state:?}{style:#}: {}\n",
        escape_controls(namespace),
        escape_controls(&report.id().command_name()),
        escape_controls(message)
    )
}

fn state_style(state: ConfigState) -> Style {
    match state {
        ConfigState::Ready => GREEN,
        ConfigState::Stalled | ConfigState::ClusterUnreachable => RED,
        _ => YELLOW,
    }
}

/// Returns the revision of each remote source, and then why a fetch has failed, unless the headline says that.
fn source_lines(report: &ConfigReport) -> Vec<String> {
    let status = &report.status;
    let remotes = status.observed_sources.iter().filter(|source| source.is_remote());
    let mut lines: Vec<_> =
        remotes.map(|source| format!("{} {} at {}", source.kind, source.name, source.revision)).collect();
    if let Some(source_ready) = status.condition(SOURCE_READY)
        && source_ready.status == "False"
    {
        let is_in_headline = report.state == ConfigState::Stalled
            && status.condition(STALLED).is_some_and(|stalled| stalled.reason == source_ready.reason);
        if !is_in_headline {
            lines.push(source_ready.message.clone());
        }
    }
    lines
}

fn object_row(entry: &Entry) -> Vec<Cell> {
    let sync_style = match entry.sync {
        SyncState::InSync => GREEN,
        SyncState::Conflict | SyncState::Failed => RED,
        _ => YELLOW,
    };
    let readiness_style = match entry.readiness {
        Readiness::Ready => GREEN,
        Readiness::Progressing => YELLOW,
        Readiness::Failed => RED,
    };
    vec![
        Cell::plain(entry.role.map_or(entry.kind.clone(), |role| format!("{} ({role:?})", entry.kind))),
        Cell::plain(if entry.namespace.is_empty() { "-" } else { &entry.namespace }),
        Cell::plain(&entry.name),
        Cell::styled(format!("{:?}{}", entry.sync, if entry.unconfirmed { " (unconfirmed)" } else { "" }), sync_style),
        Cell::styled(format!("{:?}", entry.readiness), readiness_style),
        Cell::plain(&entry.message),
    ]
}

fn list_item(text: &str) -> String {
    format!("  {}\n", escape_controls(text))
}

fn drift_item(entry: &Entry) -> String {
    list_item(&object_name(&entry.kind, &entry.namespace, &entry.name))
        + &drift_lines(&entry.drift, entry.drift_omitted)
}

fn correction_item(correction: &Correction) -> String {
    let Correction { time, kind, namespace, name, message, drift, drift_omitted } = correction;
    let object = object_name(kind, namespace, name);
    let separator = if message.is_empty() { "" } else { ": " };
    list_item(&format!("{time}  {object}{separator}{message}")) + &drift_lines(drift, *drift_omitted)
}

fn object_name(kind: &str, namespace: &str, name: &str) -> String {
    if namespace.is_empty() { format!("{kind} {name}") } else { format!("{kind} {namespace}/{name}") }
}

fn drift_lines(drift: &[Drift], omitted: u32) -> String {
    let show = |value: &Option<String>| match value.as_deref() {
        None => "(absent)".into(),
        Some("") => "\"\"".into(),
        Some(text) => escape_controls(text).into_owned(),
    };
    let mut text = String::new();
    for Drift { path, desired, live, manager } in drift {
        let by_manager =
            manager.as_ref().map(|manager| format!(", by {}", escape_controls(manager))).unwrap_or_default();
        text += &format!(
            "    {}: desired {GREEN}{}{GREEN:#}, live {RED}{}{RED:#}{by_manager}\n",
            escape_controls(path),
            show(desired),
            show(live)
        );
    }
    if omitted > 0 {
        text += &format!("    and {omitted} more\n");
    }
    text
}

/// Returns nothing, not even the title, if there are no items.
fn section(title: &str, items: impl Iterator<Item = String>) -> String {
    let body: String = items.collect();
    if body.is_empty() { body } else { format!("\n{BOLD}{title}{BOLD:#}\n{body}") }
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::api::Mode;
    use serde_json::json;

    use super::*;

    fn report() -> ConfigReport {
        let drift = json!([{"path": ".data.a", "desired": "1", "live": "\u{1b}[2J\n", "manager": "kubectl-edit"}]);
        let status = json!({
            "summary": {"total": 2, "ready": 1, "drifted": 1},
            "resources": [
                {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "team", "name": "settings", "sync": "Drifted",
                 "readiness": "Ready", "drift": drift, "driftOmitted": 2},
                {"apiVersion": "v1", "kind": "Node", "name": "n", "role": "Patch", "sync": "InSync",
                 "readiness": "Progressing", "message": "not\ryet"},
            ],
            "corrections": [{"time": "T", "kind": "Service", "namespace": "team", "name": "web", "message": "deleted"}],
        });
        ConfigReport {
            kind: crate::view::ConfigKind::Config,
            cluster: None,
            namespace: "team".into(),
            name: "web".into(),
            generation: 1,
            mode: Mode::Apply,
            pause_until: None,
            state: ConfigState::Progressing,
            message: "1 of 2".into(),
            source_error: None,
            status: serde_json::from_value(status).unwrap(),
        }
    }

    #[test]
    fn one_config_shows_its_objects_drift_and_corrections_with_controls_escaped() {
        let expected = r"team/web (Apply)
Progressing: 1 of 2

KIND          NAMESPACE  NAME      SYNC     READINESS    MESSAGE
ConfigMap     team       settings  Drifted  Ready
Node (Patch)  -          n         InSync   Progressing  not\ryet

Drift
  ConfigMap team/settings
    .data.a: desired 1, live \u{1b}[2J\n, by kubectl-edit
    and 2 more

Recent corrections
  T  Service team/web: deleted
";
        assert_eq!(anstream::adapter::strip_str(&detail(&report())).to_string(), expected);
    }

    #[test]
    fn a_failed_fetch_is_listed_unless_it_is_why_the_config_is_stalled() {
        let condition = |type_, status, reason| {
            json!({"type": type_, "status": status, "reason": reason, "message": type_,
                   "observedGeneration": 1, "lastTransitionTime": ""})
        };
        for (state, stalled_reason, is_listed) in [
            (ConfigState::Stalled, "Invalid", false),
            (ConfigState::Stalled, "ObjectFailed", true),
            (ConfigState::Pending, "Invalid", true),
        ] {
            let conditions = [condition(STALLED, "True", stalled_reason), condition(SOURCE_READY, "False", "Invalid")];
            let status = serde_json::from_value(json!({"conditions": conditions})).unwrap();
            let lines = source_lines(&ConfigReport { state, status, ..report() });
            assert_eq!(lines == [SOURCE_READY], is_listed, "{state:?} for {stalled_reason}");
        }
    }

    #[test]
    fn the_table_has_a_line_for_each_config() {
        let expected =
            "NAME  MODE   STATE        READY  DRIFTED  MESSAGE\nweb   Apply  Progressing  1/2    1        1 of 2\n";
        assert_eq!(anstream::adapter::strip_str(&overview(&[report()], false)).to_string(), expected);
    }
}
