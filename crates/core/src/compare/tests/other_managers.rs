//! How the comparison treats consoles, scripts, and controllers that write an object back.

use crate::compare::Secrecy;
use serde_json::{Value, json};

use super::{OURS, drift_paths, kind, live};
use crate::compare::{CompareOptions, Comparison, IgnoreRules, ObjectRelation, compare, exempt_fields, openapi};

static IGNORE_NOTHING: IgnoreRules = IgnoreRules { paths: Vec::new(), managers: Vec::new() };

fn options() -> CompareOptions<'static> {
    CompareOptions::new(ObjectRelation::Owned, OURS, &IGNORE_NOTHING)
}

/// Compares the declared spec with an object whose whole spec `manager` has written by an update.
fn compare_after_update(declared: &Value, manager: &str, spec: &Value, options: CompareOptions) -> Comparison {
    let mut live = live(spec.clone(), &[(manager, spec.clone())]);
    live["metadata"]["managedFields"][0]["operation"] = "Update".into();
    compare(&json!({"spec": declared}), &live, &kind(), &options)
}

#[test]
fn only_a_controller_may_respell_and_only_to_the_same_value() {
    let spec = |time: &str| json!({"mode": time, "env": [{"name": "a", "value": time}], "steps": [{"run": time}], "free": [time]});
    for (manager, time, differences) in
        [("manager", "12h0m0s", 0), ("manager", "6h0m0s", 4), ("k9s", "12h0m0s", 4), (OURS, "720m", 4)]
    {
        assert_eq!(
            drift_paths(&compare_after_update(&spec("12h"), manager, &spec(time), options())).len(),
            differences,
            "{manager} {time}"
        );
    }
}

#[test]
fn a_respelled_field_still_goes_when_the_manifest_drops_it() {
    let spec = json!({"mode": "12h0m0s", "own": 1});
    let respelled =
        &compare_after_update(&json!({"mode": "12h"}), "manager", &spec, options()).write_back.respelled_fields("");
    assert!(
        compare_after_update(
            &json!({"mode": "12h"}),
            "manager",
            &spec,
            CompareOptions { respelled_fields: respelled, ..options() }
        )
        .is_clean()
    );
    let dropped =
        compare_after_update(&json!({}), "manager", &spec, CompareOptions { respelled_fields: respelled, ..options() });
    assert_eq!(dropped.target["spec"], json!({"own": 1}));
    assert!(dropped.needs_patch);
}

#[test]
fn a_controller_may_add_only_empty_fields_to_an_atomic_value() {
    for (manager, added, edited, is_clean) in [
        ("manager", json!({}), false, true),
        ("manager", json!({"cpu": 1}), false, false),
        ("kubectl-edit", json!({}), false, false),
        ("manager", json!(false), true, false),
    ] {
        let declared = json!({"steps": [{"run": "a"}]});
        let spec = json!({"steps": [{"run": "a", "limits": added}]});
        assert_eq!(
            compare_after_update(&declared, manager, &spec, CompareOptions { manifest_changed: edited, ..options() })
                .is_clean(),
            is_clean,
            "{spec}"
        );
    }
}

#[test]
fn an_empty_value_may_be_left_out_after_two_corrections_but_another_value_is_drift() {
    for (declared, left_out, other) in [
        (json!({"tls": false}), json!({}), json!({"tls": true})),
        (json!({"env": []}), json!({"env": null}), json!({"env": [{"name": "a"}]})),
        (json!({"probe": {"port": 0}}), json!({}), json!({"probe": {"port": 1}})),
        (json!({"steps": [{"run": ""}]}), json!({"steps": [{}]}), json!({"steps": [{"run": "a"}]})),
        (json!({"pools": [{"name": "a", "size": 0}]}), json!({"pools": [{"name": "a"}]}), json!({"pools": []})),
    ] {
        let compare_with = |spec, restored: &str| {
            compare_after_update(
                &declared,
                "manager",
                spec,
                CompareOptions { restored_empty_fields: restored, ..options() },
            )
        };
        let mut restored = String::new();
        for _ in 0..2 {
            assert!(!compare_with(&left_out, &restored).is_clean(), "{declared}");
            restored = compare_with(&left_out, &restored).write_back.restored_empty_fields(&restored, true);
        }
        assert!(compare_with(&left_out, &restored).is_clean(), "{declared}");
        assert!(!compare_with(&other, &restored).is_clean(), "{declared}");
        assert_eq!(
            compare_with(&left_out, &restored).write_back.restored_empty_fields(&restored, false),
            restored,
            "an edit of another field keeps the count"
        );
        assert_eq!(
            compare_after_update(&other, "manager", &left_out, options())
                .write_back
                .restored_empty_fields(&restored, false),
            "",
            "an edit of this field resets the count"
        );
    }
}

