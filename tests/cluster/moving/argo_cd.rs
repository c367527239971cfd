//! Moves what the real Argo CD has deployed, while its controllers run.

use base64::prelude::{BASE64_STANDARD, Engine};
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
    let folders =
        json!({"git": {"repoURL": site.repository(), "revision": "main", "directories": [{"path": "teams/*"}]}});
    let mut spec = application_spec(json!({"path": "{{ .path.path }}"}), site, "shop");
    spec["destination"]["server"] = "{{ .server }}".into();
    let set = json!({
        "goTemplate": true,
        "templatePatch": "{{- if ne .name \"in-cluster\" }}\nspec: {destination: {namespace: default}}\n{{- end }}",
        "generators": [{"matrix": {"generators": [folders, {"clusters": {}}]}}],
        "template": {"metadata": {"name": "{{ .path.basename }}-{{ .nameNormalized }}"}, "spec": spec},
    });
    let mut manual = application(site, "manual", json!({"path": "manual"}), "shop");
    manual["spec"]["syncPolicy"] = Value::Null;
    let mut hook = config_map("hook", "1");
    hook["metadata"]["annotations"] = json!({"argocd.argoproj.io/hook": "PreSync"});
    let mut edge = application(site, "edge", json!({"path": "teams/red"}), "shop");
    edge["spec"]["destination"] = json!({"name": "Edge 1", "namespace": "shop"});
    let helm = json!({"valueFiles": ["values/*.yaml"], "parameters": [{"name": "tag", "value": "7"}]});
    site.commit(&[
        ("apps/manual.yaml", manual),
        ("manual/settings.yaml", config_map("manual", "1")),
        ("manual/edge.yaml", edge),
        ("overlay/hook.yaml", hook),
        ("chart/values/a.yaml", json!({"name": "a"})),
        ("chart/values/b.yaml", json!({"name": "b"})),
        ("apps/web.yaml", application(site, "web", json!({"path": "chart", "helm": helm}), "shop")),
        ("apps/overlay.yaml", application(site, "overlay", json!({"path": "overlay"}), "shop")),
        ("apps/teams.yaml", object(API_VERSION, "ApplicationSet", NAMESPACE, "teams", set)),
        ("chart/Chart.yaml", json!({"apiVersion": "v2", "name": "web", "version": "1.0.0"})),
        ("chart/templates/app.yaml", deployment("{{ .Release.Name }}-{{ .Values.name }}:{{ .Values.tag }}")),
        ("base/kustomization.yaml", json!({"resources": ["app.yaml"]})),
        ("base/app.yaml", deployment("app:1")),
        (
            "overlay/kustomization.yaml",
            json!({"resources": ["../base", "hook.yaml"], "namePrefix": "blue-", "commonLabels": {"app": "blue"}}),
        ),
        ("teams/red/settings.yaml", config_map("red", "1")),
        ("teams/green/settings.yaml", config_map("green", "1")),
    ]);
}

/// Stores the Secret that `argocd cluster add` would.
fn add_cluster(site: &Site, edge: &Cluster) {
    let authority = BASE64_STANDARD.encode(&edge.certificate().pem);
    let login = json!({"bearerToken": edge.admin_token(), "tlsClientConfig": {"caData": authority}});
    let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
    site.cluster.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "cluster-3141", "namespace": NAMESPACE, "labels": labels},
        "stringData": {"name": "Edge 1", "server": edge.url(), "config": login.to_string()},
    }));
}

#[test]
#[ignore = "needs a network namespace of its own: run it with --ignored, as .ci/run does"]
fn an_app_of_apps_is_given_back_to_the_real_argo_cd_and_then_moved_by_a_command_that_keeps_being_killed() {
    if !controllers::is_isolated() {
        return;
    }
    let (mut site, edge) = (Site::start(Cluster::builder().controllers().start()), &Cluster::start());
    site.move_flags = vec![format!("--allow-cluster={}", edge.url())];
    let site = &site;
    let _kubelet = Kubelet::start(&site.cluster, 1);
    site.cluster.namespace("shop");
    edge.namespace("shop");
    commit_apps(site);
    let argo = controllers::start(site);
    add_cluster(site, edge);
    site.cluster.apply(application(site, "root", json!({"path": "apps"}), NAMESPACE));
    let wait_for_argo = |count: usize| {
        let is_synced = |app: &Value| app["status"]["sync"]["status"] == "Synced" && app["operation"].is_null();
        let synced = || site.list("applications", NAMESPACE).into_iter().filter(is_synced).count();
        let logs = || argo.iter().map(|process| process.tail(15)).collect::<Vec<_>>().join("\n\n");
        assert!(wait_until(WAIT_TIMEOUT * 3, || synced() == count), "{}", logs());
    };
    wait_for_argo(7);
    let sync = json!({"operation": {"sync": {"syncOptions": ["Validate=false"]}}});
    site.cluster.merge(&format!("/apis/{API_VERSION}/namespaces/{NAMESPACE}/applications/manual"), &sync).success();
    wait_for_argo(9);
    eventually_eq("the pods run", || site.names("pods", "shop").len(), 2);
    let in_edge = || edge.kubectl(&["get", "cm", "-A", "-o", "jsonpath={.items[?(@.data.key)].metadata.uid}"]);
    let state = || (site.identities("shop"), site.names("pods", "shop"), in_edge());
    let before = state();
    assert_eq!(before.2.split_whitespace().count(), 3);

    // Ten objects are stopped, and the root's config is created. The approval is held back.
    assert!(!site.move_for(11));
    site.operator.cli(&["import", "-A", "--undo"], "").success();
    assert_eq!(site.names("desiredconfigs,desiredconfigsets", NAMESPACE), [""; 0]);
    assert!(
        !json!(site.list("applications,applicationsets", NAMESPACE))
            .to_string()
            .contains("desiredconfig.dev/moving\":\"")
    );
    assert_eq!(state(), before);

    // Until the configs exist, each run makes a preview. After that, each gets only one write further.
    assert!(!site.move_for(5) && !site.move_for(5));
    while !site.move_for(1) {}
    assert_eq!(site.names("applications,applicationsets", NAMESPACE), [""; 0]);
    assert_eq!(state(), before);

    site.commit(&[
        ("teams/red/settings.yaml", config_map("red", "2")),
        ("manual/settings.yaml", config_map("manual", "2")),
    ]);
    for name in ["red-in-cluster", "red-edge-1", "manual.argocd.app"] {
        site.operator.cli(&["reconcile", name, "-n", NAMESPACE], "");
    }
    eventually_eq("the next commit is applied", || site.value("shop", "red"), "2");
    let of_edge = || edge.get("/api/v1/namespaces/default/configmaps/red").body["data"]["key"].take();
    eventually_eq("it is applied in the other cluster", of_edge, "2");
    let manual = format!("/apis/desiredconfig.dev/v1/namespaces/{NAMESPACE}/desiredconfigs/manual.argocd.app");
    let reason = || site.cluster.get(&manual).body["status"]["pending"]["reason"].take();
    eventually_eq("it waits where the sync was manual", reason, "AwaitingApproval");
    assert_eq!(site.value("shop", "manual"), "1");
}
