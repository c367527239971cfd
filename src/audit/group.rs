//! Manifests that were deployed together.

use std::fmt;

use desiredconfig_core::{api::Spec, manifest::Document, plan::Desired};

#[derive(Clone)]
pub enum Origin {
    Release {
        namespace: String,
        name: String,
        revision: u64,
        /// What became of a later revision.
        remark: Option<String>,
    },
    /// What kubectl applied in one namespace, or with `""` outside any.
    Kubectl { namespace: String },
}

pub struct Group {
    pub origin: Origin,
    pub desired: Desired,
}

impl Group {
    pub(super) fn new(origin: Origin, documents: Vec<Document>) -> Self {
        let (Origin::Release { namespace, .. } | Origin::Kubectl { namespace }) = &origin;
        Self { desired: Desired::unbounded(&Spec::default(), namespace, documents), origin }
    }
}

impl Origin {
    /// `namespace/name`.
    pub fn release(&self) -> Option<String> {
        match self {
            Self::Release { namespace, name, .. } => Some(format!("{namespace}/{name}")),
            Self::Kubectl { .. } => None,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release { namespace, name, revision, remark } => {
                write!(f, "Helm release {namespace}/{name}, revision {revision}")?;
                remark.iter().try_for_each(|remark| write!(f, " ({remark})"))
            }
            Self::Kubectl { namespace } if namespace.is_empty() => write!(f, "Applied by kubectl outside namespaces"),
            Self::Kubectl { namespace } => write!(f, "Applied by kubectl in {namespace}"),
        }
    }
}
