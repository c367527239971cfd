//! `audit -o html` and `-o yaml`.

use serde_json::json;
use testbed::Config;

use super::helm::{Helm, audit, secret};
use crate::bare;
use crate::objects::config_map;
use crate::person::{edit, patch_config_map};

#[test]
fn the_page_shows_the_clusters_text_as_text_and_folds_each_difference() {
    let config = bare().config("audit-page");
    Helm::new(&config, "helm", "secret").deploy(&[config_map("settings", "1")]);
    config.kubectl(&["label", "configmap/settings", "by=hand"]);
    patch_config_map(&config, "settings", "%3Ci%3Etool", json!({"data": {"key": "</div><b>a & b\u{1b}[2J"}}));
    let output = audit(&config, &["-o", "html"]);
    let page = &output.stdout;
    assert!(output.code == 1 && page.contains(r"&lt;/div&gt;&lt;b&gt;a &amp; b\u{1b}[2J"), "{output:?}");
    assert!(page.contains("&lt;i&gt;tool") && ["<b>", "<i>", "<script", " open>"].iter().all(|it| !page.contains(it)));
    assert!(page.find("1 differs").unwrap() < page.find("ConfigMap audit-page/settings differs</summary>").unwrap());
}

#[test]
fn the_printed_configs_observe_all_that_was_found() {
    let config = bare().config("audit-configs");
    Helm::new(&config, "helm", "secret").deploy(&[config_map("released", "1")]);
    config.try_kubectl(&["apply", "-f", "-"], &format!("{}{}", config_map("applied", "1"), secret())).success();
    let printed = audit(&config, &["-o", "yaml"]);
    assert!(printed.stderr.contains("Secret audit-configs/login is left out"), "{printed:?}");
    config.try_kubectl(&["apply", "-f", "-"], &printed.stdout).success();
    assert_eq!(audit(&config, &["-o", "yaml"]).success(), printed.stdout);
    for (name, object) in [("web", "released"), ("kubectl-applied", "applied")] {
        let observer = Config::new(&config.operator, &config.namespace, name);
        observer.wait_in_sync();
        edit(&config, object, "2");
        observer.wait_for("Drifted");
    }
}
