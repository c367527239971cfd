//! The local comparison on a small custom kind. What needs a server is in the integration tests.

#[cfg(target_os = "linux")]
mod growth;
mod other_managers;

use serde_json::{Value, json};

use super::{KindSchema, fields::Fields, path::Segment, *};

const OURS: &str = "desiredconfig/team/web";

fn kind() -> KindSchema {
    let keyed = |item: Value| {
        json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"],
               "items": {"type": "object", "properties": item}})
    };
    let string = json!({"type": "string"});
    let spec = json!({
        "replicas": {"type": "integer"},
        "mode": {"type": "string", "default": "auto"},
        "memory": {"x-kubernetes-int-or-string": true, "pattern": "(([KMGTPE]i)|[numkMGTPE])"},
        "env": keyed(json!({"name": string, "value": string})),
        "pools": keyed(json!({"name": string, "size": {"type": "integer"}})),
        "steps": {"type": "array", "items": {"type": "object", "properties": {"compare_spec": string, "image": string}}},
        "settings": {"type": "object", "additionalProperties": string},
        "probe": {"type": "object", "properties": {"port": {"type": "integer"}, "path": string}},
    });
    let root = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": spec}}});
    openapi::read_custom(&serde_json::from_str(&root.to_string()).unwrap())
}

fn fields_v1(fields: &Fields) -> Value {
    let key = |segment: &Segment| match segment {
        Segment::Field(name) => format!("f:{name}"),
        Segment::Key(keys) => format!("k:{}", json!({&keys[0].0: keys[0].1})),
        other => panic!("{other:?}"),
    };
    let children = fields.children.iter().map(|(segment, child)| (key(segment), fields_v1(child)));
    let mut encoded: Value = children.collect();
    if fields.is_member && !fields.children.is_empty() {
        encoded["."] = json!({});
    }
    encoded
}

/// Returns a live object with this spec, of which each manager has applied a part.
fn live(spec: Value, owners: &[(&str, Value)]) -> Value {
    let entry = |(manager, part): &(&str, Value)| {
        let fields = fields_v1(&Fields::declared_by(&json!({"spec": part}), &kind().root));
        json!({"manager": manager, "operation": "Apply", "fieldsV1": fields})
    };
    json!({"metadata": {"managedFields": owners.iter().map(entry).collect::<Value>()}, "spec": spec})
}

fn compare_spec(spec: &Value, live: &Value, stance: ObjectRelation, ignored: &[&str]) -> Comparison {
    let ignore =
        IgnoreRules { paths: ignored.iter().map(|path| path.parse().unwrap()).collect(), managers: Vec::new() };
    compare(&json!({"spec": spec}), live, &kind(), &CompareOptions::new(stance, OURS, &ignore))
}

fn drift_paths(comparison: &Comparison) -> Vec<String> {
    comparison.estimated_drift(Secrecy::Public).into_iter().map(|difference| difference.path).collect()
}

#[test]
fn an_undeclared_field_goes_if_it_is_left_over_or_a_persons_and_nobody_else_wants_it() {
    let extra = json!({"settings": {"debug": "1"}});
    for (managers, removed, needs_patch) in [
        (&[OURS][..], true, false),
        (&["kubectl"], true, true),
        (&[OURS, "kubectl"], true, true),
        (&["tuner"], false, false),
        (&[OURS, "tuner"], false, false),
        (&["kubectl", "adopted/kubectl-edit"], false, false),
        (&[], false, false),
    ] {
        let mut owners: Vec<_> = managers.iter().map(|manager| (*manager, extra.clone())).collect();
        owners.push((OURS, json!({"mode": "on"})));
        let comparison = compare_spec(
            &json!({"mode": "on"}),
            &live(json!({"mode": "on", "settings": extra["settings"]}), &owners),
            ObjectRelation::Owned,
            &[],
        );
        let expected_paths = if removed { vec![".spec.settings.debug"] } else { vec![] };
        assert_eq!(drift_paths(&comparison), expected_paths, "{managers:?}");
        assert_eq!(comparison.target["spec"].get("settings").is_none(), removed, "{managers:?}");
        assert_eq!(comparison.needs_patch, needs_patch, "{managers:?}");
    }
}

