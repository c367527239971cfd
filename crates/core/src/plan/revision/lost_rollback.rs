//! A rollback that the status no longer knows of, as after a restore from a backup.
//!
//! Its snapshot is gone with the status. The content that it went back from is still in the spec, and must not be applied.

use super::history::History;
use crate::{
    api::{RollbackRequest, RollbackState},
    plan::identity::Identity,
};

/// What is known of a config that has no history.
pub(super) struct Remains<'a> {
    pub rollback_request: Option<&'a str>,
    pub rollback_state: Option<&'a RollbackState>,
    /// Identifies the loaded content.
    pub identity: &'a Identity,
    /// The whole digest of the content that an earlier pass held back.
    pub held_back_digest: Option<&'a str>,
}

/// Returns what the config's annotation is to say, or `None` if it is to have none.
pub fn rollback_state(history: &History) -> Option<RollbackState> {
    let rolled_back_from = history.rollback.as_ref().and(history.newest());
    let from_content = rolled_back_from.map(|newest| public_part(&newest.content));
    let state = RollbackState { handled: history.handled.clone(), from_content };
    if state == RollbackState::default() { None } else { Some(state) }
}

/// Returns the rollback that keeps the loaded content from being applied, if one does.
pub(super) fn find(input: &Remains) -> Option<RollbackState> {
    let state = input.rollback_state.cloned().unwrap_or_default();
    let new_request = input.rollback_request.filter(|text| state.handled.as_deref() != Some(text));
    match new_request.and_then(|text| serde_json::from_str(text).ok()) {
        Some(RollbackRequest { to: None, .. }) => None,
        // Nothing says which content the request was about, so it is taken to be this.
        Some(RollbackRequest { from: 1.., .. }) => Some(RollbackState {
            handled: new_request.map(str::to_owned),
            from_content: Some(public_part(&input.identity.public_digest)),
        }),
        _ => {
            let is_same_in_public = input.identity.is(state.from_content.as_deref()?) != Some(false);
            let has_other_secrets = input.held_back_digest.is_some_and(|digest| digest != input.identity.full_digest);
            if is_same_in_public && !has_other_secrets { Some(state) } else { None }
        }
    }
}

/// The rest of the digest depends on resource versions, which a restore changes.
fn public_part(digest: &str) -> String {
    digest.split('.').next().unwrap_or_default().to_owned()
}
