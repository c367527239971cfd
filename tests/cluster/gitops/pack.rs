//! Packed bundles, from the command to the objects in the cluster.

use serde_json::{Value, json};
use testbed::{Config, Operator, consistently, eventually, items, text};

use super::{cli, config_map, noise, packed, secret, stream, value, wait};
use crate::{BINARY, bare};

fn apply_client_side(config: &Config, manifests: &str) {
    config.try_kubectl(&["apply", "-f", "-"], manifests).success();
}

fn parts(config: &Config) -> Vec<String> {
    let list = config.live("v1", "configmaps?labelSelector=desiredconfig.dev/pack");
    items(&list["items"]).iter().map(|part| text(&part["metadata"]["name"]).to_owned()).collect()
}

#[test]
fn a_bundle_of_10_mb_goes_through_plain_apply_and_shrinks_without_leftovers() {
    let config = bare().config("gitops-10-mb");
    // It compresses about tenfold, as real bundles do. The first manifest alone fills several parts.
    let mut bundle = vec![config_map("dense", &noise(0, 500_000)), secret("login", "hunter2")];
    bundle.extend((1..=40).map(|n| config_map(&format!("dashboard-{n}"), &noise(n, 12_000).repeat(20))));
    let input = stream(&bundle);
    assert!(input.len() > 10_000_000);
    let output = packed(&config, &input);
    apply_client_side(&config, &output);
    wait(&config).success();
    assert_eq!(config.status()["summary"], json!({"total": 42, "ready": 42, "drifted": 0}));
    assert!(
        value(&config, "dense") == bundle[0]["data"]["key"]
            && value(&config, "dashboard-40") == bundle[41]["data"]["key"]
    );
    assert_eq!(config.live("v1", "secrets/login")["data"]["key"], "aHVudGVyMg==");
    assert!(parts(&config).len() > 3);

    let smaller = packed(&config, &stream(&bundle[..2]));
    assert!(smaller == packed(&config, &stream(&bundle[..2])), "the same input gives the same bytes");
    let prune = "apply -f - --prune -l desiredconfig.dev/pack=config --prune-allowlist core/v1/ConfigMap --prune-allowlist core/v1/Secret";
    config.try_kubectl(&prune.split(' ').collect::<Vec<_>>(), &smaller).success();
    config.wait("the rest is pruned", |status| items(&status["resources"]).len() == 2);
    assert_eq!(parts(&config), ["config-part-1", "config-part-2", "config-part-3"]);
    assert!(value(&config, "dashboard-1").is_null());
}

#[test]
fn the_largest_inline_config_goes_through_plain_apply_and_can_grow_into_parts() {
    let config = bare().config("gitops-inline-limit");
    // kubectl writes each of these as six bytes.
    let with = |count| packed(&config, &stream(&[config_map("page", &"<".repeat(count))]));
    let (inline, split) = (with(38_100), with(38_300));
    assert!(!inline.contains("resourcesFrom") && split.contains("resourcesFrom"));
    for (output, length) in [(&inline, 38_100), (&split, 38_300), (&inline, 38_100)] {
        apply_client_side(&config, output);
        wait(&config).success();
        assert_eq!(text(&value(&config, "page")).len(), length);
    }
}

#[test]
fn an_edited_part_is_refused_and_the_last_content_stays_guarded_also_after_a_restart() {
    let operator = Operator::builder(&testbed::Cluster::start(), BINARY).trust_all().start();
    let config = operator.config("gitops-edited-part");
    let bundle = |text| packed(&config, &stream(&[config_map("a", text), config_map("bulk", &"x".repeat(300_000))]));
    config.cluster().apply(bundle("reviewed"));
    wait(&config).success();
    let other = testbed::yaml(bundle("edited").split("\n---\n").next().unwrap());
    let part = config.object_path("v1", "configmaps/config-part-1");
    config.cluster().merge(&part, &json!({"binaryData": other["binaryData"]})).success();
    assert_eq!(config.wait_condition("Stalled", "True", "config-part-1 was edited")["reason"], "InvalidSource");
    for _ in 0..2 {
        config.kubectl(&["delete", "configmap", "a"]);
        eventually("the object is put back", || value(&config, "a") == "reviewed");
        operator.restart();
    }
    config.cluster().apply(bundle("reviewed"));
    assert_eq!(config.wait_for("Ready")["status"], "True");
    assert_eq!(config.status()["revision"], 1);
}

