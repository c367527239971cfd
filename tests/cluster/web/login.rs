//! Logging in through a real OpenID Connect provider.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{Process, Remotes, TempFolder, Visitor, WebPage, eventually, free_port, http_get, project_root, run};

use super::{RBAC, SharedView, allow, page_of};
use crate::bare;
use crate::objects::config_map;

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

fn users() -> [Value; 6] {
    [
        json!({"sub": "member", "email": "member@example.com", "groups": ["web-team"]}),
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
fn nobody_gets_in_with_an_empty_or_a_reserved_name() {
    let shared = SharedView::start(&PROVIDER.url);
    for (user, cause) in [("nameless", "missing"), ("empty", "empty"), ("reserved", "reserves"), ("master", "reserves")]
    {
        let visitor = Visitor::default();
        let reply = log_in(&shared, &visitor, user, "/");
        assert!(reply.code == 403 && reply.text.contains(cause), "{user}: {reply:?}");
        assert_eq!(visitor.get(&shared.view.url("/")).code, 303, "{user}");
    }
}

#[test]
fn a_shared_server_previews_a_rollback_of_a_remote_source_without_fetching_it() {
    let (config, remotes) = (bare().config("web-stored"), Remotes::start());
    let source = json!({"git": {"url": format!("{}/shop.git", remotes.url), "interval": "1h"}});
    for value in ["first", "second"] {
        remotes.commit("shop", &[("settings.yaml", &config_map("settings", value).to_string())]);
        config.set(json!({"resourcesFrom": [source]})).reconcile().wait_for("Ready");
        crate::person::wait_value(&config, "settings", value);
    }
    config.wait("both revisions are kept", |status| status["history"][1]["kept"].is_object());
    config.kubectl(&["create", "rolebinding", "admin", "--clusterrole=cluster-admin", "--user=outsider@example.com"]);
    let (shared, visitor) = (SharedView::start(&PROVIDER.url), Visitor::default());
    log_in(&shared, &visitor, "outsider", "/");
    let requests = remotes.requests().len();
    let page = visitor.get(&format!("{}/rollback?to=1", page_of(&shared.view, &config))).text;
    assert!(page.contains("- second") && page.contains("+ first"), "{page}");
    assert_eq!(remotes.requests().len(), requests);
}
