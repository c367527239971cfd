//! From text to manifests: parse, flatten, identify, pack and unpack. No I/O.

mod document;
pub mod flatten;
pub mod generated;
pub mod hook;
pub mod pack;
pub mod prepare;
pub mod read;
pub mod sources;
pub mod yaml;

pub use document::{Compact, Document};
