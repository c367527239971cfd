//! The controllers that roll a workload out, run a Job, establish a CRD, and take their finalizers off.

use serde_json::{Value, json};

use super::{
    super::{wish::BROKEN, world::World},
    CRD, JOB, WORKLOAD, child, value_of,
};
use crate::model::live::is_terminating;

pub(super) fn has_work(object: usize, live: &Value) -> bool {
    // The operator itself is the controller of a config.
    object < child(0) && (is_terminating(live) || final_status(object, live) != live["status"])
}

/// Whether the object does what its value asks for.
pub fn is_ready(object: usize, live: &Value) -> bool {
    let is_broken = [WORKLOAD, JOB].contains(&object) && value_of(live) == BROKEN;
    !is_terminating(live) && !has_work(object, live) && !is_broken
}

fn final_status(object: usize, live: &Value) -> Value {
    let works = value_of(live) != BROKEN;
    let condition = |name: &str| json!({"conditions": [{"type": name, "status": "True"}]});
    match object {
        WORKLOAD => json!({
            "observedGeneration": live["metadata"]["generation"],
            "desiredNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": u8::from(works),
        }),
        JOB => condition(if works { "Complete" } else { "Failed" }),
        CRD => condition("Established"),
        _ => Value::Null,
    }
}

impl World {
    pub fn run_controller(&mut self, object: usize) {
        let mut next = self.server.live(object).filter(|live| !is_terminating(live)).cloned();
        if let Some(next) = &mut next {
            next["status"] = final_status(object, next);
        }
        self.store_object(object, next);
    }
}
