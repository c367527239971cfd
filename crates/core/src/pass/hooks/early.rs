//! Lets Helm's post hooks start before the other objects are ready, where the [plan](crate::plan::hooks::early) allows it.

use std::collections::BTreeSet;

use super::{Turn, is_helm_hook};
use crate::{
    model::{Error, Findings},
    pass::{
        context::Pass,
        ports::{Cluster, Ports},
    },
    plan::{
        Run,
        hooks::early::{EarlyStart, STANDSTILL, decide},
        inventory::ResolvedObject,
        pods::{lacks_an_image, may_have_pods},
        waves::Gate,
    },
};

/// Returns the turn of the post hooks. `first` is the gate of the lowest wave, and `findings` has all objects but the
/// hooks. If a hook goes on waiting, the objects that it waits for name it, since they may be waiting for it in turn.
pub(super) async fn turn<P: Ports>(
    pass: Pass<'_, P>,
    hooks: &[ResolvedObject<'_>],
    run: Run,
    first: Option<Gate>,
    findings: &mut Findings,
) -> Turn {
    let turn = Turn::new(run, Gate::of_post_hooks(first, findings));
    let Some(hook) = hooks.iter().rfind(|hook| is_helm_hook(hook)) else { return turn };
    if turn.gate != Some(Gate::OtherObjects) {
        return turn;
    }
    let early = Turn { gate_of_helm_hooks: None, ..turn };
    let now = pass.ports.now();
    let why = match decide(pass.options, pass.previous, findings, run) {
        EarlyStart::NotApplied => return turn,
        EarlyStart::Begun => return early,
        EarlyStart::After(left) => {
            findings.retry_by(Some(now + left));
            return turn;
        }
        EarlyStart::Never => String::new(),
        EarlyStart::UnlessAnImageIsMissing => {
            let why = match is_an_image_missing(pass, findings).await {
                Ok(false) => return early,
                Ok(true) => ", since an image cannot be pulled".to_owned(),
                Err(error) => format!(", since its pods cannot be read: {}", error.message),
            };
            // No watch tells that a pod has got its image and is now waiting for something else.
            findings.retry_by(Some(now + STANDSTILL / 2));
            why
        }
    };
    let clause = format!("the {} hook {} does not run until it is ready{why}", run.event, hook.key);
    for outcome in findings.outcomes.iter_mut().filter(|outcome| !outcome.finding.is_done()) {
        if !findings.dropped.contains(&outcome.record.key) {
            outcome.finding.note(&clause);
        }
    }
    turn
}

async fn is_an_image_missing<P: Ports>(pass: Pass<'_, P>, findings: &Findings) -> Result<bool, Error> {
    let unready =
        findings.outcomes.iter().filter(|outcome| !outcome.finding.is_done()).map(|outcome| &outcome.record.key);
    let workloads: Vec<_> = unready
        .filter(|key| may_have_pods(&key.of) && !key.namespace.is_empty() && !findings.dropped.contains(key))
        .collect();
    for namespace in workloads.iter().map(|key| &key.namespace).collect::<BTreeSet<_>>() {
        let pods = pass.ports.cluster().pods(namespace).await?;
        if workloads.iter().any(|key| key.namespace == *namespace && lacks_an_image(key, &pods)) {
            return Ok(true);
        }
    }
    Ok(false)
}
