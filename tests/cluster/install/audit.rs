//! What `audit -o yaml` prints, on the default installation.

use serde_json::json;
use testbed::Config;

use super::{config_map, standard};
use crate::audit::helm::{Helm, audit, secret};

#[test]
fn the_printed_configs_work_as_they_are_and_replace_no_other() {
    let namespace = "audited";
    let config = standard().config(namespace);
    let role =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "audited"}});
    let helm = Helm::new(&config, "helm", "secret");
    helm.deploy(&[secret(), role.clone()]);
    config.try_kubectl(&["apply", "-f", "-"], &config_map("applied", "1").to_string()).success();
    let namesake = Config::new(standard(), namespace, "web");
    let spec = namesake.set(json!({"suspend": true})).object()["spec"].take();

    let printed = audit(&config, &["-o", "yaml"]).success();
    config.cluster().try_kubectl(&["apply", "-f", "-"], &printed).success();
    assert_eq!(namesake.object()["spec"], spec);
    Config::new(standard(), namespace, "kubectl-applied").wait_for("Ready");
    let observer = Config::new(standard(), namespace, "web-audit");
    observer.wait_for("Ready");
    assert_eq!(audit(&config, &["-o", "yaml"]).success(), printed);

    helm.deploy(&[secret(), role, config_map("added", "1")]);
    config.operator.cli(&["status", "web-audit", "-n", namespace, "--wait", "--timeout=1m"], "").success();
    assert_eq!(observer.entry("ConfigMap", "added")["sync"], "InSync");
}
