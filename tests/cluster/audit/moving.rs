//! `takeOver`, and the page on moving.

use serde_json::{Value, json};
use testbed::{APPLY, Config, TempFolder, items, project_root, run, tool};

use super::helm::{Helm, secret, service};
use crate::objects::{config_map, deployment};
use crate::person::{edit, wait_value};
use crate::{BINARY, bare, shared};

/// The shell blocks of one section of the page.
fn steps(section: &str) -> Vec<String> {
    let page = std::fs::read_to_string(project_root().join("docs/moving.md")).unwrap();
    let section = page.split("\n## ").find(|text| text.starts_with(section)).unwrap();
    section.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

/// What a restart, a replacement or a new address would change.
fn identities(config: &Config) -> String {
    let fields = "{range .items[*]}{.kind} {.metadata.uid} {.spec.template} {.spec.clusterIP} {.spec.ports}\n{end}";
    let kinds = "pods,deployments,replicasets,services,secret/login".split(',');
    let of = |kind| config.kubectl(&["get", kind, "-o", &format!("jsonpath={fields}{{.metadata.uid}}")]);
    kinds.map(of).collect()
}

#[test]
fn the_page_moves_a_release_from_helm_with_no_pod_restarted_and_nothing_deleted() {
    for (namespace, program) in [("move-three", "helm@3"), ("move-four", "helm")] {
        let config = Config::new(shared(), namespace, "web");
        let (cluster, helm) = (config.cluster(), Helm::new(&config, program, "secret"));
        helm.deploy(&[config_map("settings", "1"), secret(), service(), deployment("app:1")]);
        config.kubectl(&["rollout", "status", "deploy/app", "--timeout=60s"]);
        let before = identities(&config);
        assert!(before.contains("Pod "), "{before}");

        let folder = TempFolder::new("moving");
        for (name, path) in [("desiredconfig", BINARY.into()), ("helm", tool(program)), ("kubectl", tool("kubectl"))] {
            std::os::unix::fs::symlink(path, folder.path().join(name)).unwrap();
        }
        let kubeconfig = cluster.write_kubeconfig(namespace, &cluster.url(), cluster.admin_token(), namespace);
        for step in steps("From Helm") {
            let mut shell = cluster.command("/bin/sh");
            shell.env("PATH", folder.path()).env("KUBECONFIG", &kubeconfig).current_dir(folder.path());
            let output = run(shell.args(["-ec", &step]), "");
            let is_preview = step.contains(" diff ");
            assert_eq!(output.code, i32::from(is_preview), "{output:?}");
            let mut paths = output.stdout.lines().filter(|line| is_preview && line.trim_start().starts_with('.'));
            assert!(paths.all(|path| path.trim_start().starts_with(".metadata.")), "{}", output.stdout);
        }

        assert_eq!(identities(&config), before);
        assert!(!helm.run(&["status", "web"]).ok());
        assert!(!config.live("v1", "services/front")["metadata"]["annotations"].to_string().contains("meta.helm.sh"));
        edit(&config, "settings", "2");
        wait_value(&config, "settings", "1");
    }
}

fn with_extras() -> Value {
    let mut manifest = deployment("app:1");
    manifest["spec"]["replicas"] = 3.into();
    manifest["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "OLD", "value": "1"}]);
    manifest
}

/// Adopts the Deployment by a manifest without the extras, and gives the names of the variables that are left.
fn adopt(config: &Config, take_over: bool) -> Vec<Value> {
    let injected = json!({"spec": {"template": {"metadata": {"annotations": {"injected": "yes"}}}}});
    config
        .cluster()
        .merge(&config.object_path("apps/v1", "deployments/app?fieldManager=injector"), &injected)
        .success();
    config.set(json!({"takeOver": take_over, "resources": [deployment("app:1")]})).wait_in_sync().reconcile();
    let spec = config.live("apps/v1", "deployments/app")["spec"].take();
    assert_eq!(
        (&spec["replicas"], &spec["template"]["metadata"]["annotations"]["injected"]),
        (&json!(3), &json!("yes"))
    );
    assert!(config.status()["corrections"].is_null(), "{}", config.describe());
    items(&spec["template"]["spec"]["containers"][0]["env"]).iter().map(|variable| variable["name"].clone()).collect()
}

#[test]
fn only_a_takeover_removes_what_only_helm_declared() {
    for (namespace, program, take_over) in
        [("take-three", "helm@3", true), ("take-four", "helm", true), ("take-not", "helm", false)]
    {
        let config = bare().config(namespace);
        Helm::new(&config, program, "secret").deploy(&[with_extras()]);
        assert_eq!(adopt(&config, take_over).is_empty(), take_over, "{namespace}");
        config.set(json!({"resources": [], "allowEmpty": true})).wait_for("Ready");
        assert_eq!(config.live("apps/v1", "deployments/app").is_null(), take_over, "{namespace}: once it is dropped");
    }
}

/// The test writes under their managers' names, as they do.
#[test]
fn a_takeover_removes_what_flux_or_argo_cd_declared_and_spares_any_other_tool() {
    for (manager, applies, is_removed) in [
        ("kustomize-controller", true, true),
        ("helm-controller", false, true),
        ("argocd-controller", true, true),
        ("argocd-application-controller", false, true),
        ("some-operator", true, false),
    ] {
        let config = bare().config(&format!("take-{manager}"));
        if applies {
            let path = config.object_path("apps/v1", &format!("deployments/app?fieldManager={manager}"));
            config.cluster().call("PATCH", &path, APPLY, &with_extras()).success();
        } else {
            let verb = if manager.starts_with("argocd") { "apply" } else { "create" };
            config.try_kubectl(&[verb, "--field-manager", manager, "-f", "-"], &with_extras().to_string()).success();
        }
        assert_eq!(adopt(&config, true).is_empty(), is_removed, "{manager}");
    }
}
