//! What a chart's templates ask for beyond their values, and what is stored of the answers.

mod draw;
mod lookup;
mod run;
mod state;

pub use draw::{DRAW_FUNCTIONS, Draw, DrawFunction, DrawKind};
pub use lookup::{Answer, Lookup, MAX_LOOKUPS};
pub use run::TemplateRun;
pub use state::{
    ChartOrigin, ChartState, FieldPath, FieldStep, KeptDraw, ObjectName, Override, OwnLookup, Pin, Place,
    ReleaseVersion,
};
