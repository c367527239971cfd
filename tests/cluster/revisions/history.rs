//! What is kept of a revision, and what that costs.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use testbed::{Cluster, Operator};

use super::{copies, outcomes, run};
use crate::{BINARY, bare, lifecycle::fixtures::*, person};

#[test]
fn a_ready_revision_costs_one_write_and_a_restart_a_pause_or_a_setting_none() {
    let cluster = Cluster::start();
    let operator = Operator::builder(&cluster, BINARY).trust_all().start();
    let (config, mark) = (operator.config("history"), cluster.audit_mark());
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "b"}});
    for value in ["1", "2", "3"] {
        config.set(json!({"revisionHistoryLimit": 2, "resources": [holding("a", value), secret]})).wait_for("Ready");
    }
    assert_eq!((outcomes(&config).as_str(), copies(&config).len()), ("3 Ready, 2 Ready", 2));
    assert!(run(&config, "history", &[]).stdout.contains("changed ConfigMap a"));

    operator.restart();
    config.set(json!({"progressDeadline": "1m"})).wait_for("Ready");
    config
        .set(json!({"mode": "Observe", "revisionHistoryLimit": 0, "resources": [holding("a", "4")]}))
        .wait_for("Drifted");
    assert_eq!(outcomes(&config), "3 Ready, 2 Ready");
    let writes = cluster.audit(mark).into_iter().filter(|event| event.is_write() && event.targets_revision_copy());
    assert_eq!(writes.map(|event| event.verb).collect::<Vec<_>>(), ["create", "create", "create", "delete"]);
    assert!(copies(&config).iter().all(|name| name.starts_with("secret/")));
    config.set(json!({"mode": "Enforce"})).wait_in_sync().delete();
    assert_eq!(copies(&config), [""; 0]);
}

#[test]
fn a_bundle_of_several_parts_is_kept_and_restored() {
    let config = bare().config("history-large");
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise =
        || BASE64_STANDARD.encode(std::iter::repeat_with(|| random.u8(..)).take(400_000).collect::<Vec<_>>());
    let maps: Vec<_> = ["a", "b", "c", "d"].map(|name| holding(name, &noise())).into();
    for manifests in [&maps[..], &[holding("a", "small")]] {
        let input: Vec<_> = manifests.iter().map(ToString::to_string).collect();
        let packed =
            config.operator.cli(&["pack", &config.name, "-n", &config.namespace, "-f", "-"], &input.join("\n"));
        assert_eq!(config.try_kubectl(&["apply", "--server-side", "-f", "-"], &packed.stdout).code, 0);
        assert_eq!(run(&config, "status", &["--wait"]).code, 0);
    }
    assert_eq!(copies(&config).len(), 4);
    assert_eq!(run(&config, "rollback", &[]).code, 0);
    config.expect("all is back", || {
        ["a", "b", "c", "d"].iter().zip(&maps).all(|(name, map)| config.map(name)["data"] == map["data"])
    });
}

#[test]
fn a_copy_that_was_altered_or_deleted_is_refused_with_that_reason() {
    let config = bare().config("history-altered");
    for value in ["1", "2", "3"] {
        config.set(json!({"resources": [holding("a", value)]})).wait_for("Ready");
    }
    let names = copies(&config);
    let [mut first, third] = [0, 2].map(|index| testbed::yaml(&config.kubectl(&["get", &names[index], "-o", "json"])));
    config.kubectl(&["delete", &names[0], &names[1]]);
    (first["data"], first["metadata"]["resourceVersion"]) = (third["data"].clone(), "".into());
    config.create(&first);
    for (to, reason) in [(1, "has been altered"), (2, "has been deleted")] {
        let refused = run(&config, "rollback", &["--to", &to.to_string()]);
        assert!(refused.code == 2 && refused.stderr.contains(reason), "{refused:?}");
        // Someone who may not read the copy gets the request through to the operator.
        let request = json!({"desiredconfig.dev/rollback": json!({"from": 3, "to": to}).to_string()});
        config.cluster().merge(&config.path(), &json!({"metadata": {"annotations": request}})).success();
        config.wait_condition("Stalled", "True", reason);
    }
    assert_eq!(person::value(&config, "a"), "3");
    run(&config, "resume", &[]).success();
    config.wait_for("Ready");
}
