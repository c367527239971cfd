use super::*;
use crate::manifest::sources::{SourceError, unpack};

fn object(kind: &str, name: &str, content: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": {"key": content}})
}

/// Returns text that gzip shrinks by only a quarter.
fn noise(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|_| random.alphanumeric()).collect()
}

fn try_pack(name: &str, values: &[Value]) -> Result<Vec<Value>, PackError> {
    let mut documents = Vec::new();
    for (line, value) in (1..).zip(values) {
        documents.push(Document {
            origin: format!("f:{line}"),
            value: value.clone(),
            from_secret: false,
            secret_fields: None,
        });
    }
    let target = PackTarget { name: name.into(), namespace: Some("team".into()), spec: Map::new() };
    pack(&target, &documents)
}

fn packed(values: &[Value]) -> Vec<Value> {
    try_pack("web", values).unwrap()
}

/// Returns what the operator loads from a cluster that holds these objects. The config is the last of them.
fn load(objects: &[Value]) -> Result<Vec<Value>, SourceError> {
    let (config, parts) = objects.split_last().unwrap();
    let documents = unpack(&serde_json::from_str(&config["spec"].to_string()).unwrap(), parts)?;
    let documents = documents.into_iter().flat_map(|source| source.documents);
    let documents: Vec<_> = documents.map(Document::from).collect();
    assert!(documents.iter().all(|document| document.from_secret == holds_secret(&document.value)));
    let inline = config["spec"]["resources"].as_array().cloned().unwrap_or_default();
    Ok(inline.into_iter().chain(documents.into_iter().map(|document| document.value)).collect())
}

fn large_bundle(public_seed: u64, secret_seed: u64) -> [Value; 2] {
    [object("ConfigMap", "a", &noise(public_seed, 300_000)), object("Secret", "b", &noise(secret_seed, 300_000))]
}

#[test]
fn a_small_bundle_is_one_readable_config() {
    let bundle = [object("ConfigMap", "a", "1")];
    let objects = packed(&bundle);
    assert_eq!(objects.len(), 1);
    assert_eq!(objects[0]["spec"], json!({"resources": bundle}));
}

#[test]
fn what_kubectl_would_escape_counts_against_the_inline_limit() {
    assert_eq!(packed(&[object("ConfigMap", "a", &"x".repeat(200_000))]).len(), 1);
    assert_eq!(packed(&[object("ConfigMap", "a", &"<".repeat(50_000))]).len(), 2);
}

