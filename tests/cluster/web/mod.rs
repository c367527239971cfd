//! The web view: by plain requests, in a real browser, and behind a real OpenID Connect provider.

mod browser;
mod chromium;
mod links;
mod login;
mod pages;
mod tokens;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::json;
use testbed::{Cluster, Config, TempFolder, Visitor, WebView, eventually, free_port, project_root, run, tool};
use url::Url;

use crate::{BINARY, bare};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const CLIENT_ID: &str = "web-view";

fn page_of(view: &WebView, config: &Config) -> String {
    view.url(&format!("/configs/{}/{}", config.namespace, config.name))
}

/// Lets a User or a Group use these verbs on the configs in one namespace, through a binding named `web`.
fn allow(config: &Config, kind: &str, name: &str, verbs: &[&str]) {
    let (cluster, metadata) = (config.cluster(), json!({"name": "web"}));
    let rules = json!([{"apiGroups": ["desiredconfig.dev"], "resources": ["desiredconfigs"], "verbs": verbs}]);
    cluster.post(&config.object_path(RBAC, "roles"), &json!({"metadata": metadata, "rules": rules})).success();
    let subjects = json!([{"kind": kind, "name": name}]);
    let binding = json!({"metadata": metadata, "roleRef": {"kind": "Role", "name": "web"}, "subjects": subjects});
    cluster.post(&config.object_path(RBAC, "rolebindings"), &binding).success();
    let attributes = json!({"namespace": config.namespace, "verb": verbs[0], "group": "desiredconfig.dev", "resource": "desiredconfigs"});
    let review = json!({"spec": {"user": name, "groups": [name], "resourceAttributes": attributes}});
    eventually("the right is in force", || {
        cluster.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).success()["status"]["allowed"]
            == true
    });
}

/// The kubeconfig of the chart's ServiceAccount for the web view, which has the chart's roles and no others.
static ACCOUNT: LazyLock<PathBuf> = LazyLock::new(|| {
    let cluster = bare().cluster();
    cluster.namespace("web-server");
    let values = "ui.enabled=true,ui.publicUrl=https://configs.example.com,ui.oidc.issuer=https://login.example.com,\
                  ui.oidc.clientId=web-view,ui.oidc.secretName=web-view";
    let mut helm = cluster.command(tool("helm"));
    helm.args(["template", "desiredconfig", "--namespace=web-server", "--set", values]);
    helm.args(["--show-only=templates/ui-rbac.yaml", "--show-only=templates/ui.yaml"]);
    cluster.apply(run(helm.arg(project_root().join("charts/desiredconfig")), "").success());
    let account = "--as=system:serviceaccount:web-server:desiredconfig-ui";
    for [verb, resource] in [["impersonate", "users"], ["watch", "desiredconfigs"]] {
        eventually("the roles hold", || {
            cluster.try_kubectl(&["auth", "can-i", "-A", verb, resource, account], "").ok()
        });
    }
    cluster.service_account_kubeconfig("web-server", "desiredconfig-ui")
});

/// A web view that people log in to.
struct SharedView {
    view: WebView,
    _secret: TempFolder,
}

impl SharedView {
    /// Starts it on the [`bare`] cluster, with the chart's roles.
    fn start(issuer: &str) -> Self {
        Self::start_on(bare().cluster(), &ACCOUNT, issuer)
    }

    fn start_on(cluster: &Cluster, kubeconfig: &Path, issuer: &str) -> Self {
        let secret = TempFolder::new("client-secret");
        let address = format!("127.0.0.1:{}", free_port());
        let flags = [
            format!("--kubeconfig={}", kubeconfig.display()),
            format!("--listen={address}"),
            format!("--public-url=http://{address}"),
            format!("--oidc-issuer={issuer}"),
            format!("--oidc-client-id={CLIENT_ID}"),
            format!("--oidc-client-secret-file={}", secret.write("secret", "\u{feff}open-sesame\r\n").display()),
        ];
        Self { view: WebView::start(cluster, BINARY, &flags.each_ref().map(String::as_str)), _secret: secret }
    }

    /// Asks for a page without a session, and returns the provider's address that this leads to.
    fn begin_login(&self, visitor: &Visitor, path: &str) -> Url {
        let reply = visitor.get(&self.view.url(path));
        assert_eq!(reply.code, 303, "{reply:?}");
        reply.header("location").parse().unwrap()
    }
}
