//! Properties of the diff, on generated objects that have been through the server.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use testbed::{APPLY, Config, items, text};

use super::generated::{Generated, KINDS, generate};
use crate::bare;
use crate::person::drift_paths;

const OBJECTS: usize = 42;
/// Each field is changed in one of these, beside others.
const ROUNDS: usize = 4;

fn seeded() -> Rng {
    let seed = std::env::var("DESIREDCONFIG_TEST_SEED").map_or(1, |seed| seed.parse().expect("the seed is a number"));
    println!("DESIREDCONFIG_TEST_SEED={seed}");
    Rng::with_seed(seed)
}

/// Stores generated objects by server-side apply, by a plain create and by `kubectl apply` in turn.
fn store(config: &Config, rng: &mut Rng) -> Vec<Generated> {
    let make = |number| generate(rng, KINDS[number % KINDS.len()], &format!("object-{number}"));
    let objects: Vec<_> = (0..OBJECTS).map(make).collect();
    let mut by_kubectl = Vec::new();
    for (number, Generated { manifest, .. }) in objects.iter().enumerate() {
        let plural = format!("{}s", text(&manifest["kind"]).to_lowercase());
        let path = config.object_path(text(&manifest["apiVersion"]), &plural);
        let applied = format!("{path}/object-{number}?fieldManager=installer");
        match number % 3 {
            0 => drop(config.cluster().call("PATCH", &applied, APPLY, manifest).success()),
            1 => drop(config.cluster().post(&path, manifest).success()),
            _ => by_kubectl.push(manifest.to_string()),
        }
    }
    // Not a List: to validate one, kubectl has the server build its whole OpenAPI v2 document, which can time out.
    config.try_kubectl(&["apply", "-f", "-"], &by_kubectl.join("\n")).success();
    objects
}

fn list(manifests: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": manifests})
}

/// The report's objects, in the order of the manifests.
#[track_caller]
fn diff(config: &Config, input: &Value) -> Vec<Value> {
    let output = config.operator.cli(&["diff", "-n", &config.namespace, "-o", "json", "-f", "-"], &input.to_string());
    assert!(matches!(output.code, 0 | 1), "{}", output.stderr);
    let objects = items(&output.json()["objects"]).to_vec();
    assert_eq!(objects.len(), OBJECTS);
    objects
}

#[track_caller]
fn assert_in_sync(report: &[Value], manifests: &[Value]) {
    for (found, manifest) in report.iter().zip(manifests) {
        assert!(found["sync"] == "InSync" && found["unconfirmed"].is_null(), "{found}\nfor {manifest}");
    }
}

#[test]
fn an_object_never_differs_from_its_manifest_nor_from_its_export() {
    let config = bare().config("round-trip-same");
    let manifests: Vec<_> = store(&config, &mut seeded()).into_iter().map(|object| object.manifest).collect();
    assert_in_sync(&diff(&config, &list(&manifests)), &manifests);

    let export = ["get", "-f", "-", "-o", "json", "--show-managed-fields"];
    let exported = config.try_kubectl(&export, &list(&manifests).to_string()).json();
    assert_in_sync(&diff(&config, &exported), items(&exported["items"]));
}

#[test]
fn a_change_to_any_declared_field_is_found_at_its_path_which_ignore_understands() {
    let (config, mut rng) = (bare().config("round-trip-changed"), seeded());
    let mut objects = store(&config, &mut rng);
    for object in &mut objects {
        rng.shuffle(&mut object.fields);
    }
    for round in 0..ROUNDS {
        let change = |object: &Generated| {
            let (mut manifest, mut paths) = (object.manifest.clone(), BTreeSet::new());
            for field in object.fields.iter().skip(round).step_by(ROUNDS) {
                *manifest.pointer_mut(&field.pointer).unwrap() = field.other.clone();
                paths.insert(field.path.clone());
            }
            (manifest, paths)
        };
        let (manifests, paths): (Vec<_>, Vec<_>) = objects.iter().map(change).unzip();
        let report = diff(&config, &list(&manifests));
        for ((found, paths), object) in report.iter().zip(&paths).zip(&objects) {
            assert_eq!(drift_paths(found), Vec::from_iter(paths), "{found}\nstored from {}", object.manifest);
        }

        let rule = |found: &Value| json!({"target": {"name": found["name"]}, "paths": drift_paths(found)});
        let rules: Vec<_> = report.iter().filter(|found| found["sync"] == "Drifted").map(rule).collect();
        assert!(!rules.is_empty(), "round {round} changed nothing");
        let ignoring = json!({
            "apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": "ignoring"},
            "spec": {"ignore": rules, "resources": manifests},
        });
        assert_in_sync(&diff(&config, &ignoring), &manifests);
    }
}
