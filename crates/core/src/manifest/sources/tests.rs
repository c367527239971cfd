use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::*;
use crate::manifest::Document;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn unpack_sources(sources: Value, objects: &[Value]) -> Result<Vec<Document>, SourceError> {
    let spec = serde_json::from_str(&json!({"resourcesFrom": sources}).to_string()).unwrap();
    Ok(unpack(&spec, objects)?.into_iter().flat_map(|source| source.documents).map(Document::from).collect())
}

fn refusal(object: Value) -> String {
    unpack_sources(json!([{"configMap": {"name": "m"}}]), &[object]).err().unwrap().to_string()
}

#[test]
fn keys_are_read_in_order_whether_text_binary_or_gzip() {
    let config_map =
        json!({"data": {"c": "k: 3", "a": "k: 1"}, "binaryData": {"b": BASE64_STANDARD.encode(gzip(b"k: 2"))}});
    let secret = json!({"data": {"x": BASE64_STANDARD.encode("k: 4"), "unread": "AAAA"}});
    let sources = json!([{"configMap": {"name": "m"}}, {"secret": {"name": "s", "key": "x"}}]);
    let documents = unpack_sources(sources, &[config_map, secret]).unwrap();
    let found: Vec<_> =
        documents.iter().map(|document| (document.value["k"].as_i64().unwrap(), document.from_secret)).collect();
    assert_eq!(found, [(1, false), (2, false), (3, false), (4, true)]);
    assert_eq!(documents[3].origin, "Secret s, key x:1");
}

#[test]
fn helms_pull_notice_is_not_a_manifest() {
    let pulled = "Pulled: example.com/web:1.0.0\r\nDigest: sha256:0123abcd\r\n";
    let config_map = json!({"data": {"a": format!("{pulled}---\r\nk: 1\r\n")}});
    let documents = unpack_sources(json!([{"configMap": {"name": "m"}}]), &[config_map]).unwrap();
    assert_eq!(documents.iter().map(|document| &document.value).collect::<Vec<_>>(), [&json!({"k": 1})]);
    assert_eq!(refusal(json!({"data": {"a": pulled}})), "ConfigMap m holds no manifests");
}

#[test]
fn a_source_without_its_manifests_is_refused() {
    assert_eq!(refusal(json!({})), "ConfigMap m holds no manifests");
    assert_eq!(refusal(json!({"data": {"a": "# nothing\n---\n"}})), "ConfigMap m holds no manifests");
    assert_eq!(refusal(Value::Null), "ConfigMap m was not found");
    let error = unpack_sources(json!([{"secret": {"name": "s", "key": "x"}}]), &[json!({"data": {}})]).err().unwrap();
    assert_eq!(error.to_string(), "Secret s has no key \"x\"");
}

#[test]
fn gzip_that_is_cut_short_gives_none_of_its_manifests() {
    let mut stream = gzip(b"a: 1\n---\nb: 2\n");
    stream.truncate(stream.len() - 4);
    assert!(refusal(json!({"binaryData": {"a": BASE64_STANDARD.encode(stream)}})).contains("cut short"));
}

#[test]
fn a_gzip_bomb_is_refused_at_the_limit() {
    let bomb = gzip(&vec![b' '; 1 << 20]).repeat(1000);
    assert!(refusal(json!({"binaryData": {"a": BASE64_STANDARD.encode(bomb)}})).contains("64 MiB"));
}

#[test]
fn far_too_many_objects_are_refused_before_all_are_parsed() {
    let error = refusal(json!({"data": {"a": "{}\n".repeat(100_000)}}));
    assert!(error.contains(":6001: ") && error.contains("limit of 3000"), "{error}");
}

#[test]
fn a_later_format_is_refused_by_name() {
    assert!(refusal(json!({"metadata": {"annotations": {parts::FORMAT: "2"}}})).contains("upgrade the operator"));
}
