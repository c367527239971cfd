//! Judges plain manifests against objects that have been read already, as a config in Observe mode would.

use std::collections::HashMap;

use desiredconfig_core::{api::Mode, model::ObjectKey, plan::Desired};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    assumed::Assumed,
    plain,
    ports::{Given, PreviewPorts},
    result::Preview,
    session::Session,
};

/// `live` has `None` for an object that does not exist. One that it lacks is read from the server.
pub async fn observe(session: &Session, manifests: Desired, live: HashMap<ObjectKey, Option<Value>>) -> Preview {
    let assumed = &Mutex::new(Assumed { read_ahead: live, ..Assumed::default() });
    let ports = PreviewPorts::new(session, Given { plain: Some(&manifests), ..Given::default() }, assumed);
    let mut lines = plain::preview(ports, &manifests, Mode::Observe).await;
    // No config is behind these, so no mode holds anything back.
    for line in &mut lines {
        line.finding.hold = None;
    }
    Preview { objects: lines, errors: manifests.problems.clone(), ..Preview::default() }
}
