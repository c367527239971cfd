//! A DaemonSet's rollout, as one cell for each node.

use desiredconfig_core::{
    api::{Entry, Readiness},
    model::Error,
    readiness::{NodeRollout, NodeStage, WorkloadPod, current_revision_hash, node_rollouts, pod_selector},
};
use maud::{Markup, html};

use super::parts::{counted, mark, notice};
use crate::{
    cluster::{ApiError, ObjectClient, Resource},
    preview::Chosen,
    view::{ConfigReport, html::Text},
    web::{app::Context, route::Params, row::State},
};

/// Each takes a list of pods, so a page shows this many. A link in the table of objects shows any other.
const MAX_ROLLOUTS: usize = 3;
/// This many of the nodes that hold a rollout up are named below its cells.
const MAX_NAMED_NODES: usize = 10;
const STAGES: [NodeStage; 4] = [NodeStage::NotReady, NodeStage::Stopping, NodeStage::Old, NodeStage::Ready];

pub fn is_daemon_set(entry: &Entry) -> bool {
    entry.kind == "DaemonSet" && entry.api_version == "apps/v1" && entry.uid.is_some()
}

fn full_name(entry: &Entry) -> String {
    format!("{}/{}", entry.namespace, entry.name)
}

/// Returns the address at which the config's page, at this path, shows the DaemonSet's nodes.
pub fn address(path: &str, entry: &Entry) -> String {
    Params::default().with("nodes", full_name(entry)).url(path) + "#nodes"
}

/// Returns a section for the DaemonSet that was asked for, and for those that are not ready.
pub async fn sections(context: &Context, report: &ConfigReport) -> Markup {
    let is_asked_for = |entry: &Entry| context.params.get("nodes") == full_name(entry);
    let daemon_sets = report.status.resources.iter().filter(|entry| is_daemon_set(entry));
    let mut shown: Vec<_> = daemon_sets.filter(|it| it.readiness != Readiness::Ready || is_asked_for(it)).collect();
    shown.sort_by_key(|entry| !is_asked_for(entry));
    shown.truncate(MAX_ROLLOUTS);
    if shown.is_empty() {
        return html! {};
    }
    let reader = match reader(context, report).await {
        Ok(reader) => reader,
        Err(why) => return html! { section #nodes { (notice("warning", "The nodes cannot be shown:", &why)) } },
    };
    let mut sections = Vec::new();
    for entry in shown {
        let cells = match read(&reader, entry).await {
            Ok((nodes, desired)) => cells(&nodes, desired),
            Err(error) => notice("warning", "The nodes cannot be shown:", &error.message),
        };
        sections.push(html! { section data-key=(full_name(entry)) { h2 { "Nodes of DaemonSet " (Text(&full_name(entry))) } (cells) } });
    }
    html! { div #nodes { @for section in sections { (section) } } }
}

/// Returns a client for the cluster that the config's objects are in.
async fn reader(context: &Context, report: &ConfigReport) -> Result<ObjectClient, String> {
    if report.cluster.is_none() {
        return Ok(ObjectClient::without_impersonation(&context.user.cluster));
    }
    let session = context.preview_session();
    let config = session.stored(&report.id()).await.map_err(|error| error.message)?.ok_or("the config is gone")?;
    let config = session.connect(config, Chosen::ByOthers).await.map_err(|failure| Error::from(failure).message)?;
    session.target(&config).map_err(|error| error.message)
}

/// Returns the nodes that have a pod, and the number of those that should.
async fn read(reader: &ObjectClient, entry: &Entry) -> Result<(Vec<NodeRollout>, usize), ApiError> {
    let daemon_sets = Resource::known("apps/v1", "DaemonSet", "daemonsets", true);
    let revisions = Resource::known("apps/v1", "ControllerRevision", "controllerrevisions", true);
    let daemon_set = reader.get_value(&daemon_sets, &daemon_sets.key(&entry.namespace, &entry.name)).await?;
    let daemon_set = daemon_set.ok_or_else(|| ApiError::new(404, "the DaemonSet does not exist"))?;
    let selector = pod_selector(&daemon_set).map_err(|why| ApiError::new(0, why))?;
    let revisions = reader.list_values(&revisions, &entry.namespace, &selector).await?;
    let facts = |_: &str, json: &str| {
        let pod = WorkloadPod::from_json(json).map_err(|error| ApiError::unreadable(&error))?;
        Ok(pod.filter(|pod| *pod.workload.name == entry.name).map(|pod| pod.facts))
    };
    let pods = reader.list(&Resource::known("v1", "Pod", "pods", true), &entry.namespace, &selector, facts).await?;
    let nodes = node_rollouts(&daemon_set, &pods, current_revision_hash(&daemon_set, &revisions).as_deref());
    let desired = daemon_set["status"]["desiredNumberScheduled"].as_u64().unwrap_or_default();
    Ok((nodes, usize::try_from(desired).unwrap_or_default()))
}

/// Returns the state whose sign and colour a stage has, and the words for it.
fn look(stage: NodeStage) -> (State, &'static str) {
    match stage {
        NodeStage::NotReady => (State::SourceFailing, "new pod not ready"),
        NodeStage::Stopping => (State::Progressing, "pod stopping"),
        NodeStage::Old => (State::Waiting, "old pod"),
        NodeStage::Ready => (State::Ready, "new pod ready"),
    }
}

fn cells(nodes: &[NodeRollout], desired: usize) -> Markup {
    let describe = |node: &NodeRollout| {
        let reason = node.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{}{reason}", look(node.stage).1)
    };
    let is_busy = |node: &&NodeRollout| matches!(node.stage, NodeStage::NotReady | NodeStage::Stopping);
    let blockers: Vec<_> = nodes.iter().filter(|node| is_busy(node) || node.reason.is_some()).collect();
    let without_pod = desired.saturating_sub(nodes.len());
    html! {
        p.key {
            @for stage in STAGES {
                @let count = nodes.iter().filter(|node| node.stage == stage).count();
                @if count > 0 { span { (mark(look(stage).0, look(stage).1)) " " strong { (count) } } }
            }
            @if without_pod > 0 { span.muted { (counted(without_pod, "node")) " with no pod yet" } }
            @if nodes.is_empty() && desired == 0 { span.muted { "No node is meant to run it." } }
        }
        div.cells role="img" aria-label="One cell for each node. The counts are above." {
            @for node in nodes {
                span.(look(node.stage).0.slug()) title={ (Text(&node.node)) ": " (Text(&describe(node))) } {}
            }
        }
        @if !blockers.is_empty() {
            table.blockers {
                thead { tr { th { "Held up by" } th { "Pod" } th { "Why" } } }
                tbody {
                    @for node in blockers.iter().take(MAX_NAMED_NODES) {
                        tr { td.subject { (Text(&node.node)) } td { (Text(&node.pod)) } td.cause { (Text(&describe(node))) } }
                    }
                }
            }
            @if blockers.len() > MAX_NAMED_NODES { p.muted { "and " (counted(blockers.len() - MAX_NAMED_NODES, "more node")) } }
        }
    }
}
