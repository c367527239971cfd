//! The facts from outside an object that its verdict needs.

use jiff::Timestamp;

use super::pods::PodFacts;
use crate::model::ObjectKey;

/// Everything that a verdict may depend on, other than the object and the user's rule.
#[derive(Default)]
// RENAME: VerdictInputs
pub struct Context<'a> {
    /// The workload's pods, if they are known.
    pub pods: Option<&'a [PodFacts]>,
    /// The hash of the workload's current revision, as it appears in the labels of its pods.
    // RENAME: revision_hash
    pub revision: Option<&'a str>,
    /// Keeps the names, counts and reasons of pods out of the message. Old pods still prevent Ready.
    pub hide_pods: bool,
    /// Whether the kind's CRD has a printer column for a Ready condition.
    pub expects_ready_condition: bool,
    /// Whether the claim's StorageClass binds a volume only once a pod uses the claim.
    // RENAME: waits_for_first_consumer
    pub waits_for_consumer: bool,
    /// Keeps the StorageClass's binding mode out of the message. A claim that waits for a pod is still Ready.
    // RENAME: hide_storage_class
    pub hide_class: bool,
    /// Whether the manifest sets the number of replicas, and not an autoscaler or a person. If it does, surplus pods
    /// prevent Ready.
    pub declares_replicas: bool,
    /// A ConfigMap or Secret that the pods use, and when its data changed, if the workload was not restarted for that.
    // RENAME: change_without_restart
    // UNPACK: a struct with the fields `key` and `changed_at`
    pub unmet_change: Option<(&'a ObjectKey, Timestamp)>,
}
