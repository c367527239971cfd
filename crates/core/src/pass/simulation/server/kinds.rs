//! The few objects that the model has. Each is known by its index.

use std::sync::LazyLock;

use crate::{
    compare::openapi,
    discovery::{Kind, KindInfo, Resource},
    readiness::ExpectedStatus,
};

pub const NAMESPACE: &str = "n";
/// How many configs there can be.
pub const SLOTS: usize = 4;

pub const CONFIG_MAP: usize = 0;
pub const WORKLOAD: usize = 1;
/// A custom resource.
pub const STORE: usize = 2;
pub const CRD: usize = 3;
pub const JOB: usize = 4;
pub const OBJECTS: usize = child(SLOTS);

pub const NAMES: [&str; OBJECTS] = ["settings", "agent", "store", "stores.example.com", "migrate", "0", "1", "2", "3"];

/// Returns the object that is this slot's config, as its parent sees it.
pub const fn child(slot: usize) -> usize {
    JOB + 1 + slot
}

pub fn index(name: &str) -> usize {
    NAMES.iter().position(|known| *known == name).unwrap()
}

pub static KINDS: LazyLock<[Kind; OBJECTS]> = LazyLock::new(|| {
    std::array::from_fn(|object| {
        let resource = match object {
            CONFIG_MAP => Resource::known("v1", "ConfigMap", "configmaps", true),
            WORKLOAD => Resource::known("apps/v1", "DaemonSet", "daemonsets", true),
            STORE => Resource::known("example.com/v1", "Store", "stores", true),
            CRD => Resource::crds(),
            JOB => Resource::known("batch/v1", "Job", "jobs", true),
            _ => Resource::configs(),
        };
        let mut expected_status = ExpectedStatus::default();
        expected_status.prints_ready_condition = object >= child(0);
        // `KindInfo::new` would draw a random number, in whichever run happens to come first.
        let info = KindInfo { schema: openapi::unknown(), expected_status, serial: 0 };
        Kind { resource, info: info.into() }
    })
});
