//! `examples/gitops`, used as its README says.

use std::{fs, path::Path, process::Command};

use testbed::{Config, Scratch, project_root, run};

use super::wait;
use crate::{BINARY, shared};

#[test]
fn the_example_installs_and_its_check_shows_what_a_pull_request_changes() {
    let cluster = shared().cluster();
    let folder = Scratch::new("example");
    run(Command::new("cp").arg("-R").arg(project_root().join("examples/gitops")).arg(folder.path()), "").success();
    let root = folder.path().join("gitops");
    let script = |name: &str| {
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        run(cluster.command(root.join(name)).env("PATH", path), "")
    };

    cluster.kubectl(&["apply", "-f", root.join("clusters/production").to_str().unwrap()]);
    let config = Config::new(shared(), "web", "web");
    config.wait_for("Ready");
    wait(&config).success();
    assert!(!script("check.sh").success().contains("nginx"));

    let deployment = root.join("apps/web/manifests/deployment.yaml");
    fs::write(&deployment, fs::read_to_string(&deployment).unwrap().replace("nginx:1.27", "nginx:1.28")).unwrap();
    let stale = script("check.sh");
    assert!(stale.code == 1 && stale.stderr.contains("stale"), "{stale:?}");
    script("pack.sh").success();
    let shown = script("check.sh").success();
    assert!(shown.contains("nginx:1.27") && shown.contains("nginx:1.28"), "{shown}");
}
