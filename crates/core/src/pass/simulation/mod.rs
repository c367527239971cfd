//! The operator's own passes, against a small model of the API server, of Git and of the rest of the operator.
//!
//! A *run* is one of the [`scenarios`] with one seed. While its [`users`] edit configs and push commits, the passes go on
//! one request at a time in a random order, under the [`faults`] that the seed has chosen. The [`checks`] say what must
//! hold all the same.
//!
//! To add a feature, give [`wish::Wish`] a field for it, implement what it needs in [`ports`], and add a scenario.

mod checks;
mod faults;
mod operator;
mod ports;
mod replicas;
mod run;
mod scenarios;
mod seeds;
mod server;
mod tally;
mod users;
mod wish;
mod world;
