//! Rules for the custom resources that the general reading would misjudge. They are the files in `projects/`.
//!
//! The build script lists the files with their API groups. A file is parsed when an object of one of its groups is
//! first judged, and a rule is compiled when an object of its kind is.

mod lookup;
mod project;
#[cfg(test)]
mod tests;

pub(super) use lookup::judge;
