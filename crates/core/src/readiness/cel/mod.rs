//! Evaluates CEL, with limits on the size of an expression and on the cost of evaluating it.
//!
//! Any tenant can write an expression, and the `cel` crate has no cost limit. So [`rewrite`] wraps each step of
//! the parsed expression in a call to [`meter`], which charges for the value that passes through it.

mod expression;
mod formula;
mod meter;
mod rewrite;
mod text;
mod value;
mod worker;

pub(super) use expression::{EvaluationError, Expression};
pub use formula::{Budget, Formula, Variable};
