//! The operator's hold on one object in the cache, and on what its verdict depends on.

use std::sync::Arc;

use serde_json::Value;

use super::readiness_inputs::ReadinessInputs;
use crate::{
    cluster::{
        cache::Tracked,
        signal::{Signal, Wake},
    },
    reconcile::world::Watch,
};

pub struct ObjectWatch {
    pub signal: Arc<Signal>,
    pub tracked: Option<Tracked>,
    pub readiness_inputs: ReadinessInputs,
}

impl ObjectWatch {
    pub fn new(wake: &Wake) -> Self {
        Self { signal: Signal::new(wake), tracked: None, readiness_inputs: ReadinessInputs::default() }
    }
}

impl Watch for ObjectWatch {
    fn take_change(&self) -> bool {
        self.signal.take()
    }

    fn is_blind(&self) -> bool {
        self.tracked.as_ref().is_some_and(|tracked| !tracked.is_watched())
    }

    fn last_seen(&self) -> Option<Value> {
        self.tracked.as_ref()?.last_state()?.json.parse().ok()
    }

    fn stop(&mut self) {
        (self.tracked, self.readiness_inputs) = (None, ReadinessInputs::default());
    }
}
