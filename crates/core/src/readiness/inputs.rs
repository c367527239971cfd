//! The facts from outside an object that its verdict needs.

use jiff::Timestamp;

use super::{expected_status::ExpectedStatus, pods::PodFacts, timing::Timing};
use crate::model::ObjectKey;

/// Everything that a verdict may depend on, other than the object and the user's rule.
#[derive(Default)]
pub struct VerdictInputs<'a> {
    /// The workload's pods, if they are known.
    pub pods: Option<&'a [PodFacts]>,
    /// The hash of the workload's current revision, as it appears in the labels of its pods.
    pub revision_hash: Option<&'a str>,
    /// Keeps the names, counts and reasons of pods out of the message. Old pods still prevent Ready.
    pub hide_pods: bool,
    /// What the kind's CRD says that a finished status would hold.
    pub expected_status: Option<&'a ExpectedStatus>,
    pub timing: Timing,
    /// Whether the claim's StorageClass binds a volume only once a pod uses the claim.
    pub waits_for_first_consumer: bool,
    /// Keeps the StorageClass's binding mode out of the message. A claim that waits for a pod is still Ready.
    pub hide_storage_class: bool,
    /// Whether the manifest sets the number of replicas, and not an autoscaler or a person. If it does, surplus pods
    /// prevent Ready.
    pub declares_replicas: bool,
    /// A ConfigMap or Secret that the pods use, and when its data changed, if the workload was not restarted for that.
    pub change_without_restart: Option<SettingsChange<'a>>,
}

/// A change to the data of a ConfigMap or a Secret.
#[derive(Clone, Copy)]
pub struct SettingsChange<'a> {
    pub key: &'a ObjectKey,
    pub changed_at: Timestamp,
}
