//! A request that fails during a removal is no answer, so nothing is deleted on it.

use serde_json::json;
use testbed::{Fault, Operator, ProxiedRequest, Proxy, eventually};

use super::CLUSTER;
use crate::BINARY;
use crate::lifecycle::fixtures::{CRDS, Steps, annotated, config_map, is_alive};

#[test]
fn a_crd_is_not_pruned_while_it_or_the_resource_that_is_to_be_kept_cannot_be_read() {
    type Matcher = fn(&ProxiedRequest) -> bool;
    let cases: [(&str, Matcher); 3] = [
        ("removal-resource", |call| call.resource == "widgets"),
        ("removal-definition", |call| call.resource == "customresourcedefinitions"),
        ("removal-discovery", |call| call.resource.is_empty() && call.path.contains("removal-discovery")),
    ];
    for (namespace, is_failing) in cases {
        CLUSTER.namespace(namespace);
        let proxy = Proxy::start(&CLUSTER);
        let kubeconfig = CLUSTER.write_kubeconfig(namespace, &proxy.url(), CLUSTER.operator_token(), namespace);
        let builder = Operator::builder(&CLUSTER, BINARY).without_crd().kubeconfig(kubeconfig);
        let config = builder.flags(&["--watch-namespace", namespace]).start().config(namespace);
        let crd = annotated(config.widget_crd(), "prune", "delete");
        config.set(json!({"resources": [config_map("a"), crd, config.widget("data")]})).wait_in_sync();
        // Only the live object has the mark, so the inventory does not tell of it.
        let widget = config.object_path(&config.widget_api(), "widgets/data");
        CLUSTER.merge(&widget, &json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})).success();

        config.operator.kill();
        config.set(json!({"resources": [config_map("a")]}));
        proxy.inject(move |call| (call.verb == "get" && is_failing(call)).then_some(Fault::ServerError));
        config.operator.respawn();
        eventually(&format!("a read fails again in {namespace}"), || {
            proxy.calls().iter().filter(|call| call.fault.is_some()).count() >= 4
        });
        proxy.clear_rule();
        config.reconcile().wait("only the ConfigMap is left", |status| status["resources"][1].is_null());

        let deletes: Vec<_> = proxy.calls().into_iter().filter(|call| call.verb == "delete").collect();
        assert!(deletes.is_empty(), "{deletes:?}");
        assert!(is_alive(&CLUSTER.get(&format!("{CRDS}/widgets.{namespace}.example.com")).success()));
        assert!(is_alive(&CLUSTER.get(&widget).success()));
    }
}
