//! Revision numbers start again after a rename or a lost status. An earlier run of a hook must not pass for the new one.

use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator};

use super::hooks::hook;
use crate::lifecycle::fixtures::{Steps, holding, marked, uid};
use crate::{BINARY, person, shared};

#[test]
fn a_hook_runs_for_each_change_after_its_config_is_replaced_by_one_of_another_name() {
    let [old, new] = ["old", "new"].map(|name| Config::new(shared(), "hook-runs-renamed", name));
    // The Job is the same in each revision, so only its UID tells one run from another.
    let release =
        |value| json!({"hooks": true, "resources": [holding("a", value), hook("migrate", "pre-upgrade", "succeeds")]});
    let last_run = || uid(&old.live("batch/v1", "jobs/migrate"));
    old.set(release("1")).wait_for("Ready");
    old.set(json!({"deletionPolicy": "Orphan"})).set(release("2")).wait_for("Ready");
    let before = last_run();
    old.delete();

    new.set(release("2")).wait_for("Ready");
    assert_eq!(last_run(), before, "nothing has changed, so no hook runs");
    new.set(release("3")).wait_for("Ready");
    assert_eq!((new.status()["revision"].take(), person::value(&new, "a")), (json!(2), json!("3")));
    assert_ne!(last_run(), before);
}

#[test]
fn a_hook_runs_for_a_change_that_comes_together_with_the_loss_of_the_status() {
    let cluster = Cluster::start();
    let config = Operator::builder(&cluster, BINARY).trust_all().start().config("hook-runs-lost");
    let migrate = marked(holding("migrate", "same"), "helm.sh/hook", "pre-install,pre-upgrade");
    let release = |value| json!({"hooks": true, "resources": [holding("a", value), migrate]});
    config.set(release("1")).wait_for("Ready");

    // From the second round on, the hook that is there ran for the same event of a revision with the same number.
    for value in ["2", "3"] {
        let before = uid(&config.map("migrate"));
        config.operator.kill();
        cluster.merge(&format!("{}/status", config.path()), &json!({"status": Value::Null})).success();
        config.set(release(value)).operator.restart();
        config.wait_for("Ready");
        assert_eq!(person::value(&config, "a"), value);
        assert_ne!(uid(&config.map("migrate")), before, "the hook did not run before {value} was applied");
    }
}
