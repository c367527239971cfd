//! Flux's Kustomizations and HelmReleases.

mod common;
mod expression;
mod helm_release;
mod kustomization;
mod lockdown;
mod source;
pub(super) mod tables;
mod values;

pub use self::helm_release::release_name;
pub(super) use self::{
    common::{Object, awaited_objects},
    helm_release::helm_release,
    kustomization::kustomization,
    lockdown::default_service_account,
    source::provided_by,
    values::refuse_target_paths_in,
};
