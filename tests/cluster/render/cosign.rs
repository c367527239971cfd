//! Artifacts and charts that the real cosign has signed.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use testbed::{WebResponse, run};

use super::{CANARY, REMOTES, Source, chart, chart_file, config_map, registries::artifact, run_directly};

const AS_BUNDLE: &[&str] = &["sign"];
const UNDER_TAG: &[&str] = &["sign", "--new-bundle-format=false"];

struct Key(PathBuf);

impl Key {
    fn generate(name: &str) -> Self {
        let key = Self(REMOTES.write(&format!("cosign/{name}"), &[("report", "{}")]));
        key.cosign(&["generate-key-pair"]);
        key
    }

    fn cosign(&self, arguments: &[&str]) {
        run(REMOTES.program("cosign").env("COSIGN_PASSWORD", "").args(arguments).current_dir(&self.0), "").success();
    }

    /// These flags keep cosign from contacting Sigstore's services.
    fn sign(&self, command: &[&str], repository: &str, digest: &str) {
        let target = format!("{}/{repository}@{digest}", REMOTES.registry());
        let flags = ["--yes", "--key=cosign.key", "--use-signing-config=false", "--tlog-upload=false", &target];
        self.cosign(&[command, &flags].concat());
    }

    fn public(&self) -> String {
        fs::read_to_string(self.0.join("cosign.pub")).unwrap()
    }
}

/// Pushes a manifest with this name as the tag `v1`.
fn push(repository: &str, name: &str) -> Source<'static> {
    let folder = REMOTES.write(repository, &[("a.yaml", &config_map(name))]);
    let target = format!("{}/{repository}:v1", REMOTES.registry());
    run_directly(&folder, "oras", &["push", "--plain-http", &target, "a.yaml"]);
    artifact(repository, json!({"Tag": "v1"}))
}

fn crane(arguments: &[&str]) -> String {
    run_directly(REMOTES.root(), "crane", arguments)
}

#[test]
fn an_artifact_needs_a_signature_of_its_own_digest_in_either_form() {
    let (ours, theirs) = (Key::generate("ours"), Key::generate("theirs"));
    for (repository, command, suffix) in [("bundled", AS_BUNDLE, ""), ("sig-tagged", UNDER_TAG, ".sig")] {
        let source = push(repository, "a").signed_by(json!({"ci.pub": ours.public().replace('\n', "\r\n")}));
        let digest = source.revision();
        source.fails(&format!("@{digest} is not signed"));
        theirs.sign(command, repository, &digest);
        source.fails(&format!("@{digest} is signed, but by no key in the Secret"));
        ours.sign(command, repository, &digest);
        assert_eq!(source.text(), config_map("a"));
        let broken = format!("-----BEGIN PUBLIC KEY-----\n{CANARY}");
        source.clone().signed_by(json!({"ci.pub": broken})).fails("ci.pub is not a key that cosign can read");
        source.clone().signed_by(json!({"ci.key": ours.public()})).fails("has no entry *.pub");

        let later = push(repository, "b").revision();
        let [from, to] = [&digest, &later].map(|digest| digest.replace(':', "-") + suffix);
        crane(&["tag", &format!("{}/{repository}:{from}", REMOTES.registry()), &to]);
        source.fails(&format!("@{later} is not signed"));
    }
}

#[test]
fn an_attestation_is_no_signature() {
    let key = Key::generate("attesting");
    let source = push("attested", "a").signed_by(json!({"ci.pub": key.public()}));
    key.sign(&["attest", "--predicate=report", "--type=https://example.com/scan"], "attested", &source.revision());
    source.fails("is not signed");
}

/// The real registry has no referrers API, so a mock in front of it has.
#[test]
fn a_bundle_is_found_through_the_referrers_api() {
    let key = Key::generate("referring");
    let digest = push("referred", "a").revision();
    key.sign(AS_BUNDLE, "referred", &digest);
    let list = format!("{}/referred:{}", REMOTES.registry(), digest.replace(':', "-"));
    let mut index: Value = serde_json::from_str(&crane(&["manifest", &list])).unwrap();
    index["manifests"][0]["artifactType"] = json!("application/vnd.dev.sigstore.bundle.v0.3+json");
    let behind = format!("http://{}", REMOTES.registry());
    let prefixes = [&*REMOTES.url, &behind];
    let url = format!("{}/referred", REMOTES.url.replace("http", "oci"));
    let source = artifact("", json!({"Tag": "v1"})).with("/remote/location/Oci/url", json!(url)).allow_only(&prefixes);
    REMOTES.route(move |request| {
        Some(match request.path.strip_prefix("/v2/referred/")? {
            path if path == format!("referrers/{digest}") => WebResponse::new(200, index.to_string()),
            path if path.starts_with("manifests/sha256-") => WebResponse::new(404, ""),
            _ => WebResponse::new(307, "").with_header("Location", &format!("{behind}{}", request.path)),
        })
    });
    assert_eq!(source.signed_by(json!({"ci.pub": key.public()})).text(), config_map("a"));
}

#[test]
fn a_chart_is_verified_in_a_registry_and_refused_from_an_index() {
    let key = Key::generate("charts");
    let files = [("Chart.yaml", &*chart_file("web", "1.0.0")), ("templates/a.yaml", &config_map("a"))];
    let package = REMOTES.publish_chart("signed-charts", &files);
    let repository = format!("oci://{}/signed-charts", REMOTES.registry());
    run_directly(REMOTES.root(), "helm", &["push", "--plain-http", package.to_str().unwrap(), &repository]);
    let signers = json!({"ci.pub": key.public()});
    let source = chart(&repository, None).allow_only(&[&format!("http://{}", REMOTES.registry())]);
    let source = source.signed_by(signers.clone());
    source.fails("is not signed");
    key.sign(AS_BUNDLE, "signed-charts/web", source.resolve().unwrap()["pin"].as_str().unwrap());
    assert!(source.text().contains(&config_map("a")));
    chart(&format!("{}/signed-charts", REMOTES.url), None).signed_by(signers).fails("cannot be verified");
}
