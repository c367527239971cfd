use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::*;
use crate::{
    api::names::LAST_APPLIED,
    compare::{Redaction, ShownField},
    manifest::Document,
};

fn document(value: &Value) -> CompactDocument {
    Document { origin: "f".into(), value: value.clone(), from_secret: true, secret_fields: None }.into()
}

/// Returns the secret fields of what the template makes of the secret.
fn narrowed(secret: &str, template: impl Fn(&str) -> Value) -> Option<SecretFields> {
    let mut documents = [document(&template(secret))];
    narrow(&mut documents, &[document(&template(&mask_text(secret)))]);
    documents[0].secret_fields.clone()
}

fn shown(fields: &SecretFields, manifest: &Value, live: &Value, path: &str) -> String {
    let redaction = Redaction { manifest, manifest_fields: fields, live, live_fields: Default::default() };
    let path: crate::compare::path::Path = path.parse().unwrap();
    let ShownField { path, desired, live } = redaction.redactor().show(&path, path.find(manifest), path.find(live));
    format!("{path} {} {}", desired.unwrap_or("-".into()), live.unwrap_or("-".into()))
}

#[test]
fn a_masked_value_differs_and_keeps_its_form() {
    let pem = |body: &str| format!("-----BEGIN KEY-----\n{body}\n-----END KEY-----\n");
    for (mut value, expected) in [
        (json!([true, false, null, "true", "false", ""]), json!([false, true, null, "false", "true", "x"])),
        (json!([0, 1, 5432, -10, 0.5]), json!([1, 2, 4321, -21, 1.4])),
        (json!({"key": "db://Ann:p4s$@host/9f"}), json!({"key": "ae://Dxx:z3i^@ryij/8c"})),
        (json!(["-.-", "^", " ", "é"]), json!(["^^^", "$", "^", "è"])),
        (json!(BASE64_STANDARD.encode("hunter2")), json!(BASE64_STANDARD.encode("rkxjbh1"))),
        (json!(pem("MIIB+w==")), json!(pem("WSSE+m=="))),
    ] {
        mask(&mut value);
        assert_eq!(value, expected);
    }
    for character in (0..0x3000).filter_map(char::from_u32) {
        let masked = mask_text(&character.to_string());
        assert!(masked != character.to_string() && masked.len() == character.len_utf8(), "{character:?}");
    }
    for mut number in [json!(u64::MAX), json!(i64::MIN), json!(f64::MAX), json!(1e-300)] {
        let before = number.clone();
        mask(&mut number);
        assert!(number.is_number() && number != before, "{before}");
    }
}

#[test]
fn a_secrets_data_is_masked_inside_its_base64_and_its_name_stays() {
    let secret = |text: &str, bytes: [u8; 2]| {
        json!({"metadata": {"name": "db", "annotations": {LAST_APPLIED: text}},
            "data": {"text": BASE64_STANDARD.encode(text), "bytes": BASE64_STANDARD.encode(bytes)}})
    };
    let mut object = secret("hunter2", [0xff, 0]);
    mask_secret(&mut object);
    assert_eq!(object, secret("rkxjbh1", [0, 0xff]));
}

#[test]
fn only_the_fields_that_depend_on_a_secret_input_are_hidden() {
    let pod = |tag: &str, secret: &str| {
        json!({"kind": "Pod", "metadata": {"name": "web", "labels": {"tag": tag, secret: "on"}}, "spec": {
            "containers": [
                {"name": "app", "image": tag, "args": ["-v", secret],
                    "env": [{"name": "LOG", "value": tag}, {"name": "DSN", "value": format!("db://{secret}")}]},
                {"name": "proxy", "args": [tag]},
            ],
            "volumes": [{"name": secret, "size": tag}],
            "hosts": secret.split('u').collect::<Vec<_>>(),
        }})
    };
    let fields = narrowed("hunter2", |secret| pod("v2", secret)).unwrap();
    assert!(!json!(fields).to_string().contains("hunter2") && !has_secret_name(&fields));
    let (manifest, live) = (pod("v2", "hunter2"), pod("v1", "earlier"));
    for (path, expected) in [
        (".spec.containers[name=app].image", ".spec.containers[name=app].image v2 v1"),
        (".spec.containers[0].env[0].value", ".spec.containers[0].env[0].value v2 v1"),
        (".spec.containers[0].env[name=DSN].value", ".spec.containers[0].env[name=DSN].value (hidden) (hidden)"),
        (".spec.containers[0].args", r#".spec.containers[0].args ["(hidden)","(hidden)"] ["(hidden)","(hidden)"]"#),
        (".spec.containers[1].args", r#".spec.containers[1].args ["v2"] ["v1"]"#),
        (".metadata.labels.tag", ".metadata.labels.tag v2 v1"),
        (".metadata.labels.earlier", ".metadata.labels[*] - (hidden)"),
        (".spec.volumes[name=hunter2].size", ".spec.volumes[*].size v2 -"),
        (".spec.hosts", ".spec.hosts (hidden) (hidden)"),
    ] {
        assert_eq!(shown(&fields, &manifest, &live, path), expected);
    }
    for path in [".spec", ".metadata"] {
        let whole = shown(&fields, &manifest, &live, path);
        assert!(whole.contains("v1") && !whole.contains("nter2") && !whole.contains("earlier"), "{whole}");
    }

    let mut renamed = manifest.clone();
    renamed["spec"]["containers"][0]["env"][1]["name"] = json!("URL");
    let moved = shown(&fields, &manifest, &renamed, ".spec.containers[0].env[name=URL]");
    assert!(moved.ends_with(r#"{"name":"URL","value":"(hidden)"}"#), "{moved}");
}

#[test]
fn an_object_without_a_certain_counterpart_stays_hidden_and_a_secret_name_is_recognised() {
    let named = |name: String| json!({"kind": "Job", "metadata": {"name": name}});
    let digest = |secret: &str| crate::model::hash::digest(&[secret]);
    assert_eq!(narrowed("hunter2", |_| named("fixed".into())), Some(SecretFields::Nothing));
    assert_eq!(narrowed("hunter2", |secret| named(format!("run-{}", digest(secret)))), None);
    assert_eq!(narrowed("true", |flag| named(if flag == "true" { "redis" } else { "mysql" }.into())), None);
    for fields in [
        narrowed("Hunter_2", |secret| named(format!("run-{}", secret.to_lowercase().replace('_', "-")))),
        narrowed("hunter2", |secret| json!({"kind": "Job", "metadata": {"name": "a", "namespace": secret}})),
    ] {
        assert!(has_secret_name(&fields.unwrap()));
    }
}

#[test]
fn the_description_of_a_deep_manifest_is_read_back() {
    let nested = |secret: &str| (0..100).fold(json!(secret), |inner, _| json!({"a": inner}));
    let fields = narrowed("hunter2", nested).unwrap();
    assert_eq!(serde_json::from_str::<SecretFields>(&json!(fields).to_string()).unwrap(), fields);
}
