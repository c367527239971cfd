//! Credential plugins: `exec`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use testbed::{Certificate, Operator, eventually};

use super::certificates::{FIRST, SECOND};
use super::{CLUSTER, SECRET, Setup};
use crate::BINARY;
use crate::objects::config_map;

const VERSION: &str = "client.authentication.k8s.io/v1";

fn credential(status: Value) -> String {
    json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}).to_string()
}

fn certificate(pair: &Certificate) -> Value {
    json!({"clientCertificateData": pair.pem, "clientKeyData": pair.key_pem})
}

/// The plugin appends its `KUBERNETES_EXEC_INFO` to the file `runs`, and prints the file `output`.
fn plugin(changes: Value, output: &str) -> Setup {
    let script = r#"cd "${KUBECONFIG%/*}"; printf '%s\n' "$KUBERNETES_EXEC_INFO" >>runs; cat "$FILE""#;
    let mut exec = json!({
        "apiVersion": VERSION, "command": "sh", "args": ["-c", script], "env": [{"name": "FILE", "value": "output"}],
        "interactiveMode": "IfAvailable", "provideClusterInfo": true,
    });
    json_patch::merge(&mut exec, &changes);
    Setup::as_user(json!({"exec": exec})).file("output", output)
}

#[test]
fn a_plugin_runs_once_for_one_command_and_gets_the_same_input_as_from_kubectl() {
    CLUSTER.apply(json!({
        "apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig",
        "metadata": {"name": "once", "namespace": "kube-public"}, "spec": {"suspend": true},
    }));
    let token = json!({"token": CLUSTER.admin_token()});
    let soon = Timestamp::now() + SignedDuration::from_secs(59);
    for status in [json!({"token": token["token"], "expirationTimestamp": soon}), token, certificate(&FIRST)] {
        let setup = plugin(json!({}), &credential(status));
        setup.works();
        assert_eq!(setup.run(BINARY, &["diff", "-f", "-"], &config_map("absent", "a").to_string()).code, 1);
        setup.run(BINARY, &["resume", "once", "-n", "kube-public"], "").success();
        let runs: Vec<Value> =
            serde_json::Deserializer::from_str(&setup.read("runs")).into_iter().map(Result::unwrap).collect();
        assert_eq!(runs.len(), 4);
        for field in [
            "/kind",
            "/apiVersion",
            "/spec/interactive",
            "/spec/cluster/server",
            "/spec/cluster/certificate-authority-data",
        ] {
            assert_eq!(runs[1].pointer(field).unwrap(), runs[0].pointer(field).unwrap(), "{field}");
        }
    }
}

#[test]
fn a_plugin_that_fails_is_named_and_its_output_is_not_shown() {
    plugin(json!({"command": "./missing", "installHint": "Ask the platform team."}), "")
        .fails("Ask the platform team.");
    plugin(json!({"args": ["-c", format!("echo {SECRET}; exit 3")]}), "").fails("exec: sh failed (exit status: 3)");
    plugin(json!({}), &format!("{{\"status\": \"{SECRET}\"}}")).fails("exec: cannot use the output of sh");
    plugin(json!({}), &credential(json!({}))).fails("neither a token nor a certificate");
    plugin(json!({"interactiveMode": "Always"}), "").fails("interactiveMode is Always");
}

#[test]
fn the_operator_goes_on_with_the_next_certificate_when_that_of_a_plugin_expires() {
    let mut first = certificate(&FIRST);
    first["expirationTimestamp"] = json!(Timestamp::now());
    let setup = plugin(json!({}), &credential(first));
    let operator = Operator::builder(&CLUSTER, BINARY).without_crd().kubeconfig(setup.kubeconfig()).trust_all();
    let config = operator.flags(&["--watch-namespace=renewal"]).start().config("renewal");
    config.set(json!({"resources": [config_map("settings", "a")]})).wait_for("Ready");
    let is_renewed = || CLUSTER.audit(0).iter().any(|event| event.user == "operator" && event.namespace == "renewal");
    assert!(!is_renewed());
    let next = setup.folder.write("next", credential(certificate(&SECOND)));
    std::fs::rename(&next, next.with_file_name("output")).unwrap();
    eventually("a request comes with the second", || {
        config.reconcile();
        is_renewed()
    });
}
