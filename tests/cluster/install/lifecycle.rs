//! Installing, upgrading and removing. Each test owns its cluster, since it adds and removes the CRD.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use testbed::{Cluster, Config, TempFolder, consistently, eventually, items, project_root, run};

use super::release::{Release, chart};
use super::{assert_corrects, guarded};

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/desiredconfigs.desiredconfig.dev";

fn uid(config: &Config) -> Value {
    config.live("v1", "configmaps/settings")["metadata"]["uid"].clone()
}

/// The operator is still running, as its pods would be for a moment.
fn assert_only_the_operator_went(release: &Release, config: &Config, object: &Value) {
    assert!(release.deployment().is_null());
    let kinds = "clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,services,pdb";
    assert_eq!(
        release.cluster.kubectl(&["get", kinds, "-A", "-o=name", "-l=app.kubernetes.io/name=desiredconfig"]),
        ""
    );
    consistently("the CRD, the config and its object stay", || {
        let stays = |path: &str| release.cluster.get(path).success()["metadata"]["deletionTimestamp"].is_null();
        stays(CRD) && stays(&config.path()) && uid(config) == *object
    });
    super::admission::wait_until_enforced(&release.cluster);
}

#[test]
fn helm_upgrades_the_crd_and_uninstalls_without_deleting_what_configs_manage() {
    let cluster = Cluster::start();
    let short_names = || cluster.get(CRD).success()["spec"]["names"]["shortNames"].clone();
    let older = TempFolder::new("older-chart");
    run(Command::new("cp").arg("-r").arg(chart().join(".")).arg(older.path()), "").success();
    older.write("files/crd.yaml", fs::read_to_string(chart().join("files/crd.yaml")).unwrap().replace("dcfg", "older"));
    let release = Release { cluster: cluster.clone(), namespace: "platform".into() };
    release.deploy("install", older.path(), &[]);
    assert_eq!(short_names(), json!(["older"]));
    let operator = release.operator().start();
    let config = guarded(&operator, "shop");
    let object = uid(&config);

    release.deploy("upgrade", &chart(), &["networkPolicy.enabled=true", "dashboard.enabled=true"]);
    assert_eq!(short_names(), json!(["dcfg"]));
    assert_corrects(&config);

    cluster.kubectl(&["label", "namespace", "platform", "pod-security.kubernetes.io/enforce=restricted"]);
    let mut pod = release.deployment()["spec"]["template"].clone();
    pod["metadata"]["name"] = json!("operator");
    cluster.post("/api/v1/namespaces/platform/pods?dryRun=All", &pod).success();

    release.helm(&["uninstall", "desiredconfig", "--wait", "--timeout=60s"]);
    assert_only_the_operator_went(&release, &config, &object);
    operator.kill();
    // Its rights went first, so it could not have released the Lease. This saves the wait for it to expire.
    cluster.kubectl(&["--namespace=platform", "delete", "lease", "desiredconfig"]);

    // Confined, it may not even read the CRD, and must still notice that the configs go because that does.
    release.deploy("install", &chart(), &["watchNamespaces={shop}"]);
    let _operator = release.operator().start();
    assert_corrects(&config);
    cluster.delete(CRD).success();
    eventually("the CRD is gone", || cluster.get(CRD).code == 404);
    assert_eq!(uid(&config), object);
}

#[test]
fn kustomize_installs_in_one_command_and_deletes_nothing_that_configs_manage() {
    let cluster = Cluster::start();
    let deploy = project_root().join("deploy");
    let applied = cluster.try_kubectl(&["apply", "-k", deploy.to_str().unwrap()], "");
    assert!(applied.ok() && applied.stderr.is_empty(), "{applied:?}");
    let release = Release { cluster: cluster.clone(), namespace: "kube-system".into() };
    let operator = release.operator().start();
    let config = guarded(&operator, "shop");
    let object = uid(&config);

    // As if an older release had installed it.
    let columns = || items(&cluster.get(CRD).success()["spec"]["versions"][0]["additionalPrinterColumns"]).len();
    let all = columns();
    let removal = json!([{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns/0"}]);
    cluster.call("PATCH", CRD, testbed::JSON_PATCH, &removal).success();
    assert!(operator.terminate().success());
    operator.restart();
    assert_eq!(columns(), all);
    assert_corrects(&config);

    cluster.kubectl(&["delete", "-k", deploy.to_str().unwrap(), "--timeout=60s"]);
    assert_only_the_operator_went(&release, &config, &object);

    operator.kill();
    config.kubectl(&["patch", "dcfg", &config.name, "--type=merge", "-p", r#"{"metadata":{"finalizers":null}}"#]);
    cluster.delete(CRD).success();
    eventually("the CRD is gone", || cluster.get(CRD).code == 404);
    assert_eq!(uid(&config), object);
}