#[test]
fn adoption_drops_what_kubectl_apply_declared_but_never_replicas() {
    let earlier = json!({"replicas": 3, "probe": {"port": 1}, "mode": "on"});
    let spec = json!({"replicas": 3, "probe": {"port": 1, "path": "/"}, "mode": "on", "settings": {"a": "b"}});
    let object = live(spec, &[("kubectl", earlier), ("kubectl-edit", json!({"settings": {"a": "b"}}))]);
    let comparison = compare_spec(&json!({"mode": "on"}), &object, ObjectRelation::Adopting, &[]);
    assert_eq!(comparison.target["spec"], json!({"replicas": 3, "mode": "on", "settings": {"a": "b"}}));
}

#[test]
fn the_body_keeps_live_spellings_and_ignored_values_also_inside_an_atomic_list() {
    let declared =
        json!({"memory": "1024Mi", "replicas": 1, "steps": [{"compare_spec": "a", "image": "x:1"}], "mode": "on"});
    let spec = json!({"memory": "1Gi", "replicas": 7, "steps": [{"compare_spec": "b", "image": "x:9"}], "mode": "on"});
    let comparison =
        compare_spec(&declared, &live(spec, &[]), ObjectRelation::Owned, &[".spec.replicas", ".spec.steps[*].image"]);
    assert_eq!(drift_paths(&comparison), [".spec.steps[0].compare_spec"]);
    assert_eq!(
        comparison.apply_body["spec"],
        json!({"memory": "1Gi", "replicas": 7, "steps": [{"compare_spec": "a", "image": "x:9"}], "mode": "on"})
    );
}

#[test]
fn a_new_order_of_env_is_corrected_around_the_entries_of_others() {
    let list = |names: &str| names.chars().map(|name| json!({"name": name})).collect::<Value>();
    let object = live(json!({"env": list("CXA"), "pools": list("BA")}), &[("injector", json!({"env": list("X")}))]);
    let comparison =
        compare_spec(&json!({"env": list("ABC"), "pools": list("AB")}), &object, ObjectRelation::Unmanaged, &[]);
    assert_eq!(drift_paths(&comparison), [".spec.env[name=B]", ".spec.env"]);
    assert_eq!(comparison.target["spec"], json!({"env": list("AXBC"), "pools": list("BA")}));
}

#[test]
fn a_secret_comparison_shows_paths_and_never_values() {
    let comparison = compare_spec(
        &json!({"settings": {"token": "hunter2"}}),
        &live(json!({"settings": {"token": "swordfish"}}), &[]),
        ObjectRelation::Owned,
        &[],
    );
    let shown = serde_json::to_value(comparison.estimated_drift(Secrecy::Secret)).unwrap();
    assert_eq!(shown, json!([{"path": ".spec.settings.token", "desired": "(hidden)", "live": "(hidden)"}]));
}

#[test]
fn a_violation_is_named_by_its_path_without_its_value() {
    for (spec, violation) in [
        (json!({"pools": [{"name": "a", "size": "hunter2"}]}), Some(".spec.pools[0].size: expected an integer")),
        (json!({"replica": 1}), Some(".spec.replica: unknown field")),
        (json!({"memory": 1, "settings": {"any": "key"}}), None),
    ] {
        assert_eq!(first_violation(&json!({"spec": spec}), &kind()).as_deref(), violation);
    }
}

#[test]
fn a_change_to_any_declared_value_is_found_there_and_the_target_is_in_sync() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let mut word = || format!("w.{}", random.u32(..));
        let pool = word();
        let setting = word();
        let declared = json!({
            "mode": word(), "settings": {&setting: word()}, "probe": {"path": word()}, "steps": [{"compare_spec": word()}, {"compare_spec": word()}],
            "pools": [{"name": word(), "size": 1}, {"name": pool, "size": 2}],
        });
        let places = [
            ".spec.mode".to_owned(),
            format!(".spec.settings[{setting:?}]"),
            ".spec.probe.path".to_owned(),
            ".spec.steps[1].compare_spec".to_owned(),
            format!(".spec.pools[name={pool}].size"),
        ];
        let mut object = live(declared.clone(), &[(OURS, declared.clone())]);
        random.shuffle(object["spec"]["pools"].as_array_mut().unwrap());
        assert!(compare_spec(&declared, &object, ObjectRelation::Owned, &[]).is_clean());

        let place = &places[random.usize(..places.len())];
        *place.parse::<path::Path>().unwrap().find_mut(&mut object).unwrap() = json!("changed");
        let comparison = compare_spec(&declared, &object, ObjectRelation::Owned, &[]);
        assert_eq!(drift_paths(&comparison), [place.as_str()]);
        assert!(compare_spec(&declared, &comparison.target, ObjectRelation::Owned, &[]).is_clean());
    }
}
