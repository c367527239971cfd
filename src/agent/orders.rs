//! From an order to a written file.

use desiredconfig_core::{
    model::ObjectKey,
    plan::static_pods::{Beginning, Order, Report, Step, Trial, begin, is_up},
};
use jiff::Timestamp;

use super::{folder::Folder, link::Link, state::Store};

pub enum Prepared {
    /// The file is not touched, or not yet.
    Report(Report),
    /// It may start once the board has its report, since the order can't be withdrawn after that.
    Trial(Box<Trial>),
}

/// Fails if the API server can't be asked.
pub async fn prepare(
    link: &Link,
    (folder, store): (&Folder, &mut Store),
    order: &Order,
    deadline: Timestamp,
) -> Result<Prepared, String> {
    let report = |step, message: &str| Report::new(&order.id, step, message);
    let place = &order.place;
    let (kind, mirror) = match (link.pod_kind().await, link.mirror(place).await) {
        (Ok(kind), Ok(mirror)) => (kind, mirror),
        (Err(error), _) | (_, Err(error)) => {
            return Ok(Prepared::Report(report(Step::Waiting, &format!("its agent cannot read the pod: {error}"))));
        }
    };
    let beginning = folder.find(place).and_then(|file| match file {
        Some(file) => {
            let (seen, held) = ((&file, folder.age(&file)), store.state.held(place));
            begin(order, seen, mirror.as_ref(), held, (&kind.schema, deadline))
        }
        None if order.entries.is_empty() && mirror.is_none() => {
            Ok(Beginning::Leave(report(Step::Unchanged, "its file is gone"), None))
        }
        None => Err(format!("no file in {} has the pod {}/{}", folder.0.display(), place.namespace, place.name)),
    });
    Ok(Prepared::Report(match beginning {
        Err(cause) => end(store, report(Step::Refused, &cause)),
        Ok(Beginning::Wait(message)) => report(Step::Waiting, message),
        Ok(Beginning::Leave(unchanged, holding)) => {
            match store.change(|state| state.hold(place, holding.map(|it| *it))) {
                Ok(()) => end(store, unchanged),
                Err(cause) => end(store, report(Step::Refused, &cause)),
            }
        }
        Ok(Beginning::Try(trial)) => match first_down(link, order).await? {
            Some(peer) => report(Step::Waiting, &format!("waiting, because {peer} is not Ready")),
            None => return Ok(Prepared::Trial(trial)),
        },
    }))
}

/// The operator has seen them up, but its order may be old.
async fn first_down(link: &Link, order: &Order) -> Result<Option<ObjectKey>, String> {
    for (namespace, name) in &order.peers {
        let key = ObjectKey::new("v1", "Pod", namespace, name);
        if !link.pod(&key).await?.as_ref().is_some_and(is_up) {
            return Ok(Some(key));
        }
    }
    Ok(None)
}

/// Stores the way back, and then writes the file.
pub fn start(folder: &Folder, store: &mut Store, trial: Trial) {
    let written = store.change(|state| state.trial = Some(trial.clone())).and_then(|()| {
        folder
            .replace(&trial.before, &trial.after)
            .map_err(|error| format!("cannot write {}: {error}", trial.after.name))
    });
    // An error may have come after the rename. And a file that was rewritten just now shows as that in the trial.
    let is_written = folder.find_again(&trial.after.name, &trial.place).is_some_and(|file| file.pod == trial.after.pod);
    match written {
        Err(cause) if !is_written => drop(end(store, Report::new(&trial.order, Step::Refused, cause))),
        _ => tracing::info!(file = trial.after.name, config = trial.place.config, "trying a change"),
    }
}

/// Notes how the order ended.
pub fn end(store: &mut Store, report: Report) -> Report {
    tracing::info!(outcome = ?report.step, "{}", report.message.escape_debug());
    if let Err(error) = store.change(|state| (state.trial, state.last) = (None, Some(report.clone()))) {
        tracing::error!(error, "cannot store the outcome");
    }
    report
}
