//! Manifests that were deployed together.

use std::fmt;

use desiredconfig_core::{api::Spec, manifest::Document, plan::Desired};

/// Where a group of manifests was found.
#[derive(Clone)]
pub enum GroupOrigin {
    Release {
        namespace: String,
        name: String,
        /// The revision that is deployed.
        revision: u64,
        /// What became of a later revision, such as "revision 3 is failed".
        later_revision: Option<String>,
    },
    /// What kubectl applied in one namespace. An empty namespace stands for the cluster-scoped objects.
    Kubectl { namespace: String },
}

/// The manifests of one Helm release, or all that kubectl applied in one namespace.
pub struct ManifestGroup {
    pub origin: GroupOrigin,
    pub desired: Desired,
}

impl ManifestGroup {
    pub(super) fn new(origin: GroupOrigin, documents: Vec<Document>) -> Self {
        let (GroupOrigin::Release { namespace, .. } | GroupOrigin::Kubectl { namespace }) = &origin;
        Self { desired: Desired::unbounded(&Spec::of_plain_manifests(), namespace, documents), origin }
    }
}

impl GroupOrigin {
    /// Returns the release as `namespace/name`, or `None` for what kubectl applied.
    pub fn release(&self) -> Option<String> {
        match self {
            Self::Release { namespace, name, .. } => Some(format!("{namespace}/{name}")),
            Self::Kubectl { .. } => None,
        }
    }
}

impl fmt::Display for GroupOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release { namespace, name, revision, later_revision } => {
                write!(f, "Helm release {namespace}/{name}, revision {revision}")?;
                match later_revision {
                    Some(later_revision) => write!(f, " ({later_revision})"),
                    None => Ok(()),
                }
            }
            Self::Kubectl { namespace } if namespace.is_empty() => write!(f, "Applied by kubectl outside namespaces"),
            Self::Kubectl { namespace } => write!(f, "Applied by kubectl in {namespace}"),
        }
    }
}
