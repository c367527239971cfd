//! The agent's first decision on an order: whether the file changes, and into what.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    board::{AgentReport, Order, OrderStep},
    edit::{AppliedEdit, EditInput, EditedPod, edit_file},
    file::PodFile,
    mirror::{config_hash, is_ready},
    normalize::{normalize, unmirrored_paths},
    trial::{Trial, TrialPhase},
};
use crate::compare::KindSchema;

/// A mirror pod that still differs from a file of this age does not lag behind: admission has changed it.
const MAX_MIRROR_LAG: Duration = Duration::from_secs(120);

/// What the agent has read before it acts on an order.
pub struct OrderInput<'a> {
    pub order: &'a Order,
    pub file: &'a PodFile,
    /// The time since the file last changed.
    pub file_age: Duration,
    pub mirror: Option<&'a Value>,
    /// The changes that the agent has on record for the order's config and this file.
    pub earlier_edit: Option<&'a AppliedEdit>,
    pub pod_schema: &'a KindSchema,
    /// When a trial that starts now would time out.
    pub deadline: Timestamp,
}

/// What the agent does about an order.
pub enum OrderPlan {
    /// The file may not change yet, for this reason.
    Wait(&'static str),
    /// The file stays as it is. `applied_edit` replaces what the agent has on record for the config.
    Unchanged { report: AgentReport, applied_edit: Option<Box<AppliedEdit>> },
    /// The file changes, on trial.
    Try(Box<Trial>),
}

/// Works out how to carry out an order. An error is the reason for refusing it.
pub fn plan_order(input: &OrderInput) -> Result<OrderPlan, String> {
    let OrderInput { order, file, mirror, .. } = *input;
    if file.pod["metadata"]["uid"].as_str().is_some_and(|uid| !uid.is_empty()) {
        let name = &file.name;
        return Err(format!("{name} sets metadata.uid, so the kubelet would show no new mirror pod to wait for"));
    }
    let mutated_paths = mirror.map(|mirror| unmirrored_paths(&file.pod, mirror)).unwrap_or_default();
    // Without this wait, the new pod of somebody else's change would be taken for the pod of ours.
    if !mutated_paths.is_empty() && input.file_age < MAX_MIRROR_LAG {
        return Ok(OrderPlan::Wait("its file has just been rewritten; waiting for the kubelet to show that"));
    }
    if !order.even_if_down && !mirror.is_some_and(is_ready) {
        return Ok(OrderPlan::Wait("waiting for its pod to be Ready before the file is changed"));
    }

    let earlier_edit = if order.forget_earlier_edit { None } else { input.earlier_edit };
    let ignored_paths = order.ignore.iter().map(|path| path.parse()).collect::<Result<_, _>>();
    let EditedPod { pod, undo } = edit_file(EditInput {
        entries: &order.entries,
        ignored_paths: ignored_paths.map_err(|error| format!("ignore: {error}"))?,
        file_pod: &file.pod,
        mirror,
        earlier_edit,
        schema: input.pod_schema,
    })?;
    let config_hash = mirror.and_then(config_hash).map(str::to_owned);
    // The stored text is out of date once anything else has changed the file.
    let original_text = match earlier_edit {
        Some(edit) if edit.written_pod == file.pod => &edit.original_text,
        _ => &file.text,
    };
    let applied_edit = |written_pod: &Value| {
        if undo.is_empty() {
            return None;
        }
        Some(AppliedEdit { undo: undo.clone(), written_pod: written_pod.clone(), original_text: original_text.clone() })
    };

    if normalize(&pod) == normalize(&file.pod) {
        let report = AgentReport::new(&order.id, OrderStep::Unchanged, "its file is right");
        return Ok(OrderPlan::Unchanged {
            report: AgentReport { undo: undo.clone(), config_hash, ..report },
            applied_edit: applied_edit(&file.pod).map(Box::new),
        });
    }
    Ok(OrderPlan::Try(Box::new(Trial {
        order_id: order.id.clone(),
        key: order.key.clone(),
        before: file.clone(),
        applied_edit: applied_edit(&pod),
        after: file_with_pod(file, pod, original_text),
        earlier_undo: earlier_edit.map(|edit| edit.undo.clone()).unwrap_or_default(),
        earlier_config_hash: config_hash,
        mutated_paths,
        phase: TrialPhase::Trying,
        deadline: input.deadline,
    })))
}

/// Returns the file with the new pod. If that is the pod of the original text, the text comes back byte for byte.
fn file_with_pod(file: &PodFile, pod: Value, original_text: &str) -> PodFile {
    // The file's present text is known to have another pod.
    if original_text != file.text
        && let Ok(original) = PodFile::parse(&file.name, original_text.to_owned())
        && original.pod == pod
    {
        return original;
    }
    file.with_pod(pod)
}
