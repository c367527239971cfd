//! What the server would refuse is an error.

use serde_json::{Value, json};

use super::{actions, diff, preview};
use crate::bare;
use crate::objects::{config_map, workload};
use crate::person::grant;

fn immutable(value: &str) -> Value {
    let mut map = config_map("frozen", value);
    map["immutable"] = true.into();
    map
}

fn recreated(mut manifest: Value) -> Value {
    manifest["metadata"]["annotations"] = json!({"desiredconfig.dev/recreate": "true"});
    manifest
}

#[test]
fn an_invalid_create_an_invalid_edit_an_immutable_field_and_a_typo_are_errors() {
    let config = bare().config("preview-refusals");
    let app = |kind, replicas: i32| workload(kind, "app:1", json!({"replicas": replicas}));
    config.set(json!({"resources": [app("Deployment", 1), immutable("1")]})).wait_in_sync();
    for (manifest, words) in
        [(app("ReplicaSet", -1), "replicas"), (app("Deployment", -1), "replicas"), (immutable("2"), "immutable")]
    {
        for output in
            [preview(&config, json!({"resources": [manifest]})), diff(&config, &[], std::slice::from_ref(&manifest))]
        {
            assert!(output.code == 2 && output.json()["errors"][0].to_string().contains(words), "{output:?}");
        }
    }
    for (changes, words) in [
        (json!({"mdoe": "Observe"}), ".spec.mdoe"),
        (json!({"ignore": [{"path": [".spec"]}]}), ".spec.ignore[0].path"),
        (json!({"mode": "observe"}), "Observe"),
    ] {
        let output = preview(&config, changes);
        assert!(output.code == 2 && output.json()["errors"][0].to_string().contains(words), "{output:?}");
    }
    let replaced = preview(&config, json!({"resources": [app("Deployment", 1), recreated(immutable("2"))]}));
    assert!(replaced.code == 1 && actions(&replaced) == ["frozen recreate"], "{replaced:?}");
}

#[test]
fn a_field_that_is_forbidden_in_any_object_is_not_called_immutable() {
    let config = bare().config("preview-forbidden");
    let app = |strategy: Value| json!([workload("Deployment", "app:1", json!({"strategy": strategy}))]);
    config.set(json!({"resources": app(json!({"type": "RollingUpdate"}))})).wait_in_sync();
    config.set(json!({"resources": app(json!({"type": "Recreate", "rollingUpdate": {"maxSurge": 1}}))}));
    let stalled = config.wait_for("Stalled");
    assert!(stalled["reason"] == "InvalidManifest" && !stalled.to_string().contains("recreate:"), "{stalled}");
}

#[test]
fn as_another_user_it_sees_and_tries_only_what_that_one_may() {
    let config = bare().config("preview-as");
    grant(&config, "reader", &["get"], &["configmaps"]);
    let (reader, map) = ("--as=system:serviceaccount:preview-as:reader", [config_map("a", "1")]);
    let read = diff(&config, &[reader], &map);
    assert!(read.code == 1 && read.json()["objects"][0]["unconfirmed"] == true, "{read:?}");
    assert_eq!(diff(&config, &["--as=nobody"], &map).code, 2);
    let in_group = diff(&config, &["--as=nobody", "--as-group=system:masters"], &map);
    assert!(in_group.code == 1 && !in_group.stdout.contains("unconfirmed"), "{in_group:?}");
    for command in [&["status", "--as=nobody"][..], &["status", "--as-group=a"], &["run", "--as=nobody"]] {
        let output = config.operator.cli(command, "");
        assert!(output.code == 2 && ["nobody", "--as"].iter().any(|word| output.stderr.contains(word)), "{output:?}");
    }
}
