//! The series of each config. They are made when they are scraped: kept as series, they would take a tenth of the
//! operator's memory.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use desiredconfig_core::{
    api::{READY, ROLLED_BACK, SOURCE_READY, STALLED, Status},
    model::{ConfigId, ObjectKey},
};
use parking_lot::Mutex;
use prometheus::{IntCounterVec, IntGaugeVec, Registry, TextEncoder, core::Collector, opts};

static FIGURES: Mutex<BTreeMap<u64, Figures>> = Mutex::new(BTreeMap::new());

const GAUGES: [(&str, &str); 6] = [
    ("desiredconfig_ready", "Whether the config is Ready."),
    ("desiredconfig_stalled", "Whether the config needs a person."),
    ("desiredconfig_rolled_back", "Whether an earlier revision is enforced."),
    ("desiredconfig_suspended", "Whether the config is suspended or paused."),
    ("desiredconfig_drifted_resources", "Objects that differ or are missing now."),
    ("desiredconfig_source_ready", "0 while a remote source can't be fetched or rendered."),
];
const COUNTERS: [(&str, &str); 2] = [
    ("desiredconfig_drift_corrections_total", "Objects that were put back."),
    ("desiredconfig_drift_detected_total", "Objects that were found drifted."),
];

struct Figures {
    id: ConfigId,
    /// None has a series before the first pass.
    gauges: [Option<u32>; GAUGES.len()],
    counters: [u64; COUNTERS.len()],
    drifting: Vec<ObjectKey>,
}

/// The series live exactly as long as this does.
pub struct ConfigSeries(u64);

impl ConfigSeries {
    pub fn new(namespace: Arc<str>, name: Arc<str>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (number, id) = (NEXT.fetch_add(1, Ordering::Relaxed), ConfigId { namespace, name });
        FIGURES.lock().insert(number, Figures { id, gauges: [None; _], counters: [0; 2], drifting: Vec::new() });
        Self(number)
    }

    fn change(&self, change: impl FnOnce(&mut Figures)) {
        FIGURES.lock().get_mut(&self.0).map(change);
    }

    pub fn count_corrections(&self, count: usize) {
        self.change(|Figures { counters: [corrections, _], .. }| *corrections += count as u64);
    }

    pub fn count_detected(&self, count: usize) {
        self.change(|Figures { counters: [_, detected], .. }| *detected += count as u64);
    }

    pub fn show(&mut self, status: &Status, suspended: bool) {
        let drifting = status.resources.iter().filter(|entry| entry.differs()).map(ObjectKey::of_entry).collect();
        let stall = status.condition(STALLED).filter(|_| status.holds(STALLED));
        let is_rolled_back = stall.is_some_and(|stall| stall.reason == ROLLED_BACK);
        let drifted = status.summary.map_or(0, |summary| summary.drifted);
        let source_ready = status.condition(SOURCE_READY).map(|it| it.status != "False");
        let [ready, stalled, rolled_back, suspended] =
            [status.holds(READY), stall.is_some(), is_rolled_back, suspended].map(|holds| Some(holds.into()));
        let gauges = [ready, stalled, rolled_back, suspended, Some(drifted), source_ready.map(u32::from)];
        self.change(|figures| (figures.gauges, figures.drifting) = (gauges, drifting));
    }

    /// For a config whose status can't be read or written. It counts as stalled.
    pub fn show_unreadable(&mut self) {
        self.show(&Status::default(), false);
        self.change(|Figures { gauges: [_, stalled, ..], .. }| *stalled = Some(1));
    }
}

impl Drop for ConfigSeries {
    fn drop(&mut self) {
        FIGURES.lock().remove(&self.0);
    }
}

/// Writes the series of all configs, one family at a time.
pub(super) fn encode(page: &mut String) -> prometheus::Result<()> {
    let mut write = |family: Box<dyn Collector>| {
        let registry = Registry::new();
        registry.register(family)?;
        TextEncoder::new().encode_utf8(&registry.gather(), page)
    };
    let of_config = ["namespace", "name"];
    for (position, (name, help)) in GAUGES.into_iter().enumerate() {
        let gauges = IntGaugeVec::new(opts!(name, help), &of_config)?;
        for (id, value) in read(|figures| figures.gauges[position]) {
            gauges.with_label_values(&[id.namespace, id.name]).set(value.into());
        }
        write(Box::new(gauges))?;
    }
    for (position, (name, help)) in COUNTERS.into_iter().enumerate() {
        let counters = IntCounterVec::new(opts!(name, help), &of_config)?;
        for (id, value) in read(|figures| Some(figures.counters[position])) {
            counters.with_label_values(&[id.namespace, id.name]).inc_by(value);
        }
        write(Box::new(counters))?;
    }
    let drift = opts!("desiredconfig_resource_drift", "1 while the object differs or is missing.");
    let drift = IntGaugeVec::new(drift, &["namespace", "name", "kind", "resource_namespace", "resource_name"])?;
    for (id, keys) in read(|figures| Some(figures.drifting.clone())) {
        for key in keys {
            drift
                .with_label_values(&[&id.namespace, &id.name, &key.of.kind, &key.namespace, &key.name].map(|it| &**it))
                .set(1);
        }
    }
    write(Box::new(drift))
}

fn read<T>(pick: impl Fn(&Figures) -> Option<T>) -> Vec<(ConfigId, T)> {
    FIGURES.lock().values().filter_map(|figures| Some((figures.id.clone(), pick(figures)?))).collect()
}
