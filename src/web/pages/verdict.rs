//! The verdict at the top of a config's page, with what to do next.

use desiredconfig_core::{
    api::{Mode, Readiness, STALLED, Status},
    model::{ConfigId, ObjectKey, Stall},
    plan::revision::History,
};
use maud::{Markup, html};

use super::parts::{badge, time};
use crate::{
    view::{ConfigReport, ConfigState, html::Text},
    web::{
        route::path_of,
        row::{State, Verdict},
    },
};

/// What to do about a stall with this reason. Text between backquotes is code.
const STALL_ADVICE: [(Stall, &str); 18] = [
    (Stall::ClusterChanged, "Put the kubeconfig of the earlier cluster back into the Secret."),
    (Stall::Conflict, "Something else owns the object. Drop it from one of the two, or set `spec.takeOver`."),
    (Stall::DependencyCycle, "Take one `dependsOn` entry out of the cycle."),
    (Stall::Empty, "Check the source's path. If it is meant to have no manifests, set `spec.allowEmpty`."),
    (Stall::Forbidden, "Grant the missing right. `desiredconfig rights {config}` prints the least roles that do."),
    (Stall::GeneratedValue, "Set the value yourself, or renew it: `desiredconfig reconcile {config} --regenerate`."),
    (Stall::Immutable, "Undo the edit, or allow a new object with the annotation `desiredconfig.dev/recreate`."),
    (Stall::InvalidKubeconfig, "Mend the kubeconfig in the Secret. Only inline certificates and tokens count."),
    (Stall::InvalidManifest, "Mend the manifest that the message names. It is applied as soon as it changes."),
    (Stall::InvalidSource, "Mend the source or its credential, and then reconcile."),
    (Stall::InvalidSpec, "Mend the field of the spec that the message names."),
    (Stall::NotFound, "Create what the message names, or correct the reference to it."),
    (Stall::ObjectFailed, "Look at the failed object's own Events and logs, and mend its manifest."),
    (Stall::ProgressDeadlineExceeded, "Mend what the message names. The config then becomes Ready by itself."),
    (Stall::ReadOnly, "This operator writes nothing. Set `spec.mode: Observe`."),
    (
        Stall::RolledBack,
        "Mend the manifests: new content ends the rollback. The history can also bring the newest back.",
    ),
    (Stall::TooLarge, "Split the config into smaller ones."),
    (Stall::UnknownKind, "Install the kind's CRD, or correct the manifest's `apiVersion` and `kind`."),
];

pub fn card(report: &ConfigReport, verdict: &Verdict) -> Markup {
    let id = report.id();
    let advice =
        advice(report, verdict.state).replace("{config}", &format!("{} -n {}", id.command_name(), id.namespace));
    html! {
        section.verdict.(verdict.state.slug()) #verdict aria-label="Verdict" {
            p.headline {
                span role="status" { (badge(verdict.state)) }
                @if !verdict.since.is_empty() { span.muted { (time(verdict.since)) } }
            }
            p.cause { (Text(verdict.cause)) }
            @if let Some(error) = report.source_error.as_ref().filter(|error| !verdict.cause.contains(*error)) {
                p.cause { strong { "A source fails too: " } (Text(error)) }
            }
            @if report.status.waiting_for.len() > 1 {
                ul { @for awaited in &report.status.waiting_for { li { (Text(awaited)) } } }
            }
            @if !advice.is_empty() {
                div.next {
                    p {
                        strong { "Next step " }
                        @for (index, part) in advice.split('`').enumerate() {
                            @if index % 2 == 1 { code { (part) } } @else { (part) }
                        }
                    }
                    @if let Some((label, address)) = way_on(report, verdict.state) { a.button href=(address) { (Text(&label)) } }
                }
            }
        }
    }
}

fn advice(report: &ConfigReport, state: State) -> &'static str {
    match state {
        State::Stalled if failed_child(&report.status).is_some() => {
            "One of its configs has failed. The cause is there."
        }
        State::Stalled => {
            let reason = report.status.condition(STALLED).map(|stalled| &stalled.reason);
            let known = STALL_ADVICE.iter().find(|(stall, _)| Some(&stall.reason()) == reason);
            known.map_or("Mend what the message names, and then reconcile.", |(_, advice)| advice)
        }
        State::Unreachable => {
            "Check that cluster's API server, and the kubeconfig in its Secret. The operator keeps trying."
        }
        State::SourceFailing => {
            "The last good content stays in force. Mend the source or its credential, and reconcile."
        }
        State::Drifted if report.mode == Mode::Enforce => {
            "Something undoes the corrections. Stop it, or leave the field to it with `spec.ignore`."
        }
        State::Drifted => "Put the change into the manifests, or set `spec.mode: Enforce` to have it undone.",
        State::NeedsApproval => "Review the change below, and approve it. Nothing new is applied until then.",
        State::Progressing => "None: the operator is at work, and this page follows it.",
        State::Deleting => "None, unless the message names something that holds the deletion up.",
        State::Waiting if report.state == ConfigState::Pending => {
            "If this lasts, check that the operator runs. What follows is its last report, and may be out of date."
        }
        State::Waiting if report.state == ConfigState::OutsideWindow => "None: the change starts when a window opens.",
        State::Waiting => "It goes on by itself once what it waits for is there.",
        State::Paused if report.state == ConfigState::Suspended => {
            "Resume it. Until then, what follows is the operator's last report, and may be out of date."
        }
        State::Paused => "Nothing is applied or corrected until the pause ends, or you resume it.",
        State::Ready => "",
    }
}

/// Returns the label and the address of the link that leads on from this state.
fn way_on(report: &ConfigReport, state: State) -> Option<(String, String)> {
    let status = &report.status;
    match state {
        State::Drifted => Some(("See the drift".into(), "#drift".into())),
        State::Stalled => {
            if let Some(child) = failed_child(status) {
                return Some((format!("Open {}", child.object_name()), path_of(&child)));
            }
            let history = History::of(status);
            let target =
                history.target(None).ok().filter(|_| status.rollback.is_none() && report.mode != Mode::Observe)?;
            let address = format!("{}/rollback?to={}", path_of(&report.id()), target.revision);
            Some((format!("Roll back to revision {}…", target.revision), address))
        }
        _ => None,
    }
}

fn failed_child(status: &Status) -> Option<ConfigId> {
    let is_cause = status.condition(STALLED).is_some_and(|stalled| stalled.reason == Stall::ObjectFailed.reason());
    let mut failed = status.resources.iter().filter(|entry| is_cause && entry.readiness == Readiness::Failed);
    failed.find_map(|entry| ConfigId::of_key(&ObjectKey::of_entry(entry)))
}
