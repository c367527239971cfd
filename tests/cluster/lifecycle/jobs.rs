use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator, Output};

use super::fixtures::*;
use crate::{BINARY, shared};

fn job(image: &str, ttl: u32) -> Value {
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": {
        "ttlSecondsAfterFinished": ttl, "backoffLimit": 0,
        "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": image}]}},
    }})
}

fn live(config: &Config) -> Value {
    config.live("batch/v1", "jobs/migrate")
}

fn runs(config: &Config) -> usize {
    config.object_writes(0).iter().filter(|write| write.resource == "jobs" && write.code == 201).count()
}

/// Waits until this many runs have ended and been removed, and sees that no other follows.
#[track_caller]
fn rests_after(config: &Config, count: usize, verdict: &str) {
    config.expect("the Job has run and is removed", || runs(config) >= count && live(config).is_null());
    config.expect(&format!("it is {verdict}"), || config.entry("Job", "migrate")["readiness"] == verdict);
    config.stays("it does not run again", || runs(config) == count && !config.condition_is_true("Drifted"));
}

#[test]
fn a_job_that_its_ttl_removed_runs_again_only_on_a_change_or_a_request() {
    let config = shared().config("job-succeeds");
    config.set(json!({"resources": [job("succeeds:1", 0)]}));
    rests_after(&config, 1, "Ready");
    config.set(json!({"resources": [job("succeeds:1", 0), in_wave(1, config_map("after"))]})).wait_for("Ready");
    assert_eq!(runs(&config), 1, "another manifest changed, not the Job's");
    config.set(json!({"resources": [job("succeeds:2", 0)]}));
    rests_after(&config, 2, "Ready");
    config.reconcile();
    rests_after(&config, 2, "Ready");
    rerun(&config, "job/migrate").success();
    rests_after(&config, 3, "Ready");
    assert_eq!(rerun(&config, "job/other").code, 2);
}

fn rerun(config: &Config, job: &str) -> Output {
    config.operator.cli(&["reconcile", &config.name, "-n", &config.namespace, "--rerun", job], "")
}

#[test]
fn a_finished_job_or_hook_that_is_still_there_is_replaced_when_it_is_named() {
    let ordinary = job("succeeds:1", 600);
    let hook = marked(ordinary.clone(), "helm.sh/hook", "pre-install");
    for (namespace, manifest) in [("job-rerun", ordinary), ("job-rerun-hook", hook)] {
        let config = shared().config(namespace);
        config.set(json!({"resources": [manifest]})).wait_for("Ready");
        assert_eq!(runs(config.reconcile()), 1);
        let first = uid(&live(&config));
        rerun(&config, "Job/migrate").success();
        config.expect("it has run again", || {
            let job = live(&config);
            job["status"]["succeeded"] == 1 && uid(&job) != first
        });
        assert_eq!(runs(config.reconcile()), 2);
    }
}

#[test]
fn a_failed_job_that_its_ttl_removed_stays_failed_until_a_reconcile_tries_it_again() {
    let config = shared().config("job-fails");
    config.set(json!({"resources": [job("fails:1", 0), in_wave(1, config_map("after"))]}));
    rests_after(&config, 1, "Failed");
    assert!(config.condition_is_true("Stalled") && !config.has("after"));
    config.reconcile();
    rests_after(&config, 2, "Failed");
}

/// Without controllers, so that the test decides what happens while the operator is down.
#[test]
fn a_job_that_was_removed_while_the_operator_was_down_does_not_run_again() {
    let operator = Operator::builder(&Cluster::start(), BINARY).trust_all().start();
    let [seen, unseen] = ["seen", "unseen"].map(|namespace| operator.config(namespace));
    for config in [&seen, &unseen] {
        config.set(json!({"resources": [job("app:1", 60)]})).wait_in_sync();
    }
    let time = "2025-01-01T00:00:00Z";
    let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    let done = json!({"status": {"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}});
    seen.cluster().merge(&seen.object_path("batch/v1", "jobs/migrate/status"), &done).success();
    seen.wait_for("Ready");

    operator.kill();
    for config in [&seen, &unseen] {
        config.cluster().delete(&config.object_path("batch/v1", "jobs/migrate?propagationPolicy=Background")).success();
    }
    operator.restart();
    for config in [&seen, &unseen] {
        config.set(json!({"resources": [job("app:1", 60), config_map("beside")]}));
        config.wait_sync("ConfigMap", "beside", "InSync");
    }
    seen.wait_for("Ready");
    seen.stays("neither runs again", || runs(&seen) == 1 && runs(&unseen) == 1);
    assert!(!unseen.condition_is_true("Ready"), "nobody saw it succeed: {}", unseen.describe());
}

#[test]
fn a_job_from_a_secret_does_not_run_again_after_a_suspension_and_a_restart() {
    let operator = Operator::builder(&Cluster::start(), BINARY).trust_all().start();
    let config = operator.config("secret-job");
    config.create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source"},
                          "stringData": {"job": job("app:1", 0).to_string()}}));
    config.set(json!({"resourcesFrom": [{"secret": {"name": "source"}}]})).wait_in_sync();
    config.cluster().delete(&config.object_path("batch/v1", "jobs/migrate?propagationPolicy=Background")).success();
    for restarts in [false, true] {
        config.set(json!({"suspend": true})).wait_condition("Ready", "False", "suspend");
        if restarts {
            operator.restart();
        }
        config.set(json!({"suspend": null})).wait_in_sync();
        assert!(runs(&config) == 1 && live(&config).is_null(), "{}", config.describe());
    }
}
