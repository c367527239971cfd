//! The readiness cases, which are series of status snapshots.

use serde_json::{Value, json};
use testbed::{Config, consistently, items, text};

use super::{Case, play_all, prepare};
use crate::bare;

#[test]
fn every_case_gets_its_verdict_at_every_step() {
    play_all(&prepare(bare(), "readiness"), play);
}

fn play(Case { file, config, .. }: &Case) {
    config.set(json!({"resources": [file["resource"]]})).wait_in_sync();
    if let Some(wanted) = file["expect"].as_str() {
        reaches(config, wanted, "before any status");
    }
    let path = path_of(config, &file["resource"]);
    for (number, step) in (1..).zip(items(&file["then"])) {
        if step["resource"].is_null() {
            write_status(config, &path, &step["status"]);
        } else {
            config.set(json!({"resources": [step["resource"]]})).wait_in_sync();
        }
        reaches(config, text(&step["expect"]), &format!("step {number}"));
    }
}

fn path_of(config: &Config, manifest: &Value) -> String {
    let version = text(&manifest["apiVersion"]);
    let group =
        config.cluster().get(&if version == "v1" { "/api/v1".into() } else { format!("/apis/{version}") }).success();
    let is_it = |resource: &&Value| resource["kind"] == manifest["kind"] && !text(&resource["name"]).contains('/');
    let plural = text(&items(&group["resources"]).iter().find(is_it).unwrap()["name"]);
    config.object_path(version, &format!("{plural}/{}", text(&manifest["metadata"]["name"])))
}

fn write_status(config: &Config, path: &str, status: &Value) {
    let generation = config.cluster().get(path).success()["metadata"]["generation"].as_i64().unwrap_or(0);
    let patch = json!({"status": status}).to_string();
    let patch = patch.replace(r#""$generation""#, &generation.to_string());
    let patch = patch.replace(r#""$previous""#, &(generation - 1).to_string());
    config.cluster().merge(&format!("{path}/status?fieldManager=controller"), &patch.parse().unwrap()).success();
}

/// The object has this verdict and keeps it, and the Ready condition agrees.
fn reaches(config: &Config, wanted: &str, at: &str) {
    let agrees = |status: &Value| {
        let ready = items(&status["conditions"]).iter().any(|one| one["type"] == "Ready" && one["status"] == "True");
        status["resources"][0]["readiness"] == wanted && ready == (wanted == "Ready")
    };
    config.wait(&format!("{at}: {wanted}"), agrees);
    consistently(&format!("{at}: {wanted}"), || agrees(&config.status()));
}
