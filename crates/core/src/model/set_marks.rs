//! What a set with stages tells one of its configs. It is in annotations, so it is written together with the spec that it is
//! about, and holds on any replica and after any restart.

/// What a config puts off because the rollout has not reached all the configs that it could trade objects with. Each level
/// includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SetHold {
    #[default]
    Nothing,
    /// It leaves an object to the config of its set that has it, and reports no conflict.
    Takeovers,
    /// It deletes no dropped object outside its target namespace.
    OutsideDeletes,
    /// It deletes no dropped object.
    Deletes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SetMarks {
    /// Identifies the manifest that the config was last given.
    pub content: String,
    pub hold: SetHold,
}

impl SetHold {
    /// A value that this release does not know holds everything.
    pub fn parse(annotation: Option<&str>) -> Self {
        let levels = [Self::Nothing, Self::Takeovers, Self::OutsideDeletes];
        levels.into_iter().find(|level| level.annotation() == annotation).unwrap_or(Self::Deletes)
    }

    pub fn annotation(self) -> Option<&'static str> {
        match self {
            Self::Nothing => None,
            Self::Takeovers => Some("takeovers"),
            Self::OutsideDeletes => Some("outside-deletes"),
            Self::Deletes => Some("deletes"),
        }
    }
}
