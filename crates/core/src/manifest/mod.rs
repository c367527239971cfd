//! Turns text into manifests: it parses, flattens, identifies, packs and unpacks them. This module does no I/O.

mod document;
pub mod flatten;
pub mod hook;
pub mod pack;
pub mod prepare;
pub mod read;
pub mod secret_fields;
pub mod sources;
pub mod yaml;

pub use document::{CompactDocument, Document, KnownTexts};
