//! Flux's objects, as its source says that it reads them.

use serde_json::{Value, json};
use testbed::{Config, eventually, eventually_eq, items, run, text};

use super::{CHART, REMOTES, assert_values, cli, commit, follow, object, operator, template, url, value, write};
use crate::objects::{config_map, widget_crd};

const SOURCES: &str = "source.toolkit.fluxcd.io/v1";

fn repository(config: &Config, more: Value) -> Value {
    object(
        SOURCES,
        "GitRepository",
        "repo",
        json!({"url": url(config), "ref": {"branch": "main"}, "interval": "1s"}),
        more,
    )
}

/// It reads the folder of its name.
fn kustomization(config: &Config, name: &str, more: Value) -> Value {
    let source = json!({"kind": "GitRepository", "name": "repo", "namespace": "tool"});
    let spec = json!({"sourceRef": source, "path": name, "prune": true, "targetNamespace": config.namespace});
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec, more)
}

fn release(name: &str, more: Value) -> Value {
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, json!({}), more)
}

fn from_charts(name: &str) -> Value {
    release(
        name,
        json!({"chart": {"spec": {"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}}),
    )
}

fn publish(repository: &str, value: &str) -> std::path::PathBuf {
    REMOTES.publish_chart(repository, &[("Chart.yaml", CHART), ("templates/a.yaml", text(&template(value)))])
}

fn charts(repository: &str) -> Value {
    object(SOURCES, "HelmRepository", "charts", json!({"url": format!("{}/{repository}", REMOTES.url)}), json!({}))
}

#[test]
fn a_cousins_source_is_followed_and_a_dropped_tree_is_deleted() {
    let config = operator().config("convert-cousins");
    publish("cousins-1", "first");
    publish("cousins-2", "second");
    let files = [
        ("root/repo.yaml", repository(&config, json!({}))),
        ("root/web.yaml", kustomization(&config, "web", json!({}))),
        ("root/sources.yaml", kustomization(&config, "sources", json!({}))),
        ("root/again.yaml", kustomization(&config, "again", json!({"dependsOn": [{"name": "sources"}]}))),
        ("root/self.yaml", kustomization(&config, "root", json!({}))),
        ("root/suspended.yaml", kustomization(&config, "suspended", json!({"suspend": true}))),
        ("root/empty.yaml", kustomization(&config, "empty", json!({}))),
        ("empty/.gitkeep", json!("")),
        ("web/web.yaml", from_charts("web")),
        ("sources/charts.yaml", charts("cousins-1")),
        ("again/charts.yaml", charts("cousins-1")),
    ];
    commit(&config, &files);
    follow(&config).wait_for("Ready");
    assert_values(&config, &[("web", Some("first"))]);
    assert!(
        !config.events().iter().any(|event| event["reason"] == "ObjectFailed"),
        "a source on its way is no failure"
    );

    write(&config, &[("sources/charts.yaml", config_map("a", "1")), ("again/charts.yaml", config_map("b", "1"))]);
    let checkout = format!("{}={}/{}.git", url(&config), REMOTES.root().display(), config.namespace);
    let allowed = format!("{}/", REMOTES.url);
    let check = cli(&config, &["diff", "--checkout", &checkout, "--allow-source", &allowed]);
    let said = format!("{}{}", check.stdout, check.stderr);
    assert!(check.code == 2 && said.contains("HelmRepository convert-cousins/charts was not found"), "{check:?}");

    commit(&config, &[("sources/charts.yaml", charts("cousins-2")), ("again/charts.yaml", charts("cousins-2"))]);
    eventually_eq("the source is followed", || value(&config, "web"), Some("second".to_owned()));
    commit(&config, &[("root/web.yaml", Value::Null)]);
    eventually_eq("the release goes with its Kustomization", || value(&config, "web"), None::<String>);
}

#[test]
fn a_child_that_can_no_longer_be_converted_stays_and_the_others_go_on() {
    let config = operator().config("convert-broken");
    let variable = |value: &str| json!({"postBuild": {"substitute": {"V": value}}});
    commit(
        &config,
        &[
            ("root/repo.yaml", repository(&config, json!({}))),
            ("root/a.yaml", kustomization(&config, "a", variable("one"))),
            ("root/b.yaml", kustomization(&config, "b", variable("one"))),
            ("a/a.yaml", config_map("a", "${V}")),
            ("b/b.yaml", config_map("b", "${V}")),
        ],
    );
    follow(&config).wait_for("Ready");
    let checkout = format!("{}={}/{}.git", url(&config), REMOTES.root().display(), config.namespace);
    let check = || cli(&config, &["diff", "--checkout", &checkout, "-o", "json"]);
    assert_eq!(check().code, 0, "{:?}", check());

    write(&config, &[("root/b.yaml", kustomization(&config, "b", variable("two")))]);
    let changed = |report: &Value| -> Vec<String> {
        let differing = items(&report["objects"]).iter().filter(|object| object["sync"] != "InSync");
        let mut found: Vec<_> = differing.map(|it| format!("{} {}", text(&it["name"]), text(&it["action"]))).collect();
        found.sort();
        found
    };
    assert_eq!(changed(&check().json()), ["b update", "b.tool.ks update"]);
    write(&config, &[("root/a.yaml", kustomization(&config, "a", json!({"odd": true})))]);
    let refused = check();
    assert!(
        refused.code == 2 && refused.stdout.contains("spec.odd") && !refused.stdout.contains("delete"),
        "{refused:?}"
    );

    commit(&config, &[]);
    config.wait_condition("Stalled", "True", "Kustomization tool/a cannot be converted: spec.odd");
    eventually_eq("the other is converted", || value(&config, "b"), Some("two".to_owned()));
    assert_eq!(config.read_jsonpath("dcfg/a.tool.ks", "{.metadata.generation}").as_deref(), Some("1"));
    assert_values(&config, &[("a", Some("one"))]);
}

#[test]
fn the_files_and_the_chart_versions_are_those_of_flux() {
    let config = operator().config("convert-same");
    let version = "{{ .Chart.Version }} {{ .Chart.AppVersion }} {{ .Values.a }}{{ .Values.b }}";
    let package = publish("same", version);
    let registry = format!("oci://{}/same", REMOTES.registry());
    let pushed = run(REMOTES.program("helm").args(["push", "--plain-http"]).arg(package).arg(&registry), "");
    let pushed = format!("{}{}", pushed.stdout, pushed.stderr);
    let digest = &pushed.split_once("sha256:").unwrap().1[..12];
    let artifact = json!({"url": format!("{registry}/web"), "ref": {"tag": "1.0.0"}});
    let in_git = json!({"chart": {"spec": {
        "chart": "chart", "reconcileStrategy": "Revision", "valuesFiles": ["prod.yaml"],
        "sourceRef": {"kind": "GitRepository", "name": "repo", "namespace": "tool"},
    }}});
    let mut once = config_map("once", "1");
    once["metadata"]["annotations"] = json!({"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"});
    let mut never = config_map("never", "1");
    never["metadata"]["annotations"] = json!({"kustomize.toolkit.fluxcd.io/ssa": "Ignore"});
    let mut elsewhere = config_map("hidden", "1");
    elsewhere["metadata"]["namespace"] = json!("elsewhere");
    let commit = commit(
        &config,
        &[
            ("root/repo.yaml", repository(&config, json!({"ignore": "skip-*\n!skip-not.yaml"}))),
            ("root/apps.yaml", kustomization(&config, "apps", json!({}))),
            (".sourceignore", json!("\u{feff}/apps/old/\r\n")),
            ("apps/old/a.yaml", config_map("old", "1")),
            ("apps/a.json", config_map("json", "1")),
            ("apps/skip-a.yaml", config_map("skipped", "1")),
            ("apps/skip-not.yaml", config_map("brought-back", "1")),
            ("apps/.more/a.yml", elsewhere),
            ("apps/once.yaml", once),
            ("apps/never.yaml", never),
            ("apps/artifact.yaml", object(SOURCES, "OCIRepository", "web", artifact, json!({}))),
            ("apps/oci.yaml", release("oci", json!({"chartRef": {"kind": "OCIRepository", "name": "web"}}))),
            ("apps/git.yaml", release("git", in_git)),
            ("chart/Chart.yaml", json!(CHART)),
            ("chart/values.yaml", json!("a: default")),
            ("chart/templates/a.yaml", template(version)),
            ("prod.yaml", json!("b: prod")),
        ],
    );
    follow(&config).wait_for("Ready");
    let (of_oci, of_git) = (format!("1.0.0+{digest} 1.1 "), format!("1.0.0+{}.1 1.1 prod", &commit[..12]));
    assert_values(
        &config,
        &[("old", None), ("never", None), ("json", None), ("skipped", None), ("brought-back", Some("1"))],
    );
    assert_values(&config, &[("hidden", Some("1")), ("oci", Some(&of_oci)), ("git", Some(&of_git))]);

    for name in ["once", "hidden"] {
        config.kubectl(&["patch", "configmap", name, "-p", r#"{"data": {"key": "edited"}}"#]);
    }
    eventually_eq("the other edit is corrected", || value(&config, "hidden"), Some("1".to_owned()));
    assert_values(&config, &[("once", Some("edited"))]);
}

#[test]
fn a_source_in_the_cluster_is_read_as_the_identity_and_another_account_needs_its_consent() {
    let config = operator().config("convert-rights");
    let mut crd = widget_crd("source.toolkit.fluxcd.io");
    crd["metadata"]["name"] = json!("gitrepositories.source.toolkit.fluxcd.io");
    crd["spec"]["names"] = json!({"kind": "GitRepository", "plural": "gitrepositories"});
    config.cluster().install_crd(&crd);
    let here = |mut object: Value| {
        object["metadata"]["namespace"] = json!(config.namespace);
        object
    };
    let child = |more: Value| {
        let mut child = here(kustomization(&config, "a", more));
        child["spec"]["sourceRef"]["namespace"] = json!(config.namespace);
        child
    };
    commit(&config, &[("root/a.yaml", child(json!({}))), ("a/a.yaml", config_map("a", "tagged"))]);
    REMOTES.git(&config.namespace, &["tag", "v1"]);
    commit(&config, &[("a/a.yaml", config_map("a", "newest"))]);
    config.cluster().apply(here(repository(&config, json!({}))));
    let grant = |role: &str, resources: &str| {
        config.kubectl(&["create", "role", role, "--verb=*", &format!("--resource={resources}")]);
        let account = format!("--serviceaccount={}:weak", config.namespace);
        config.kubectl(&["create", "rolebinding", role, &format!("--role={role}"), &account]);
    };
    grant("configs", "desiredconfigs,configmaps");
    let source = json!({"git": {"url": url(&config)}, "path": "root", "interval": "1s", "convert": true});
    config.set(json!({"serviceAccountName": "weak", "resourcesFrom": [source]}));
    config.wait_condition("Stalled", "True", "cannot read GitRepository");
    let allowed = format!("{}/", REMOTES.url);
    let rights = cli(&config, &["rights", "config", "--allow-source", &allowed]);
    assert!(rights.stdout.contains("gitrepositories"), "{rights:?}");
    config.cluster().apply(&rights.stdout);
    eventually("the source is read", || value(config.reconcile(), "a").as_deref() == Some("newest"));

    config.cluster().apply(here(repository(&config, json!({"ref": {"tag": "v1"}}))));
    eventually_eq("the source is followed", || value(&config, "a"), Some("tagged".to_owned()));
    commit(&config, &[("root/a.yaml", child(json!({"serviceAccountName": "admin"})))]);
    config.wait_condition("Stalled", "True", "must be allowed to impersonate");
    let account = config.read_jsonpath("dcfg/a.convert-rights.ks", "{.spec.serviceAccountName}");
    assert_eq!(account.as_deref(), Some("weak"));
}

#[test]
fn a_secret_that_is_substituted_into_a_child_stays_out_of_every_config() {
    const CANARY: &str = "canary-8231";
    let config = operator().config("convert-secret");
    config.kubectl(&["create", "secret", "generic", "variables", &format!("--from-literal=WORD={CANARY}")]);
    publish("secret-values", "{{ .Values.db.user }} {{ .Values.db.password }}");
    let mut web = from_charts("web");
    web["spec"]["values"] = json!({"db": {"user": "open", "password": "${WORD}"}});
    let mut apps = kustomization(
        &config,
        "apps",
        json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "variables"}]}}),
    );
    apps["metadata"]["namespace"] = json!(config.namespace);
    commit(
        &config,
        &[
            ("root/repo.yaml", repository(&config, json!({}))),
            ("root/apps.yaml", apps),
            ("apps/charts.yaml", charts("secret-values")),
            ("apps/web.yaml", web),
            (
                "apps/deep.yaml",
                kustomization(&config, "deep", json!({"postBuild": {"substitute": {"A": "${WORD}", "B": "open"}}})),
            ),
            ("deep/a.yaml", config_map("deep", "${B} ${A}")),
        ],
    );
    follow(&config).wait_for("Ready");
    let expected = format!("open {CANARY}");
    assert_values(&config, &[("web", Some(&expected)), ("deep", Some(&expected))]);
    let public = config.kubectl(&["get", "dcfg,controllerrevisions,events", "-o", "json"]);
    assert!(!public.contains(CANARY) && public.contains(r#""user": "open""#), "{public}");

    let patch = json!({"patches": [{"patch": config_map("deep", "${WORD}").to_string()}]});
    commit(&config, &[("apps/deep.yaml", kustomization(&config, "deep", patch))]);
    config.wait_condition("Stalled", "True", "spec.patches[0].patch: it is made from a secret input");
    assert!(!config.kubectl(&["get", "dcfg,controllerrevisions,events", "-o", "json"]).contains(CANARY));
    assert!(
        config.read_jsonpath("secret/deep.convert-secret.ks", "{.data.A}").is_some(),
        "the child still needs its Secret"
    );
}

#[test]
fn a_chart_in_git_keeps_the_number_that_flux_gave_it_and_waits_for_a_new_version() {
    let config = operator().config("convert-held");
    let chart = |word: &str| template(&format!("{word} {{{{ .Chart.Version }}}} {{{{ .Values.a }}}}"));
    write(
        &config,
        &[("chart/Chart.yaml", json!(CHART.replace("1.0.0", "1.0.0+7"))), ("chart/templates/a.yaml", chart("old"))],
    );
    let folder = REMOTES.root().join(format!("{}.git/chart", config.namespace));
    let mut helm = config.cluster().command("helm");
    helm.env("PATH", testbed::Remotes::search_path()).args(["install", "web", "-n", &config.namespace]);
    run(helm.arg(folder), "").success();
    let web = |value: &str| {
        let source = json!({"kind": "GitRepository", "name": "repo", "namespace": "tool"});
        let chart = json!({"spec": {"chart": "chart", "valuesFiles": ["prod.yaml"], "sourceRef": source}});
        let mut web = release("web", json!({"chart": chart, "values": {"a": value}}));
        web["metadata"]["namespace"] = json!(config.namespace);
        ("root/web.yaml", web)
    };
    let repository = ("root/repo.yaml", repository(&config, json!({})));
    commit(&config, &[repository, web("one"), ("chart/Chart.yaml", json!(CHART)), ("prod.yaml", json!("b: 1"))]);
    follow(&config).wait_for("Ready");
    assert_values(&config, &[("web", Some("old 1.0.0+7 one"))]);

    config.kubectl(&["delete", "secret", "-l", "owner=helm"]);
    commit(&config, &[web("two"), ("chart/templates/a.yaml", chart("new"))]);
    eventually_eq("only the values are new", || value(&config, "web"), Some("old 1.0.0+7 two".to_owned()));
    commit(&config, &[("chart/Chart.yaml", json!(CHART.replace("1.0.0", "1.1.0")))]);
    eventually_eq("the new version is taken", || value(&config, "web"), Some("new 1.1.0+7 two".to_owned()));
}

#[test]
fn dependencies_hold_across_accounts_and_through_a_parent_with_no_health_check() {
    let config = operator().config("convert-depends");
    config.kubectl(&["create", "namespace", "team"]);
    config.kubectl(&[
        "create",
        "clusterrolebinding",
        "team",
        "--clusterrole=cluster-admin",
        "--serviceaccount=team:own",
    ]);
    let after = |name: &str, namespace: &str| json!({"dependsOn": [{"name": name, "namespace": namespace}]});
    let mut tenant = kustomization(&config, "tenant", json!({"serviceAccountName": "own"}));
    tenant["metadata"]["namespace"] = json!("team");
    let parent = |name| kustomization(&config, name, json!({"targetNamespace": null}));
    commit(
        &config,
        &[
            ("root/repo.yaml", repository(&config, json!({}))),
            ("root/one.yaml", parent("one")),
            ("root/two.yaml", parent("two")),
            ("root/middle.yaml", kustomization(&config, "middle", after("one", "tool"))),
            ("one/last.yaml", kustomization(&config, "last", after("middle", "tool"))),
            ("one/far.yaml", kustomization(&config, "far", after("tenant", "team"))),
            ("two/tenant.yaml", tenant.clone()),
            ("middle/a.yaml", config_map("middle", "1")),
            ("last/a.yaml", config_map("last", "1")),
            ("far/a.yaml", config_map("far", "1")),
            ("tenant/a.yaml", config_map("tenant", "1")),
        ],
    );
    follow(&config).wait_for("Ready");
    assert_values(&config, &[("last", Some("1")), ("far", Some("1"))]);

    let uid = || config.read_jsonpath("configmap/tenant", "{.metadata.uid}");
    let before = uid();
    tenant["spec"]["serviceAccountName"] = Value::Null;
    commit(&config, &[("two/tenant.yaml", tenant)]);
    eventually("the config moves", || {
        config.cluster().kubectl(&["get", "dcfg", "-n", "team", "-o", "name"]).is_empty()
    });
    config.wait_for("Ready");
    assert_eq!(uid(), before);
}
