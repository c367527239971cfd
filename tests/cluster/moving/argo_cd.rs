//! Moves what the real Argo CD has deployed, while its controllers run.

use serde_json::{Value, json};
use testbed::{Cluster, Kubelet, WAIT_TIMEOUT, eventually_eq, wait_until};

use super::{
    Site,
    controllers::{self, API_VERSION, NAMESPACE},
    object,
};
use crate::objects::{config_map, deployment};

fn application_spec(mut source: Value, site: &Site, namespace: &str) -> Value {
    source["repoURL"] = site.repository().into();
    source["targetRevision"] = "main".into();
    json!({"project": "default", "source": source,
           "destination": {"server": "https://kubernetes.default.svc", "namespace": namespace},
           "syncPolicy": {"automated": {"prune": true, "selfHeal": true}, "syncOptions": ["Validate=false"]}})
}

fn application(site: &Site, name: &str, source: Value, namespace: &str) -> Value {
    let mut application =
        object(API_VERSION, "Application", NAMESPACE, name, application_spec(source, site, namespace));
    application["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
    application
}

fn commit_apps(site: &Site) {
    let helm = json!({"parameters": [{"name": "tag", "value": "7"}]});
    let folders =
        json!({"git": {"repoURL": site.repository(), "revision": "main", "directories": [{"path": "teams/*"}]}});
    let set = json!({
        "goTemplate": true,
        "generators": [{"matrix": {"generators": [folders, {"clusters": {}}]}}],
        "template": {"metadata": {"name": "{{ .path.basename }}-{{ .name }}"},
                     "spec": application_spec(json!({"path": "{{ .path.path }}"}), site, "shop")},
    });
    site.commit(&[
        ("apps/web.yaml", application(site, "web", json!({"path": "chart", "helm": helm}), "shop")),
        ("apps/overlay.yaml", application(site, "overlay", json!({"path": "overlay"}), "shop")),
        ("apps/teams.yaml", object(API_VERSION, "ApplicationSet", NAMESPACE, "teams", set)),
        ("chart/Chart.yaml", json!({"apiVersion": "v2", "name": "web", "version": "1.0.0"})),
        ("chart/templates/app.yaml", deployment("{{ .Release.Name }}:{{ .Values.tag }}")),
        ("base/kustomization.yaml", json!({"resources": ["app.yaml"]})),
        ("base/app.yaml", deployment("app:1")),
        (
            "overlay/kustomization.yaml",
            json!({"resources": ["../base"], "namePrefix": "blue-", "commonLabels": {"app": "blue"}}),
        ),
        ("teams/red/settings.yaml", config_map("red", "1")),
        ("teams/green/settings.yaml", config_map("green", "1")),
    ]);
}

#[test]
#[ignore = "needs a network namespace of its own: run it with --ignored"]
fn an_app_of_apps_is_moved_from_the_real_argo_cd_by_a_command_that_keeps_being_killed() {
    if !controllers::is_isolated() {
        return;
    }
    let site = &Site::start(Cluster::builder().controllers().start());
    let _kubelet = Kubelet::start(&site.cluster, 1);
    site.cluster.namespace("shop");
    commit_apps(site);
    let argo = controllers::start(site);
    site.cluster.apply(application(site, "root", json!({"path": "apps"}), NAMESPACE));
    let is_synced =
        |app: &Value| app["status"]["sync"]["status"] == "Synced" && app["status"]["health"]["status"] == "Healthy";
    let is_deployed = wait_until(WAIT_TIMEOUT * 3, || {
        site.list("applications", NAMESPACE).into_iter().filter(is_synced).count() == 5
    });
    assert!(is_deployed, "{}", argo.iter().map(|process| process.tail(15)).collect::<Vec<_>>().join("\n\n"));
    let (before, pods) = (site.identities("shop"), site.names("pods", "shop"));
    assert_eq!(pods.len(), 2);

    // Each run gets one write further.
    while !site.move_for(1) {}
    assert_eq!(site.names("applications,applicationsets", NAMESPACE), [""; 0]);
    assert_eq!((site.identities("shop"), site.names("pods", "shop")), (before, pods));
    let configs = site.names("desiredconfigs", NAMESPACE);
    assert!(
        ["root", "red-in-cluster", "green-in-cluster"].iter().all(|name| configs.contains(&name.to_string())),
        "{configs:?}"
    );

    site.commit(&[("teams/red/settings.yaml", config_map("red", "2"))]);
    site.operator.cli(&["reconcile", "red-in-cluster", "-n", NAMESPACE], "").success();
    eventually_eq("the next commit is applied", || site.value("shop", "red"), "2");
    assert_eq!(site.names("applications", NAMESPACE), [""; 0]);
}
