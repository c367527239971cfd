//! Logging in through a real OpenID Connect provider.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{
    Cluster, Operator, Process, Remotes, TempFolder, Visitor, WebPage, eventually, free_port, http_get, project_root,
    run,
};

use super::{PLACEHOLDER, RBAC, SharedView, allow, page_of, render_chart};
use crate::objects::config_map;
use crate::{BINARY, bare};

struct Provider {
    url: String,
    _process: (Process, TempFolder),
}

static PROVIDER: LazyLock<Provider> = LazyLock::new(|| {
    let program = run(&mut Command::new(project_root().join(".ci/oidc-provider")), "").success();
    let (port, folder) = (free_port(), TempFolder::new("provider"));
    let mut command = Command::new(program.trim());
    command.args(["--port", &port.to_string(), "--require-nonce", "true"]);
    for user in users() {
        command.args(["--user-claims", &user.to_string()]);
    }
    let process = Process::spawn(&mut command, folder.path().join("log"));
    eventually("the provider answers", || http_get(port, "/jwks").is_some());
    Provider { url: format!("http://127.0.0.1:{port}"), _process: (process, folder) }
});

fn users() -> [Value; 7] {
    [
        json!({"sub": "member", "email": "member@example.com", "groups": ["web-strangers", "web-team"]}),
        json!({"sub": "unlisted", "email": "unlisted@example.com", "groups": ["web-team"]}),
        json!({"sub": "outsider", "email": "outsider@example.com"}),
        json!({"sub": "nameless"}),
        json!({"sub": "empty", "email": ""}),
        json!({"sub": "reserved", "email": "system:kube-controller-manager"}),
        json!({"sub": "master", "email": "master@example.com", "groups": ["system:masters"]}),
    ]
}

/// Goes to the provider and back, and returns the web view's answer to that.
fn log_in(shared: &SharedView, visitor: &Visitor, user: &str, path: &str) -> WebPage {
    let authorized = Visitor::default().post(shared.begin_login(visitor, path).as_str(), &[], &format!("sub={user}"));
    visitor.get(authorized.header("location"))
}

#[test]
fn rbac_alone_decides_what_each_user_sees_also_on_a_page_that_is_open() {
    let [own, other] = ["web-team", "web-strangers"].map(|namespace| bare().config(namespace));
    for config in [&own, &other] {
        config.set(json!({"resources": [config_map("settings", "a")]})).wait_for("Ready");
    }
    allow(&own, "Group", "web-team", &["get", "list", "patch"]);
    // The member is in this group too, but the server may not impersonate it.
    allow(&other, "Group", "web-strangers", &["get", "list"]);
    let shared = SharedView::start(&PROVIDER.url);
    let (view, member, outsider) = (&shared.view, Visitor::default(), Visitor::default());
    let address = page_of(view, &own);
    assert_eq!(log_in(&shared, &member, "member", &address.replace(&view.url(""), "")).header("location"), address);
    assert_eq!(log_in(&shared, &outsider, "outsider", "/").code, 303);

    let (mut list, mut page) = (member.updates(&view.url("/")), member.updates(&address));
    assert!(!list.find(|list| list.contains("/configs/web-team/")).unwrap().contains("web-strangers"));
    assert!(page.any(|page| page.contains("settings")));
    assert!(!outsider.get(&view.url("/")).text.contains("web-team"));
    assert_eq!([outsider.get(&address).code, member.get(&page_of(view, &other)).code], [403, 403]);

    let pause = |visitor: &Visitor| {
        format!("action=pause&minutes=5&form_token={}", visitor.get(&view.url("/")).field("form_token"))
    };
    assert_eq!(outsider.post(&address, &[], &pause(&outsider)).code, 403);
    assert_eq!(member.post(&address, &[], &pause(&outsider)).code, 403);
    assert_eq!(member.post(&address, &[("origin", "https://other.example")], &pause(&member)).code, 403);
    assert!(own.object()["spec"]["pauseUntil"].is_null());
    assert_eq!(member.post(&address, &[], &pause(&member)).code, 303);
    assert!(list.any(|list| list.contains("Paused")));

    own.cluster().delete(&own.object_path(RBAC, "rolebindings/web")).success();
    assert!(page.any(|page| page.contains("You may not see this") && page.contains("member@example.com")));
    assert!(list.any(|list| !list.contains("web-team")));

    assert_eq!(member.post(&view.url("/auth/logout"), &[], &pause(&member)).code, 200);
    assert!(list.last().unwrap().contains("You are signed out"));
    assert_eq!(member.get(&address).code, 303);
}

