//! Reports as text. Everything that comes from the cluster passes through `clean`.

use desiredconfig_core::api::{Correction, Drift, Entry, Readiness, SOURCE_READY, SyncState};

use super::report::{Report, State};
use crate::cli::{
    table::{Cell, plain, table},
    terminal::{BOLD, GREEN, RED, YELLOW, clean},
};

pub fn overview(reports: &[Report], with_namespace: bool) -> String {
    let skip = usize::from(!with_namespace);
    let rows = reports.iter().map(|report| {
        let summary = report.status.summary;
        let cells = [
            plain(&report.namespace),
            plain(&report.name),
            plain(if report.pause_until.is_some() { "Paused".into() } else { format!("{:?}", report.mode) }),
            state(report.state),
            plain(summary.map_or("-".into(), |summary| format!("{}/{}", summary.ready, summary.total))),
            plain(summary.map_or("-".into(), |summary| summary.drifted.to_string())),
            plain(&report.message),
        ];
        cells.into_iter().skip(skip).collect()
    });
    table(["NAMESPACE", "NAME", "MODE", "STATE", "READY", "DRIFTED", "MESSAGE"].into_iter().skip(skip), rows)
}

pub fn detail(report: &Report) -> String {
    let Report { namespace, name, mode, status, .. } = report;
    let (state, style) = state(report.state);
    let pause = report.pause_until.as_ref().map(|until| format!(", paused until {}", clean(until))).unwrap_or_default();
    let revision = status.revision.map(|number| format!(", revision {number}")).unwrap_or_default();
    let mut out = format!(
        "{BOLD}{}/{}{BOLD:#} ({mode:?}{revision}{pause})\n{style}{state}{style:#}: {}\n",
        clean(namespace),
        clean(name),
        clean(&report.message)
    );
    if matches!(report.state, State::Pending | State::Suspended) && !status.resources.is_empty() {
        out += "What follows is the operator's last report, and may be out of date.\n";
    }
    if !status.resources.is_empty() {
        let header = ["KIND", "NAMESPACE", "NAME", "SYNC", "READINESS", "MESSAGE"];
        out.extend(["\n", &table(header, status.resources.iter().map(row))]);
    }
    let drifted = status.resources.iter().filter(|entry| !entry.drift.is_empty()).map(|entry| {
        format!(
            "  {}\n{}",
            object(&entry.kind, &entry.namespace, &entry.name),
            fields(&entry.drift, entry.drift_omitted)
        )
    });
    let remotes = status.observed_sources.iter().filter(|source| !source.revision.is_empty());
    let remotes = remotes.map(|it| format!("{} {} at {}", it.kind, it.name, it.revision));
    let failure = status.condition(SOURCE_READY).filter(|it| it.status == "False" && it.message != report.message);
    let sources = remotes.chain(failure.map(|it| it.message.clone()));
    section(&mut out, "Sources", sources.map(|line| format!("  {}\n", clean(&line))));
    section(&mut out, "Waiting for", status.waiting_for.iter().map(|what| format!("  {}\n", clean(what))));
    section(&mut out, "Drift", drifted);
    section(&mut out, "Recent corrections", status.corrections.iter().map(correction));
    out
}

fn state(state: State) -> Cell {
    let style = match state {
        State::Ready => GREEN,
        State::Stalled => RED,
        _ => YELLOW,
    };
    (format!("{state:?}"), style)
}

fn row(entry: &Entry) -> Vec<Cell> {
    let sync = match entry.sync {
        SyncState::InSync => GREEN,
        SyncState::Conflict | SyncState::Failed => RED,
        _ => YELLOW,
    };
    let readiness = match entry.readiness {
        Readiness::Ready => GREEN,
        Readiness::Progressing => YELLOW,
        Readiness::Failed => RED,
    };
    vec![
        plain(entry.role.map_or(entry.kind.clone(), |role| format!("{} ({role:?})", entry.kind))),
        plain(if entry.namespace.is_empty() { "-" } else { &entry.namespace }),
        plain(&entry.name),
        (format!("{:?}{}", entry.sync, if entry.unconfirmed { " (unconfirmed)" } else { "" }), sync),
        (format!("{:?}", entry.readiness), readiness),
        plain(&entry.message),
    ]
}

fn correction(Correction { time, kind, namespace, name, message, drift, drift_omitted }: &Correction) -> String {
    let colon = if message.is_empty() { "" } else { ": " };
    let object = object(kind, namespace, name);
    format!("  {}  {object}{colon}{}\n{}", clean(time), clean(message), fields(drift, *drift_omitted))
}

fn object(kind: &str, namespace: &str, name: &str) -> String {
    clean(&format!("{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })).into_owned()
}

fn fields(drift: &[Drift], omitted: u32) -> String {
    let value = |value: &Option<String>| match value.as_deref() {
        None => "(absent)".into(),
        Some("") => "\"\"".into(),
        Some(text) => clean(text).into_owned(),
    };
    let mut out = String::new();
    for Drift { path, desired, live, manager } in drift {
        let by = manager.as_ref().map(|manager| format!(", by {}", clean(manager))).unwrap_or_default();
        out += &format!(
            "    {}: desired {GREEN}{}{GREEN:#}, live {RED}{}{RED:#}{by}\n",
            clean(path),
            value(desired),
            value(live)
        );
    }
    if omitted > 0 {
        out += &format!("    and {omitted} more\n");
    }
    out
}

fn section(out: &mut String, title: &str, items: impl Iterator<Item = String>) {
    let body: String = items.collect();
    if !body.is_empty() {
        *out += &format!("\n{BOLD}{title}{BOLD:#}\n{body}");
    }
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::api::Mode;
    use serde_json::json;

    use super::*;

    fn report() -> Report {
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
        Report {
            namespace: "team".into(),
            name: "web".into(),
            generation: 1,
            mode: Mode::Apply,
            pause_until: None,
            state: State::Progressing,
            message: "1 of 2".into(),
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
    fn the_table_has_a_line_for_each_config() {
        let expected =
            "NAME  MODE   STATE        READY  DRIFTED  MESSAGE\nweb   Apply  Progressing  1/2    1        1 of 2\n";
        assert_eq!(anstream::adapter::strip_str(&overview(&[report()], false)).to_string(), expected);
    }
}
