//! `examples/gitops`, used as its README says.

use std::{fs, process::Command};

use testbed::{Config, project_root, run};

use super::{REMOTES, command, operator, prefix, wait_ready_at};

#[test]
fn the_example_installs_both_environments_and_its_check_shows_what_a_pull_request_changes() {
    let root = REMOTES.write("platform.git", &[]);
    run(Command::new("cp").arg("-R").arg(project_root().join("examples/gitops/.")).arg(&root), "").success();
    let replace = |name: &str, old: &str, new: &str| {
        fs::write(root.join(name), fs::read_to_string(root.join(name)).unwrap().replace(old, new)).unwrap();
    };
    for name in ["bootstrap.yaml", "cluster/staging.yaml", "cluster/production.yaml"] {
        replace(name, "https://git.example.com/", &prefix());
    }
    let first = REMOTES.commit("platform", &[]);

    operator().cluster().kubectl(&["apply", "-f", root.join("bootstrap.yaml").to_str().unwrap()]);
    run(command("desiredconfig").args(["status", "cluster", "-n", "gitops", "--wait"]), "").success();
    let [staging, production] = ["staging", "production"].map(|namespace| Config::new(operator(), namespace, "web"));
    let image = |config: &Config| config.read_jsonpath("deployment/web", "{..image}").unwrap();
    assert!(staging.condition_is_true("Ready") && wait_ready_at(&production, &first)["revision"] == 1);
    assert_eq!([image(&staging), image(&production)], ["nginx:1.28", "nginx:1.27"]);
    REMOTES.git("platform", &["remote", "add", "origin", &format!("{}platform.git", prefix())]);
    let flags = ["--as", "system:serviceaccount:gitops:check", "--base", "main", "-o", "markdown"];
    let check = || run(command(root.join("check.sh")).args(flags), "");
    assert_eq!(check().success().trim(), "### No object would change");

    replace("apps/web/production/kustomization.yaml", "1.27", "1.28");
    let shown = check().success();
    assert!(shown.contains("nginx:1.27") && shown.contains("nginx:1.28"), "{shown}");
    let merged = REMOTES.commit("platform", &[]);
    wait_ready_at(production.reconcile(), &merged);
    assert_eq!(image(&production), "nginx:1.28");

    // A new environment brings its own namespace, account and permissions.
    let staging = fs::read_to_string(root.join("cluster/staging.yaml")).unwrap();
    fs::write(root.join("cluster/review.yaml"), staging.replace(": staging", ": review")).unwrap();
    let shown = check().success();
    assert!(shown.contains("+ Deployment review/web would be created"), "{shown}");

    replace("apps/web/base/deployment.yaml", "containers:", "containerz:");
    assert_ne!(check().code, 0);
}
