//! How many requests a config takes.

use serde_json::{Value, json};
use testbed::{AuditEvent, Config, eventually};

use super::{operator_for, status_writes};
use crate::bare;
use crate::objects::config_map;
use crate::person::grant;

fn config_maps(count: usize) -> Value {
    (0..count).map(|number| config_map(&format!("item-{number}"), "1")).collect()
}

fn passes(config: &Config) -> f64 {
    config.operator.metric("desiredconfig_reconciles_total", &[]).unwrap_or_default()
}

#[test]
fn a_new_config_takes_one_pass_and_few_requests_beside_its_applies() {
    const CONFIGS: usize = 10;
    let first = operator_for(&["one-pass"]).start().config("one-pass");
    grant(&first, "deployer", &["*"], &["configmaps"]);
    let declare = |config: &Config| {
        let objects: Value = (0..5).map(|number| config_map(&format!("{}-{number}", config.name), "1")).collect();
        config.set(json!({"serviceAccountName": "deployer", "resources": objects})).wait_for("Ready");
    };
    // This one starts the watch.
    declare(&first);
    eventually("the audit log has it", || status_writes(&first, 0) > 0);
    let (mark, before) = (first.cluster().audit_mark(), passes(&first));
    (0..CONFIGS).for_each(|number| declare(&Config::new(&first.operator, "one-pass", &format!("app-{number}"))));
    let is_here = |it: &&AuditEvent| it.namespace == "one-pass" || it.impersonated.contains(":one-pass:");
    let requests = Vec::from_iter(first.cluster().audit(mark).iter().filter(is_here).map(|it| it.uri.clone()));
    assert!(requests.len() <= 11 * CONFIGS, "{requests:#?}");
    assert!(status_writes(&first, mark) <= CONFIGS, "{requests:#?}");
    assert!(passes(&first) - before <= CONFIGS as f64 + 2.0, "{} passes", passes(&first) - before);
}

#[test]
fn forbidden_objects_are_tried_again_a_few_at_a_time_and_all_once_that_works() {
    const OBJECTS: usize = 100;
    for (namespace, verbs) in [("may-only-list", "list"), ("may-only-read", "get")] {
        let config = operator_for(&[namespace]).start().config(namespace);
        grant(&config, "deployer", &[verbs], &["configmaps"]);
        let mark = config.cluster().audit_mark();
        config.set(json!({"serviceAccountName": "deployer", "resources": config_maps(OBJECTS)})).wait_for("Stalled");
        eventually("it has tried again", || passes(&config) >= 5.0);
        let is_its_own = |it: &&AuditEvent| it.impersonated.contains(namespace);
        let requests = config.cluster().audit(mark).iter().filter(is_its_own).count();
        assert!((OBJECTS..OBJECTS * 3 / 2).contains(&requests), "{namespace}: {requests} requests");

        let all = json!({"rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]});
        config.cluster().merge(&config.object_path("rbac.authorization.k8s.io/v1", "roles/deployer"), &all).success();
        config.wait_for("Ready");
    }
}

#[test]
fn each_link_of_a_chain_writes_its_status_a_few_times_however_long_the_chain() {
    const LINKS: usize = 20;
    let links = Vec::from_iter((0..LINKS).map(|number| Config::new(bare(), "long-chain", &format!("link-{number}"))));
    let mark = bare().cluster().audit_mark();
    for (number, link) in links.iter().enumerate().rev() {
        let needs: Value = links[..number].last().iter().map(|before| json!({"name": before.name})).collect();
        link.set(json!({"resources": [config_map(&link.name, "1")], "dependsOn": needs}));
    }
    links[LINKS - 1].wait_for("Ready");
    let writes = status_writes(&links[0], mark);
    assert!(writes <= 4 * LINKS, "{writes} status writes");
}
