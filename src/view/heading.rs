//! The words for how an object differs.

use desiredconfig_core::model::{Verb, describe};

use super::diff::{ObjectReport, ObjectState};
use crate::preview::Latent;

/// What kind of news a heading is, which decides its colour.
#[derive(Clone, Copy)]
pub enum Tone {
    Neutral,
    Adding,
    Changing,
    Destructive,
}

/// The line that names an object and says how it differs.
pub struct Heading {
    pub sign: char,
    pub tone: Tone,
    /// The object and its verdict, without the sign.
    pub title: String,
}

impl Heading {
    /// Returns `None` for an object of which there is nothing to say.
    pub fn of(object: &ObjectReport) -> Option<Self> {
        Self::named(object, &describe(&object.kind, &object.namespace, &object.name))
    }

    /// Does the same, with another name for the object.
    pub fn named(object: &ObjectReport, name: &str) -> Option<Self> {
        if let Some(latent) = object.latent {
            let (sign, tone, verdict) = match latent {
                Latent::NewHook => ('+', Tone::Adding, "is a new hook"),
                Latent::EditedHook => ('~', Tone::Changing, "is an edited hook"),
                Latent::DroppedHook => ('-', Tone::Changing, "is a dropped hook"),
                Latent::UncomparedHook => ('~', Tone::Changing, "is a hook that may have been edited"),
                Latent::DueHook => ('+', Tone::Adding, "would run"),
                Latent::Rules => ('~', Tone::Changing, "has other rules"),
            };
            return Some(Self { sign, tone, title: format!("{name} {verdict}") });
        }
        let (sign, tone, verdict) = match (object.sync, &object.verb) {
            (ObjectState::InSync, Some(Verb::Adopted)) => ('=', Tone::Neutral, "would be adopted as it is"),
            (ObjectState::InSync, _) => return None,
            (ObjectState::Drifted, Some(Verb::Adopted)) => ('~', Tone::Changing, "differs, and would be adopted"),
            (ObjectState::Drifted, Some(Verb::Recreated)) => {
                ('~', Tone::Destructive, "differs, and would be deleted and created again")
            }
            (ObjectState::Drifted, _) => ('~', Tone::Changing, "differs"),
            (ObjectState::Missing, Some(_)) => ('+', Tone::Adding, "would be created"),
            (ObjectState::Missing, None) => ('+', Tone::Changing, "is missing"),
            (ObjectState::Conflict, _) => ('!', Tone::Destructive, "is in conflict"),
            (ObjectState::Prune, None) => ('-', Tone::Changing, "is kept while its prune waits for another config"),
            (ObjectState::Prune, Some(_)) => ('-', Tone::Destructive, "would be pruned"),
            (ObjectState::Release, Some(Verb::HandedOver(_))) => ('>', Tone::Changing, "would be handed over"),
            (ObjectState::Release, Some(Verb::Unpatched)) => ('-', Tone::Changing, "would have its patch taken off"),
            (ObjectState::Release, _) => ('-', Tone::Changing, "would be released"),
        };
        let suffix = if object.unconfirmed { " (unconfirmed)" } else { "" };
        Some(Self { sign, tone, title: format!("{name} {verdict}{suffix}") })
    }
}

/// Returns what the reader should know of differences that no dry run has confirmed, if there are any.
pub fn unconfirmed_note(count: usize) -> Option<String> {
    let reason = "the server could not be asked for a dry run, so the local verdict stands";
    (count > 0).then(|| format!("{count} unconfirmed: {reason}"))
}