#[test]
fn half_of_a_new_pack_applies_and_prunes_nothing() {
    let config = bare().config("gitops-half-updated");
    let bulk = |seed| config_map("bulk", &noise(seed, 300_000));
    config.cluster().apply(packed(&config, &stream(&[config_map("a", "old"), config_map("dropped", "1"), bulk(1)])));
    wait(&config).success();
    let new = packed(&config, &stream(&[config_map("a", "new"), bulk(2)]));
    let [first, second, itself] = new.split("\n---\n").collect::<Vec<_>>()[..] else {
        panic!("not two parts and a config")
    };

    let mark = config.cluster().audit_mark();
    for (object, behind) in [(first, "config-part-1"), (itself, "config-part-2")] {
        config.cluster().apply(object);
        let ready = config.wait_condition("Ready", "False", behind);
        assert!(text(&ready["message"]).contains("half updated"), "{ready}");
    }
    consistently("nothing is written", || config.object_writes(mark).is_empty());

    config.cluster().apply(second);
    wait(&config).success();
    assert_eq!(value(&config, "a"), "new");
    eventually("the dropped object is pruned", || value(&config, "dropped").is_null());
}

#[test]
fn a_new_secret_value_is_applied_and_shows_nowhere_else() {
    let config = bare().config("gitops-packed-secret");
    for (password, encoded) in [("hunter2", "aHVudGVyMg=="), ("hunter3", "aHVudGVyMw==")] {
        config.cluster().apply(packed(&config, &stream(&[config_map("a", "1"), secret("login", password)])));
        let report = wait(&config).success();
        assert_eq!(config.live("v1", "secrets/login")["data"]["key"], encoded);
        let public = format!("{report}{}{:?}{}", config.object(), config.events(), config.live("v1", "configmaps"));
        assert!(!public.contains(password) && !public.contains(encoded), "{public}");
    }
    assert!(config.events().iter().all(|event| event["type"] != "Warning" || !text(&event["note"]).contains("login")));
}

#[test]
fn an_inline_secret_draws_a_warning() {
    let config = bare().config("gitops-inline-secret");
    config.set(json!({"resources": [secret("login", "hunter2")]})).wait_in_sync();
    eventually("a warning names the Secret", || {
        config.events().iter().any(|event| event["type"] == "Warning" && text(&event["note"]).contains("login"))
    });
    assert!(!format!("{:?}", config.events()).contains("hunter2"));
}

/// On a cluster of its own, to keep this many objects out of the other tests' lists and audit log.
#[test]
fn at_3000_objects_the_status_fits_even_when_all_of_them_drift() {
    let cluster = testbed::Cluster::start();
    let config = Operator::builder(&cluster, BINARY).trust_all().start().config("gitops-3000");
    let bundle = |count, fill: &str| -> String {
        let name = |n| format!("a-name-as-long-as-those-that-charts-generate-{n:04}");
        stream(&(0..count).map(|n| config_map(&name(n), &fill.repeat(300))).collect::<Vec<Value>>())
    };
    let refused = cli(&config, "pack", &["-f", "-"], &bundle(3001, "a"));
    assert!(refused.code == 2 && refused.stderr.contains("limit of 3000"), "{}", refused.stderr);

    cluster.apply(packed(&config, &bundle(3000, "a")));
    let output = wait(&config);
    assert!(output.ok(), "{}", output.stderr);

    cli(&config, "pause", &[], "").success();
    cluster.apply(packed(&config, &bundle(3000, "b")));
    let mut status = Value::Null;
    testbed::eventually_within(testbed::WAIT_TIMEOUT * 5, "the edit is reported on", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        status = config.status();
        !status.is_null() && items(&status["resources"]).iter().all(|entry| entry["sync"] != "InSync")
    });
    assert_eq!(items(&status["resources"]).len(), 3000);
    assert!(items(&status["resources"]).iter().all(|entry| entry["uid"].is_string()));
}
