//! A namespace with more work than there are workers.

use serde_json::json;
use testbed::{Config, Fault, Proxy, eventually};

use super::{CLUSTER, operator_for};
use crate::objects::config_map;
use crate::person::{edit, wait_value};

#[test]
fn a_namespace_whose_writes_all_hang_holds_up_no_other() {
    let proxy = Proxy::start(&CLUSTER);
    let kubeconfig = CLUSTER.write_kubeconfig("flood", &proxy.url(), CLUSTER.operator_token(), "default");
    let flags = ["--concurrency", "4", "--request-timeout", "10m"];
    let operator = operator_for(&["flood", "quiet"]).trust_all().kubeconfig(kubeconfig).flags(&flags).start();
    let declare = |namespace, name: String| {
        let config = Config::new(&operator, namespace, &name);
        config.set(json!({"resources": [config_map(&name, "1")]}));
        config
    };
    let flood = |prefix| Vec::from_iter((0..8).map(|number| declare("flood", format!("{prefix}-{number}"))));
    let (old, quiet) = (flood("old"), declare("quiet", "first".into()));
    for config in old.iter().chain([&quiet]) {
        config.wait_for("Ready");
    }

    proxy.inject(|call| (call.is_write() && call.path.contains("/flood/configmaps/")).then_some(Fault::Hold));
    old.iter().for_each(|config| edit(config, &config.name, "2"));
    let new = flood("new");
    let held = || proxy.calls().iter().filter(|call| call.fault.is_some()).count();
    eventually("the flood has three workers of each lane", || held() >= 6);

    edit(&quiet, "first", "2");
    wait_value(&quiet, "first", "1");
    declare("quiet", "second".into()).wait_for("Ready");
    assert_eq!(held(), 6);

    proxy.clear_rule();
    proxy.release();
    old.iter().chain(&new).for_each(|config| wait_value(config, &config.name, "1"));
}
