//! Repositories that were written for Flux and Argo CD. Neither tool runs in these tests.

mod argo;
mod docs;
mod flux;

use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator, Output, Remotes, run};

use crate::BINARY;

static REMOTES: LazyLock<Remotes> = LazyLock::new(Remotes::start);

const CHART: &str = "apiVersion: v2\nname: web\nversion: 1.0.0\nappVersion: 1.10\n";

/// Trusts every namespace, on a cluster without controllers. It ends with its test, because a tree of configs that went
/// on polling every second would slow all later tests down.
fn operator() -> Operator {
    let path = Remotes::search_path().into_string().unwrap();
    let (remotes, registry) = (format!("{}/", REMOTES.url), format!("http://{}/", REMOTES.registry()));
    let builder = Operator::builder(&Cluster::start(), BINARY).env("PATH", &path).trust_all();
    builder.flags(&["--allow-source", &remotes, "--allow-source", &registry]).start()
}

/// Each config's repository has the name of its namespace.
fn url(config: &Config) -> String {
    format!("{}/{}.git", REMOTES.url, config.namespace)
}

/// A string is the file's text, and a null removes the file.
fn write(config: &Config, files: &[(&str, Value)]) {
    for (path, content) in files {
        let text = content.as_str().map_or_else(|| content.to_string(), str::to_owned);
        let root = REMOTES.write(&format!("{}.git", config.namespace), &[(path, &text)]);
        if content.is_null() {
            std::fs::remove_file(root.join(path)).unwrap();
        }
    }
}

fn commit(config: &Config, files: &[(&str, Value)]) -> String {
    write(config, files);
    REMOTES.commit(&config.namespace, &[])
}

/// Has the config convert the folder `root` of its repository.
fn follow(config: &Config) -> &Config {
    let source = json!({"git": {"url": url(config)}, "path": "root", "interval": "1s", "convert": true});
    config.set(json!({"resourcesFrom": [source]}))
}

/// Returns an object of one of the tools. Its namespace does not exist.
fn object(api_version: &str, kind: &str, name: &str, mut spec: Value, more: Value) -> Value {
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "tool"}, "spec": spec})
}

/// Returns a chart's template of a ConfigMap with the release's name.
fn template(value: &str) -> Value {
    json!(format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Release.Name }}}}\ndata:\n  key: '{value}'\n"
    ))
}

fn value(config: &Config, name: &str) -> Option<String> {
    config.read_jsonpath(&format!("configmap/{name}"), "{.data.key}")
}

#[track_caller]
fn assert_values(config: &Config, expected: &[(&str, Option<&str>)]) {
    for (name, expected) in expected {
        assert_eq!(value(config, name).as_deref(), *expected, "{name}");
    }
}

fn cli(config: &Config, arguments: &[&str]) -> Output {
    let mut command = config.cluster().command(BINARY);
    run(command.env("PATH", Remotes::search_path()).args(arguments).args(["-n", &config.namespace]), "")
}
