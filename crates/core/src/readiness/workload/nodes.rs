//! How far a DaemonSet's rollout has come on each node, by the same rules as its verdict.

use serde_json::Value;

use super::pod_set::PodSet;
use crate::readiness::{inputs::VerdictInputs, object::LiveObject, pods::PodFacts};

/// A node with several pods is at the first of these stages that any of them is at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeStage {
    /// Its current pod is not ready.
    NotReady,
    Stopping,
    /// It has a pod of an earlier revision.
    Old,
    Ready,
}

#[derive(Debug, PartialEq)]
pub struct NodeRollout {
    pub node: String,
    pub stage: NodeStage,
    /// The pod that decides the stage.
    pub pod: String,
    /// Why that pod is not ready, if its status says.
    pub reason: Option<String>,
}

/// Returns the nodes that have one of the DaemonSet's pods, by name. Shorter names come first, so that numbers are in
/// order.
pub fn node_rollouts(daemon_set: &Value, pods: &[PodFacts], revision_hash: Option<&str>) -> Vec<NodeRollout> {
    let inputs = VerdictInputs { pods: Some(pods), revision_hash, ..VerdictInputs::default() };
    let PodSet { old, current, .. } = PodSet::new(LiveObject::new(daemon_set), &inputs);
    let old = old.into_iter().map(|pod| (pod, NodeStage::Old));
    let current =
        current.into_iter().map(|pod| (pod, if pod.is_ready { NodeStage::Ready } else { NodeStage::NotReady }));
    let rollout = |(pod, stage): (&PodFacts, NodeStage)| NodeRollout {
        node: pod.node.to_string(),
        stage: if pod.is_terminating { NodeStage::Stopping } else { stage },
        pod: pod.name.to_string(),
        reason: pod.not_ready_reason.as_deref().map(str::to_owned),
    };
    let mut nodes: Vec<_> = old.chain(current).map(rollout).collect();
    nodes.sort_by(|one, other| {
        (one.node.len(), &one.node, one.stage).cmp(&(other.node.len(), &other.node, other.stage))
    });
    nodes.dedup_by(|later, first| later.node == first.node);
    nodes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::readiness::pods::WorkloadPod;

    fn pod(node: &str, revision: &str, ready: &str) -> PodFacts {
        let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "1", "controller": true});
        let pod = json!({
            "metadata": {"name": revision, "labels": {"controller-revision-hash": revision}, "ownerReferences": [owner]},
            "spec": {"nodeName": node}, "status": {"conditions": [{"type": "Ready", "status": ready}]},
        });
        WorkloadPod::from_json(&pod.to_string()).unwrap().unwrap().facts
    }

    #[test]
    fn each_node_is_at_the_stage_of_its_least_advanced_pod() {
        let pods = [
            pod("n10", "new", "True"),
            pod("n1", "old", "True"),
            pod("n1", "new", "False"),
            pod("n2", "new", "True"),
            pod("n2", "old", "True"),
            PodFacts { is_terminating: true, ..pod("n3", "old", "True") },
        ];
        let daemon_set = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"uid": "1"}});
        let nodes = node_rollouts(&daemon_set, &pods, Some("new"));
        let stages: Vec<_> = nodes.iter().map(|node| (node.node.as_str(), node.stage)).collect();
        use NodeStage::*;
        assert_eq!(stages, [("n1", NotReady), ("n2", Old), ("n3", Stopping), ("n10", Ready)]);
    }
}
