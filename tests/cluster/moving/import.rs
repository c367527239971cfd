//! `import -f`, which needs no cluster.

use std::process::Command;

use serde_json::{Value, json};
use testbed::{Output, run, yaml};

use super::object;
use crate::BINARY;

fn application(name: &str, mut source: Value) -> Value {
    source["repoURL"] = "https://git.example.com/shop.git".into();
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": "shop"});
    object("argoproj.io/v1alpha1", "Application", "argocd", name, json!({"source": source, "destination": destination}))
}

fn import(objects: &[Value]) -> Output {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    run(Command::new(BINARY).env_clear().args(["import", "-f", "-", "--service-account", "deployer"]), list.to_string())
}

#[test]
fn the_roots_are_printed_and_what_does_not_convert_is_named() {
    let mut child = application("child", json!({"path": "child"}));
    child["metadata"]["annotations"] =
        json!({"argocd.argoproj.io/tracking-id": "root:argoproj.io/Application:argocd/child"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "git"}, "stringData": {"password": "hunter2"}});
    let odd = application("odd", json!({"path": "odd", "plugin": {"name": "own"}}));
    let output = import(&[child, odd, secret.clone(), application("root", json!({"path": "apps"}))]);
    assert_eq!(output.code, 2, "{output:?}");
    assert!(output.stderr.contains("Application argocd/odd: spec.source.plugin"), "{output:?}");
    let config = yaml(&output.stdout);
    assert_eq!(
        (&config["metadata"]["name"], &config["spec"]["serviceAccountName"]),
        (&json!("root"), &json!("deployer"))
    );
    assert!(!format!("{output:?}").contains("hunter2"));

    let output = import(&[secret]);
    assert!(output.code == 2 && output.stderr.contains("found no Kustomization"), "{output:?}");
}
