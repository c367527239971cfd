//! Commands find the cluster as kubectl does.

use std::path::PathBuf;

use serde_json::json;
use testbed::{Output, TempFolder, free_port, run, tool};

use crate::{BINARY, bare};

/// Writes a kubeconfig with a context for each of the namespaces `first` and `second`.
fn kubeconfig(folder: &TempFolder, file: &str, server: &str, current: &str) -> PathBuf {
    let cluster = bare().cluster();
    folder.write("ca.crt", &cluster.certificate().pem);
    let context = |name| json!({"name": name, "context": {"cluster": "c", "user": "u", "namespace": name}});
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": current,
        "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority": "ca.crt"}}],
        "users": [{"name": "u", "user": {"token": cluster.admin_token()}}],
        "contexts": [context("first"), context("second")],
    });
    folder.write(file, config.to_string())
}

fn status(folder: &TempFolder, list: &str, flags: &[&str]) -> Output {
    let mut command = bare().cluster().command(BINARY);
    command.current_dir(folder.path()).env("HOME", folder.path()).env("KUBECONFIG", list);
    run(command.arg("status").args(flags), "")
}

#[test]
fn flags_come_before_the_variable_and_that_before_the_home_folder() {
    let folder = TempFolder::new("connection");
    let url = bare().cluster().url();
    kubeconfig(&folder, "unset", &url, "");
    kubeconfig(&folder, "first", &format!("{url}/"), "first");
    kubeconfig(&folder, "second", url.trim_start_matches("https://"), "second");
    kubeconfig(&folder, ".kube/config", &url, "second");
    folder.write(".kube/ca.crt", &bare().cluster().certificate().pem);
    for (list, flags, namespace) in [
        ("", &[][..], "second"),
        ("first", &[], "first"),
        ("missing:unset:second:first", &[], "second"),
        ("first", &["--kubeconfig", "second"], "second"),
        ("first", &["--context", "second"], "second"),
        ("first", &["-n", "third"], "third"),
    ] {
        let output = status(&folder, list, flags);
        assert!(output.ok() && output.stderr.ends_with(&format!("namespace {namespace}\n")), "{list}: {output:?}");
    }
}

#[test]
fn a_cluster_that_cannot_be_found_is_an_error_that_shows_no_token() {
    let folder = TempFolder::new("connection");
    kubeconfig(&folder, "down", &format!("https://127.0.0.1:{}", free_port()), "first");
    folder.write("broken", "users:\n- name: u\n  user: {token: hunter2\n");
    for (list, flags, expected) in [
        ("missing", &[][..], "no cluster is configured"),
        ("down", &["--kubeconfig", "missing"], "cannot read the kubeconfig missing"),
        ("down", &["--context", "third"], "no context \"third\""),
        ("down", &[], "cannot reach the cluster"),
        ("down", &["--wait"], "cannot reach the cluster"),
        ("broken", &[], "not a valid kubeconfig"),
    ] {
        let output = status(&folder, list, flags);
        assert!(
            output.code == 2 && output.stderr.contains(expected) && !output.stderr.contains("hunter2"),
            "{output:?}"
        );
    }
}

#[test]
fn it_works_as_a_kubectl_plugin() {
    let folder = TempFolder::new("plugin");
    std::os::unix::fs::symlink(BINARY, folder.path().join("kubectl-desiredconfig")).unwrap();
    let kubectl = |args: &[&str]| {
        run(bare().cluster().command(tool("kubectl")).env("PATH", folder.path()).arg("desiredconfig").args(args), "")
    };
    assert!(kubectl(&["status", "--help"]).success().contains("Usage: kubectl desiredconfig status"));
    assert_eq!(kubectl(&["status", "-n", "first", "-o", "json"]).json(), json!({"items": []}));
}
