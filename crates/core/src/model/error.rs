//! Why something could not be done.

use std::time::Duration;

/// An error that can be shown to a user. The message gives the cause, then any advice, and quotes no secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub severity: Severity,
    pub message: String,
}

/// What it takes for an error to go away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The object changed during the request, and must be read again.
    Stale,
    /// A retry may succeed.
    Transient,
    /// A person has to act.
    Stalling(Stall),
}

/// The reasons of the Stalled condition. Their names are public: alerts and scripts match them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    ClusterChanged,
    Conflict,
    DependencyCycle,
    Empty,
    Forbidden,
    GeneratedValue,
    Immutable,
    InvalidKubeconfig,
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

impl Stall {
    /// Returns the condition's reason.
    pub fn reason(self) -> String {
        format!("{self:?}")
    }
}

impl From<Stall> for Severity {
    fn from(stall: Stall) -> Self {
        Self::Stalling(stall)
    }
}

impl Severity {
    pub fn is_stalling(self) -> bool {
        matches!(self, Self::Stalling(_))
    }

    /// Returns the longest delay between retries. An invalid manifest is mostly fixed by an edit, which is noticed at
    /// once.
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

    /// Puts what the error is about before its message.
    pub fn context(self, subject: impl std::fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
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

    /// Returns whether the server rejected the manifest's content, so that neither more rights nor a retry would help.
    pub fn blames_the_manifest(&self) -> bool {
        self.is(Stall::InvalidManifest) || self.is(Stall::Immutable)
    }
}

/// Why a snapshot could not be read or stored. No message quotes a manifest.
#[derive(Clone, Debug)]
pub enum SnapshotError {
    /// The server has said that it is deleted, or it has been altered or can't be decoded.
    Lost(String),
    /// Storing it would take the last of a ResourceQuota.
    NoRoom(String),
    /// The request failed, which says nothing of the snapshot.
    Request(Error),
}

impl From<SnapshotError> for Error {
    fn from(error: SnapshotError) -> Self {
        match error {
            SnapshotError::Lost(message) => Self::new(Stall::InvalidSource, message),
            SnapshotError::NoRoom(message) => Self::new(Stall::Forbidden, message),
            SnapshotError::Request(error) => error,
        }
    }
}

/// The server's rejection of a write or a dry run.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub error: Error,
    /// The fields that validation objected to, without their indexes, such as `spec.ports.name`.
    pub fields: Vec<String>,
    pub blame: Blame,
}

/// What a refusal is about. A preview is sent by another user and writes nothing, so only some of its refusals would
/// also happen to the operator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    /// The object itself is at fault, or nothing more is known.
    Object,
    /// The user who sent the request lacks a right.
    Sender,
    MissingNamespace,
    /// Something else that the object refers to does not exist.
    MissingReference,
    /// Another Service holds an address or a node port that it asks for.
    Taken,
    /// The server could not fit a field into the schema of some version of the kind.
    Schema,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, fields: Vec::new(), blame: Blame::Object }
    }
}
