//! The declared `false`, `0`, `""` and `{}` that the API server stores.
//!
//! The server drops the zero of most fields of a built-in kind, so the lack of one is usually no drift. Some fields are
//! pointers in Go, since their absence means something else, and their zero is stored. OpenAPI does not tell the two
//! apart, and a dry run does. These lists, from the types in `k8s.io/api`, stand in for it where none is allowed.

use serde_json::Value;

use super::{
    path::{Path, Segment},
    values::ValueComparer,
};

const BOOLEAN_POINTERS: [&str; 24] = [
    "adminAccess",
    "allocateLoadBalancerNodePorts",
    "allowMultipleAllocations",
    "allowPrivilegeEscalation",
    "allowVolumeExpansion",
    "attachRequired",
    "automountServiceAccountToken",
    "enableServiceLinks",
    "hostProcess",
    "hostUsers",
    "immutable",
    "manualSelector",
    "optional",
    "podInfoOnMount",
    "privileged",
    "readOnlyRootFilesystem",
    "ready",
    "requiresRepublish",
    "runAsNonRoot",
    "serving",
    "setHostnameAsFQDN",
    "shareProcessNamespace",
    "storageCapacity",
    "suspend",
];

/// A pointer that may not be zero, such as `minDomains`, need not be here.
const NUMBER_POINTERS: [&str; 27] = [
    "activeDeadlineSeconds",
    "backoffLimit",
    "backoffLimitPerIndex",
    "borrowingLimitPercent",
    "completions",
    "defaultMode",
    "failedJobsHistoryLimit",
    "fsGroup",
    "lendablePercent",
    "maxFailedIndexes",
    "maxSurge",
    "maxUnavailable",
    "minAvailable",
    "minReplicas",
    "mode",
    "parallelism",
    "priority",
    "replicas",
    "revisionHistoryLimit",
    "runAsGroup",
    "runAsUser",
    "stabilizationWindowSeconds",
    "startingDeadlineSeconds",
    "successfulJobsHistoryLimit",
    "terminationGracePeriodSeconds",
    "tolerationSeconds",
    "ttlSecondsAfterFinished",
];

impl ValueComparer<'_> {
    /// Whether the server would store this declared value although it is a zero, or would store a zero inside it.
    pub fn is_stored_zero(self, path: &Path, desired: &Value) -> bool {
        if self.is_custom {
            // A custom resource is stored as it is sent, and a default of its schema never replaces a zero.
            return desired == false || desired == 0 || desired == "";
        }
        let mut names = path.0.iter().rev().filter_map(Segment::field_name);
        let name = names.next().unwrap_or_default();
        self.holds_pointer_zero(names.next().unwrap_or_default(), name, desired)
    }

    fn holds_pointer_zero(self, parent: &str, name: &str, value: &Value) -> bool {
        match value {
            Value::Bool(false) => {
                BOOLEAN_POINTERS.contains(&name)
                    || (parent == "csi" && name == "readOnly" && self.kind != "PersistentVolume")
            }
            // Unless a feature gate is on, the server drops this field whatever its value.
            Value::Number(_) if self.kind == "StatefulSet" && name == "maxUnavailable" => false,
            Value::Number(_) => value == 0 && NUMBER_POINTERS.contains(&name),
            // A claim with an empty class gets no default class.
            Value::String(text) => {
                text.is_empty() && name == "storageClassName" && parent == "spec" && self.kind != "PersistentVolume"
            }
            Value::Object(fields) => {
                // An empty selector matches everything, and a missing one nothing.
                let is_selector = matches!(name, "namespaceSelector" | "podSelector" | "labelSelector")
                    || (name == "selector" && self.kind == "PodDisruptionBudget");
                is_selector || fields.iter().any(|(child, value)| self.holds_pointer_zero(name, child, value))
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_zero_of_a_pointer_is_stored() {
        for (kind, path, desired, is_stored) in [
            ("Pod", ".spec.automountServiceAccountToken", json!(false), true),
            ("Pod", ".spec.hostNetwork", json!(false), false),
            ("Pod", ".spec.containers[0].securityContext", json!({"allowPrivilegeEscalation": false}), true),
            ("Pod", ".spec.containers[0].resources", json!({"limits": {}}), false),
            ("Pod", ".spec.volumes[name=a].csi.readOnly", json!(false), true),
            ("PersistentVolume", ".spec.csi.readOnly", json!(false), false),
            ("Pod", ".spec.tolerations[0].tolerationSeconds", json!(0), true),
            ("Service", ".spec.ports[0].targetPort", json!(0), false),
            ("PersistentVolumeClaim", ".spec.storageClassName", json!(""), true),
            ("PersistentVolume", ".spec.storageClassName", json!(""), false),
            ("PodDisruptionBudget", ".spec.selector", json!({}), true),
            ("Service", ".spec.selector", json!({}), false),
        ] {
            let comparer = ValueComparer { kind, is_custom: false };
            assert_eq!(comparer.is_stored_zero(&path.parse().unwrap(), &desired), is_stored, "{kind} {path}");
        }
        let custom = ValueComparer { kind: "Database", is_custom: true };
        assert!(custom.is_stored_zero(&".spec.anything".parse().unwrap(), &json!(0)));
    }
}
