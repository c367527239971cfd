//! Hooks, with the real Job controller.

use serde_json::{Value, json};
use testbed::{Config, items, text};

use super::{outcomes, run};
use crate::{lifecycle::fixtures::*, person, preview, shared};

/// The image says how it ends, if it does.
pub fn job(name: &str, image: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "run", "image": image}]});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": {"spec": pod}}})
}

pub fn hook(name: &str, events: &str, image: &str) -> Value {
    marked(job(name, image), "helm.sh/hook", events)
}

/// The operator's writes that went through, such as `patch migrate`.
pub fn writes(config: &Config, mark: usize) -> Vec<String> {
    config.object_writes(mark).iter().filter(|it| it.code < 300).map(|it| format!("{} {}", it.verb, it.name)).collect()
}

#[test]
fn each_revision_runs_its_hooks_once_and_in_order_as_diff_foretells() {
    let config = shared().config("hooks");
    let release = |value| {
        let early = marked(hook("z-early", "pre-install,pre-upgrade", "succeeds"), "helm.sh/hook-weight", "-1");
        let smoke = marked(job("smoke", "succeeds"), "argocd.argoproj.io/hook", "PostSync");
        let smoke = marked(smoke, "argocd.argoproj.io/hook-delete-policy", "HookSucceeded");
        json!({"hooks": true, "resources": [smoke, holding("a", value), hook("migrate", "pre-upgrade", "succeeds"), early]})
    };
    let smoke_is_gone = || config.expect("smoke is gone", || config.live("batch/v1", "jobs/smoke").is_null());
    let mark = config.cluster().audit_mark();
    config.set(release("1")).wait_for("Ready");
    smoke_is_gone();
    assert_eq!(writes(&config, mark), ["patch z-early", "patch a", "patch smoke", "delete smoke"]);

    let report = preview::preview(&config, release("2")).json();
    let hooks: Vec<_> = items(&report["objects"]).iter().map(|object| text(&object["hook"])).collect();
    assert_eq!(hooks, ["post-upgrade", "", "pre-upgrade", "pre-upgrade"]);
    let mark = config.cluster().audit_mark();
    config.set(release("2")).wait_for("Ready");
    smoke_is_gone();
    assert_eq!(
        writes(&config, mark),
        ["delete z-early", "patch z-early", "patch migrate", "patch a", "patch smoke", "delete smoke"]
    );

    let mark = config.cluster().audit_mark();
    config.kubectl(&["delete", "job", "migrate"]);
    assert_eq!(run(&config, "diff", &[]).code, 0);
    config.reconcile();
    run(&config, "rollback", &[]);
    person::wait_value(&config, "a", "1");
    config.expect("the audit log has the write", || !writes(&config, mark).is_empty());
    assert_eq!(writes(&config, mark), ["patch a"]);
}

#[test]
fn a_pre_hook_that_fails_or_hangs_holds_back_its_own_revision_only() {
    let config = shared().config("hooks-failure");
    let set = |value, image, more: &[Value]| {
        config.set(json!({"hooks": true, "resources": ([&[holding("a", value), hook("migrate", "pre-upgrade", image)], more].concat())}))
    };
    let migrate = || config.live("batch/v1", "jobs/migrate");
    set("1", "succeeds", &[config_map("dropped")]).wait_for("Ready");
    set("2", "fails", &[]).wait_condition("Stalled", "True", "kubectl logs -n hooks-failure job/migrate");
    let failed = uid(&migrate());
    config.stays("nothing is written", || {
        person::value(&config, "a") == "1" && config.has("dropped") && uid(&migrate()) == failed
    });
    assert_ne!(uid(&config.reconcile().live("batch/v1", "jobs/migrate")), failed);
    config.wait_for("Stalled");

    set("3", "hangs", &[]).expect("it runs", || migrate()["status"]["active"] == 1);
    set("4", "succeeds", &[]).wait_for("Ready");
    assert_eq!(outcomes(&config), "4 Ready, 3 Superseded, 2 Failed, 1 Ready");
}

#[test]
fn turning_hooks_on_or_adopting_what_is_there_runs_none() {
    let config = shared().config("hooks-adoption");
    let (web, migrate) =
        (workload("Deployment", "web", "web:1"), hook("migrate", "pre-install,pre-upgrade", "succeeds"));
    config.create(&web);
    config.set(json!({"hooks": true, "resources": [web, migrate]})).wait_for("Ready");
    assert_eq!(config.live("batch/v1", "jobs/migrate"), Value::Null);

    config.set(json!({"hooks": false})).wait_event("spec.hooks");
    config.wait_for("Ready");
    let mark = config.cluster().audit_mark();
    config.set(json!({"hooks": true})).wait_for("Ready");
    assert_eq!(writes(&config, mark), [""; 0]);
}

#[test]
fn a_delete_policy_spares_what_is_protected_kept_or_another_s() {
    let config = shared().config("hooks-policy");
    let deleting = |manifest| {
        marked(marked(manifest, "helm.sh/hook", "pre-install"), "helm.sh/hook-delete-policy", "hook-succeeded")
    };
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "hooks-policy-made"}});
    let mut expiring = hook("expiring", "pre-install", "succeeds");
    expiring["spec"]["ttlSecondsAfterFinished"] = 0.into();
    config.create(&config_map("theirs"));
    let hooks = [namespace, config_map("theirs"), annotated(config_map("kept"), "prune", "keep"), config_map("ours")]
        .map(deleting);
    config.set(json!({"hooks": true, "resources": ([&hooks[..], &[expiring]].concat())})).wait_for("Ready");
    config.wait_gone("ours");
    config.expect("its TTL counts", || {
        config.read_jsonpath("job/expiring", "{.spec.ttlSecondsAfterFinished}").is_none_or(|ttl| ttl == "0")
    });
    config.stays("the others stay", || config.has("theirs") && config.has("kept") && config.condition_is_true("Ready"));
    assert_eq!(config.read_jsonpath("namespace/hooks-policy-made", "{.status.phase}").unwrap(), "Active");
}
