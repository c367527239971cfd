//! Consoles, and controllers that write an object back in their own way.

use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator, eventually_eq};

use crate::objects::{config_map, widget, widget_crd};
use crate::person::{CORRECTIONS, patch_config_map};
use crate::{BINARY, bare};

#[test]
fn a_console_or_a_named_manager_is_a_person_from_the_adoption_on() {
    let config = bare().config("people");
    config.kubectl(&["create", "configmap", "a", "--from-literal=earlier=1", "--field-manager=ops-portal"]);
    config.set(json!({"handEditManagers": ["ops-*"], "resources": [config_map("a", "1")]})).wait_in_sync();
    for manager in ["controller", "Mozilla", "ops-portal"] {
        patch_config_map(&config, "a", manager, json!({"data": {manager: "1"}}));
    }
    let data = || config.live("v1", "configmaps/a")["data"].take();
    eventually_eq("the data", data, json!({"key": "1", "earlier": "1", "controller": "1"}));

    config.set(json!({"mode": "Apply"})).wait_in_sync();
    patch_config_map(&config, "a", "ops-portal", json!({"data": {"later": "1"}}));
    let output = bare().cli(&["diff", "-n", "people", "-f", "-"], &config_map("a", "1").to_string());
    assert!(output.code == 1 && output.stdout.contains("later") && !output.stdout.contains("earlier"), "{output:?}");
}

fn write_back(config: &Config, group: &str, spec: Value) {
    let path = config.object_path(&format!("{group}/v1"), "widgets/one?fieldManager=manager");
    config.cluster().merge(&path, &json!({"spec": spec})).success();
}

#[test]
fn what_a_controller_respells_or_leaves_out_is_accepted_also_after_a_restart() {
    const GROUP: &str = "back.example.com";
    let cluster = Cluster::start();
    let operator = Operator::builder(&cluster, BINARY).trust_all().start();
    cluster.install_crd(&widget_crd(GROUP));
    let (config, mut manifest) = (operator.config("back"), widget(GROUP, 1));
    manifest["spec"] = json!({"size": 1, "renew": "12h", "tls": false});
    config.set(json!({"resources": [manifest]})).wait_in_sync();
    let spec = || config.live(&format!("{GROUP}/v1"), "widgets/one")["spec"].take();
    for _ in 0..2 {
        write_back(&config, GROUP, json!({"tls": null}));
        eventually_eq("tls", || spec()["tls"].take(), false);
        config.reconcile();
    }
    operator.restart();
    write_back(&config, GROUP, json!({"tls": null, "renew": "12h0m0s"}));
    config.reconcile();
    assert_eq!((spec(), config.metric(CORRECTIONS)), (json!({"size": 1, "renew": "12h0m0s"}), Some(0.0)));
    assert_eq!(operator.cli(&["diff", "config", "-n", "back"], "").code, 0);

    manifest["spec"] = json!({"size": 2, "tls": false});
    config.set(json!({"resources": [manifest]})).wait_in_sync();
    assert_eq!(spec(), json!({"size": 2}));
    write_back(&config, GROUP, json!({"tls": true}));
    eventually_eq("tls", || spec()["tls"].take(), false);
}

#[test]
fn a_resource_moves_to_a_version_with_a_new_default() {
    const GROUP: &str = "moved.example.com";
    let version = |name: &str, fields: Value| {
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        json!({"name": name, "served": true, "storage": name == "v2", "schema": {"openAPIV3Schema": schema}})
    };
    let (config, mut crd, number) = (bare().config("moved"), widget_crd(GROUP), json!({"type": "integer"}));
    crd["spec"]["versions"] = json!([
        version("v1", json!({"size": number, "own": number})),
        version("v2", json!({"size": number, "own": number, "tier": {"type": "string", "default": "basic"}})),
    ]);
    config.cluster().install_crd(&crd);
    config.set(json!({"resources": [widget(GROUP, 1)]})).wait_in_sync();
    write_back(&config, GROUP, json!({"own": 1}));
    for size in [1, 2] {
        let mut manifest = widget(GROUP, size);
        manifest["apiVersion"] = format!("{GROUP}/v2").into();
        let preview = bare().cli(&["diff", "config", "-n", "moved", "-f", "-"], &manifest.to_string());
        assert!(preview.code < 2, "{preview:?}");
        config.set(json!({"resources": [manifest]})).wait_in_sync();
    }
    let live = config.live(&format!("{GROUP}/v2"), "widgets/one");
    assert_eq!(live["spec"], json!({"size": 2, "own": 1, "tier": "basic"}));
    assert!(live["metadata"]["managedFields"].to_string().contains(r#""manager":"manager""#), "{live}");

    // The server's words about a secret manifest are withheld, also from the plan.
    let config = bare().config("moved-secret");
    config.set(json!({"resources": [widget(GROUP, 1)]})).wait_in_sync();
    let mut manifest = widget(GROUP, 2);
    manifest["apiVersion"] = format!("{GROUP}/v2").into();
    config.kubectl(&["create", "secret", "generic", "source", &format!("--from-literal=widget.json={manifest}")]);
    config.set(json!({"resources": null, "resourcesFrom": [{"secret": {"name": "source"}}]})).wait_in_sync();
    assert_eq!(config.live(&format!("{GROUP}/v2"), "widgets/one")["spec"]["size"], 2);
}
