//! Renders a chart so that it gives what `helm install` and `helm upgrade` would give. Begin with [`render_chart`].
//!
//! The real Helm runs the templates, and is told the release's number, the answers to its lookups and the results of its
//! [draws](crate::model::chart::Draw). A run can therefore be repeated exactly, and a password stays the same wherever the
//! templates use it, while all that they compute from it follows an edit as it does under Helm.

mod certificate;
mod crds;
mod earlier;
mod existing;
mod fields;
mod matching;
mod pins;
mod places;
mod ports;
mod recovery;
mod release;
mod runner;
mod secrecy;
mod settle;
mod takeover;
mod target_path;
#[cfg(test)]
mod tests;
mod text;
mod values;

pub use crds::{ChartCrds, drop_repeated_crds};
pub use earlier::{Assumptions, Earlier};
pub use ports::{Chart, ChartPorts, HelmRelease, TemplateOutput};
pub use release::{ChartOutcome, RenderedChart, render_chart};
pub use runner::{MAX_ANSWER_BYTES, is_same_but_for_own};
pub use secrecy::masked_run;
pub use target_path::TargetPath;
pub use values::{ChartValues, Values, merge_values};
