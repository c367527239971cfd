//! `audit`, `helmRelease` and `takeOver`, on what the real Helm 3, Helm 4 and kubectl deployed.

mod applied;
pub mod helm;
mod moving;
mod releases;
mod reports;
mod source;
