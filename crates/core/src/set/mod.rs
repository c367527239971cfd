//! What a DesiredConfigSet decides: which configs there are, and which of them may have the newest content yet.
//!
//! A set is no second engine. The loader [`expand`]s it into the manifests of its configs, and the pass treats those like
//! any other objects. With stages, the loader also [pins](pins) each remote source in them, and the pass enforces a mix of
//! newer and earlier manifests, which [`stages`] moves on.

mod expand;
pub mod generators;
pub mod manifest;
pub mod pins;
mod remotes;
pub mod stages;
mod template;
#[cfg(test)]
mod tests;

pub use expand::{Generated, expand};
pub use remotes::{Find, Found, Purpose, RemoteQuery, Resolved};
