//! Revision numbers start again after a rename or a lost status. An earlier run of a hook must not pass for the new one.

use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator};

use super::hooks::hook;
use crate::lifecycle::fixtures::{Steps, holding, marked, uid};
use crate::{BINARY, person, shared};

#[test]
fn a_hook_runs_for_the_next_change_after_its_config_is_renamed() {
    let [parent, old, new] = ["parent", "old", "new"].map(|name| Config::new(shared(), "hook-runs-renamed", name));
    // The Job is the same in each revision, so only its UID tells one run from another.
    let release = |child: &Config, value| {
        let spec =
            json!({"hooks": true, "resources": [holding("a", value), hook("migrate", "pre-upgrade", "succeeds")]});
        let metadata = json!({"name": child.name});
        let manifest =
            json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": metadata, "spec": spec});
        parent.set(json!({"resources": [manifest]})).wait_for("Ready");
        child.wait_for("Ready");
    };
    let last_run = || uid(&parent.live("batch/v1", "jobs/migrate"));
    release(&old, "1");
    release(&old, "2");
    let before = last_run();

    release(&new, "2");
    old.expect("the old config is gone", || old.object().is_null());
    assert_eq!(last_run(), before, "nothing has changed, so no hook runs");
    release(&new, "3");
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
