//! What a kind's CRD says that a finished status would hold.

/// What is known of the status of a kind. The default is that nothing is.
#[derive(Debug, Default, PartialEq)]
pub struct ExpectedStatus {
    /// Whether a printer column shows the Ready condition, so that an object without one is not ready yet.
    pub prints_ready_condition: bool,
    /// The other verdicts that printer columns show.
    pub(super) printed: Vec<PrintedVerdict>,
    pub(super) schema: StatusSchema,
}

#[derive(Debug, PartialEq)]
pub(super) enum PrintedVerdict {
    /// A condition of this type, such as `Available`.
    Condition(String),
    /// The field at this JSON pointer, such as `/status/phase`.
    Field(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum StatusSchema {
    /// The status may hold anything, or the CRD may not be read.
    #[default]
    Unknown,
    /// No field of the status could give a verdict.
    WithoutVerdict,
    WithVerdict {
        has_ready_replicas: bool,
    },
}
