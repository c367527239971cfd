//! The metrics of each config.
//!
//! Only the plain values are kept, and the Prometheus series are built for each scrape. Kept as series, they would
//! take a tenth of the operator's memory.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use desiredconfig_core::{
    api::{CLUSTER_UNREACHABLE, READY, ROLLED_BACK, SOURCE_READY, STALLED, StagePhase, Status},
    model::{ConfigId, ObjectKey},
};
use parking_lot::Mutex;
use prometheus::{IntCounterVec, IntGaugeVec, Registry, TextEncoder, core::Collector, opts};

/// The values of every config, by the key of its handle.
static VALUES: Mutex<BTreeMap<u64, ConfigValues>> = Mutex::new(BTreeMap::new());

struct ConfigValues {
    id: ConfigId,
    /// This is `None` before the first pass, and the gauges then have no series.
    gauges: Option<GaugeValues>,
    corrected_drift: u64,
    detected_drift: u64,
    drifted_objects: Vec<ObjectKey>,
}

#[derive(Default)]
struct GaugeValues {
    is_ready: bool,
    is_stalled: bool,
    is_rolled_back: bool,
    is_suspended: bool,
    waits_for_children: bool,
    is_pending: bool,
    /// This is `None` for a config that has no other cluster.
    is_cluster_unreachable: Option<bool>,
    /// Only a set has this.
    outdated_count: Option<u32>,
    drifted_count: u32,
    /// This is `None` for a config that has no remote source.
    is_source_ready: Option<bool>,
}

/// What the gauges show and a status does not say.
#[derive(Clone, Copy, Default)]
pub struct PassFacts {
    /// This also covers a pause.
    pub is_suspended: bool,
    pub waits_for_children: bool,
}

struct GaugeFamily {
    name: &'static str,
    help: &'static str,
    /// Returns `None` if the config has no series in this family.
    value: fn(&GaugeValues) -> Option<i64>,
}

struct CounterFamily {
    name: &'static str,
    help: &'static str,
    value: fn(&ConfigValues) -> u64,
}

const GAUGES: [GaugeFamily; 10] = [
    GaugeFamily {
        name: "desiredconfig_ready",
        help: "Whether the config is Ready.",
        value: |gauges| Some(gauges.is_ready.into()),
    },
    GaugeFamily {
        name: "desiredconfig_stalled",
        help: "Whether the config needs a person.",
        value: |gauges| Some(gauges.is_stalled.into()),
    },
    GaugeFamily {
        name: "desiredconfig_rolled_back",
        help: "Whether an earlier revision is enforced.",
        value: |gauges| Some(gauges.is_rolled_back.into()),
    },
    GaugeFamily {
        name: "desiredconfig_suspended",
        help: "Whether the config is suspended or paused.",
        value: |gauges| Some(gauges.is_suspended.into()),
    },
    GaugeFamily {
        name: "desiredconfig_waiting_for_children",
        help: "Whether the config is not Ready only because child configs are not.",
        value: |gauges| Some(gauges.waits_for_children.into()),
    },
    GaugeFamily {
        name: "desiredconfig_pending",
        help: "Whether a change waits for an approval or a window.",
        value: |gauges| Some(gauges.is_pending.into()),
    },
    GaugeFamily {
        name: "desiredconfig_cluster_unreachable",
        help: "Whether the config is not Ready because its cluster does not answer.",
        value: |gauges| gauges.is_cluster_unreachable.map(i64::from),
    },
    GaugeFamily {
        name: "desiredconfig_outdated_configs",
        help: "Configs of the set that do not have its newest content.",
        value: |gauges| gauges.outdated_count.map(i64::from),
    },
    GaugeFamily {
        name: "desiredconfig_drifted_resources",
        help: "Objects that differ or are missing now.",
        value: |gauges| Some(gauges.drifted_count.into()),
    },
    GaugeFamily {
        name: "desiredconfig_source_ready",
        help: "0 while a remote source can't be fetched or rendered.",
        value: |gauges| gauges.is_source_ready.map(i64::from),
    },
];
const COUNTERS: [CounterFamily; 2] = [
    CounterFamily {
        name: "desiredconfig_drift_corrections_total",
        help: "Objects that were put back.",
        value: |values| values.corrected_drift,
    },
    CounterFamily {
        name: "desiredconfig_drift_detected_total",
        help: "Objects that were found drifted.",
        value: |values| values.detected_drift,
    },
];
const CONFIG_LABELS: [&str; 2] = ["namespace", "name"];

/// A handle to the metrics of one config. Dropping it removes the config's series.
pub struct ConfigMetrics {
    key: u64,
}

impl ConfigMetrics {
    /// Registers a config. Its counters start at zero, and its gauges appear once they are set.
    pub fn new(namespace: Arc<str>, name: Arc<str>) -> Self {
        static NEXT_KEY: AtomicU64 = AtomicU64::new(0);
        let key = NEXT_KEY.fetch_add(1, Ordering::Relaxed);
        let mut id = ConfigId { namespace, name };
        if id.is_set() {
            // The alerts put the label into a command.
            id.name = id.command_name().into();
        }
        let values =
            ConfigValues { id, gauges: None, corrected_drift: 0, detected_drift: 0, drifted_objects: Vec::new() };
        VALUES.lock().insert(key, values);
        Self { key }
    }

