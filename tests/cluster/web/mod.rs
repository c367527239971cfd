//! The web view: by plain requests, in a real browser, and behind a real OpenID Connect provider.

mod browser;
mod chromium;
mod links;
mod login;
mod pages;
mod review;
mod tokens;

use serde_json::{Value, json};
use testbed::{
    Cluster, Config, Output, TempFolder, Visitor, WebView, eventually, free_port, items, project_root, run, text, tool,
};
use url::Url;

use crate::{BINARY, bare};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const CLIENT_ID: &str = "web-view";
const PLACEHOLDER: &str = "https://login.example.com";
const IMPERSONATE: &str = "ui.impersonate.groups={web-team},\
    ui.impersonate.users={member@example.com,outsider@example.com,someone@example.com}";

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

/// Renders the chart's objects for the web view, with these further values.
fn render_chart(values: &str) -> Output {
    let values = format!("ui.enabled=true,ui.oidc.clientId={CLIENT_ID},ui.oidc.secretName=web-view,{values}");
    let mut helm = bare().cluster().command(tool("helm"));
    helm.args(["template", "desiredconfig", "--namespace=web-server", "--set", &values]);
    helm.args(["--show-only=templates/ui-rbac.yaml", "--show-only=templates/ui.yaml"]);
    run(helm.arg(project_root().join("charts/desiredconfig")), "")
}

/// A web view that people log in to. It has the arguments that the chart gives its pod, and the chart's roles alone.
struct SharedView {
    view: WebView,
    cluster: Cluster,
    flags: Vec<String>,
    _secret: TempFolder,
}

impl SharedView {
    fn start(issuer: &str) -> Self {
        Self::start_on(bare().cluster(), issuer)
    }

    fn start_on(cluster: &Cluster, issuer: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let values = format!("ui.publicUrl=https://configs.example.com,ui.oidc.issuer={PLACEHOLDER},{IMPERSONATE}");
        let manifests = render_chart(&values).success();
        cluster.namespace("web-server");
        cluster.apply(&manifests);
        let account = "--as=system:serviceaccount:web-server:desiredconfig-ui";
        for [verb, resource] in [["impersonate", "groups/web-team"], ["watch", "desiredconfigs"]] {
            eventually("the roles hold", || {
                cluster.try_kubectl(&["auth", "can-i", "-A", verb, resource, account], "").ok()
            });
        }
        let secret = TempFolder::new("client-secret");
        let secret_file = secret.write("secret", "\u{feff}open-sesame\r\n");
        let token = cluster.service_account_token("web-server", "desiredconfig-ui");
        let kubeconfig = secret.write("kubeconfig", cluster.inline_kubeconfig(json!({"token": token})).to_string());

        // Only the addresses and the paths differ from the pod's.
        let on_this_machine = |argument: &Value| {
            text(argument)
                .replace("0.0.0.0:8080", &address)
                .replace("https://configs.example.com", &format!("http://{address}"))
                .replace(PLACEHOLDER, issuer)
                .replace("/etc/oidc/client-secret", secret_file.to_str().unwrap())
        };
        let deployment = cluster.get("/apis/apps/v1/namespaces/web-server/deployments/desiredconfig-ui").success();
        let arguments = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
        let mut flags: Vec<_> = arguments[1..].iter().map(on_this_machine).collect();
        flags.push(format!("--kubeconfig={}", kubeconfig.display()));
        Self { view: Self::spawn(cluster, &flags), cluster: cluster.clone(), flags, _secret: secret }
    }

    fn spawn(cluster: &Cluster, flags: &[String]) -> WebView {
        WebView::start(cluster, BINARY, &Vec::from_iter(flags.iter().map(String::as_str)))
    }

    fn restart(&mut self) {
        self.view.process.kill();
        self.view = Self::spawn(&self.cluster, &self.flags);
    }

    /// Asks for a page without a session, and returns the provider's address that this leads to.
    fn begin_login(&self, visitor: &Visitor, path: &str) -> Url {
        let reply = visitor.get(&self.view.url(path));
        assert_eq!(reply.code, 303, "{reply:?}");
        reply.header("location").parse().unwrap()
    }
}
