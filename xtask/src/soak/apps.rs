//! The four applications, and what each of their releases consists of.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use testbed::text;

pub const NAMESPACE: &str = "soak";
/// The names of the clusters, and of the one repository that each has.
pub const SITES: [&str; 2] = ["home", "edge"];
pub const HOME: usize = 0;
pub const EDGE: usize = 1;
pub const PROGRESS_DEADLINE: Duration = Duration::from_secs(30);

/// The image of a Job that fails, and of a Deployment that never becomes ready.
pub const BROKEN_IMAGE: &str = "example.com/broken";

pub struct App {
    pub name: &'static str,
    /// An index into [`SITES`].
    pub site: usize,
    pub is_chart: bool,
    pub needs_approval: bool,
}

pub const APPS: [App; 4] = [
    App { name: "web", site: HOME, is_chart: true, needs_approval: false },
    App { name: "api", site: HOME, is_chart: false, needs_approval: true },
    App { name: "agent", site: EDGE, is_chart: true, needs_approval: true },
    App { name: "dns", site: EDGE, is_chart: false, needs_approval: false },
];

/// Returns the other application of the same cluster and repository.
pub fn neighbour(app: usize) -> usize {
    app ^ 1
}

pub fn app_named(name: &str) -> Option<usize> {
    APPS.iter().position(|app| app.name == name)
}

/// Returns the application that the object's annotation names as its owner.
pub fn owner_of(object: &Value) -> Option<usize> {
    app_named(text(&object["metadata"]["annotations"]["desiredconfig.dev/owner"]).split('/').nth(1)?)
}

/// Returns the number of the release that the object is from. An item has none.
pub fn release_of(object: &Value) -> Option<usize> {
    text(&object["metadata"]["labels"]["release"]).parse().ok()
}

/// Returns the value that a chart has generated, which is in its Secret and in its `pre` hook.
pub fn password_in(object: &Value) -> Option<&str> {
    let in_job = &object["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"];
    object["data"]["password"].as_str().or(in_job.as_str())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    FailingHook,
    StuckRollout,
}

/// What one commit makes of an application.
#[derive(Clone, Debug, Default)]
pub struct Release {
    /// The ConfigMaps that users add, move and drop. A name that was dropped is never used again.
    pub items: BTreeSet<String>,
    pub flaw: Option<Flaw>,
}

impl App {
    pub fn config_path(&self) -> String {
        format!("/apis/desiredconfig.dev/v1/namespaces/{NAMESPACE}/desiredconfigs/{}", self.name)
    }

    pub fn config(&self, remotes_url: &str) -> Value {
        let git = json!({"url": format!("{remotes_url}/{}.git", SITES[self.site]), "branch": "main"});
        let mut spec = json!({
            "resourcesFrom": [{"git": git, "path": self.name, "interval": "3s"}],
            "approval": if self.needs_approval { "Manual" } else { "Automatic" },
            "onFailure": "RollBack",
            "progressDeadline": format!("{}s", PROGRESS_DEADLINE.as_secs()),
        });
        if self.site != HOME {
            spec["cluster"] = json!({"secretRef": {"name": SITES[self.site]}});
        }
        json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": self.name}, "spec": spec})
    }

    /// Returns the paths and texts of the release's files in the repository.
    pub fn files(&self, number: usize, release: &Release) -> Vec<(String, String)> {
        let name = self.name;
        let manifests: String = self.manifests(number, release).iter().map(|it| format!("---\n{it}\n")).collect();
        if !self.is_chart {
            return vec![(format!("{name}/all.yaml"), manifests)];
        }
        let draw = "{{- $password := randAlphaNum 16 | b64enc }}";
        vec![
            (format!("{name}/Chart.yaml"), format!("{{apiVersion: v2, name: {name}, version: 1.0.{number}}}")),
            (format!("{name}/templates/all.yaml"), format!("{draw}\n{manifests}")),
        ]
    }

    /// Each object but the items is named `APP-ROLE`.
    fn manifests(&self, number: usize, release: &Release) -> Vec<Value> {
        let image = |flaw| if release.flaw == Some(flaw) { BROKEN_IMAGE } else { "example.com/app" };
        let object = |api_version: &str, kind: &str, role: &str, field: &str, content: Value| {
            let metadata = json!({"name": format!("{}-{role}", self.name), "labels": {"release": number.to_string()}});
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, field: content})
        };
        let hook = |role: &str, events: &str, container: Value| {
            let spec = json!({"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}});
            let mut job = object("batch/v1", "Job", role, "spec", spec);
            job["metadata"]["annotations"] = json!({"helm.sh/hook": events});
            // The other applications keep a hook's Job until the next run replaces it.
            if self.is_chart {
                job["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = json!("hook-succeeded");
            }
            job
        };
        let container = |image: &str| json!({"name": "main", "image": image, "args": [number.to_string()]});
        let mut migration = container(image(Flaw::FailingHook));
        if self.is_chart {
            migration["env"] = json!([{"name": "PASSWORD", "value": "{{ $password }}"}]);
        }
        let labels = json!({"app": self.name});
        let pods =
            json!({"metadata": {"labels": labels}, "spec": {"containers": [container(image(Flaw::StuckRollout))]}});

        let mut manifests = vec![
            object("v1", "ConfigMap", "settings", "data", json!({"colour": "blue"})),
            object(
                "apps/v1",
                "Deployment",
                "server",
                "spec",
                json!({"selector": {"matchLabels": labels}, "template": pods}),
            ),
            hook("pre", "pre-install,pre-upgrade", migration),
            hook("post", "post-install,post-upgrade", container("example.com/app")),
            hook("undo", "pre-rollback", container("example.com/app")),
            hook("farewell", "pre-delete", container("example.com/app")),
        ];
        if self.is_chart {
            manifests.push(object("v1", "Secret", "login", "data", json!({"password": "{{ $password }}"})));
        }
        let item = |name: &String| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": labels});
        manifests.extend(release.items.iter().map(item));
        manifests
    }
}