    /// Counts objects whose drift was corrected.
    pub fn count_corrections(&self, count: usize) {
        self.update(|values| values.corrected_drift += count as u64);
    }

    /// Counts objects that were newly found to have drifted.
    pub fn count_detected_drift(&self, count: usize) {
        self.update(|values| values.detected_drift += count as u64);
    }

    /// Sets the gauges from the config's status.
    pub fn set_from_status(&mut self, status: &Status, facts: PassFacts) {
        let is_stalled = status.holds(STALLED);
        let is_unreachable = status.condition(READY).is_some_and(|ready| ready.reason == CLUSTER_UNREACHABLE);
        // A soak may last longer than any alert waits, and a config that holds up its stage raises its own.
        let is_rolling_out = !is_stalled
            && status.stages.iter().any(|stage| matches!(stage.phase, StagePhase::Updating | StagePhase::Soaking));
        let gauges = GaugeValues {
            is_ready: status.holds(READY),
            is_stalled,
            is_rolled_back: is_stalled
                && status.condition(STALLED).is_some_and(|stalled| stalled.reason == ROLLED_BACK),
            is_suspended: facts.is_suspended,
            waits_for_children: facts.waits_for_children || is_rolling_out,
            is_pending: status.pending.is_some(),
            is_cluster_unreachable: (is_unreachable || status.cluster.is_some()).then_some(is_unreachable),
            outdated_count: status.summary.and_then(|summary| Some(summary.total.saturating_sub(summary.updated?))),
            drifted_count: status.summary.map_or(0, |summary| summary.drifted),
            is_source_ready: status.condition(SOURCE_READY).map(|condition| condition.status != "False"),
        };
        let drifted_entries = status.resources.iter().filter(|entry| entry.differs());
        self.set_gauges(gauges, drifted_entries.map(ObjectKey::of_entry).collect());
    }

    /// Sets the gauges of a config whose status can't be read or written. Such a config counts as stalled.
    pub fn set_unreadable(&mut self) {
        self.set_gauges(GaugeValues { is_stalled: true, ..GaugeValues::default() }, Vec::new());
    }

    fn set_gauges(&self, gauges: GaugeValues, drifted_objects: Vec<ObjectKey>) {
        self.update(|values| {
            values.gauges = Some(gauges);
            values.drifted_objects = drifted_objects;
        });
    }

    fn update(&self, change: impl FnOnce(&mut ConfigValues)) {
        if let Some(values) = VALUES.lock().get_mut(&self.key) {
            change(values);
        }
    }
}

impl Drop for ConfigMetrics {
    fn drop(&mut self) {
        VALUES.lock().remove(&self.key);
    }
}

/// Appends the series of all configs to a metrics page. Only one family at a time is held in memory.
pub(super) fn encode(page: &mut String) -> prometheus::Result<()> {
    for family in GAUGES {
        let gauges = IntGaugeVec::new(opts!(family.name, family.help), &CONFIG_LABELS)?;
        for (id, value) in snapshot(|values| values.gauges.as_ref().and_then(family.value)) {
            gauges.with_label_values(&[id.namespace, id.name]).set(value);
        }
        encode_family(Box::new(gauges), page)?;
    }
    for family in COUNTERS {
        let counters = IntCounterVec::new(opts!(family.name, family.help), &CONFIG_LABELS)?;
        for (id, value) in snapshot(|values| Some((family.value)(values))) {
            counters.with_label_values(&[id.namespace, id.name]).inc_by(value);
        }
        encode_family(Box::new(counters), page)?;
    }
    encode_family(Box::new(resource_drift_family()?), page)
}

fn resource_drift_family() -> prometheus::Result<IntGaugeVec> {
    let options = opts!("desiredconfig_resource_drift", "1 while the object differs or is missing.");
    let gauges = IntGaugeVec::new(options, &["namespace", "name", "kind", "resource_namespace", "resource_name"])?;
    for (id, drifted_objects) in snapshot(|values| Some(values.drifted_objects.clone())) {
        for key in drifted_objects {
            let labels: [&str; 5] = [&id.namespace, &id.name, &key.of.kind, &key.namespace, &key.name];
            gauges.with_label_values(&labels).set(1);
        }
    }
    Ok(gauges)
}

fn encode_family(family: Box<dyn Collector>, page: &mut String) -> prometheus::Result<()> {
    let registry = Registry::new();
    registry.register(family)?;
    TextEncoder::new().encode_utf8(&registry.gather(), page)
}

/// Copies one value of each config that has it, so that the lock is not held while the series are built.
fn snapshot<T>(select: impl Fn(&ConfigValues) -> Option<T>) -> Vec<(ConfigId, T)> {
    VALUES.lock().values().filter_map(|values| Some((values.id.clone(), select(values)?))).collect()
}
