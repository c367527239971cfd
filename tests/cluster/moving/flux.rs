//! Flux cannot be run here. So the test writes each object with the manager, the labels and the finalizer that Flux's source
//! gives it, and the real Helm installs the release.

use serde_json::{Value, json};
use testbed::{APPLY, Cluster, eventually_eq, run, text, tool};

use super::{Site, object};
use crate::objects::{config_map, deployment};

const FORMER: &str = "kustomizations,helmreleases";

fn kustomization(name: &str, mut spec: Value) -> Value {
    spec["sourceRef"] = json!({"kind": "GitRepository", "name": "flux-system"});
    spec["prune"] = true.into();
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", name, spec)
}

fn apply_as_flux(site: &Site, parent: &str, plural: &str, mut object: Value) {
    object["metadata"]["labels"] =
        json!({"kustomize.toolkit.fluxcd.io/name": parent, "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
    let (api_version, metadata) = (text(&object["apiVersion"]), &object["metadata"]);
    let root = if api_version == "v1" { "api" } else { "apis" };
    let path = format!(
        "/{root}/{api_version}/namespaces/{}/{plural}/{}",
        text(&metadata["namespace"]),
        text(&metadata["name"])
    );
    site.cluster
        .call("PATCH", &format!("{path}?fieldManager=kustomize-controller&force=true"), APPLY, &object)
        .success();
    if FORMER.contains(plural) {
        site.cluster.merge(&path, &json!({"metadata": {"finalizers": ["finalizers.fluxcd.io"]}})).success();
    }
}

fn deploy(site: &Site) {
    site.install("kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "kustomizations", json!({"status": {}}));
    site.install("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases", json!({"status": {}}));
    site.install("source.toolkit.fluxcd.io", "v1", "GitRepository", "gitrepositories", json!({"status": {}}));
    site.cluster.namespace("flux-system");
    site.cluster.namespace("shop");

    let spec = json!({"url": site.repository(), "ref": {"branch": "main"}, "interval": "1s"});
    let source = object("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", "flux-system", spec);
    let root = kustomization("flux-system", json!({"path": "./cluster"}));
    let apps = kustomization("apps", json!({"path": "./apps", "targetNamespace": "shop"}));
    let from = json!({"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"});
    let spec = json!({"chart": {"spec": {"chart": "./chart", "sourceRef": from}}, "values": {"tag": "7"}});
    let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", "web", spec);
    let mut settings = config_map("settings", "1");
    settings["metadata"]["namespace"] = "shop".into();
    let password = "{apiVersion: v1, kind: ConfigMap, metadata: {name: drawn}, data: {key: a{{ randAlphaNum 8 }} }}";
    site.commit(&[
        ("cluster/source.yaml", source.clone()),
        ("cluster/root.yaml", root.clone()),
        ("cluster/apps.yaml", apps.clone()),
        ("apps/release.yaml", release.clone()),
        ("apps/settings.yaml", settings.clone()),
        ("chart/Chart.yaml", json!({"apiVersion": "v2", "name": "web", "version": "1.0.0"})),
        ("chart/templates/app.yaml", deployment("app:{{ .Values.tag }}")),
        ("chart/templates/drawn.yaml", password.into()),
    ]);
    apply_as_flux(site, "flux-system", "gitrepositories", source);
    apply_as_flux(site, "flux-system", "kustomizations", root);
    apply_as_flux(site, "flux-system", "kustomizations", apps);
    apply_as_flux(site, "apps", "helmreleases", release);
    apply_as_flux(site, "apps", "configmaps", settings);

    let mut helm = site.cluster.command(tool("helm"));
    helm.args(["install", "web", "-n", "shop", "--set-string", "tag=7"])
        .arg(site.remotes.root().join("fleet.git/chart"));
    run(&mut helm, "").success();
    let origin = ["helm.toolkit.fluxcd.io/name=web", "helm.toolkit.fluxcd.io/namespace=shop"];
    site.cluster.kubectl(
        &[&["label", "-n", "shop", "deploy/app", "cm/drawn", "--field-manager=helm-controller"], &origin[..]].concat(),
    );
}

#[test]
fn a_tree_of_flux_is_refused_with_a_hand_edit_and_then_given_back_and_moved() {
    let site = &Site::start(Cluster::start());
    deploy(site);
    let former = || ["flux-system", "shop"].map(|namespace| site.list(FORMER, namespace)).concat();
    let specs = || former().iter().map(|it| json!([it["spec"], it["metadata"]["annotations"]])).collect::<Vec<_>>();
    let (before, former_before, specs_before) = (site.identities("shop"), former(), specs());
    let set_value = |value: &str| {
        site.cluster.kubectl(&[
            "patch",
            "-n",
            "shop",
            "cm/settings",
            "-p",
            &json!({"data": {"key": value}}).to_string(),
        ])
    };

    set_value("by hand");
    let refused = site.run_move();
    assert!(
        refused.code == 1 && refused.stdout.contains("by hand") && !refused.stdout.contains("fluxcd"),
        "{refused:?}"
    );
    assert_eq!(former(), former_before);
    set_value("1");

    assert!(!site.move_for(2));
    assert_ne!(specs(), specs_before);
    site.operator.cli(&["import", "-A", "--undo"], "").success();
    assert_eq!(specs(), specs_before);

    while !site.move_for(4) {}
    assert_eq!(former(), [Value::Null; 0]);
    assert!(!site.names("secrets", "shop").concat().contains("sh.helm.release"));
    assert_eq!(site.identities("shop"), before);
    assert_eq!(site.run_move().code, 0);

    site.commit(&[("apps/settings.yaml", config_map("settings", "2"))]);
    eventually_eq("the next commit is applied", || site.value("shop", "settings"), "2");
}
