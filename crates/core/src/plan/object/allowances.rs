//! Differences that are no drift because of an object's past: what the inventory stores of them, and what it says.

use serde_json::Value;

use super::input::ObjectInput;
use crate::{
    compare::{Secrecy, lasting, spared},
    model::live::uid,
    plan::item::Task,
};

/// What the record is to spare from now on.
///
/// A record that says nothing of it is from the first release, or has been lost. What is there at that first look
/// stays, and later the list only shrinks.
pub(super) fn still_spared(input: &ObjectInput) -> Option<String> {
    let ObjectInput { record, options, .. } = input;
    let Some(live) = input.live.filter(|_| record.role.is_none()) else { return record.spared.clone() };
    let is_known = record.uid.as_deref() == Some(uid(live));
    let has_past = is_known || (input.claim.origin().is_some() && !options.is_plain);
    let known = record.spared.as_deref();
    if !has_past || known == Some("") {
        return Some(String::new());
    }
    Some(spared(live, input.kind, &options.spec.hand_edit_managers, input.secrecy() == Secrecy::Secret, known))
}

/// A clause for the message of a claim that has grown, and nothing for any other object.
pub(super) fn remark(input: &ObjectInput, live: &Value) -> String {
    let manifest = match &input.item.task {
        Task::Apply(json) if lasting::is_claim(live) => json.parse().unwrap_or_default(),
        _ => return String::new(),
    };
    let Some((declared, size)) = lasting::growth(&manifest, live) else { return String::new() };
    let [declared, size] = [declared, size].map(|value| input.secrecy().value(value));
    format!("it has grown to {size}, past the declared {declared}, and a claim cannot shrink")
}
