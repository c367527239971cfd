//! The conversion of a config's whole output.

use serde_json::{Value, json};

use super::{application, kustomization, object, release, source, sources};
use crate::{
    api::{Spec, names},
    convert::{Answer, Answers, Conversion, Need, ObjectName, convert_documents},
    manifest::{CompactDocument, Document, secret_fields::differences},
    model::ConfigId,
};

const CANARY: &str = "canary";

/// Converts the output of a config that reads the folder `root`. Each `CANARY` in it is from a secret input.
fn convert_all(objects: Vec<Value>, answers: &Answers) -> (Vec<Value>, Conversion) {
    let source = json!({"git": {"url": "git@example.com:a.git"}, "path": "root", "convert": true});
    let spec: Spec =
        serde_json::from_str(&json!({"serviceAccountName": "weak", "resourcesFrom": [source]}).to_string()).unwrap();
    let document = |value: Value| {
        let masked: Value = value.to_string().replace(CANARY, "masked").parse().unwrap();
        let secret_fields = (masked != value).then(|| differences(&value, &masked));
        Document { origin: "f".into(), value, from_secret: secret_fields.is_some(), secret_fields }
    };
    let mut documents: Vec<_> = objects.into_iter().map(document).map(CompactDocument::from).collect();
    let sources = vec![(&spec.resources_from[0], &mut documents)];
    let conversion = convert_documents(&ConfigId::new("ours", "c"), &spec, answers, sources).unwrap();
    (documents.into_iter().map(|document| Document::from(document).value).collect(), conversion)
}

#[test]
fn an_output_loses_the_tools_objects_and_the_one_that_stands_for_the_config_itself() {
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "stays", json!({}));
    let alert = object("notification.toolkit.fluxcd.io/v1beta3", "Alert", "alert", json!({}));
    let child = kustomization("child", json!({"dependsOn": [{"name": "root"}]}));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [child, rollout]});
    let objects = vec![sources().remove(0), kustomization("root", json!({})), list, alert, release("web", json!({}))];
    let (manifests, conversion) = convert_all(objects, &Answers::new());
    let listed: Vec<_> = manifests.iter().map(|manifest| manifest["metadata"]["name"].as_str().unwrap()).collect();
    assert_eq!(listed, ["stays", "child.theirs.ks", "web.theirs.hr", "repo.theirs.gitrepository"]);
    assert_eq!(
        (&manifests[1]["spec"]["serviceAccountName"], &manifests[1]["spec"]["dependsOn"]),
        (&json!("weak"), &Value::Null)
    );
    assert!(manifests[2]["metadata"]["annotations"][names::AWAITS_SOURCE].is_string());
    assert_eq!(Vec::from_iter(conversion.needs), [Need::Source(ObjectName::new("HelmRepository", "theirs", "repo"))]);
    assert!(conversion.warnings[0].1.contains("Alert theirs/alert"));
}

#[test]
fn a_child_acts_as_another_account_only_if_its_parent_may() {
    let need = Need::Account { namespace: "theirs".into(), name: "admin".into() };
    for (answer, is_converted) in
        [(None, false), (Some(Err("no".to_owned())), false), (Some(Ok(Answer::default())), true)]
    {
        let objects = vec![kustomization("a", json!({"serviceAccountName": "admin"})), sources().remove(0)];
        let (manifests, _) = convert_all(objects, &answer.map(|answer| (need.clone(), answer)).into_iter().collect());
        assert_eq!(manifests[0]["metadata"]["namespace"], "theirs");
        assert_eq!(manifests[0]["metadata"]["annotations"][names::UNCONVERTED].is_null(), is_converted);
        assert_eq!(manifests[0]["spec"].is_object(), is_converted);
    }
}

