//! Differences that are not drift because of an object's history: what the inventory stores of them, and what the
//! status says.

use serde_json::Value;

use super::input::ObjectInput;
use crate::{
    compare::{
        exempt_fields,
        irreversible::{self, ClaimGrowth},
    },
    model::live::uid,
    plan::desired_object::Intent,
};

/// Returns the hand-edited fields that stay exempt from drift, in the form that the record stores.
///
/// A record without that list is from the first release, or has been lost. Then all fields that the object has at the
/// first check are exempt. Afterwards the list only shrinks.
pub(super) fn still_spared(input: &ObjectInput) -> Option<String> {
    let ObjectInput { record, options, .. } = input;
    let (Some(live), None) = (input.live, record.role) else { return record.spared.clone() };
    let is_in_inventory = record.uid.as_deref() == Some(uid(live));
    let has_history = is_in_inventory || (input.claim.origin().is_some() && !options.is_plain);
    let stored = record.spared.as_deref();
    if !has_history || stored == Some("") {
        return Some(String::new());
    }
    Some(exempt_fields(live, input.schema, &options.spec.hand_edit_managers, input.secrecy(), stored))
}

/// Returns a clause for the message of a PersistentVolumeClaim that has grown past its manifest. For any other object
/// the result is empty.
pub(super) fn grown_claim_note(input: &ObjectInput, live: &Value) -> String {
    // A manifest that does not parse is reported where it is compared.
    if let Intent::Apply(json) = &input.object.intent
        && irreversible::is_volume_claim(live)
        && let Ok(manifest) = json.parse()
        && let Some(ClaimGrowth { declared_size, live_size }) = irreversible::claim_growth(&manifest, live)
    {
        let declared = input.secrecy().format_value(declared_size);
        let size = input.secrecy().format_value(live_size);
        return format!("it has grown to {size}, past the declared {declared}, and a claim cannot shrink");
    }
    String::new()
}
