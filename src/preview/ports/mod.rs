//! The preview's side of the [ports](desiredconfig_core::pass::ports): direct reads, dry runs in place of writes, and
//! nothing that is kept or waited for.

mod cluster;
mod content;
mod generators;
mod other_configs;
mod own_config;
mod shared;

pub use content::{load_as_operator, load_newest, load_readable};
pub use own_config::has_same_data;
pub use shared::{Given, GivenConfig, Loading, NoWatch, PreviewPorts};