#[test]
fn a_secret_input_reaches_no_config_and_no_config_map() {
    let patch = json!({"patches": [{"patch": format!("a: {CANARY}")}]});
    let repository = source("GitRepository", json!({"url": format!("https://me:{CANARY}@example.com/a.git")}));
    for (objects, refused) in [
        (vec![kustomization("a", patch)], "spec.patches[0].patch: it is made from a secret"),
        (
            vec![kustomization("a", json!({"postBuild": {"substitute": {"A": [CANARY]}}}))],
            "spec.postBuild.substitute.A",
        ),
        (
            vec![kustomization("a", json!({"commonMetadata": {"labels": {CANARY: "a"}}}))],
            "spec.commonMetadata.labels: it",
        ),
        (vec![kustomization("a", json!({})), repository], "GitRepository theirs/repo: spec.url: it is made from"),
        (vec![application(json!({"helm": {"valuesObject": {"a": CANARY}}}), json!({}))], "helm.valuesObject.a"),
        (vec![release("a", json!({"values": {"a": {CANARY: [CANARY]}}}))], ""),
    ] {
        let (mut manifests, conversion) = convert_all([sources(), objects].concat(), &Answers::new());
        manifests.retain(|manifest| manifest["kind"] != "Secret");
        let public = json!([manifests, conversion.warnings]).to_string();
        assert!(!public.contains(CANARY) && public.contains(refused), "{public}");
        assert_eq!(public.contains(names::UNCONVERTED), !refused.is_empty(), "{public}");
    }
}

#[test]
fn the_name_of_a_generated_secret_is_no_secret() {
    let name = format!("values-{CANARY}");
    let from = json!({"valuesFrom": [{"kind": "Secret", "name": name}, {"kind": "Secret", "name": "other"}]});
    let objects = vec![object("v1", "Secret", &name, json!({})), release("web", from), sources().remove(1)];
    let (manifests, _) = convert_all(objects, &Answers::new());
    assert_eq!(manifests[1]["spec"]["resourcesFrom"][0]["helm"]["valuesFrom"][0]["secret"]["name"], name);
}

#[test]
fn a_dependency_in_another_branch_is_found_where_its_config_is() {
    let need = Need::Config { namespace: "ours".into(), name: "db.team.ks".into() };
    let elsewhere = Need::Config { namespace: "team".into(), name: "db.team.ks".into() };
    let found = || Ok(Answer { value: true.into(), read: None });
    for (answers, namespace) in [
        (Answers::new(), Value::Null),
        (Answers::from([(need.clone(), found()), (elsewhere.clone(), found())]), Value::Null),
        (Answers::from([(need.clone(), Ok(Answer::default())), (elsewhere.clone(), found())]), json!("team")),
    ] {
        let child = kustomization("a", json!({"dependsOn": [{"name": "db", "namespace": "team"}]}));
        let (manifests, _) = convert_all(vec![child, sources().remove(0)], &answers);
        assert_eq!(manifests[0]["spec"]["dependsOn"][0]["namespace"], namespace);
    }
}

#[test]
fn under_fluxs_lockdown_an_object_with_no_account_does_not_get_its_parents() {
    let pod = json!({"spec": {"containers": [{"args": ["--default-service-account=nobody"]}]}});
    let controller = object("apps/v1", "Deployment", "kustomize-controller", json!({"template": pod}));
    let instance =
        object("fluxcd.controlplane.io/v1", "FluxInstance", "flux", json!({"cluster": {"multitenant": true}}));
    for (flux, account) in [(controller, "nobody"), (instance, "default")] {
        let need = Need::Account { namespace: "theirs".into(), name: account.into() };
        let objects = vec![flux, kustomization("a", json!({})), sources().remove(0)];
        let (manifests, _) = convert_all(objects, &Answers::from([(need, Ok(Answer::default()))]));
        let (metadata, spec) = (&manifests[1]["metadata"], &manifests[1]["spec"]);
        assert_eq!((&metadata["namespace"], &spec["serviceAccountName"]), (&json!("theirs"), &json!(account)));
        assert_eq!(spec["resourcesFrom"][0]["tree"]["defaultServiceAccount"], account);
    }
}

#[test]
fn the_roots_own_remote_stands_for_flux_system_only_if_that_is_nowhere() {
    let need = Need::Source(ObjectName::new("GitRepository", "flux-system", "flux-system"));
    let found = json!({"spec": {"url": "https://example.com/b.git"}});
    for (value, url) in [(Value::Null, "git@example.com:a.git"), (found, "https://example.com/b.git")] {
        let reference = json!({"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"});
        let answers = Answers::from([(need.clone(), Ok(Answer { value, read: None }))]);
        let (manifests, _) = convert_all(vec![kustomization("a", json!({"sourceRef": reference}))], &answers);
        let entry = &manifests[0]["spec"]["resourcesFrom"][0];
        assert_eq!(entry["git"]["url"], url);
        assert_eq!(entry["tree"]["source"], "GitRepository/flux-system/flux-system");
    }
}