#[test]
fn nobody_gets_in_with_an_empty_a_reserved_or_an_unlisted_name() {
    let shared = SharedView::start(&PROVIDER.url);
    for (user, cause) in [
        ("nameless", "missing"),
        ("empty", "empty"),
        ("reserved", "reserves"),
        ("master", "reserves"),
        ("unlisted", "may not impersonate"),
    ] {
        let visitor = Visitor::default();
        let reply = log_in(&shared, &visitor, user, "/");
        assert!(reply.code == 403 && reply.text.contains(cause), "{user}: {reply:?}");
        assert_eq!(visitor.get(&shared.view.url("/")).code, 303, "{user}");
    }
}

#[test]
fn the_chart_lets_the_server_impersonate_only_whom_it_is_told_to() {
    let render = |values: &str| {
        render_chart(&format!("ui.publicUrl=https://configs.example.com,ui.oidc.issuer={PLACEHOLDER},{values}"))
    };
    for (values, cause) in [
        ("ui.impersonate.groups={team}", "needs ui.impersonate.users"),
        ("ui.impersonate.users={*@example.com}", "no patterns"),
        ("ui.impersonate.users={ana},ui.impersonate.groups={system:masters}", "system:masters"),
    ] {
        let refusal = render(values);
        assert!(!refusal.ok() && refusal.stderr.contains(cause), "{refusal:?}");
    }
    let anybody = render("ui.impersonate.users={*}").success();
    assert!(anybody.contains("- users") && !anybody.contains("- groups") && !anybody.contains("resourceNames"));
}

#[test]
fn after_a_restart_an_open_page_may_log_in_again_unless_its_user_has_signed_out() {
    let mut shared = SharedView::start(&PROVIDER.url);
    let (staying, leaving, list) = (Visitor::default(), Visitor::default(), shared.view.url("/"));
    for visitor in [&staying, &leaving] {
        log_in(&shared, visitor, "member", "/");
    }
    let form = format!("form_token={}", leaving.get(&list).field("form_token"));
    assert_eq!(leaving.post(&shared.view.url("/auth/logout"), &[], &form).code, 200);
    shared.restart();
    for (visitor, may_reload) in [(&staying, true), (&leaving, false)] {
        let reply = visitor.send("GET", &list, &[("accept", "text/event-stream")], "");
        let page: Value = serde_json::from_str(&reply.text).unwrap();
        assert!(reply.code == 401 && page["mayReload"] == may_reload, "{reply:?}");
    }
    assert!(staying.post(&shared.view.url("/configs/a/b"), &[], &form).text.contains("Nothing was changed"));
    assert_eq!(log_in(&shared, &staying, "member", "/?q=a").header("location"), shared.view.url("/?q=a"));
}

#[test]
fn a_shared_server_previews_a_commit_and_a_rollback_without_fetching_and_approves_in_the_users_name() {
    let (cluster, remotes) = (Cluster::start(), Remotes::start());
    let operator = Operator::builder(&cluster, BINARY).trust_all().flags(&["--allow-source", &remotes.url]).start();
    let config = operator.config("web-stored");
    let commit = |value| remotes.commit("shop", &[("settings.yaml", &config_map("settings", value).to_string())]);
    commit("first");
    let source = json!({"git": {"url": format!("{}/shop.git", remotes.url), "branch": "main"}, "interval": "1h"});
    config.set(json!({"resourcesFrom": [source]})).wait_for("Ready");
    config.set(json!({"approval": "Manual"})).wait_for("Ready");
    let second = commit("second");
    config.reconcile().wait("the commit waits", |status| status["pending"].is_object());

    config.kubectl(&["create", "rolebinding", "admin", "--clusterrole=cluster-admin", "--user=outsider@example.com"]);
    let (shared, visitor) = (SharedView::start_on(&cluster, &PROVIDER.url), Visitor::default());
    log_in(&shared, &visitor, "outsider", "/");
    let (address, requests) = (page_of(&shared.view, &config), remotes.requests().len());
    let page = visitor.get(&address);
    assert!(page.text.contains("- first") && page.text.contains("+ second"), "{page:?}");
    let post =
        |form: &str| visitor.post(&address, &[], &format!("form_token={}&{form}", page.field("form_token"))).code;
    assert_eq!(post("action=approve&change=earlier"), 409);
    assert_eq!(post(&format!("action=approve&change={}", page.field("change"))), 303);
    config.wait("it is approved", |status| status["history"][0]["approvedBy"] == "outsider@example.com");
    config.wait_for("Ready");
    assert!(visitor.get(&address).text.contains(&format!("/shop/commit/{second}")));

    let rollback = visitor.get(&format!("{address}/rollback?to=1")).text;
    assert!(rollback.contains("- second") && rollback.contains("+ first"), "{rollback}");
    assert_eq!(post("action=rollback&to=1&newest=1"), 409);
    assert_eq!(remotes.requests().len(), requests);
}
