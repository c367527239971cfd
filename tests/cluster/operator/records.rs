//! Records in the log and at a webhook, whatever that does.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use testbed::{
    Cluster, Config, Operator, OperatorBuilder, TempFolder, consistently, eventually_eq, eventually_within, run, text,
};

use super::hook::{Hook, TOKEN};
use crate::objects::config_map;
use crate::person::{CORRECTIONS, edit, patch_config_map, value, wait_value};
use crate::{BARE, BINARY, bare};

const DETECTED: &str = "desiredconfig_drift_detected_total";
const OK: fn(usize) -> Option<&'static str> = |_| Some("200 OK");

/// Also gives the file that holds the URL.
fn posting_to(hook: &Hook) -> (OperatorBuilder, PathBuf) {
    let cluster = Cluster::start();
    let file = cluster.dir().join("url");
    std::fs::write(&file, format!("\u{feff}{}\r\n", hook.url)).unwrap();
    let flags = ["--log-format=json", "--log-level=debug", "--notify-url-file", file.to_str().unwrap()];
    (Operator::builder(&cluster, BINARY).trust_all().flags(&flags), file)
}

fn guarded(operator: &Operator, namespace: &str) -> Config {
    let config = operator.config(namespace);
    config.set(json!({"resources": [config_map("a", "a")]})).wait_for("Ready");
    config
}

fn assert_url_is_hidden(operator: &Operator) {
    let shown = operator.log() + &operator.get_page("/metrics").unwrap();
    assert!(!shown.contains(TOKEN), "{shown}");
}

#[test]
fn each_record_is_logged_once_and_posted_once_with_no_secret_and_no_repeat_after_a_restart() {
    let hook = Hook::start(OK);
    let operator = posting_to(&hook).0.start();
    let config = operator.config("records");
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"p": "canary-1"}});
    config.set(json!({"resources": [config_map("a", "a"), secret]})).wait_for("Ready");
    let path = config.object_path("v1", "secrets/s?fieldManager=kubectl-patch");
    config.cluster().merge(&path, &json!({"stringData": {"p": "canary-2"}})).success();
    hook.wait_events("Ready DriftCorrected");
    let post = hook.posts().remove(1);
    assert!(post.head.starts_with(&format!("POST /hooks/{TOKEN} ")) && post.head.contains("application/json"));
    assert_eq!(
        post.record["text"],
        "`records/config` corrected drift in `Secret records/s`: `.data.p by kubectl-patch`"
    );

    config.set(json!({"mode": "Observe"})).wait_for("Ready");
    patch_config_map(&config, "a", "%3C!channel%3E", json!({"data": {"key": "b"}}));
    let mut events = "Ready DriftCorrected Ready DriftDetected".to_owned();
    hook.wait_events(&events);
    assert!(text(&hook.posts()[3].record["text"]).contains("by &lt;!channel&gt;"));
    let broken = operator.config("broken");
    broken.set(json!({"resources": [config_map("Not A Name", "a")]})).wait_for("Stalled");
    events += " Stalled";
    hook.wait_events(&events);

    operator.restart();
    config.reconcile();
    broken.reconcile();
    consistently("nothing is repeated", || hook.events() == events);
    assert_eq!(config.metric(DETECTED), Some(0.0));

    let log = operator.log();
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    // An Event's line has a reason too, so one that told of the same would show here.
    let is_told = |line: &Value| hook.posts().iter().any(|post| post.record["reason"] == line["reason"]);
    let logged: Vec<_> = lines.filter(is_told).collect();
    assert_eq!(logged.iter().map(|line| text(&line["event"])).collect::<Vec<_>>().join(" "), events);
    let mut fields = post.record.as_object().unwrap().iter();
    assert!(fields.all(|(field, value)| field == "drift" || logged[1][field] == *value), "{log}");
    // Only the log has values.
    assert_eq!(hook.posts()[3].record["drift"], json!([{"path": ".data.key", "manager": "<!channel>"}]));
    assert_eq!(logged[3]["drift"][0]["live"], "b");
    let shown = hook.posts().iter().fold(log, |shown, post| shown + &post.record.to_string());
    assert!(!shown.contains("canary") && !shown.contains("Y2FuYXJ5"), "{shown}");
    assert_url_is_hidden(&operator);
}

#[test]
fn values_are_posted_on_request_and_a_childs_rollback_is_not_repeated_by_its_parent() {
    const WAITING: &str = "desiredconfig_waiting_for_children";
    let hook = Hook::start(OK);
    let operator = posting_to(&hook).0.flags(&["--notify-values"]).start();
    let parent = operator.config("family");
    let child = |value| {
        json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "child"},
               "spec": {"resources": [config_map("a", value)]}})
    };
    parent.set(json!({"resources": [child("1")]})).wait_for("Ready");
    parent.set(json!({"resources": [child("2")]})).wait_for("Ready");
    edit(&parent, "a", "by hand");
    let mut events = "Ready Ready Ready Ready DriftCorrected".to_owned();
    hook.wait_events(&events);
    assert_eq!(hook.posts()[4].record["drift"][0]["live"], "by hand");

    operator.cli(&["rollback", "child", "-n", "family", "--wait"], "").success();
    parent.wait_for("Stalled");
    eventually_eq("the gauge", || parent.metric(WAITING), Some(1.0));
    events += " RolledBack";
    hook.wait_events(&events);
    consistently("the parent posts nothing", || hook.events() == events);

    parent.set(json!({"resources": [child("2"), config_map("Not A Name", "a")]}));
    hook.wait_events(&(events + " Stalled"));
    eventually_eq("the gauge", || parent.metric(WAITING), Some(0.0));
}

