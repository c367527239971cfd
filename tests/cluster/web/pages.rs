//! The local web view, as plain requests see it.

use serde_json::json;
use testbed::{Config, Visitor, WebView, eventually, items};

use super::{allow, page_of};
use crate::objects::{config_map, workload};
use crate::person::edit;
use crate::{BINARY, bare, shared};

#[test]
fn only_the_printed_link_lets_anyone_in_and_only_its_own_forms_change_anything() {
    let config = bare().config("web-door");
    config.set(json!({"resources": [config_map("settings", "a")]})).wait_for("Ready");
    let view = WebView::start(config.cluster(), BINARY, &[]);
    let (address, visitor, stranger) = (page_of(&view, &config), view.visitor(), Visitor::default());
    for url in [&address, &view.url("/?token="), &view.url("/?token=guess"), &view.url("/audit")] {
        assert_eq!(stranger.get(url).code, 401, "{url}");
    }
    assert_eq!(stranger.send("GET", &address, &[("accept", "text/event-stream")], "").code, 401);
    assert_eq!(visitor.send("GET", &address, &[("host", "other.example")], "").code, 403);
    let page = visitor.get(&address);
    assert!(page.code == 200 && page.header("content-security-policy").starts_with("default-src 'none'"), "{page:?}");

    let pause = format!("action=pause&minutes=5&form_token={}", page.field("form_token"));
    assert_eq!(stranger.post(&address, &[], &pause).code, 401);
    assert_eq!(visitor.post(&address, &[], "action=pause&minutes=5").code, 403);
    for header in [("origin", "http://127.0.0.1:1"), ("origin", "null"), ("sec-fetch-site", "same-site")] {
        assert_eq!(visitor.post(&address, &[header], &pause).code, 403, "{header:?}");
    }
    assert_eq!(visitor.get(&format!("{address}?{pause}")).code, 200);
    assert!(config.object()["spec"]["pauseUntil"].is_null());
    assert_eq!(visitor.post(&address, &[("origin", &view.url(""))], &pause).code, 303);
    assert!(config.object()["spec"]["pauseUntil"].is_string());

    let refusal = bare().cli(&["ui", "--listen", "192.0.2.1:0"], "");
    assert!(refusal.code == 2 && refusal.stderr.contains("must be on loopback"), "{refusal:?}");
}

#[test]
fn drift_comes_first_with_its_author_and_stays_text_and_no_secret_is_shown() {
    let healthy = Config::new(bare(), "web-list", "aaa-healthy");
    healthy.set(json!({"resources": [config_map("other", "a")]})).wait_for("Ready");
    let drifting = Config::new(bare(), "web-list", "zzz-drifting");
    let secret =
        |value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"p": value}});
    let resources = |value| json!({"mode": "Apply", "resources": [config_map("settings", "a"), secret(value)]});
    drifting.set(resources("first-7731")).wait_for("Ready");
    drifting.set(resources("second-7731")).wait_for("Ready");
    edit(&drifting, "settings", "<b id=typed>\u{202e}");
    drifting.wait_for("Drifted");

    let view = WebView::start(drifting.cluster(), BINARY, &[]);
    let visitor = view.visitor();
    let list = |query: &str| visitor.get(&view.url(&format!("/?namespace=web-list&{query}"))).text;
    eventually("the list has both", || list("").contains("aaa-healthy"));
    assert!(list("").find("zzz-drifting").unwrap() < list("").find("aaa-healthy").unwrap());
    assert!(!list("q=KUBECTL-EDIT").contains("aaa-healthy") && list("q=KUBECTL-EDIT").contains("zzz-drifting"));
    assert!(!list("state=ready").contains("zzz-drifting") && list("cluster=edge").contains("Nothing matches"));

    let page = visitor.get(&page_of(&view, &drifting)).text;
    assert!(page.contains("changed by kubectl-edit, <time") && page.contains(r"&lt;b id=typed&gt;\u{202e}"), "{page}");
    let rollback = visitor.get(&format!("{}/rollback?to=1", page_of(&view, &drifting))).text;
    assert!(rollback.contains("Secret web-list/s differs"), "{rollback}");
    assert!(["-7731", "Zmlyc3Q", "c2Vjb25k"].iter().all(|value| !page.contains(value) && !rollback.contains(value)));
    assert_eq!(visitor.get(&view.url("/configs/web-list/gone")).code, 404);
}

#[test]
fn a_user_with_one_namespace_finds_it_and_is_told_which_right_a_button_needs() {
    let [own, other] = ["web-own", "web-other"].map(|namespace| bare().config(namespace));
    for config in [&own, &other] {
        config.set(json!({"resources": [config_map("settings", "a")]})).wait_for("Ready");
    }
    allow(&own, "User", "web-viewer", &["get", "list", "watch"]);
    let view = WebView::start(own.cluster(), BINARY, &["--as", "web-viewer"]);
    let visitor = view.visitor();
    assert!(visitor.get(&view.url("/")).text.contains("no configs that you may see"));
    eventually("the filter finds it", || {
        visitor.get(&view.url("/?namespace=web-own")).text.contains("/configs/web-own/")
    });
    assert!(!visitor.get(&view.url("/?namespace=web-other")).text.contains("/configs/web-other/"));
    assert_eq!(visitor.get(&page_of(&view, &other)).code, 403);

    let page = visitor.get(&page_of(&view, &own));
    assert!(
        page.text.contains("You lack the verb patch") && page.text.contains("The Events cannot be shown"),
        "{page:?}"
    );
    let form = format!("action=reconcile&form_token={}", page.field("form_token"));
    assert_eq!(visitor.post(&page_of(&view, &own), &[], &form).code, 403);
}

#[test]
fn a_rollout_has_a_cell_for_each_node_and_names_the_one_that_holds_it_up() {
    let config = shared().config("web-rollout");
    config.set(json!({"resources": [workload("DaemonSet", "example.com/app:1", json!({}))]})).wait_for("Ready");
    config.set(json!({"resources": [workload("DaemonSet", "example.com/broken:2", json!({}))]}));
    config.wait("a pod that does not start", |status| {
        items(&status["resources"]).iter().any(|entry| testbed::text(&entry["message"]).contains("ImagePullBackOff"))
    });
    let view = WebView::start(config.cluster(), BINARY, &[]);
    let page = view.visitor().get(&page_of(&view, &config)).text;
    let cells = page.split_once(r#"class="cells""#).unwrap().1.split_once("</div>").unwrap().0;
    let counts = ["title=\"node-", ": old pod", ": new pod not ready: "].map(|words| cells.matches(words).count());
    assert!(counts == [3, 2, 1] && page.contains("Held up by"), "{page}");
}

#[test]
fn the_audit_shows_a_hand_edit() {
    let config = bare().config("web-audit");
    config.try_kubectl(&["apply", "-f", "-"], &config_map("applied", "1").to_string()).success();
    edit(&config, "applied", "by-hand");
    let view = WebView::start(config.cluster(), BINARY, &[]);
    let page = view.visitor().get(&view.url("/audit?namespace=web-audit")).text;
    assert!(page.contains("ConfigMap web-audit/applied differs") && page.contains("- by-hand"), "{page}");
}
