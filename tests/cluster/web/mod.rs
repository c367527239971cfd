//! The web view: by plain requests, in a real browser, and behind a real OpenID Connect provider.

mod browser;
mod chromium;
mod links;
mod login;
mod pages;
mod tokens;

use serde_json::json;
use testbed::{Cluster, Config, TempFolder, Visitor, WebView, eventually, free_port};
use url::Url;

use crate::BINARY;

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
        cluster.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).success()["status"]["allowed"] == true
    });
}

/// A web view that people log in to.
struct SharedView {
    view: WebView,
    _secret: TempFolder,
}

impl SharedView {
    fn start(cluster: &Cluster, issuer: &str) -> Self {
        let secret = TempFolder::new("client-secret");
        let address = format!("127.0.0.1:{}", free_port());
        let flags = [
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
