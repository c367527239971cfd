use serde_json::json;

use super::*;
use crate::{
    api::{Mode, Origin, PruneOverride, Role},
    plan::fixtures::{config, desired, manifest, owned, owner, record, spec},
};

#[test]
fn an_object_is_the_same_in_any_version_and_without_a_namespace_that_its_kind_lacks() {
    let widget = |version: &str, name: &str| json!({"apiVersion": format!("x.io/{version}"), "kind": "W", "metadata": {"name": name}});
    let stored =
        |name: &str| Entry { api_version: "x.io/v1".into(), kind: "W".into(), name: name.into(), ..Entry::default() };
    let (desired, previous) =
        (desired(json!({"resources": [widget("v2", "moved")]})), [stored("moved"), stored("dropped")]);
    // While the kind is not served, the inventory says what scope it has.
    for is_namespaced in [Some(false), None] {
        let ResolvedObjects { listed, dropped, .. } = resolve_objects(&desired, &previous, |_| is_namespaced);
        assert_eq!((listed[0].previous, &*listed[0].key.namespace), (Some(&previous[0]), ""));
        assert_eq!(dropped, [&previous[1]]);
    }
}

#[test]
fn an_invalid_manifest_does_not_undo_an_earlier_keep() {
    let previous = [Record { prune: Some(PruneOverride::Keep), ..owned("a", Origin::Created) }.to_entry()];
    for (resources, kept) in
        [(json!([manifest("a", "1")]), false), (json!([manifest("a", "1"), manifest("a", "2")]), true)]
    {
        let desired = desired(json!({"resources": resources}));
        let listed = resolve_objects(&desired, &previous, |_| Some(true)).listed;
        assert_eq!(
            (listed.len(), listed[0].validation_error().is_some(), listed[0].record().prune.is_some()),
            (1, kept, kept)
        );
    }
}

#[test]
fn an_object_is_in_the_stored_inventory_before_it_is_written() {
    let (us, spec, desired) = (owner("us"), spec(json!({})), desired(json!({"resources": [manifest("a", "1")]})));
    let (new, added) = (Config::new(owner("us"), Arc::default()), || vec![record("a").to_entry()]);
    let (with, without) = (config("us", &[record("a")]), config("us", &[]));
    let was_absent = config("us", &[Record { role: Some(Role::Absent), ..record("a") }]);
    for (about, mode, config, remembered, expected) in [
        ("a new config", Mode::Enforce, &new, &new, Preparation::Finalizer(added())),
        ("observing", Mode::Observe, &new, &new, Preparation::Nothing),
        ("a new object", Mode::Enforce, &without, &without, Preparation::FinalizerAndStatus(added())),
        ("a new role", Mode::Enforce, &was_absent, &was_absent, Preparation::FinalizerAndStatus(added())),
        ("the last write failed", Mode::Enforce, &without, &with, Preparation::FinalizerAndStatus(Vec::new())),
        ("nothing new", Mode::Enforce, &with, &with, Preparation::Finalizer(Vec::new())),
    ] {
        let previous = remembered.status.as_ref().unwrap();
        let listed = resolve_objects(&desired, &previous.resources, |_| Some(true)).listed;
        assert_eq!(
            prepare(&ReconcileOptions::new(&us, &spec, mode), &desired, config, previous, &listed, None),
            expected,
            "{about}"
        );
    }
}

#[test]
fn no_entry_is_lost_with_either_the_stored_or_the_remembered_status() {
    let status =
        |names: &[&str]| config("us", &names.iter().map(|name| record(name)).collect::<Vec<_>>()).status.unwrap();
    assert_eq!(latest(&status(&["a", "c"]), Some(&status(&["a", "b"]))), status(&["a", "b", "c"]));
    assert_eq!(latest(&Arc::default(), Some(&status(&["a"]))), status(&["a"]));
    assert_eq!(latest(&status(&["a"]), None), status(&["a"]));
}

#[test]
fn an_object_that_is_listed_twice_is_one_if_both_want_the_same() {
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a"});
    let (plain, mut exported) = (manifest("a", "1"), manifest("a", "1"));
    exported["metadata"] = json!({"namespace": "n", "name": "a", "creationTimestamp": null});
    for (fields, places) in [
        (json!({"resources": [plain, exported]}), None),
        (json!({"absent": [target, target]}), None),
        (json!({"resources": [plain, manifest("a", "2"), plain]}), Some("at resources[0] and at resources[1]")),
        (json!({"resources": [plain], "absent": [target]}), Some("at resources[0] and at absent[0]")),
    ] {
        let desired = desired(fields);
        let listed = resolve_objects(&desired, &[], |_| Some(true)).listed;
        let expected =
            places.map(|at| format!("it is listed twice with different content, {at}, so neither is applied"));
        assert_eq!((listed.len(), listed[0].validation_error().map(|error| error.message)), (1, expected));
    }
}

#[test]
fn a_config_may_list_any_config_but_itself() {
    for (namespace, name, is_itself) in [("n", "us", true), ("other", "us", false), ("n", "other", false)] {
        let target =
            json!({"apiVersion": names::API_VERSION, "kind": names::KIND, "namespace": namespace, "name": name});
        let manifest = json!({"apiVersion": names::API_VERSION, "kind": names::KIND, "metadata": {"namespace": namespace, "name": name}});
        for fields in
            [json!({"resources": [manifest]}), json!({"patches": [{"target": target}]}), json!({"absent": [target]})]
        {
            let desired = desired(fields);
            assert_eq!(
                resolve_objects(&desired, &[], |_| Some(true)).lists_itself(&owner("us").id).is_some(),
                is_itself
            );
        }
    }
}
