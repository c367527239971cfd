//! An object is identified by its group, kind, namespace and name. Its API version is no part of that.

use std::{fmt, sync::Arc};

use crate::api::{Entry, Target, names};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKind {
    pub group: Arc<str>,
    pub kind: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub of: GroupKind,
    /// This is empty for an object that is not namespaced.
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

/// Returns the group and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The groups under `k8s.io` that Kubernetes itself serves. Others, such as `snapshot.storage`, are served by CRDs.
const BUILT_IN_K8S_IO_GROUPS: &str = "admissionregistration apiextensions apiregistration authentication authorization certificates \
                      coordination discovery events flowcontrol.apiserver internal.apiserver metrics networking node \
                      rbac.authorization resource scheduling storage storagemigration";

/// Whether Kubernetes itself serves this API group. A CRD's group must have a dot.
pub fn is_built_in_group(group: &str) -> bool {
    !group.contains('.')
        || group.strip_suffix(".k8s.io").is_some_and(|name| BUILT_IN_K8S_IO_GROUPS.split(' ').any(|one| one == name))
}

/// Whether the text is one part of a name. It does not check the length.
pub fn is_dns_label(text: &str) -> bool {
    !text.is_empty()
        && text.trim_matches('-') == text
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// Whether the text is a valid name for an object of most kinds.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

impl GroupKind {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self { group: split_api_version(api_version).0.into(), kind: kind.into() }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        &*self.group == group && &*self.kind == kind
    }

    pub fn is_built_in(&self) -> bool {
        is_built_in_group(&self.group)
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_config(&self) -> bool {
        self.is(names::GROUP, names::KIND)
    }

    pub fn runs_to_completion(&self) -> bool {
        self.is("batch", "Job") || self.is("", "Pod")
    }

    pub fn is_rbac(&self) -> bool {
        &*self.group == "rbac.authorization.k8s.io"
    }

    /// Returns whether deleting an object of this kind loses data that no manifest brings back.
    pub fn is_protected(&self) -> bool {
        self.is_crd() || ["Namespace", "PersistentVolume", "PersistentVolumeClaim"].iter().any(|kind| self.is("", kind))
    }
}

impl ObjectKey {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { of: GroupKind::new(api_version, kind), namespace: namespace.into(), name: name.into() }
    }

    pub fn of_entry(entry: &Entry) -> Self {
        Self::new(&entry.api_version, &entry.kind, &entry.namespace, &entry.name)
    }

    /// Returns whether the inventory entry is about this object.
    pub fn is_of(&self, entry: &Entry) -> bool {
        *self.name == entry.name
            && *self.namespace == entry.namespace
            && self.of.is(split_api_version(&entry.api_version).0, &entry.kind)
    }

    /// Returns whether the target of an `ignore` or `readiness` rule selects this object.
    pub fn matches(&self, target: &Target) -> bool {
        [
            (&target.group, &self.of.group),
            (&target.kind, &self.of.kind),
            (&target.namespace, &self.namespace),
            (&target.name, &self.name),
        ]
        .iter()
        .all(|(wanted, actual)| wanted.as_deref().is_none_or(|wanted| wanted == &***actual))
    }
}

/// Names an object for a message, such as `Deployment web/app` or `Namespace web`.
pub fn describe(kind: &str, namespace: &str, name: &str) -> String {
    format!("{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(&self.of.kind, &self.namespace, &self.name))
    }
}
