//! What commits, outages and restarts do to a config.

use std::time::Duration;

use serde_json::json;
use testbed::{Cluster, Config, WebResponse, consistently, eventually, eventually_eq, items};

use super::{REMOTES, builder, commit, git, operator, value, wait_ready_at};
use crate::objects::config_map;

fn edit_by_hand(config: &Config, name: &str) {
    let path = config.object_path("v1", &format!("configmaps/{name}?fieldManager=kubectl-edit"));
    config.cluster().merge(&path, &json!({"data": {"key": "edited"}})).success();
}

fn wait_for_looks(repository: &str, count: usize) {
    let path = format!("/{repository}.git/info/refs");
    let looks = || REMOTES.requests().iter().filter(|asked| asked.path == path).count();
    let before = looks();
    eventually("it looks again", || looks() >= before + count);
}

#[test]
fn a_commit_is_applied_and_pruned_by_and_one_elsewhere_is_no_revision() {
    let config = operator().config("sources-commits");
    let first = commit("commits", &[("prod/a", "1"), ("prod/b", "1"), ("test/c", "1")]);
    config.set(json!({"resourcesFrom": [git("commits", "prod")]}));
    assert_eq!(items(&wait_ready_at(&config, &first)["resources"]).len(), 2);
    assert_eq!(wait_ready_at(&config, &commit("commits", &[("test/c", "2")]))["revision"], 1);

    REMOTES.git("commits", &["rm", "prod/b.yaml"]);
    assert_eq!(wait_ready_at(&config, &commit("commits", &[("prod/a", "2")]))["revision"], 2);
    assert_eq!([value(&config, "a"), value(&config, "b")], [json!("2"), json!(null)]);
    assert!(config.status()["corrections"].is_null(), "a commit is no drift");
}

#[test]
fn a_missing_path_and_an_empty_render_prune_nothing_and_the_last_content_is_guarded() {
    let config = operator().config("sources-missing");
    commit("missing", &[("prod/a", "1"), ("other/b", "1")]);
    config.set(json!({"resourcesFrom": [git("missing", "prod")], "allowEmpty": true})).wait_for("Ready");
    REMOTES.commit("missing", &[("prod/a.yaml", "# nothing\n")]);
    config.wait_condition("SourceReady", "False", "holds no manifests");
    REMOTES.git("missing", &["rm", "-r", "prod"]);
    REMOTES.commit("missing", &[]);
    assert_eq!(config.wait_condition("SourceReady", "False", "prod")["reason"], "InvalidSource");
    edit_by_hand(&config, "a");
    eventually_eq("the value", || value(&config, "a"), "1");
    assert!(config.condition_is_true("Stalled") && config.metric("desiredconfig_source_ready") == Some(0.0));
    wait_ready_at(&config, &commit("missing", &[("prod/a", "2")]));
}

#[test]
fn idle_looks_and_restarts_are_silent_and_an_outage_outlasts_a_restart() {
    let cluster = Cluster::start();
    let config = builder(&cluster).trust_all().start().config("outage");
    let first = commit("outage", &[("a", "1")]);
    config.set(json!({"resourcesFrom": [git("outage", "")]}));
    wait_ready_at(&config, &first);
    config.wait_event("ready");
    wait_for_looks("outage", 1);

    let mark = cluster.audit_mark();
    wait_for_looks("outage", 3);
    let requests: Vec<_> = cluster.audit(mark).into_iter().filter(|event| event.verb != "watch").collect();
    assert!(requests.is_empty() && REMOTES.fetch_count("outage") == 1, "{requests:?}");
    config.operator.restart();
    wait_for_looks("outage", 3);
    let writes: Vec<_> = cluster.audit(mark).into_iter().filter(|event| event.is_write()).collect();
    assert!(writes.is_empty(), "{writes:?}");

    REMOTES.set_down("outage", true);
    assert_eq!(config.wait_condition("SourceReady", "False", "503")["reason"], "Unavailable");
    config.operator.restart();
    edit_by_hand(&config, "a");
    eventually_eq("the value", || value(&config, "a"), "1");
    config.wait_for("Ready");
    let waited = config.operator.cli(&["status", "config", "-n=outage", "--wait", "-o=json"], "");
    assert!(waited.code == 1 && waited.json()["sourceError"].is_string(), "{waited:?}");
    REMOTES.set_down("outage", false);
    config.wait_for("SourceReady");

    let mut source = git("outage", "");
    source["helm"] = json!({"valuesFrom": [{"configMap": {"name": "values"}}]});
    config.kubectl(&["create", "configmap", "values", "--from-literal=key={}"]);
    config.set(json!({"resourcesFrom": [source]}));
    let wait = |limit| config.operator.cli(&["status", "config", "-n=outage", "--wait", "--timeout", limit], "");
    wait("1m").success();
    config.operator.kill();
    edit_by_hand(&config, "values");
    assert!(config.condition_is_true("Ready") && wait("2s").stderr.contains("a change to the sources"));
}

