//! `desiredconfig diff`.

use serde_json::{Value, json};
use testbed::{Cluster, Config, Output, TempFolder, items, run, text};

use crate::objects::{config_map, deployment, widget, widget_crd, workload};
use crate::person::{drift_paths, grant, patch_config_map};
use crate::{BINARY, bare};

fn diff(config: &Config, args: &[&str], stdin: impl ToString) -> Output {
    config.operator.cli(&[&["diff", "-n", &config.namespace], args].concat(), &stdin.to_string())
}

/// Each object of a JSON report, as `name sync`.
fn verdicts(output: &Output) -> Vec<String> {
    let verdict = |object: &Value| format!("{} {}", text(&object["name"]), text(&object["sync"]));
    items(&output.json()["objects"]).iter().map(verdict).collect()
}

#[track_caller]
fn assert_says(said: &str, words: &[&str]) {
    assert!(words.iter().all(|word| said.contains(word)), "{words:?} are not all in:\n{said}");
}

#[test]
fn it_needs_no_operator_and_no_crd_finds_a_hand_edit_and_writes_nothing() {
    let cluster = Cluster::start();
    let with_slash =
        cluster.write_kubeconfig("slash", &format!("{}/", cluster.url()), cluster.operator_token(), "default");
    let diff = |input: &Value| {
        run(cluster.command(BINARY).args(["diff", "-f", "-", "--kubeconfig"]).arg(&with_slash), input.to_string())
    };
    let manifest = deployment("app:1");
    let mut config = json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "web"},
                        "spec": {"resources": [manifest]}});
    let missing = diff(&config);
    assert_eq!(missing.code, 1, "{missing:?}");
    assert_says(&missing.stdout, &["Deployment", "app", "would be created"]);

    cluster.try_kubectl(&["apply", "-f", "-"], &manifest.to_string()).success();
    assert_eq!([diff(&manifest).code, diff(&config).code], [0, 0]);

    cluster.kubectl(&["set", "env", "deployment/app", "DEBUG=1"]);
    assert_eq!(diff(&config).code, 0, "an adoption keeps what a person added before it");
    config["spec"]["mode"] = "Observe".into();
    for output in [diff(&manifest), diff(&config)] {
        assert_eq!(output.code, 1, "{output:?}");
        assert_says(&output.stdout, &[".spec.template.spec.containers[name=app].env", "DEBUG", "kubectl-set"]);
        assert!(!output.stdout.contains('\x1b'), "colour in a pipe");
    }
    let requests = cluster.audit(0);
    assert!(!requests.is_empty() && !requests.iter().any(testbed::AuditEvent::is_write), "{requests:#?}");
}

#[test]
fn a_long_text_is_shown_by_its_changed_lines_and_in_colour_on_request() {
    let config = bare().config("diff-lines");
    let file: String = (1..=40).map(|number| format!("line-{number}\n")).collect();
    config.cluster().post(&config.object_path("v1", "configmaps"), &config_map("file", &file)).success();
    patch_config_map(&config, "file", "kubectl-edit", json!({"data": {"key": file.replace("line-20", "edited")}}));

    let shown = diff(&config, &["-f", "-"], config_map("file", &file)).stdout;
    assert_says(&shown, &[".data.key", "kubectl-edit", "- edited", "+ line-20", "line-19"]);
    assert!(!shown.contains("line-30"), "{shown}");

    let mut coloured = config.cluster().command(BINARY);
    coloured.args(["diff", "-n", &config.namespace, "-f", "-"]).env("CLICOLOR_FORCE", "1");
    assert!(run(&mut coloured, config_map("file", &file).to_string()).stdout.contains("\x1b["));
}

#[test]
fn a_secret_shows_which_key_differs_and_never_a_value() {
    let config = bare().config("diff-secret");
    let secret = |password: Value| {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"},
               "stringData": {"password": password, "user": "hunter2-user"}})
    };
    config.try_kubectl(&["apply", "-f", "-"], &secret(json!("hunter2-live")).to_string()).success();
    let changed = secret(json!("hunter2-desired"));
    assert_eq!(
        drift_paths(&diff(&config, &["-f", "-", "-o", "json"], &changed).json()["objects"][0]),
        [".data.password"]
    );

    let broken = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\nstringData:\n  password: \"hunter2-unclosed\n";
    let inputs = [(changed.to_string(), 1), (secret(json!(["hunter2-list"])).to_string(), 2), (broken.to_owned(), 2)];
    for ((input, code), format) in inputs.iter().flat_map(|input| ["text", "json"].map(|format| (input, format))) {
        let output = diff(&config, &["-f", "-", "-o", format], input);
        let said = format!("{}{}", output.stdout, output.stderr);
        // Every value starts with "hunter", which is "aHVudGVy" in base64.
        assert!(output.code == *code && !said.contains("hunter") && !said.contains("aHVudGVy"), "{output:?}");
    }
}

