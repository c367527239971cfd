//! Deleting a config that lists other configs.

use serde_json::{Value, json};
use testbed::Config;

use super::fixtures::*;
use crate::bare;

fn child(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn a_child_outlasts_its_parent_with_all_that_it_needs_unless_it_says_delete() {
    let [parent, shop] = ["parent", "shop"].map(|name| Config::new(bare(), "children", name));
    let rbac = "rbac.authorization.k8s.io";
    let shop_spec = json!({"serviceAccountName": "deployer", "resourcesFrom": [{"configMap": {"name": "part"}}]});
    parent.set(json!({"resources": [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "deployer"}},
        {"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": {"name": "maps"},
         "rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]},
        {"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": {"name": "maps"},
         "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "maps"},
         "subjects": [{"kind": "ServiceAccount", "name": "deployer"}]},
        holding("part", &config_map("of-shop").to_string()),
        config_map("of-parent"),
        in_wave(1, child("shop", shop_spec)),
        annotated(child("trial", json!({"resources": [config_map("of-trial")]})), "prune", "delete"),
    ]}));
    parent.wait_for("Ready");
    parent.delete();
    assert_eq!(["of-shop", "part", "of-parent", "of-trial"].map(|name| shop.has(name)), [true, true, false, false]);
    assert_eq!(owner(&shop.object()), "");

    shop.edit_map("of-shop", json!({"data": {"key": "edited"}}));
    shop.expect("the child still corrects drift", || shop.map("of-shop")["data"]["key"] == "one");
    shop.reconcile().wait_for("Ready");
}