#[test]
fn reconcile_looks_at_once_and_a_remote_that_hangs_delays_no_correction() {
    let config = operator().config("sources-hanging");
    commit("hanging", &[("a", "1")]);
    let mut source = git("hanging", "");
    source["interval"] = json!("1h");
    config.set(json!({"resourcesFrom": [source.clone()]})).wait_for("Ready");
    let second = commit("hanging", &[("a", "2")]);
    assert_eq!(config.reconcile().status()["observedSources"][0]["revision"], second);
    assert_eq!(value(&config, "a"), "2");

    REMOTES.route(|asked| {
        let hang = || std::thread::sleep(Duration::from_secs(120));
        asked.path.starts_with("/hanging").then(hang).map(|()| WebResponse::new(503, ""))
    });
    source["interval"] = json!("1s");
    let asked = || REMOTES.requests().iter().filter(|asked| asked.path.starts_with("/hanging")).count();
    let before = asked();
    config.set(json!({"resourcesFrom": [source]}));
    eventually("a look hangs", || asked() > before);
    edit_by_hand(&config, "a");
    testbed::eventually_within(Duration::from_secs(20), "it is put back", || value(&config, "a") == "2");
}

#[test]
fn one_commit_moves_an_object_between_two_configs_with_one_fetch() {
    let [one, other] = ["one", "other"].map(|name| Config::new(operator(), "sources-moving", name));
    commit("moving", &[("one/a", "1"), ("one/moved", "1"), ("other/b", "1")]);
    for config in [&one, &other] {
        config.set(json!({"resourcesFrom": [git("moving", &config.name)]})).wait_for("Ready");
    }
    let uid = || one.read_jsonpath("configmap/moved", "{.metadata.uid}");
    let before = uid().unwrap();
    REMOTES.git("moving", &["mv", "one/moved.yaml", "other"]);
    let moved = REMOTES.commit("moving", &[]);
    wait_ready_at(&other, &moved);
    one.wait("it has let go", |status| items(&status["resources"]).len() == 1);
    assert_eq!((uid(), REMOTES.fetch_count("moving")), (Some(before), 2));
    assert_eq!(other.entry("ConfigMap", "moved")["origin"], "created");
}

#[test]
fn a_rollback_holds_until_a_commit_changes_the_content() {
    let config = operator().config("sources-rollback");
    commit("rollback", &[("app/a", "good")]);
    config.set(json!({"resourcesFrom": [git("rollback", "app")]})).wait_for("Ready");
    wait_ready_at(&config, &commit("rollback", &[("app/a", "bad")]));
    super::cli(&config, &["rollback", &config.name], "").success();
    eventually_eq("the value", || value(&config, "a"), "good");
    commit("rollback", &[("elsewhere/b", "1")]);
    wait_for_looks("rollback", 2);
    consistently("it stays rolled back", || value(&config, "a") == "good");
    wait_ready_at(&config, &commit("rollback", &[("app/a", "fixed")]));
    assert_eq!(value(&config, "a"), "fixed");
}

#[test]
fn a_tenant_needs_an_allowed_url_and_the_right_to_its_credential() {
    let config = operator().config("sources-tenant");
    commit("private-tenant", &[("a", "1")]);
    let login = json!({"username": testbed::Remotes::USERNAME, "password": testbed::Remotes::PASSWORD});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "git"}, "stringData": login});
    config.try_kubectl(&["apply", "-f", "-"], &secret.to_string()).success();
    let grant = |kind: &str| {
        config.kubectl(&["create", "role", kind, "--verb=get,create,patch", &format!("--resource={kind}")]);
        config.kubectl(&["create", "rolebinding", kind, "--role", kind, "--serviceaccount=sources-tenant:deployer"]);
    };
    grant("configmaps");
    let mut source = git("private-tenant", "");
    source["secretRef"] = json!({"name": "git"});
    config.set(json!({"serviceAccountName": "deployer", "resourcesFrom": [source]}));
    assert_eq!(config.wait_for("Stalled")["reason"], "Forbidden");
    assert!(REMOTES.requests().iter().all(|asked| !asked.path.starts_with("/private-tenant")));
    grant("secrets");
    config.wait_for("Ready");
    assert!(!format!("{}{}", config.status(), config.operator.log()).contains(testbed::Remotes::PASSWORD));

    let elsewhere = json!({"url": {"url": format!("http://127.0.0.1:{}/a.yaml", testbed::free_port())}});
    config.set(json!({"resourcesFrom": [elsewhere], "resources": [config_map("early", "1")]}));
    config.wait_condition("SourceReady", "False", "--allow-source");
    assert_eq!([value(&config, "a"), value(&config, "early")], [json!("1"), json!(null)]);
}