#[test]
fn drift_is_counted_once_from_zero_and_the_series_go_with_the_config() {
    let config = guarded(bare(), "records-count");
    let series = || [DETECTED, "desiredconfig_rolled_back"].map(|name| config.metric(name));
    assert_eq!(series(), [Some(0.0); 2]);
    edit(&config, "a", "b");
    eventually_eq("the count", || config.metric(DETECTED), Some(1.0));
    config.set(json!({"mode": "Observe"})).wait_for("Ready");
    edit(&config, "a", "c");
    config.wait_for("Drifted");
    config.reconcile().set(json!({"mode": "Enforce"}));
    eventually_eq("corrections", || config.metric(CORRECTIONS), Some(2.0));
    assert_eq!(config.reconcile().metric(DETECTED), Some(2.0));
    let is_logged = |line: &str| line.contains("event=DriftDetected") && line.contains("ConfigMap records-count/a");
    assert_eq!(bare().log().lines().filter(|line| is_logged(line)).count(), 1);
    config.delete();
    eventually_eq("the series", series, [None; 2]);
}

#[test]
fn a_receiver_that_hangs_delays_neither_a_correction_nor_a_stop() {
    let hook = Hook::start(|_| None);
    let operator = posting_to(&hook).0.start();
    let config = guarded(&operator, "hanging");
    hook.wait_events("Ready");
    for _ in 0..3 {
        edit(&config, "a", "b");
        eventually_within(Duration::from_secs(5), "the correction", || value(&config, "a") == "a");
    }
    hook.wait_events("Ready Ready");
    assert_url_is_hidden(&operator);
    operator.signal("TERM");
    eventually_within(Duration::from_secs(8), "the stop", || operator.exited().is_some_and(|end| end.success()));
    assert!(operator.log().contains("did not answer within 10s") && operator.log().contains(r#""unsent":4"#));
}

#[test]
fn a_failure_is_retried_a_refusal_is_counted_and_a_new_url_is_taken_up() {
    let answers = |n: usize| ["429 Slow\r\nRetry-After: 3", "503 Down", "200 OK", "404 Gone"].get(n).copied();
    let hook = Hook::start(answers);
    let (operator, file) = posting_to(&hook);
    let operator = operator.start();
    let config = guarded(&operator, "failing");
    edit(&config, "a", "b");
    let dropped = || operator.metric("desiredconfig_notifications_dropped_total", &[("reason", "refused")]);
    eventually_eq("refused notifications", dropped, Some(1.0));
    assert_eq!(hook.events(), "Ready Ready Ready DriftCorrected");
    let posts = hook.posts();
    assert!(posts[1].at - posts[0].at >= Duration::from_secs(3) && posts[2].at - posts[1].at >= Duration::from_secs(2));

    let rotated = Hook::start(OK);
    std::fs::write(file, &rotated.url).unwrap();
    edit(&config, "a", "c");
    rotated.wait_events("DriftCorrected");
    eventually_eq("sent", || operator.metric("desiredconfig_notifications_sent_total", &[]), Some(2.0));
    assert_url_is_hidden(&operator);
}

#[test]
fn many_objects_and_a_fight_give_summaries_and_hold_back_no_other_config() {
    let hook = Hook::start(OK);
    let operator = posting_to(&hook).0.start();
    let (many, fight) = (operator.config("many"), guarded(&operator, "fight"));
    let maps: Vec<_> = (0..1000).map(|number| config_map(&format!("map-{number}"), "a")).collect();
    many.set(json!({"mode": "Observe", "resources": maps})).wait_for("Drifted");
    for _ in 0..6 {
        edit(&fight, "a", "b");
        wait_value(&fight, "a", "a");
    }
    let counts = |namespace: &str| -> Vec<u64> {
        let records = hook.posts().into_iter().map(|post| post.record);
        let of_drift = records.filter(|record| record["namespace"] == namespace && record["object"].is_object());
        of_drift.map(|record| record["count"].as_u64().unwrap_or(1)).collect()
    };
    eventually_eq("posts of many objects", || counts("many"), [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 990]);
    eventually_eq("corrections", || fight.metric(CORRECTIONS), Some(6.0));
    operator.terminate();
    let posted = counts("fight");
    assert!(posted.len() <= 5 && posted.iter().sum::<u64>() == 6, "{posted:?}");
}

#[test]
fn a_bad_file_is_a_clear_error_at_the_start_that_quotes_no_url() {
    let (folder, url) = (TempFolder::new("notify"), format!("http://127.0.0.1:{}/{TOKEN}", testbed::free_port()));
    let file = |name, content: &str| folder.write(name, content).display().to_string();
    for (url_file, ca_file, cause) in [
        (url.clone(), None, "--notify-url-file: cannot read the file"),
        (file("empty", "\n"), None, "--notify-url-file: the file is empty"),
        (file("quoted", &format!("'{url}'")), None, "no quotes"),
        (file("long", &url.repeat(1000)), None, "larger than 16 KiB"),
        (file("good", &url), Some(file("ca", &url)), "--notify-ca-file: the file holds no PEM certificate"),
    ] {
        let mut command = BARE.command(BINARY);
        command.args(["run", "--listen=127.0.0.1:0", "--notify-url-file", &url_file]);
        let output = run(command.args(ca_file.map(|path| format!("--notify-ca-file={path}"))), "");
        assert!(!output.ok() && output.stderr.contains(cause) && !output.stderr.contains(TOKEN), "{output:?}");
    }
}
