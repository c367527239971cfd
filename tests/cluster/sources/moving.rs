//! The steps of the page on moving from Helm.

use testbed::{Config, TempFolder, project_root, run, tool};

use super::{REMOTES, command, operator, prefix};
use crate::objects::{config_map, deployment};
use crate::person::{edit, wait_value};

const GENERATED: &str = r#"apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: "{{ randAlphaNum 16 }}", user: "{{ .Values.user }}"}
---
apiVersion: v1
kind: Service
metadata: {name: front}
spec: {ports: [{port: 80}]}
"#;

/// Returns the page's blocks of one language, from the section on Helm.
fn blocks(language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(project_root().join("docs/guides/moving.md")).unwrap();
    let section = page.split("\n## ").find(|text| text.starts_with("From Helm")).unwrap();
    let opening = format!("```{language}\n");
    section.split(&opening).skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

/// What a restart, a replacement, a new address or a new password would change.
fn identities(config: &Config) -> String {
    let fields = "{range .items[*]}{.kind} {.metadata.uid} {.spec.template} {.spec.clusterIP} {.spec.ports}\n{end}";
    let kinds = "pods,deployments,replicasets,services,secret/login".split(',');
    let of = |kind| config.kubectl(&["get", kind, "-o", &format!("jsonpath={fields}{{.metadata.uid}}{{.data}}")]);
    kinds.map(of).collect()
}

#[test]
fn the_page_moves_a_release_from_helm_with_no_pod_restarted_and_nothing_deleted() {
    let json = |manifest| serde_json::to_string_pretty(&manifest).unwrap();
    let files = [
        ("Chart.yaml", "{apiVersion: v2, name: web, version: 1.4.2}"),
        ("templates/generated.yaml", GENERATED),
        ("templates/settings.yaml", &json(config_map("settings", "1"))),
        ("templates/app.yaml", &json(deployment("app:1"))),
    ];
    let package = REMOTES.publish_chart("moving", &files);
    for (namespace, program, flags) in [("move-three", "helm@3", &[][..]), ("move-four", "helm", &["--set=user=app"])] {
        let config = Config::new(operator(), namespace, "web");
        let cluster = config.cluster();
        let kubeconfig = cluster.write_kubeconfig(namespace, &cluster.url(), cluster.admin_token(), namespace);
        let helm = |arguments: &[&str]| run(command(tool(program)).env("KUBECONFIG", &kubeconfig).args(arguments), "");
        helm(&[&["install", "web", package.to_str().unwrap()], flags].concat()).success();
        let account = format!("--serviceaccount={namespace}:deployer");
        config.kubectl(&["create", "rolebinding", "deployer", "--clusterrole=cluster-admin", &account]);
        config.kubectl(&["rollout", "status", "deploy/app", "--timeout=60s"]);
        let before = identities(&config);
        assert!(before.contains("Pod "), "{before}");

        let folder = TempFolder::new("moving");
        folder
            .write("web.yaml", blocks("yaml")[0].replace("https://charts.example.com", &format!("{}moving", prefix())));
        for (name, path) in
            [("desiredconfig", crate::BINARY.into()), ("helm", tool(program)), ("kubectl", tool("kubectl"))]
        {
            std::os::unix::fs::symlink(path, folder.path().join(name)).unwrap();
        }
        for step in blocks("sh") {
            let is_preview = step.contains(" diff ");
            // The test's repository has no TLS.
            let step = step.replace(" diff ", &format!(" diff --allow-source {} ", prefix()));
            let mut shell = cluster.command("/bin/sh");
            shell.env("PATH", folder.path()).env("KUBECONFIG", &kubeconfig).current_dir(folder.path());
            let output = run(shell.args(["-ec", &step]), "");
            assert_eq!(output.code, i32::from(is_preview), "{output:?}");
            let mut paths = output.stdout.lines().filter(|line| is_preview && line.trim_start().starts_with('.'));
            assert!(paths.all(|path| path.trim_start().starts_with(".metadata.")), "{}", output.stdout);
        }

        assert_eq!(identities(&config), before);
        assert!(!helm(&["status", "web"]).ok());
        assert!(!config.live("v1", "services/front")["metadata"]["annotations"].to_string().contains("meta.helm.sh"));
        edit(&config, "settings", "2");
        wait_value(&config, "settings", "1");
    }
}