#[test]
fn a_config_shows_what_would_be_changed_created_pruned_and_released() {
    let config = bare().config("diff-config");
    config.cluster().post(&config.object_path("v1", "configmaps"), &config_map("adopted", "a")).success();
    let resources = ["same", "changed", "dropped", "adopted"].map(|name| config_map(name, "a"));
    config.set(json!({"resources": resources})).wait_for("Ready");
    assert_eq!(diff(&config, &["config"], "").code, 0);

    let group = "diff.example.com";
    let mut next = config.object();
    next["spec"]["resources"] =
        json!([config_map("same", "a"), config_map("changed", "b"), widget(group, 1), widget_crd(group)]);
    let output = diff(&config, &["-f", "-", "-o", "json"], next);
    assert_eq!((output.code, &output.json()["different"]), (1, &json!(true)), "{output:?}");
    assert_eq!(
        verdicts(&output),
        [
            "same InSync",
            "changed Drifted",
            "one Missing",
            "widgets.diff.example.com Missing",
            "adopted Release",
            "dropped Prune"
        ]
    );
}

#[test]
fn a_reader_gets_the_local_verdict_and_is_told_so() {
    let config = bare().config("diff-reader");
    grant(&config, "reader", &["get"], &["deployments"]);
    let replicas = |count| workload("Deployment", "app:1", json!({"replicas": count}));
    config.cluster().post(&config.object_path("apps/v1", "deployments"), &replicas(2)).success();
    let kubeconfig = config.cluster().service_account_kubeconfig(&config.namespace, "reader");
    let args = ["-f", "-", "--kubeconfig", kubeconfig.to_str().unwrap()];
    assert_eq!(diff(&config, &args, replicas(2)).code, 0);
    let output = diff(&config, &args, replicas(3));
    assert_eq!(output.code, 1, "{output:?}");
    assert_says(&output.stdout, &[".spec.replicas", "unconfirmed"]);
}

#[test]
fn a_folder_of_files_as_people_save_them_is_read_as_kubectl_reads_it() {
    let (config, folder) = (bare().config("diff-files"), TempFolder::new("files"));
    let plain = |name: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  key: |\n    é\n    two\n")
    };
    let utf16: Vec<_> = format!("\u{feff}{}", plain("utf16")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write(
        "a-many.yaml",
        format!("# a comment\n---\n{}---\n---\n# nothing\n---\n{}", plain("first"), plain("second")),
    );
    folder.write("b-crlf.yml", plain("crlf").replace('\n', "\r\n"));
    folder.write("c-bom.yaml", format!("\u{feff}{}", plain("bom")));
    folder.write("d-utf16.yaml", utf16);
    folder.write("e/nested.json", config_map("json", "a").to_string());
    folder.write("README.md", "not: [a manifest");
    folder.write(
        "f-scalars.yaml",
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: scalars\n  labels: &labels {app: app}\nspec:\n  \
         paused: yes\n  selector: {matchLabels: *labels}\n  template:\n    metadata:\n      labels: {<<: *labels, tier: web}\n    \
         spec:\n      containers: [{name: app, image: app, args: [=]}]\n      \
         volumes: [{name: files, configMap: {name: first, defaultMode: 0644}}]\n",
    );
    let path = folder.path().to_str().unwrap();
    config.kubectl(&["apply", "--recursive", "-f", path]);

    let output = diff(&config, &["-f", path, "-o", "json"], "");
    assert_eq!(output.code, 0, "{output:?}");
    let names = ["first", "second", "crlf", "bom", "utf16", "json", "scalars"];
    assert_eq!(verdicts(&output), names.map(|name| format!("{name} InSync")));
}

#[test]
fn what_cannot_be_compared_is_an_error_that_names_the_cause() {
    let (config, folder) = (bare().config("diff-errors"), TempFolder::new("errors"));
    let bad = folder.write("bad.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\ndata: a: b\n");
    let absent = folder.path().join("absent.yaml");
    let nowhere = format!("127.0.0.1:{}", testbed::free_port());
    let unreachable =
        config.cluster().write_kubeconfig("unreachable", &format!("https://{nowhere}"), "none", "default");
    let unknown = json!({"apiVersion": "apps/v1", "kind": "Deploymint", "metadata": {"name": "app"}});
    let errors: [(Output, &[&str]); 7] = [
        (diff(&config, &["-f", bad.to_str().unwrap()], ""), &["bad.yaml:4"]),
        (diff(&config, &["-f", absent.to_str().unwrap()], ""), &["absent.yaml"]),
        (diff(&config, &["-f", "-"], "# a render that failed\n"), &["no "]),
        (diff(&config, &["nonesuch"], ""), &["nonesuch"]),
        (diff(&config, &["-f", "-"], unknown), &["Deploymint"]),
        (diff(&config, &["-f", "-"], workload("Deployment", "app:1", json!({"replicaz": 1}))), &["app", "replicaz"]),
        (diff(&config, &["-f", "-", "--kubeconfig", unreachable.to_str().unwrap()], deployment("app:1")), &["refused"]),
    ];
    for (output, words) in errors {
        assert_eq!(output.code, 2, "{output:?}");
        assert_says(&output.stderr, words);
    }
}
