//! Whoever approves a change sees all of it, in `diff` and on the page.

use serde_json::{Value, json};
use testbed::{Config, WebView};

use super::page_of;
use crate::approval::{approve, pending};
use crate::objects::config_map;
use crate::{BINARY, bare};

fn hook(name: &str, event: &str, value: &str) -> Value {
    let mut hook = config_map(name, value);
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": event});
    hook
}

/// Checks that `diff` and the page both have all of `shown`, and none of `hidden`.
#[track_caller]
fn assert_shows(view: &WebView, config: &Config, shown: &[&str], hidden: &[&str]) {
    let diff = bare().cli(&["diff", &config.name, "-n", &config.namespace], "");
    assert!(diff.code == 1 && diff.stdout.contains("This is the change"), "{diff:?}");
    let page = view.visitor().get(&page_of(view, config)).text;
    let (_, section) = page.split_once(r#"id="pending""#).unwrap();
    let (section, _) = section.split_once("Approve this change").unwrap_or_else(|| panic!("{section}"));
    for text in [diff.stdout.as_str(), section] {
        assert!(shown.iter().all(|words| text.contains(words)), "{shown:?}: {text}");
        assert!(!hidden.iter().any(|words| text.contains(words)), "{hidden:?}: {text}");
    }
}

#[test]
fn new_objects_hooks_for_later_rules_and_a_deletion_are_shown_without_secret_values() {
    let config = bare().config("web-review");
    let view = WebView::start(config.cluster(), BINARY, &["--watch-namespace", "web-review"]);
    let (settings, undo) = (config_map("settings", "a"), hook("undo", "pre-rollback", "restores"));
    let first = json!([settings, undo, hook("drain", "pre-delete", "gently")]);
    config.set(json!({"resources": first})).wait_for("Ready");
    config.set(json!({"approval": "Manual"})).wait_for("Ready");
    assert_eq!(bare().cli(&["diff", &config.name, "-n", &config.namespace], "").code, 0);

    let drain = hook("drain", "pre-delete", "brutally");
    pending(config.set(json!({"resources": [settings, undo, drain]})), "delete or rollback hooks");
    assert_shows(&view, &config, &["web-review/drain is an edited hook", "gently", "brutally"], &["restores"]);

    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"token": "canary"}});
    let resources =
        json!([settings, drain, secret, config_map("added", "novel"), hook("run", "pre-upgrade", "migrates")]);
    let id = pending(config.set(json!({"resources": resources, "prunePolicy": "Orphan"})), "prunePolicy");
    let shown = ["novel", "migrates", "token: (hidden)", "undo is a dropped hook", "prunePolicy: Orphan"];
    assert_shows(&view, &config, &shown, &["canary", "Y2FuYXJ5"]);

    // A rollback goes to a revision, and so has nothing of a change that waits.
    approve(&config, &id).wait_for("Ready");
    pending(config.set(json!({"resources": [config_map("settings", "unapproved"), drain]})), "ConfigMap settings");
    let rollback = view.visitor().get(&format!("{}/rollback?to=1", page_of(&view, &config))).text;
    assert!(rollback.contains("restores") && !rollback.contains("unapproved"), "{rollback}");
    let run = |command: &[&str]| bare().cli(&[command, &[&config.name, "-n", &config.namespace]].concat(), "");
    run(&["rollback", "--to=1", "--wait", "--timeout=60s"]).success();
    let back = run(&["diff", "--revision=2"]);
    assert!(back.code < 2 && !back.stdout.contains("unapproved"), "{back:?}");
    run(&["resume"]).success();
    config.wait("the rollback has ended", |status| status["rollback"].is_null());

    config.cluster().delete(&config.path()).success();
    pending(&config, "runs its delete hooks");
    assert_shows(&view, &config, &["web-review/drain would run", "brutally"], &["unapproved"]);
}
