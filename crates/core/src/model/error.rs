//! Why something could not be done.

use std::time::Duration;

/// Its message is fit to show: it gives the cause, then any advice, and quotes no secret.
#[derive(Clone, Debug)]
pub struct Error {
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The object changed under the request. Read it again.
    Stale,
    /// It may well pass by itself.
    Transient,
    /// It needs a person.
    Stalling(Stall),
}

/// The reasons of the Stalled condition. Their names are public: alerts and scripts match them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    Conflict,
    DependencyCycle,
    Empty,
    Forbidden,
    Immutable,
    InvalidManifest,
    InvalidSource,
    InvalidSpec,
    NotFound,
    ObjectFailed,
    ProgressDeadlineExceeded,
    ReadOnly,
    RolledBack,
    TooLarge,
    UnknownKind,
}

impl From<Stall> for Severity {
    fn from(stall: Stall) -> Self {
        Self::Stalling(stall)
    }
}

impl Severity {
    /// Between retries. An invalid manifest is mostly mended by an edit, which is noticed at once.
    pub fn longest_delay(self) -> Duration {
        Duration::from_secs(if self == Stall::InvalidManifest.into() { 300 } else { 60 })
    }
}

impl Error {
    pub fn new(severity: impl Into<Severity>, message: impl Into<String>) -> Self {
        Self { severity: severity.into(), message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Stall::InvalidManifest, message)
    }

    pub fn stall(&self) -> Option<Stall> {
        match self.severity {
            Severity::Stalling(stall) => Some(stall),
            Severity::Stale | Severity::Transient => None,
        }
    }

    pub fn is(&self, stall: Stall) -> bool {
        self.stall() == Some(stall)
    }

    /// The server has judged the content, as opposed to the sender or the moment.
    pub fn blames_the_manifest(&self) -> bool {
        self.is(Stall::InvalidManifest) || self.is(Stall::Immutable)
    }
}

/// The server's no to a write or a dry run.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub error: Error,
    /// The fields that validation objected to, without their indexes, such as `spec.ports.name`.
    pub fields: Vec<String>,
    pub blame: Blame,
}

/// What a refusal is about. A preview is sent by someone else and makes no write, so only some hold for the operator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    Object,
    /// Whoever sent it lacks a right.
    Sender,
    MissingNamespace,
    /// Something else that the object refers to does not exist.
    MissingReference,
    /// Another Service holds an address or a node port that it asks for.
    Taken,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, fields: Vec::new(), blame: Blame::Object }
    }
}