#[test]
fn what_a_console_had_added_stays_and_its_next_edit_is_drift() {
    let by_console = |settings: Value| live(json!({"settings": settings}), &[("oc", json!({"settings": settings}))]);
    for (secrecy, now, expected) in [
        (Secrecy::Public, json!({"a": "1"}), &[][..]),
        (Secrecy::Public, json!({"a": "1", "b": "1"}), &[".spec.settings.b"]),
        (Secrecy::Public, json!({"a": "2"}), &[".spec.settings.a"]),
        (Secrecy::Secret, json!({"a": "2", "b": "1"}), &[".spec.settings.b"]),
    ] {
        let at_upgrade = exempt_fields(&by_console(json!({"a": "1"})), &kind(), &[], secrecy, None);
        let object = by_console(now);
        let exempt = exempt_fields(&object, &kind(), &[], secrecy, Some(&at_upgrade));
        let comparison =
            compare(&json!({"spec": {}}), &object, &kind(), &CompareOptions { exempt_fields: &exempt, ..options() });
        assert_eq!(drift_paths(&comparison), expected);
    }
}

#[test]
fn an_operational_field_is_drift_only_if_it_is_declared() {
    for (name, spec, is_clean) in [
        ("Deployment", json!({"paused": true}), true),
        ("Node", json!({"unschedulable": true, "taints": [{"key": "a"}]}), true),
        ("APIService", json!({"caBundle": "YQ=="}), true),
        ("Widget", json!({"conversion": {"webhook": {"caBundle": "YQ=="}}}), true),
        ("Widget", json!({"paused": true}), false),
        ("Widget", json!({"taints": [{"key": "a"}]}), false),
    ] {
        let mut object = live(spec.clone(), &[("kubectl-patch", spec.clone())]);
        object["apiVersion"] = "v1".into();
        object["kind"] = name.into();
        let is_in_sync =
            |spec: Value| compare(&json!({"spec": spec}), &object, &openapi::unknown(), &options()).is_clean();
        assert_eq!(is_in_sync(json!({})), is_clean, "{name} {spec}");
        assert!(
            !is_in_sync(spec.as_object().unwrap().keys().map(|field| (field, "declared")).collect()),
            "{name} {spec}"
        );
    }
}

#[test]
fn a_claim_keeps_a_larger_size_unless_it_is_the_configs_own_unmet_request() {
    let spec = |size: &str| json!({"resources": {"requests": {"storage": size}}});
    for (manager, size, capacity, applied) in [
        ("resizer", "3Gi", "1Gi", "3Gi"),
        (OURS, "3Gi", "3Gi", "3Gi"),
        (OURS, "3Gi", "1Gi", "2Gi"),
        ("resizer", "1Gi", "1Gi", "2Gi"),
    ] {
        let mut claim = live(spec(size), &[(manager, spec(size))]);
        claim["apiVersion"] = "v1".into();
        claim["kind"] = "PersistentVolumeClaim".into();
        claim["status"] = json!({"capacity": {"storage": capacity}});
        let comparison = compare(&json!({"spec": spec("2Gi")}), &claim, &openapi::unknown(), &options());
        assert_eq!(comparison.apply_body["spec"], spec(applied));
        assert_eq!(comparison.is_clean(), applied == size);
    }
}
