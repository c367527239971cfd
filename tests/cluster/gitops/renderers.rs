//! The real helm and kustomize, piped into `pack` and `diff`.

use testbed::{Config, Output, TempFolder, items, run, text, tool};

use super::{cli, packed, value, wait};
use crate::bare;

const TEMPLATE: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  key: {{ required "greeting is required" .Values.greeting | quote }}
---
{{- if .Values.never }}
kind: Unrendered
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ .Values.password }}
{{- range list "pre-install" "post-upgrade" "test" "pre-delete" "post-rollback" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: on-{{ . }}
  annotations:
    helm.sh/hook: {{ . }}
{{- end }}
"#;

fn render(folder: &TempFolder, program: &str, args: &[&str]) -> Output {
    run(bare().cluster().command(tool(program)).current_dir(folder.path()).args(args), "")
}

fn diff(config: &Config, manifests: &str) -> Output {
    config.operator.cli(&["diff", "-f", "-", "-n", &config.namespace], manifests)
}

#[test]
fn a_chart_is_installed_without_its_test_delete_and_rollback_hooks_and_diff_shows_an_upgrade() {
    let config = bare().config("gitops-helm");
    let folder = TempFolder::new("chart");
    folder.write("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
    folder.write("chart/values.yaml", "greeting: hello\npassword: hunter2\n");
    folder.write("chart/templates/all.yaml", TEMPLATE);
    let helm = |set: &str| render(&folder, "helm", &["template", "web", "chart", "--set", set]);

    let rendered = helm("unused=1").success();
    let output = cli(&config, "pack", &["-f", "-"], &rendered);
    assert!(output.stderr.contains("on-test is skipped") && output.stderr.lines().count() == 1, "{}", output.stderr);
    config.cluster().apply(output.success());
    wait(&config).success();
    let status = config.status();
    let mut names: Vec<_> = items(&status["resources"]).iter().map(|entry| text(&entry["name"])).collect();
    names.sort_unstable();
    assert_eq!(names, ["on-post-upgrade", "on-pre-install", "web", "web"]);

    let packed = cli(&config, "pack", &["-f", "-"], &rendered).success();
    diff(&config, &packed).success();
    let upgrade = diff(&config, &helm("greeting=goodbye,password=hunter3").success());
    assert!(
        upgrade.code == 1 && upgrade.stdout.contains("goodbye") && upgrade.stdout.contains("password"),
        "{upgrade:?}"
    );
    assert!(!upgrade.stdout.contains("hunter") && !upgrade.stdout.contains("aHVudGVy"), "{upgrade:?}");

    let failed = helm("greeting=");
    assert!(!failed.ok());
    assert_eq!([cli(&config, "pack", &["-f", "-"], &failed.stdout).code, diff(&config, &failed.stdout).code], [2, 2]);
}

#[test]
fn a_kustomization_is_installed_and_diff_shows_an_edit() {
    let config = bare().config("gitops-kustomize");
    let folder = TempFolder::new("kustomize");
    folder.write("base/kustomization.yaml", "resources: [settings.yaml]");
    folder
        .write("base/settings.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {key: base}");
    let build = |value: &str| {
        let patch =
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{key: \"{value}\"}}}}");
        let overlay = format!("resources: [../base]\nnamePrefix: prod-\npatches:\n- patch: '{patch}'\n");
        folder.write("prod/kustomization.yaml", overlay);
        render(&folder, "kustomize", &["build", "prod"]).success()
    };

    // The packed output passes through kustomize too, as it does in Flux.
    folder.write("cluster/config.yaml", packed(&config, &build("0644")));
    folder.write("cluster/kustomization.yaml", "resources: [config.yaml]");
    config.cluster().apply(render(&folder, "kustomize", &["build", "cluster"]).success());
    wait(&config).success();
    assert_eq!(value(&config, "prod-settings"), "0644");

    diff(&config, &build("0644")).success();
    let edit = diff(&config, &build("0600"));
    assert!(edit.code == 1 && edit.stdout.contains("prod-settings") && edit.stdout.contains("0600"), "{edit:?}");
}
