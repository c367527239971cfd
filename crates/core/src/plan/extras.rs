//! The *extras* of a revision: what it has besides its manifests.

use serde::{Deserialize, Serialize};

use crate::api::{Absent, Patch, Spec, StaticPod};

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Extras {
    /// The namespace of the targets that name none.
    pub namespace: String,
    pub patches: Vec<Patch>,
    pub absent: Vec<Absent>,
    pub static_pods: Vec<StaticPod>,
}

impl Extras {
    pub fn of(spec: &Spec, namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            patches: spec.patches.clone(),
            absent: spec.absent.clone(),
            static_pods: spec.static_pods.clone(),
        }
    }

    /// Returns the spec with these in place of its own.
    pub fn over(&self, spec: Spec) -> Spec {
        let Self { namespace, patches, absent, static_pods } = self.clone();
        Spec { target_namespace: Some(namespace), patches, absent, static_pods, ..spec }
    }

    pub fn is_empty(&self) -> bool {
        self.patches.is_empty() && self.absent.is_empty() && self.static_pods.is_empty()
    }

    pub fn static_pods_text(&self) -> String {
        // An entry has only maps with string keys, so it always serializes.
        serde_json::to_string(&self.static_pods).unwrap_or_default()
    }
}
