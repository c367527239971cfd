//! The end of a pass: its status, and the Events, metrics and notifications that go with that.

use std::{sync::Arc, time::Duration};

use super::{
    context::Pass,
    memory::Memory,
    ports::{OtherConfigs, Ports},
};
use crate::{
    api::{PendingReason, READY, Status},
    model::Findings,
    plan::{
        pacing::{DEFAULT_DEADLINE, progress_deadline},
        pause_left,
        revision::History,
    },
    status::{
        Culprit, Notification, NotifiedState, PassResult, StatusBuilder, budget, correction_from_change, events,
        events::Event, only_unready_children, pending,
    },
};

/// While a child's stall hides the config's own progress deadline, a pass is made this often to report a stall of its own.
const OWN_WORK_RECHECK: Duration = Duration::from_secs(60);

/// What a pass has to say, other than in the status.
#[derive(Default)]
pub struct Report {
    pub metrics: Option<StatusMetrics>,
    /// Whether the config is not Ready only because child configs are not.
    pub waits_for_children: bool,
    /// How many objects were put back.
    pub corrections: usize,
    /// How many objects were newly found drifted, whether or not they were put back.
    pub drift_detected: usize,
    pub events: Vec<Event>,
    /// Events for the operator's own namespace, because the config's is being deleted and takes no more.
    pub operator_events: Vec<Event>,
    /// Records for the log and for the chat.
    pub records: Vec<Notification>,
}

/// What the config's gauges are to show.
pub enum StatusMetrics {
    Unreadable,
    Status { status: Arc<Status>, is_paused: bool },
}

pub(super) fn builder<'a, P: Ports>(
    pass: Pass<'a, P>,
    previous: &'a Status,
    history: &'a History,
) -> StatusBuilder<'a> {
    let spec = pass.options.spec;
    let now = pass.ports.timestamp();
    StatusBuilder {
        previous,
        generation: pass.config.generation,
        // A deadline that does not parse is reported as a problem of the spec.
        deadline: progress_deadline(spec).unwrap_or(DEFAULT_DEADLINE),
        suspended: spec.suspend,
        paused_until: pause_left(spec, now).and(spec.pause_until.as_deref()),
        revision: history.enforced(),
        rollback: if pass.config.is_deleted { None } else { history.rollback.as_ref() },
        now,
    }
}

/// Returns the status for these findings, and adds the progress deadline to their retries.
pub(super) fn status<P: Ports>(
    pass: Pass<'_, P>,
    findings: &mut Findings,
    history: &History,
    memory: &mut Memory<P::Watch>,
) -> Status {
    // The pass may have written a status ahead of its objects.
    let previous = memory.status.as_ref().unwrap_or(pass.previous);
    let mut builder = builder(pass, previous, history);
    let is_waiting = findings.is_change_waiting || findings.dependencies_await_approval;
    if is_waiting || waiting_child(pass, findings).is_some() {
        builder.deadline = Duration::ZERO;
    }
    let (mut status, time_left) = builder.status(findings, &mut memory.progress);
    if findings.dependencies_await_approval {
        // Whatever follows the wait gets a whole deadline.
        status.last_progress_time = None;
    }
    findings.retry_by(time_left.and_then(|left| pass.ports.now().checked_add(left)));
    if culprit(pass, findings) == Culprit::ChildrenSoFar {
        findings.retry_by(Some(pass.ports.now() + OWN_WORK_RECHECK));
    }
    let is_fetching = findings.remote.as_ref().is_some_and(|remote| remote.is_under_way);
    if pass.options.forced && !pass.options.spec.suspend && !is_fetching {
        status.last_handled_reconcile_at.clone_from(&pass.config.reconcile_requested_at);
    }
    status
}

/// Lets the conditions say that the config has a change waiting, or only waits for child configs that have.
pub(super) fn show_wait<P: Ports>(
    pass: Pass<'_, P>,
    status: &mut Status,
    findings: &Findings,
    memory: &Memory<P::Watch>,
) {
    let (previous, now) = (memory.status.as_ref().unwrap_or(pass.previous), pass.ports.timestamp());
    if findings.is_change_waiting && findings.outage.is_none() {
        pending::show_own(pass.config.id(), status, previous, now);
    } else if let Some(reason) = waiting_child(pass, findings)
        && status.rollback.is_none()
    {
        let message = status.condition(READY).map(|ready| ready.message.clone()).unwrap_or_default();
        pending::show(status, previous, reason, &message, now);
    }
}

/// Returns what the first child waits for, if the config is not Ready only because its children have changes waiting.
fn waiting_child<P: Ports>(pass: Pass<'_, P>, findings: &Findings) -> Option<PendingReason> {
    // A config in another cluster is not among this operator's.
    if pass.options.is_preview || pass.options.spec.cluster.is_some() || findings.outage.is_some() {
        return None;
    }
    let configs = pass.ports.other_configs();
    let reason_of = |id| {
        configs.follow(id);
        pending::reason_of(configs.get(id)?.status.as_deref()?)
    };
    only_unready_children(findings)?.iter().map(reason_of).collect::<Option<Vec<_>>>()?.first().copied()
}

fn culprit<P: Ports>(pass: Pass<'_, P>, findings: &Findings) -> Culprit {
    if pass.options.is_preview {
        return Culprit::Itself;
    }
    Culprit::of(findings, |id| pass.ports.other_configs().get(id).is_some())
}

/// Cuts the status to size, remembers it, and fills in the report. The report holds even if the status can't be written,
/// since the next pass goes by the remembered status and would not say the same again.
pub(super) fn finish<P: Ports>(
    pass: Pass<'_, P>,
    mut status: Status,
    findings: &Findings,
    memory: &mut Memory<P::Watch>,
    report: &mut Report,
) -> Arc<Status> {
    let Pass { config, options, .. } = pass;
    let previous = memory.status.take().unwrap_or_else(|| pass.previous.clone());
    budget::truncate_to_fit(&mut status, config.bytes);
    // An unchanged status shares its memory with the config's.
    let status = if status == *previous { previous.clone() } else { Arc::new(status) };
    memory.status = Some(status.clone());

    let now = pass.ports.timestamp();
    let corrections: Vec<_> =
        findings.applied_changes.iter().filter_map(|change| correction_from_change(change, now)).collect();
    let is_paused = options.spec.suspend || pause_left(options.spec, now).is_some();
    report.metrics = Some(StatusMetrics::Status { status: status.clone(), is_paused });
    let culprit = culprit(pass, findings);
    report.waits_for_children = culprit == Culprit::Children;
    report.corrections = corrections.len();
    report.events = events::of_pass(findings, &corrections, &previous, &status);

    let notified =
        memory.notified.get_or_insert_with(|| NotifiedState::from_status(config.status.as_ref().unwrap_or(&previous)));
    let recorded = notified.notifications_for(config.id(), PassResult { findings, status: &status, culprit, now });
    report.drift_detected = recorded.newly_drifted_objects;
    report.records = recorded.notifications;
    status
}
