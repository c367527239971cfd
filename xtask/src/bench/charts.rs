//! The operator with its renderer, and Argo CD, each running the same Helm. One commit upgrades every chart.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use testbed::Remotes;

use super::git::{self, Figures};
use super::report::{Goal, Table};
use super::workload::{App, REPOSITORY};

/// One chart in this many has a schema for its values.
const SCHEMA_EVERY: usize = 3;

const HELPERS: &str = r#"{{- define "app.labels" -}}
app: {{ .Release.Name }}
{{- end }}
{{- define "app.metadata" -}}
metadata:
  name: {{ .Release.Name | trunc 63 }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "app.labels" . | nindent 4 }}
    app.kubernetes.io/version: {{ .Chart.Version | quote }}
{{- end }}
"#;

const SETTINGS: &str = r#"apiVersion: v1
kind: ConfigMap
{{ include "app.metadata" . }}
data: {{- toYaml .Values.settings | nindent 2 }}
---
apiVersion: v1
kind: Secret
{{ include "app.metadata" . }}
data:
  token: {{ .Release.Name | b64enc }}
"#;

const WORKLOAD: &str = r#"apiVersion: v1
kind: ServiceAccount
{{ include "app.metadata" . }}
---
apiVersion: v1
kind: Service
{{ include "app.metadata" . }}
spec:
  selector: {{- include "app.labels" . | nindent 4 }}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
{{ include "app.metadata" . }}
spec:
  selector:
    matchLabels: {{- include "app.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "app.labels" . | nindent 8 }}
      annotations:
        checksum/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: app
          image: "{{ .Values.image }}:{{ .Chart.Version }}"
          ports: [{containerPort: 8080}]
          envFrom: [{configMapRef: {name: {{ .Release.Name }} }}, {secretRef: {name: {{ .Release.Name }} }}]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          readinessProbe: {httpGet: {path: /healthz, port: 8080}}
"#;

pub fn run(binary: &Path, count: usize) -> Result<Table> {
    let ours = git::operator(binary, count, commit)?;
    let theirs = git::argo(count, commit)?;
    let mut table = Table::new(format!("{count} Helm charts of five objects"), &["Argo CD", "desiredconfig", "Ratio"]);
    let mut row = |name, figure: fn(&Figures) -> f64, decimals: usize, target: Option<f64>| {
        let (theirs, ours) = (figure(&theirs), figure(&ours));
        table.compare(name, theirs, ours, decimals, target.map_or(Goal::None, |it| Goal::at_least(it, theirs / ours)));
    };
    row("Time until all are first in sync (s)", |figures| figures.first.seconds, 1, Some(3.0));
    row("Time until all are upgraded (s)", |figures| figures.commit.seconds, 1, Some(3.0));
    row("CPU time for the first sync (s)", |figures| figures.first.cpu_seconds, 1, None);
    row("CPU time for the upgrade (s)", |figures| figures.commit.cpu_seconds, 1, None);
    let peak_mib = |figures: &Figures| figures.first.peak_with_children_mib.max(figures.commit.peak_with_children_mib);
    row("Peak memory, with Helm's processes (MiB)", peak_mib, 0, Some(5.0));
    Ok(table)
}

/// Commits a chart for each application. Each level comes with a version of its own, so that all five objects change.
fn commit(remotes: &Remotes, apps: &[App], level: &str) -> String {
    let resources = json!({"requests": {"cpu": "100m", "memory": "128Mi"}});
    let values = json!({"image": "example.com/app", "settings": {"level": level}, "resources": resources}).to_string();
    let properties = json!({"image": {"type": "string"}, "settings": {"additionalProperties": {"type": "string"}}});
    let schema = json!({"type": "object", "required": ["image"], "properties": properties}).to_string();
    for (number, app) in apps.iter().enumerate() {
        let metadata = format!("apiVersion: v2\nname: {}\nversion: 1.0.0-{level}\n", app.name);
        let mut files = vec![
            ("Chart.yaml", metadata.as_str()),
            ("values.yaml", values.as_str()),
            ("templates/_helpers.tpl", HELPERS),
            ("templates/settings.yaml", SETTINGS),
            ("templates/workload.yaml", WORKLOAD),
        ];
        if number % SCHEMA_EVERY == 0 {
            files.push(("values.schema.json", schema.as_str()));
        }
        remotes.write(&format!("{REPOSITORY}.git/{}", app.name), &files);
    }
    remotes.commit(REPOSITORY, &[])
}
