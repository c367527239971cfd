//! The facts from outside an object that its verdict needs.

use jiff::Timestamp;

use super::pods::PodFacts;
use crate::model::ObjectKey;

/// What a verdict may depend on beside the object.
#[derive(Default)]
pub struct Context<'a> {
    /// The workload's pods, if known.
    pub pods: Option<&'a [PodFacts]>,
    /// The workload's current revision hash, as its pods' labels carry it.
    pub revision: Option<&'a str>,
    /// Old pods still veto Ready, but no name, count or cause from a pod is shown.
    pub hide_pods: bool,
    /// The kind's CRD has a printer column for a Ready condition.
    pub expects_ready_condition: bool,
    /// The claim's StorageClass binds only once a pod uses the claim.
    pub waits_for_consumer: bool,
    /// That still makes the claim Ready, but is not given as the reason.
    pub hide_class: bool,
    /// The manifest, and no autoscaler or person, sets the number of replicas. Surplus pods then hold Ready back.
    pub declares_replicas: bool,
    /// A ConfigMap or Secret that the pods use got other data at this time, and the workload was not rolled for that.
    pub unmet_change: Option<(&'a ObjectKey, Timestamp)>,
}
