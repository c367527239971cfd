//! What a config shows and stores of manifests that are secret in part.

use serde_json::{Value, json};

use crate::{
    api::names::LAST_APPLIED,
    api::{Spec, names},
    compare::{Secrecy, SecretFields, ShownField, path::Path},
    manifest::Document,
    model::Stall,
    plan::{
        Desired,
        fixtures::{config, desired, manifest, owner, record},
        inventory::resolve_objects,
    },
    source::Snapshot,
};

fn secret(password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"p": password}})
}

fn child(spec: Value) -> Value {
    json!({"apiVersion": names::API_VERSION, "kind": names::KIND, "metadata": {"name": "child"}, "spec": spec})
}

fn rendered(value: &Value, secret_fields: Option<SecretFields>) -> Desired {
    let document = Document { origin: "f:1".into(), value: value.clone(), from_secret: true, secret_fields };
    Desired::unbounded(&Spec::default(), "n", [document])
}

fn shown(desired: &Desired, manifest: &Value, live: &Value, path: &str) -> String {
    let path: Path = path.parse().unwrap();
    let redaction = desired.objects[0].redaction(manifest, live);
    let ShownField { desired, live, .. } = redaction.redactor().show(&path, path.find(manifest), path.find(live));
    format!("{} {}", desired.unwrap_or_default(), live.unwrap_or_default())
}

#[test]
fn a_secret_inside_a_manifest_is_hidden_on_either_side_and_the_rest_is_shown() {
    let spec = |password: &str, value: &str| {
        let target = json!({"apiVersion": "v1", "kind": "Secret", "name": "db"});
        let grandchild = child(json!({"resources": [{"kind": "List", "items": [secret(password)]}]}));
        json!({"resources": [secret(password), manifest("a", value), grandchild],
            "patches": [{"target": target, "fields": {"stringData": {"p": password}}}]})
    };
    let declared = child(spec("hunter2", "new"));
    let mut live = child(spec("hunter3", "old"));
    live["metadata"]["annotations"] = json!({LAST_APPLIED: live.to_string()});
    let parent = desired(json!({"resources": [declared]}));
    assert_eq!(shown(&parent, &declared, &live, ".spec.resources[0].stringData.p"), "(hidden) (hidden)");
    assert_eq!(shown(&parent, &declared, &live, ".spec.resources[1].data.key"), "new old");
    assert_eq!(shown(&parent, &declared, &live, ".spec.patches[0].fields.stringData.p"), "(hidden) (hidden)");

    let plain = child(json!({"resources": []}));
    let plain_parent = desired(json!({"resources": [plain]}));
    assert_eq!(plain_parent.objects[0].secrecy_with_live(&live), Secrecy::Secret);
    for (parent, declared) in [(&parent, &declared), (&plain_parent, &plain)] {
        assert!(shown(parent, declared, &live, ".spec.resources").contains("old"));
        for path in [".spec", ".spec.resources", ".spec.resources[2].spec", ".spec.patches", ".metadata"] {
            let text = shown(parent, declared, &live, path);
            assert!(text.contains(Secrecy::MASK) && !text.contains("hunter"), "{text}");
        }
    }
}

#[test]
fn the_status_has_no_digest_of_a_secret_inside_a_manifest_and_an_earlier_digest_still_counts() {
    let parent = |password| desired(json!({"resources": [child(json!({"resources": [secret(password)]}))]}));
    let (one, other) = (parent("hunter2"), parent("hunter3"));
    assert!(one.needs_secret_snapshot());
    assert_eq!(one.identity.public_digest, other.identity.public_digest);
    assert_eq!(one.applied_digest(&one.objects[0]), other.applied_digest(&other.objects[0]));

    assert_eq!(one.identity.is(&one.identity.full_digest), Some(true));
    assert_eq!(other.identity.is(&one.identity.full_digest), Some(false));
    assert!(one.matches_applied_digest(&one.objects[0], &one.objects[0].digest));
    assert!(!other.matches_applied_digest(&other.objects[0], &one.objects[0].digest));
}

#[test]
fn a_live_value_stays_hidden_when_the_manifest_that_made_it_secret_is_replaced() {
    let in_data = || SecretFields::of_fields([("data", SecretFields::of_fields([("key", SecretFields::Values)]))]);
    let with_tag = |value: &str, tag: &str| {
        let mut object = manifest("a", value);
        object["data"]["tag"] = tag.into();
        object
    };
    let first = with_tag("hunter2", "v1");
    let next = with_tag("public", "v2");
    let applied = |fields| {
        let mut live = first.clone();
        owner("web").stamp(&mut live, crate::api::Origin::Created);
        let desired = rendered(&first, fields);
        desired.objects[0].secret_fields.stamp(&mut live, desired.objects[0].salted_digest(&owner("web")));
        live
    };
    let later = rendered(&next, Some(SecretFields::Nothing));
    assert_eq!(later.objects[0].secrecy, Secrecy::Public);
    assert_eq!(shown(&later, &next, &applied(Some(in_data())), ".data.key"), "(hidden) (hidden)");
    assert_eq!(shown(&later, &next, &applied(Some(in_data())), ".data.tag"), "v2 v1");
    // An object that does not describe its secret fields is known only to the manifest that it was written from.
    assert_eq!(shown(&later, &next, &applied(None), ".data.tag"), "(hidden) (hidden)");
    assert_eq!(shown(&rendered(&first, Some(in_data())), &first, &applied(None), ".data.tag"), "v1 v1");
}

#[test]
fn secret_fields_are_in_a_snapshot_and_in_no_digest() {
    let fields = SecretFields::of_fields([("data", SecretFields::Values)]);
    let [whole, narrowed] = [None, Some(fields.clone())].map(|fields| rendered(&manifest("a", "1"), fields));
    assert_eq!(whole.identity, narrowed.identity);
    for (desired, expected) in [(whole, SecretFields::Values), (narrowed, fields)] {
        let stream = Snapshot::of(&desired).encode([0; 16]).unwrap();
        let restored = Snapshot::decode(&stream).unwrap().restore(&Spec::default(), "n", "pin", 1);
        assert!(restored.needs_secret_snapshot());
        assert_eq!(restored.objects[0].secret_fields, expected);
    }
}

#[test]
fn a_secret_name_is_refused_unless_the_inventory_has_it_already() {
    let fields = SecretFields::of_fields([("metadata", SecretFields::of_fields([("name", SecretFields::Values)]))]);
    let desired = rendered(&manifest("hunter2", "1"), Some(fields));
    let refusal = |inventory| resolve_objects(&desired, inventory, |_| Some(true)).refusal(&config("web", &[]));
    let error = refusal(&[]).unwrap();
    assert!(error.is(Stall::InvalidSource) && error.message.contains("f:1") && !error.message.contains("hunter2"));
    let inventory = [record("hunter2").to_entry()];
    assert!(refusal(&inventory).is_none());
    assert!(desired.warnings.iter().any(|(reason, _)| *reason == "SecretName"));
}

#[test]
fn with_hooks_turned_off_a_hook_job_is_replaced_when_it_changes() {
    for (annotations, expected) in [
        (json!({"helm.sh/hook": "pre-upgrade"}), true),
        (json!({"helm.sh/hook": "pre-upgrade", "desiredconfig.dev/recreate": "false"}), false),
        (json!({}), false),
    ] {
        let job =
            json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a", "annotations": annotations}});
        let desired = crate::plan::fixtures::desired(json!({"hooks": false, "resources": [job]}));
        assert_eq!(desired.objects[0].directives.recreate, expected, "{annotations}");
    }
}
