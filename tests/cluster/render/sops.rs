//! Encrypted files.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use testbed::{AgeKey, Remotes, items, text};

use super::{CANARY, REMOTES, Renderer, chart_file, config_map, git};

fn secret() -> String {
    format!("apiVersion: v1\nkind: Secret\nmetadata:\n    name: s\nstringData:\n    p: {CANARY}\n")
}

#[test]
fn a_file_is_decrypted_by_the_given_keys_alone_and_only_if_it_is_unchanged() {
    let (key, other) = (AgeKey::generate(), AgeKey::generate());
    let encrypted = key.encrypt("s.yaml", &secret());
    let foreign = other.encrypt("s.yaml", &secret().replace("kind: Secret", "kind: SopsSecret"));
    let files = [
        ("good/a.yaml", &*foreign),
        ("good/s.yaml", &format!("\u{feff}{}", encrypted.replace('\n', "\r\n"))),
        ("changed.yaml", &encrypted.replace("name: s", "name: t")),
    ];
    REMOTES.commit("sops", &files);
    let mut command = Command::new(crate::BINARY);
    let renderer =
        Renderer::start_with(command.env("PATH", Remotes::search_path()).env("SOPS_AGE_KEY", &key.text), &[]);
    let with = |path: &str, keys: &[&str]| git("sops").on(&renderer).path(path).with("/options/age_keys", json!(keys));
    let rendered = with("good", &[&other.text, &key.text.replace('\n', "\r\n")]).render().unwrap();
    let files: Vec<_> =
        items(&rendered["files"]).iter().map(|file| (text(&file["text"]), file["is_secret"] == true)).collect();
    assert_eq!(files, [(&*foreign, false), (&*secret(), true)]);
    with("good", &[]).fails("good/s.yaml is encrypted with SOPS");
    with("good", &[&other.text]).fails("none of the age keys");
    with("good", &[CANARY]).fails("holds an age secret key");
    with("changed.yaml", &[&key.text]).fails("MAC");
}

#[test]
fn kustomize_and_helm_get_their_files_decrypted() {
    let key = AgeKey::generate();
    let generator =
        "resources: [../base]\nnamePrefix: p-\nsecretGenerator: [{name: g, envs: [a.env], files: [b.pem, c.ini]}]";
    let files = [
        ("base/kustomization.yaml", "resources: [s.json]"),
        ("base/s.json", &*key.encrypt("s.json", &testbed::yaml(&secret()).to_string())),
        ("base/unlisted.yaml", &AgeKey::generate().encrypt("s.yaml", &secret())),
        ("prod/kustomization.yaml", generator),
        ("prod/a.env", &key.encrypt("a.env", "A=dotenv\n")),
        ("prod/b.pem", &key.encrypt("b.pem", "binary")),
        ("prod/c.ini", &key.encrypt("c.ini", "[a]\nb = c\n")),
        ("web/Chart.yaml", &chart_file("web", "1.0.0")),
        ("web/values.yaml", &key.encrypt("values.yaml", &format!("name: {CANARY}"))),
        ("web/templates/a.yaml", &config_map("{{ .Values.name }}")),
    ];
    REMOTES.commit("sops-built", &files);
    let generated = ["dotenv", "binary", "[a]\nb = c\n"].map(|value| BASE64_STANDARD.encode(value));
    for (path, expected) in [("prod", &generated[..]), ("web", &[])] {
        git("sops-built").path(path).fails("is encrypted with SOPS");
        let file =
            &git("sops-built").path(path).with("/options/age_keys", json!([key.text])).render().unwrap()["files"][0];
        let has = |part: &str| text(&file["text"]).contains(part);
        assert!(file["is_secret"] == true && has(CANARY) && expected.iter().all(|part| has(part)), "{file}");
    }
}

#[test]
fn a_file_that_was_encrypted_as_binary_comes_out_as_it_went_in() {
    let key = AgeKey::generate();
    let as_json = testbed::yaml(&secret()).to_string();
    let wrapped_in_yaml = key.encrypt("a.yaml", &json!({"data": secret().replace("Secret", "Other")}).to_string());
    let files = [
        ("a.json", key.encrypt("a.bin", &as_json.replace("Secret", "Other")), as_json.replace("Secret", "Other")),
        ("b.yaml", wrapped_in_yaml, secret().replace("Secret", "Other")),
        ("c.yaml", key.encrypt("c.yaml", "data: text\n"), "data: text\n".to_owned()),
    ];
    REMOTES.commit("sops-binary", &files.each_ref().map(|(name, encrypted, _)| (*name, &**encrypted)));
    for (name, _, expected) in &files {
        assert_eq!(git("sops-binary").path(name).with("/options/age_keys", json!([key.text])).text(), *expected);
    }
}
