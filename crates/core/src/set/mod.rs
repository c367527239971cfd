//! What a DesiredConfigSet decides: which configs there are, and which of them may have the newest content yet.
//!
//! A set is no second engine. The loader [`expand`]s it into the manifests of its configs, and the pass treats those like
//! any other objects. With stages, the loader also [pins](pins) each remote source in them, and the pass enforces a mix of
//! newer and earlier manifests, which [`stages`] moves on. Meanwhile `holds` keeps configs from deleting what is on its way to another.

mod expand;
pub mod generators;
mod holds;
pub mod manifest;
pub mod members;
pub mod pins;
mod remotes;
pub mod stages;
mod template;
#[cfg(test)]
mod tests;

pub use expand::{Generated, expand};
pub use remotes::{Find, Found, Purpose, RemoteQuery, Resolved};
