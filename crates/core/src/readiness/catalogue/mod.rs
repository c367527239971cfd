//! Rules for the custom resources that the general reading would get wrong. The rules are the files in `projects/`.
//!
//! The build script lists the files with their API groups. A file is parsed only when an object of one of its groups
//! first needs a verdict, and a rule is compiled only when an object of its kind does.

mod lookup;
mod project;
#[cfg(test)]
mod tests;

pub(super) use lookup::verdict;
