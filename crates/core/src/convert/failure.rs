//! Why an object cannot be converted. No message quotes a value, which may have come from a Secret.

use super::name::ObjectName;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct Failure {
    /// The path of the field, such as `spec.source.plugin`.
    pub field: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Refused(String),
    /// The caller may find the source, and try again.
    #[error("{0} was not found")]
    MissingSource(ObjectName),
}

impl Failure {
    pub fn new(field: impl Into<String>, why: impl Into<String>) -> Self {
        Self { field: field.into(), cause: Cause::Refused(why.into()) }
    }

    pub(super) fn secret(field: impl Into<String>) -> Self {
        Self::new(
            field,
            "it is made from a secret input, which a config's spec would show; give that value in the open, or pass it \
             through a HelmRelease's values or a Kustomization's postBuild",
        )
    }

    /// Says that the field is one of this other object.
    pub(super) fn of_source(self, source: &ObjectName) -> Self {
        Self { field: format!("{source}: {}", self.field), ..self }
    }
}
