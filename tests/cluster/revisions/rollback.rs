//! Going back by hand, and by `onFailure`.

use serde_json::json;

use super::{outcomes, run};
use crate::{bare, lifecycle::fixtures::*, person, preview::actions, shared};

#[test]
fn a_rollback_is_guarded_and_outlasts_the_same_config_and_a_pause() {
    let config = bare().config("rollback");
    config.set(json!({"resources": [holding("a", "1"), config_map("old")]})).wait_for("Ready");
    assert!(run(&config, "rollback", &[]).stderr.contains("no earlier revision"));
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "rollback-made"}});
    config.set(json!({"resources": [holding("a", "2"), config_map("new"), namespace]})).wait_for("Ready");
    let foretold = actions(&run(&config, "diff", &["--revision", "1", "-o", "json"]));
    assert_eq!(foretold, ["a update", "old create", "new delete", "rollback-made release"]);

    assert_eq!(run(&config, "rollback", &["--wait"]).code, 0);
    assert_eq!(person::value(&config, "a"), "1");
    config.wait_gone("new");
    config.wait_condition("Stalled", "True", "rolled back from revision 2 to 1, because");
    assert_eq!(config.read_jsonpath("namespace/rollback-made", "{.status.phase}").unwrap(), "Active");
    assert_eq!(
        (config.condition("Ready")["reason"].clone(), config.status()["revision"].clone()),
        (json!("RolledBack"), json!(1))
    );
    assert_eq!(config.metric("desiredconfig_rolled_back"), Some(1.0));
    assert!(config.operator.log().lines().any(|line| line.contains("RolledBack") && line.contains("rollback/")));
    assert_eq!(run(&config, "diff", &[]).code, 0);
    config.set(json!({"progressDeadline": "5m"})).wait_in_sync();
    person::edit(&config, "a", "by hand");
    person::wait_value(&config, "a", "1");

    assert_eq!(run(&config, "pause", &[]).code, 0);
    assert!(run(&config, "resume", &[]).stdout.contains("still rolled back"));
    config.stays("it stays rolled back", || person::value(&config, "a") == "1");
    assert_eq!(run(&config, "resume", &[]).code, 0);
    assert_eq!(run(&config, "status", &["--wait"]).code, 0);
    assert_eq!((person::value(&config, "a"), outcomes(&config)), (json!("2"), "2 Ready, 1 Ready".into()));
    assert_eq!(config.metric("desiredconfig_rolled_back"), Some(0.0));
}

#[test]
fn a_restored_config_applies_nothing_of_what_it_was_rolled_back_from() {
    let config = bare().config("rollback-restored");
    let state = || config.object()["metadata"]["annotations"]["desiredconfig.dev/rollback-state"].to_string();
    let restore = || {
        let backup = config.object();
        config.cluster().merge(&config.path(), &json!({"spec": {"deletionPolicy": "Orphan"}})).success();
        config.delete();
        let metadata = json!({"name": config.name, "annotations": backup["metadata"]["annotations"]});
        config.create(&json!({"apiVersion": backup["apiVersion"], "kind": backup["kind"], "metadata": metadata, "spec": backup["spec"]}));
    };
    let invalid =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": {"ports": [{"port": 0}]}});
    config.set(json!({"onFailure": "RollBack", "resources": [holding("a", "1")]})).wait_for("Ready");
    config.set(json!({"resources": [holding("a", "2"), invalid]}));
    config.expect("it is rolled back", || state().contains("fromContent") && person::value(&config, "a") == "1");
    restore();
    config.wait_condition("Stalled", "True", "as after a restore");
    assert_eq!(person::value(&config, "a"), "1");

    for value in ["3", "4"] {
        config.set(json!({"resources": [holding("a", value)]})).wait_for("Ready");
    }
    run(&config, "rollback", &[]).success();
    config.expect("it is rolled back", || state().contains("fromContent") && person::value(&config, "a") == "3");
    restore();
    config.wait_condition("Stalled", "True", "as after a restore");
    run(&config, "resume", &[]).success();
    config.wait_for("Ready");
    assert_eq!(person::value(&config, "a"), "4");
}

#[test]
fn only_a_revision_that_was_never_ready_is_rolled_back_and_only_to_one_that_was() {
    let config = shared().config("rollback-failure");
    let image = || config.read_jsonpath("deployment/web", "{.spec.template.spec.containers[0].image}").unwrap();
    let set = |image| {
        config.set(json!({"onFailure": "RollBack", "progressDeadline": "4s", "resources": [workload("Deployment", "web", image)]}))
    };
    set("broken:1").wait_condition("Stalled", "True", "not rolled back, because no earlier revision");
    config
        .set(json!({"progressDeadline": "1m", "resources": [workload("Deployment", "web", "web:2")]}))
        .wait_for("Ready");
    set("broken:3").wait_condition("Stalled", "True", "from revision 3 to 2, because revision 3 failed");
    assert_eq!((image().as_str(), outcomes(&config).as_str()), ("web:2", "3 Failed, 2 Ready, 1 Failed"));

    config
        .set(json!({"progressDeadline": "1m", "resources": [workload("Deployment", "web", "web:4")]}))
        .wait_for("Ready");
    config.set(json!({"mode": "Apply", "progressDeadline": "1s"})).wait_in_sync();
    config.kubectl(&["set", "image", "deployment/web", "app=broken:5"]);
    config.wait_condition("Stalled", "True", "no progress");
    config.stays("it is not rolled back", || config.status()["revision"] == 4);
}
