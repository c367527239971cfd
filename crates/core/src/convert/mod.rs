//! Turns Flux's and Argo CD's objects into configs. The loader, `import` and `diff` all use this one converter.

mod application;
mod application_set;
mod context;
mod docs;
mod documents;
mod failure;
mod field;
mod fields;
mod flux;
mod itself;
pub mod marks;
mod name;
mod need;
mod object;
mod secret_values;
mod stored_source;
#[cfg(test)]
mod tests;

pub use context::{Context, roots};
pub use docs::field_tables;
pub use documents::{Conversion, convert_documents};
pub use failure::{Cause, Failure};
pub use flux::release_name;
pub use name::{Class, ObjectName, classify, source_api_versions};
pub use need::{Answer, Answers, Need};
pub use object::{Converted, convert};
pub use stored_source::SOURCE_KEY;
