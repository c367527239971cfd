//! Takes an order as far as the write of its file.

use desiredconfig_core::{
    compare::KindSchema,
    model::ObjectKey,
    plan::static_pods::{AgentReport, Order, OrderInput, OrderPlan, OrderStep, Trial, is_ready, plan_order},
};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    client::AgentClient,
    folder::ManifestFolder,
    state::{AgentState, StateStore},
};

/// The result of [`prepare`].
pub enum Prepared {
    /// The file is not changed, or not yet.
    Report(AgentReport),
    /// The trial may start once the board has its report, because the order cannot be withdrawn after that.
    Trial(Box<Trial>),
}

/// Reads the file and the pods, and decides what to do about the order. Fails if a peer's pod cannot be read.
pub async fn prepare(
    client: &AgentClient,
    folder: &ManifestFolder,
    store: &mut StateStore,
    order: &Order,
    deadline: Timestamp,
) -> Result<Prepared, String> {
    let waiting = |message: &str| Prepared::Report(AgentReport::new(&order.id, OrderStep::Waiting, message));
    let refusal = |reason: String| AgentReport::new(&order.id, OrderStep::Refused, reason);
    let (pod_kind, mirror) = match (client.get_pod_kind().await, client.get_mirror_pod(&order.key).await) {
        (Ok(pod_kind), Ok(mirror)) => (pod_kind, mirror),
        (Err(error), _) | (_, Err(error)) => return Ok(waiting(&format!("its agent cannot read the pod: {error}"))),
    };
    let final_report =
        match read_file_and_plan(folder, &store.state, order, mirror.as_ref(), &pod_kind.schema, deadline) {
            Ok(OrderPlan::Wait(reason)) => return Ok(waiting(reason)),
            Ok(OrderPlan::Try(trial)) => {
                return Ok(match find_unready_peer(client, order).await? {
                    Some(peer) => waiting(&format!("waiting, because {peer} is not Ready")),
                    None => Prepared::Trial(trial),
                });
            }
            Ok(OrderPlan::Unchanged { report, applied_edit }) => {
                match store.update(|state| state.set_applied_edit(&order.key, applied_edit.map(|edit| *edit))) {
                    Ok(()) => report,
                    Err(error) => refusal(error),
                }
            }
            Err(reason) => refusal(reason),
        };
    finish(store, &final_report);
    Ok(Prepared::Report(final_report))
}

/// An error is the reason for refusing the order.
fn read_file_and_plan(
    folder: &ManifestFolder,
    state: &AgentState,
    order: &Order,
    mirror: Option<&Value>,
    pod_schema: &KindSchema,
    deadline: Timestamp,
) -> Result<OrderPlan, String> {
    let key = &order.key;
    let Some(file) = folder.find(key)? else {
        let is_undo = order.entries.is_empty();
        if is_undo && mirror.is_none() {
            let report = AgentReport::new(&order.id, OrderStep::Unchanged, "its file is gone");
            return Ok(OrderPlan::Unchanged { report, applied_edit: None });
        }
        return Err(format!("no file in {} has the pod {}/{}", folder.path.display(), key.namespace, key.name));
    };
    plan_order(&OrderInput {
        order,
        file: &file,
        file_age: folder.age(&file),
        mirror,
        earlier_edit: state.applied_edit(key),
        pod_schema,
        deadline,
    })
}

/// The operator has seen the peers Ready, but its order may be old.
async fn find_unready_peer(client: &AgentClient, order: &Order) -> Result<Option<ObjectKey>, String> {
    for (namespace, name) in &order.peers {
        let key = ObjectKey::new("v1", "Pod", namespace, name);
        if !client.get_pod(&key).await?.as_ref().is_some_and(is_ready) {
            return Ok(Some(key));
        }
    }
    Ok(None)
}

/// Stores the trial, which is what takes the change back, and then writes the file.
pub fn start_trial(folder: &ManifestFolder, store: &mut StateStore, trial: &Trial) {
    if let Err(error) = store_and_write(folder, store, trial) {
        // The error may have come after the rename.
        let may_be_written = match folder.find_again(&trial.after.name, &trial.key) {
            Ok(file) => file.is_some_and(|file| file.pod == trial.after.pod),
            Err(_) => true,
        };
        if !may_be_written {
            finish(store, &AgentReport::new(&trial.order_id, OrderStep::Refused, error));
            return;
        }
    }
    tracing::info!(file = trial.after.name, config = trial.key.config, "trying a change");
}

fn store_and_write(folder: &ManifestFolder, store: &mut StateStore, trial: &Trial) -> Result<(), String> {
    store.update(|state| state.trial = Some(trial.clone()))?;
    folder.add_standby().map_err(|error| format!("cannot write the standby's file: {error}"))?;
    // If something else has rewritten the file just now, nothing is written, and the trial then sees that rewrite.
    folder
        .replace(&trial.before, &trial.after)
        .map_err(|error| format!("cannot write {}: {error}", trial.after.name))?;
    Ok(())
}

/// Ends any trial, and stores how the order ended.
pub fn finish(store: &mut StateStore, report: &AgentReport) {
    tracing::info!(outcome = ?report.step, "{}", report.message.escape_debug());
    let stored = store.update(|state| {
        state.trial = None;
        state.last_report = Some(report.clone());
    });
    if let Err(error) = stored {
        tracing::error!(error, "cannot store the outcome");
    }
}
