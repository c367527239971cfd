//! Flux's Kustomizations and HelmReleases.

mod common;
mod expression;
mod helm_release;
mod kustomization;
mod source;
pub(super) mod tables;

pub use self::helm_release::release_name;
pub(super) use self::{common::Object, helm_release::helm_release, kustomization::kustomization, source::provided_by};
