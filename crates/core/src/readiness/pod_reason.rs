//! Puts into words why a pod is not ready.
//!
//! The words go into a config's status, so they leave out whatever changes while the cause stays, such as counts.

use std::collections::BTreeSet;

/// This is longer than any reason that a kubelet or the scheduler gives.
const MAX_REASON_CHARS: usize = 48;
const MAX_CAUSES_CHARS: usize = 160;
const MAX_MESSAGE_CHARS: usize = 2000;
/// The scheduler says these of nodes that the pod was never meant for, and of nodes that come and go.
const CAUSES_OF_OTHER_NODES: [&str; 4] = ["taint", "were unschedulable", "node affinity/selector", "satisfy plugin"];

pub(super) fn sanitize(reason: &str) -> String {
    reason.chars().filter(char::is_ascii_graphic).take(MAX_REASON_CHARS).collect()
}

/// Returns a text such as `OOMKilled, exit code 137`.
pub(super) fn describe_exit(reason: &str, exit_code: i64) -> String {
    match sanitize(reason) {
        reason if reason.is_empty() => format!("exit code {exit_code}"),
        reason => format!("{reason}, exit code {exit_code}"),
    }
}

/// Returns a text such as `Unschedulable (Insufficient cpu)`.
///
/// The message has the form `0/3 nodes are available: 2 Insufficient cpu, 1 node(s) had untolerated taint {a: b}.
/// preemption: …`. Of any other form, the first sentence is kept.
pub(super) fn describe_unscheduled(reason: &str, message: &str) -> String {
    let message = without_names(message);
    let sentence = message.split(". ").next().unwrap_or_default().trim_end_matches(['.', ' ']);
    let list = sentence.split_once("nodes are available:").map_or(sentence, |(_, list)| list);
    let mut causes: BTreeSet<_> = list.split(',').map(without_counts).filter(|cause| !cause.is_empty()).collect();
    let is_of_other_nodes = |cause: &String| CAUSES_OF_OTHER_NODES.iter().any(|words| cause.contains(words));
    if !causes.iter().all(is_of_other_nodes) {
        causes.retain(|cause| !is_of_other_nodes(cause));
    }
    let causes: String = Vec::from_iter(causes).join(", ").chars().take(MAX_CAUSES_CHARS).collect();
    if causes.is_empty() { sanitize(reason) } else { format!("{} ({causes})", sanitize(reason)) }
}

/// Leaves out what is in braces or quotes. A taint changes often, and a claim's name may come from a secret manifest.
fn without_names(message: &str) -> String {
    let mut kept = String::new();
    let mut closing = None;
    for character in message.chars().take(MAX_MESSAGE_CHARS) {
        match (closing, character) {
            (Some(end), _) if character == end => closing = None,
            (Some(_), _) => {}
            (None, '{') => closing = Some('}'),
            (None, '"') => closing = Some('"'),
            (None, _) => kept.push(if character.is_ascii_graphic() { character } else { ' ' }),
        }
    }
    kept
}

fn without_counts(cause: &str) -> String {
    let is_count = |word: &&str| word.chars().all(|character| character.is_ascii_digit() || character == '/');
    cause.split_whitespace().filter(|word| !is_count(word)).collect::<Vec<_>>().join(" ")
}
