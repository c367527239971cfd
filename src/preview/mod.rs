//! What the operator would do with some input: its own [pass](desiredconfig_core::pass), through ports that make a dry
//! run in place of each write and keep nothing.

mod assumed;
mod check;
mod checkout;
mod connections;
mod focus;
mod identity;
mod input;
mod latent;
mod manifests;
mod observe;
mod other_cluster;
mod plain;
mod ports;
mod result;
mod run;
mod session;
mod sets;

pub use check::{check, preview_tree};
pub use checkout::{Branches, Checkout, StandIn};
pub use input::Input;
pub use observe::observe;
pub use other_cluster::Chosen;
pub use result::{Latent, LatentChange, ManifestText, Preview, PreviewedObject};
pub use run::preview;
pub use session::Session;
pub use sets::preview_with_set_configs;
