//! Judges plain manifests against objects that have been read already, as a config in Observe mode would.

use std::collections::HashMap;

use desiredconfig_core::{model::ObjectKey, plan::Desired};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    bundle::Input,
    foretell::{Foretold, plain},
    session::Session,
    world::{Assumed, World},
};

/// `live` has `None` for an object that does not exist. One that it lacks is read from the server.
pub async fn observe(session: &Session, plain_manifests: Desired, live: HashMap<ObjectKey, Option<Value>>) -> Foretold {
    let input = &Input { plain: plain_manifests, ..Input::default() };
    let mut assumed = Assumed::default();
    (assumed.read_ahead, assumed.only_observes) = (live, true);
    let mut lines = plain(World { session, input, assumed: &Mutex::new(assumed), own: None }, &input.plain).await;
    // No config is behind these, so no mode holds anything back.
    lines.iter_mut().for_each(|line| line.finding.hold = None);
    Foretold { lines, errors: input.plain.problems.clone() }
}
