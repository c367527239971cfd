//! What `audit` makes of Helm's releases.

use serde_json::json;
use testbed::{items, text};

use super::helm::{Helm, PASSWORD, audit, report, secret, service, verdicts};
use crate::bare;
use crate::objects::{config_map, deployment};
use crate::person::{edit, grant};

#[test]
fn a_fresh_release_is_clean_and_each_edit_is_found_also_with_read_only_rights() {
    for (namespace, program, driver) in [("audit-three", "helm@3", "configmap"), ("audit-four", "helm", "secret")] {
        let config = bare().config(namespace);
        let (mut relabelled, mut hook) = (config_map("settings", "1"), config_map("hook", "1"));
        relabelled["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "someone"});
        hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install"});
        Helm::new(&config, program, driver).deploy(&[relabelled, hook, secret(), service(), deployment("app:1")]);
        grant(&config, "reader", &["list"], &["*"]);
        let reader = format!("--as=system:serviceaccount:{namespace}:reader");
        for flags in [&[][..], &[&*reader]] {
            assert_eq!(
                verdicts(&report(&config, flags, 0)),
                ["app InSync", "front InSync", "login InSync", "settings InSync"]
            );
        }

        config.kubectl(&["set", "env", "deploy/app", "DEBUG=1"]);
        config.kubectl(&["delete", "configmap/settings"]);
        config.kubectl(&["patch", "secret/login", "-p", r#"{"stringData": {"password": "swordfish"}}"#]);
        let managers = config.live("apps/v1", "deployments/app")["metadata"]["managedFields"].take();
        let edited = items(&managers).iter().find(|entry| entry["manager"] == "kubectl-set").unwrap();
        for flags in [&[][..], &[&*reader]] {
            let found = report(&config, flags, 1);
            assert_eq!(verdicts(&found), ["app Drifted", "front InSync", "login Drifted", "settings Missing"]);
            let app = items(&found["objects"]).iter().find(|object| object["name"] == "app").unwrap();
            assert_eq!(app["release"], format!("{namespace}/web"));
            assert_eq!((&app["drift"][0]["manager"], &app["drift"][0]["time"]), (&edited["manager"], &edited["time"]));
            assert_eq!(app["unconfirmed"] == true, !flags.is_empty());
        }
        let shown = audit(&config, &[]).stdout;
        let block = format!("~ Deployment {namespace}/app differs\n    .spec.template.spec.containers[name=app].env");
        let by = format!("(set by kubectl-set at {})", text(&edited["time"]));
        assert!(shown.contains(&block) && shown.contains(&by) && shown.contains("it does not exist"), "{shown}");
        for format in ["text", "json", "html", "yaml"] {
            let all = format!("{:?}", audit(&config, &["-o", format]));
            assert!([PASSWORD, "aHVudGVyMi1", "swordfish", "c3dvcmRmaXNo"].iter().all(|it| !all.contains(it)), "{all}");
        }
    }
}

#[test]
fn a_release_that_is_not_deployed_or_is_damaged_is_named_and_the_rest_is_judged() {
    let config = bare().config("audit-states");
    let helm = Helm::new(&config, "helm", "secret");
    let names = ["damaged", "failed", "pending", "uninstalled"];
    names.iter().for_each(|name| drop(helm.try_deploy(name, &[config_map(name, "1")]).success()));
    for name in ["failed", "never", "uninstalled"] {
        assert!(!helm.try_deploy(name, &[config_map(name, "1"), config_map("Not_Valid", "1")]).ok());
    }
    helm.run(&["uninstall", "uninstalled", "--keep-history"]).success();
    config.kubectl(&["label", "--overwrite", "secret/sh.helm.release.v1.pending.v1", "status=pending-install"]);
    config.kubectl(&["patch", "secret/sh.helm.release.v1.damaged.v1", "-p", r#"{"stringData": {"release": "H4sI"}}"#]);
    edit(&config, "failed", "2");

    let found = report(&config, &[], 2);
    assert_eq!(verdicts(&found), ["failed Drifted"]);
    let reasons: Vec<_> = items(&found["skipped"]).iter().map(|skipped| text(&skipped["reason"])).collect();
    assert_eq!(reasons, ["revision 1 is failed", "revision 1 is pending-install", "revision 2 is uninstalled"]);
    assert!(matches!(items(&found["errors"]), [one] if text(one).contains("audit-states/damaged")), "{found}");
    let shown = audit(&config, &[]).stdout;
    assert!(shown.starts_with("Helm release audit-states/failed, revision 1 (revision 2 is failed)"), "{shown}");
    assert!(shown.ends_with("Checked 1 release and 1 object: 1 differs, 3 skipped, 1 could not be read\n"), "{shown}");
}

#[test]
fn what_may_not_be_read_is_named_and_the_rest_is_judged() {
    let config = bare().config("audit-denied");
    Helm::new(&config, "helm", "secret").deploy(&[config_map("settings", "1"), deployment("app:1")]);
    edit(&config, "settings", "2");
    grant(&config, "some", &["get", "list"], &["secrets", "configmaps"]);
    let found = report(&config, &["--as=system:serviceaccount:audit-denied:some"], 2);
    assert_eq!(verdicts(&found), ["settings Drifted"]);
    assert!(text(&found["errors"][0]).contains("Deployment audit-denied/app: forbidden"), "{found}");
    assert!(found["unread"].to_string().contains("statefulsets.apps"), "{found}");

    // Someone who may list the namespaces, and read in only one.
    config.kubectl(&["create", "clusterrole", "audit-denied", "--verb=list", "--resource=namespaces"]);
    let account = "--serviceaccount=audit-denied:some";
    config.kubectl(&["create", "clusterrolebinding", "audit-denied", "--clusterrole=audit-denied", account]);
    let all = config.operator.cli(&["audit", "-A", "-o", "json", "--as=system:serviceaccount:audit-denied:some"], "");
    assert!(all.code == 2 && verdicts(&all.json()).contains(&"settings Drifted".to_owned()), "{all:?}");
    assert!(all.stderr.contains("Helm's releases are hidden") && all.stderr.contains("kube-system"), "{all:?}");

    let misspelt = config.operator.cli(&["audit", "-n", "audit-denide"], "");
    assert!(misspelt.code == 2 && misspelt.stderr.contains("there is no namespace"), "{misspelt:?}");
}