#[test]
fn a_manifest_larger_than_a_part_is_split_and_comes_back() {
    let bundle = large_bundle(1, 2);
    let objects = try_pack(&"long.".repeat(50)[..249], &bundle).unwrap();
    let kinds: Vec<_> = objects.iter().map(|object| object["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["ConfigMap", "ConfigMap", "Secret", "Secret", "DesiredConfig"]);
    assert!(objects.iter().all(|object| applied_size(object) < 250 << 10));
    assert!(objects[0]["metadata"]["labels"][LABEL].as_str().unwrap().len() <= MAX_LABEL_VALUE);
    assert_eq!(load(&objects).unwrap(), bundle);
}

#[test]
fn every_mix_of_two_packs_loads_as_one_of_them_or_not_at_all() {
    let before = large_bundle(1, 2);
    let old = packed(&before);
    for after in [large_bundle(3, 2), large_bundle(1, 4)] {
        let new = packed(&after);
        for mask in 0..1 << old.len() {
            let mix: Vec<_> =
                (0..old.len()).map(|i| if mask >> i & 1 == 0 { &old[i] } else { &new[i] }.clone()).collect();
            match load(&mix) {
                Ok(loaded) => assert!((mix == old && loaded == before) || (mix == new && loaded == after), "{mask:b}"),
                Err(error) => assert!(error.is_update_in_progress() && mix != old && mix != new, "{mask:b}: {error}"),
            }
        }
    }
}

#[test]
fn secret_parts_that_grew_in_number_do_not_load_under_the_old_config() {
    let old = packed(&[object("Secret", "b", "short")]);
    let new = packed(&[object("Secret", "b", &noise(1, 300_000))]);
    assert!(load(&[new[0].clone(), old[1].clone()]).unwrap_err().is_update_in_progress());
    assert!(load(&[old[0].clone(), new[1].clone(), new[2].clone()]).is_err());
}

#[test]
fn secret_parts_whose_digests_cannot_be_read_are_not_taken_to_match() {
    let mut objects = packed(&[object("Secret", "b", &noise(1, 300_000))]);
    for part in &mut objects[..2] {
        part["data"][parts::DIGEST_KEY] = "not base64".into();
    }
    assert!(matches!(load(&objects), Err(SourceError::Damaged(..))));
}

#[test]
fn secret_values_change_nothing_but_the_data_of_a_secret() {
    let with = |password| {
        let nested = json!({"apiVersion": "x/v1", "kind": "Wrapper", "metadata": {"name": "w"},
                            "spec": [object("Secret", "inner", password)]});
        packed(&[object("ConfigMap", "a", "1"), object("Secret", "b", password), nested])
    };
    let mut one = with("hunter2");
    let mut other = with("hunter3");
    assert_ne!(one[0]["data"].take(), other[0]["data"].take());
    assert_eq!(one, other);
    assert_eq!(one[1]["spec"]["resources"], json!([object("ConfigMap", "a", "1")]));
}

/// Gives a part the content of another, and keeps its annotations.
fn with_content_of(mut objects: Vec<Value>, other: &[Value], index: usize) -> Vec<Value> {
    let field = if objects[index]["kind"] == "Secret" { "data" } else { "binaryData" };
    objects[index][field] = other[index][field].clone();
    objects
}

/// Leaves only the first digest in the revision, as earlier releases wrote it.
fn with_one_digest(objects: Vec<Value>) -> Vec<Value> {
    let revision = objects.last().unwrap()["spec"]["sourcesRevision"].as_str().unwrap();
    serde_json::from_str(&json!(objects).to_string().replace(revision, &revision[..32])).unwrap()
}

#[test]
fn a_part_that_was_edited_is_refused() {
    let is_refused = |objects: &[Value]| matches!(load(objects), Err(SourceError::Altered(_)));
    let (large, secret) = (object("ConfigMap", "a", &"x".repeat(300_000)), object("Secret", "b", "1"));
    let good = packed(&[large.clone(), secret.clone()]);
    let other = packed(&[large, secret, object("ConfigMap", "more", ""), object("Secret", "more", "")]);
    for good in [good.clone(), with_one_digest(good)] {
        assert!(load(&good).is_ok());
        assert!(is_refused(&with_content_of(good.clone(), &other, 0)));
        assert!(is_refused(&with_content_of(good.clone(), &other, 1)));
        let mut unmarked = with_content_of(good, &other, 0);
        unmarked[0]["metadata"]["annotations"].as_object_mut().unwrap().remove(parts::FORMAT);
        assert!(is_refused(&unmarked));
    }
}

#[test]
fn secret_parts_are_checked_although_the_inline_manifests_have_changed() {
    let wrapper = |account: &str| {
        let spec = json!({"account": account, "ratio": 0.1, "resources": [object("Secret", "inner", "1")]});
        json!({"apiVersion": "x/v1", "kind": "Wrapper", "metadata": {"name": "w"}, "spec": spec})
    };
    let mut good = packed(&[object("ConfigMap", "a", "1"), wrapper("weak")]);
    good[1]["spec"]["resources"][0]["data"]["key"] = "substituted".into();
    assert!(load(&good).is_ok());
    let other = packed(&[object("ConfigMap", "a", "1"), wrapper("strong")]);
    assert!(matches!(load(&with_content_of(good.clone(), &other, 0)), Err(SourceError::Altered(_))));

    let mut earlier = with_one_digest(good);
    assert!(load(&earlier).is_ok());
    let public = gzip(&json_lines(&[&object("ServiceAccount", "more", "")])).unwrap();
    earlier[0]["data"][parts::CONTENT_KEY] = BASE64_STANDARD.encode(public).into();
    assert!(matches!(load(&earlier), Err(SourceError::Altered(_))));
}

#[test]
fn a_new_secret_changes_the_revision() {
    let revision = |name| packed(&[object("Secret", name, "1")])[1]["spec"]["sourcesRevision"].clone();
    assert_ne!(revision("a"), revision("b"));
}

#[test]
fn an_object_that_is_given_twice_with_equal_content_is_packed_once() {
    let once = object("ConfigMap", "a", "1");
    let mut duplicate = once.clone();
    duplicate["metadata"]["namespace"] = "team".into();
    assert_eq!(packed(&[once.clone(), duplicate]), packed(&[once]));
}

#[test]
fn what_the_operator_would_refuse_is_refused_with_its_place() {
    let error = |values: &[Value]| try_pack("web", values).unwrap_err().to_string();
    let mut duplicate = object("ConfigMap", "a", "2");
    duplicate["metadata"]["namespace"] = "team".into();
    assert_eq!(
        error(&[object("ConfigMap", "a", "1"), duplicate]),
        "ConfigMap a is listed twice with different content, at f:1 and at f:2"
    );
    assert_eq!(error(&[object("Job", "", "")]), "f:1: a manifest needs metadata.name, as a string");
    assert_eq!(error(&[json!(7)]), "f:1: a manifest needs apiVersion, as a string");
    assert!(error(&[]).starts_with("no manifests"));
    assert!(
        error(&Vec::from_iter((0..3001).map(|n| object("ConfigMap", &n.to_string(), "1")))).contains("limit of 3000")
    );
}

/// Clusters and repositories hold parts like this one, so it must never be changed to suit the code.
#[test]
fn format_1_stays_readable() {
    let part = json!({
        "metadata": {"annotations": {
            "desiredconfig.dev/pack-format": "1", "desiredconfig.dev/part": "1/1", "desiredconfig.dev/sources-revision": "r",
        }},
        "binaryData": {"manifests.gz.part": "H4sIAAAAAAAAA6tWys7MS1GyUnJUquWqhnGcgBwAsufDXBoAAAA="},
    });
    let config = json!({"spec": {"resourcesFrom": [{"configMap": {"name": "web-part-1"}}], "sourcesRevision": "r"}});
    assert_eq!(load(&[part, config]).unwrap(), [json!({"kind": "A"}), json!({"kind": "B"})]);
}
