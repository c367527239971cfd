//! A config's sources in; its manifests out.

mod content;
pub mod helm;
mod watched;

pub use content::{Content, marks, references};
pub use watched::Sources;
