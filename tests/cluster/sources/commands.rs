//! Remote sources, charts and kustomizations on the command line.

use serde_json::json;
use testbed::{AgeKey, Remotes, TempFolder};

use super::{REMOTES, cli, commit, git, operator, prefix};
use crate::objects::config_map;

#[test]
fn a_stored_config_needs_no_remote_and_a_file_sends_its_credential_only_where_allowed() {
    let config = operator().config("sources-diff");
    let (username, password) = (format!("username={}", Remotes::USERNAME), format!("password={}", Remotes::PASSWORD));
    config.kubectl(&["create", "secret", "generic", "git", "--from-literal", &username, "--from-literal", &password]);
    let entry = json!({"ca.crt": REMOTES.ca});
    config.kubectl(&["patch", "secret", "git", "-p", &json!({"stringData": entry}).to_string()]);
    commit("private-diff", &[("a", "old")]);
    let mut source = git("private-diff", "");
    (source["secretRef"], source["interval"]) = (json!({"name": "git"}), json!("1h"));
    config.set(json!({"resourcesFrom": [source]})).wait_for("Ready");
    commit("private-diff", &[("a", "new")]);

    let asked = |start: &str| REMOTES.requests().iter().filter(|asked| asked.path.starts_with(start)).count();
    let before = asked("/private-diff");
    for command in ["diff", "explain", "rights"] {
        cli(&config, &[command, &config.name], "").success();
    }
    assert_eq!(asked("/private-diff"), before);

    let mut file = config.object();
    file = json!({"apiVersion": file["apiVersion"], "kind": file["kind"], "metadata": {"name": config.name}, "spec": file["spec"]});
    let allowed = cli(&config, &["diff", "-f", "-", "--allow-source", &prefix()], &file.to_string());
    assert!(allowed.code == 1 && allowed.stdout.contains("new"), "{allowed:?}");
    file["spec"]["resourcesFrom"][0]["git"]["url"] = json!(format!("{}/private-stranger.git", REMOTES.secure_url));
    let withheld = cli(&config, &["diff", "-f", "-", "--allow-source", &prefix()], &file.to_string());
    assert!(withheld.code == 2 && withheld.stderr.contains("secretRef was not sent"), "{withheld:?}");
    assert_eq!(asked("/private-stranger"), 0);
}

#[test]
fn a_chart_folder_and_an_overlay_are_rendered_and_a_sops_file_is_refused() {
    let (config, folder) = (operator().config("sources-folders"), TempFolder::new("folders"));
    let path = |name: &str| folder.path().join(name).display().to_string();
    let pack = |flags: &[&str]| cli(&config, &[&["pack", "shop"], flags].concat(), "");
    folder.write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    folder.write("web/templates/a.yaml", config_map("{{ .Release.Name }}", "{{ .Values.greeting }}").to_string());
    folder.write("values.yaml", "\u{feff}greeting: from-values\r\n");
    let chart = ["-f", &path("web"), "--values", &path("values.yaml")];
    config.cluster().apply(pack(&chart).success());
    cli(&config, &["status", "shop", "--wait"], "").success();
    assert_eq!(super::value(&config, "shop"), "from-values");
    cli(&config, &[&["diff", "shop"], &chart[..]].concat(), "").success();

    folder.write("base/a.yaml", config_map("a", "1").to_string());
    folder.write("base/kustomization.yaml", "resources: [a.yaml]");
    folder.write("prod/kustomization.yaml", "resources: [../base]\nnamePrefix: prod-");
    let overlay = cli(&config, &["diff", "-f", &path("prod")], "");
    assert!(overlay.code == 1 && overlay.stdout.contains("prod-a"), "{overlay:?}");

    folder.write("secret.yaml", AgeKey::generate().encrypt("a.yaml", &config_map("a", "1").to_string()));
    let refused = pack(&["-f", &path("secret.yaml")]);
    assert!(refused.code == 2 && refused.stderr.contains("encrypted with SOPS"), "{refused:?}");
}
