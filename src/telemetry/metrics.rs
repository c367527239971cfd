//! The Prometheus series. Those of a config or a watch live exactly as long as the value that stands for it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
    time::Duration,
};

use parking_lot::Mutex;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Registry, TextEncoder,
    core::Collector, opts,
};

use crate::{
    api::{READY, ROLLED_BACK, SOURCE_READY, STALLED, Status},
    model::GroupKind,
};

pub struct Metrics {
    registry: Registry,
    ready: IntGaugeVec,
    stalled: IntGaugeVec,
    rolled_back: IntGaugeVec,
    suspended: IntGaugeVec,
    source_ready: IntGaugeVec,
    source_work: HistogramVec,
    drifted: IntGaugeVec,
    resource_drift: IntGaugeVec,
    corrections: IntCounterVec,
    detected: IntCounterVec,
    notifications_dropped: IntCounterVec,
    pub notifications_sent: IntCounter,
    watch_healthy: IntGaugeVec,
    /// For each kind, how many watches there are and how many of them are unhealthy.
    watches: Mutex<HashMap<GroupKind, (i32, i32)>>,
    pub watch_failures: IntCounter,
    pub reconciles: IntCounterVec,
    pub reconcile_duration: Histogram,
    pub api_requests: IntCounterVec,
    pub queue_depth: IntGauge,
    pub leader: IntGauge,
}

/// Why a notification was dropped.
#[derive(Clone, Copy)]
pub enum Loss {
    QueueFull,
    Refused,
    Undelivered,
}

impl Loss {
    fn label(self) -> &'static str {
        match self {
            Self::QueueFull => "queue_full",
            Self::Refused => "refused",
            Self::Undelivered => "undelivered",
        }
    }
}

#[expect(clippy::expect_used, reason = "the names are constants, and every test that starts the operator checks them")]
pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics::new().expect("valid metric names"));

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(
            registry: &Registry,
            metric: prometheus::Result<C>,
        ) -> prometheus::Result<C> {
            metric.and_then(|metric| registry.register(Box::new(metric.clone())).map(|()| metric))
        }
        let registry = Registry::new();
        let named = |name: &str, help: &str| opts!(format!("desiredconfig_{name}"), help);
        let gauges = |name, help, labels: &[&str]| add(&registry, IntGaugeVec::new(named(name, help), labels));
        let counters = |name, help, labels: &[&str]| add(&registry, IntCounterVec::new(named(name, help), labels));
        let config = ["namespace", "name"];
        let object = ["namespace", "name", "kind", "resource_namespace", "resource_name"];
        let duration =
            HistogramOpts::from(named("reconcile_duration_seconds", "Time that one pass over a config took."))
                .buckets(vec![0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0]);
        let source_work =
            HistogramOpts::from(named("source_duration_seconds", "Time that a look at a remote, or a render, took."))
                .buckets(vec![0.01, 0.1, 0.5, 2.5, 10.0, 60.0]);
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        gauges("build_info", "Always 1.", &["version"])?.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        let reconciles = counters("reconciles_total", "Passes over a config, by result.", &["result"])?;
        ["ok", "error"].iter().for_each(|result| reconciles.with_label_values(&[result]).reset());
        let dropped = counters("notifications_dropped_total", "Notifications that were given up.", &["reason"])?;
        for loss in [Loss::QueueFull, Loss::Refused, Loss::Undelivered] {
            dropped.with_label_values(&[loss.label()]).reset();
        }
        Ok(Self {
            ready: gauges("ready", "Whether the config is Ready.", &config)?,
            stalled: gauges("stalled", "Whether the config needs a person.", &config)?,
            rolled_back: gauges("rolled_back", "Whether an earlier revision is enforced.", &config)?,
            suspended: gauges("suspended", "Whether the config is suspended or paused.", &config)?,
            source_ready: gauges("source_ready", "0 while a remote source can't be fetched or rendered.", &config)?,
            source_work: add(&registry, HistogramVec::new(source_work, &["operation", "result"]))?,
            drifted: gauges("drifted_resources", "Objects that differ or are missing now.", &config)?,
            resource_drift: gauges("resource_drift", "1 while the object differs or is missing.", &object)?,
            corrections: counters("drift_corrections_total", "Objects that were put back.", &config)?,
            detected: counters("drift_detected_total", "Objects that were found drifted.", &config)?,
            notifications_dropped: dropped,
            notifications_sent: add(
                &registry,
                IntCounter::with_opts(named("notifications_sent_total", "Notifications that the receiver took.")),
            )?,
            watch_healthy: gauges("watch_healthy", "Whether changes to this kind are seen.", &["group", "kind"])?,
            watches: Mutex::default(),
            watch_failures: add(
                &registry,
                IntCounter::with_opts(named("watch_failures_total", "Lists and watches that failed.")),
            )?,
            reconciles,
            reconcile_duration: add(&registry, Histogram::with_opts(duration))?,
            api_requests: counters("api_requests_total", "Requests to the API server.", &["verb", "code"])?,
            queue_depth: add(&registry, IntGauge::with_opts(named("queue_depth", "Configs that wait for a pass.")))?,
            leader: add(&registry, IntGauge::with_opts(named("leader", "Whether this replica is the one that acts.")))?,
            registry,
        })
    }

    pub fn count_dropped_notification(&self, loss: Loss) {
        self.notifications_dropped.with_label_values(&[loss.label()]).inc();
    }

    pub fn count_source_work(&self, operation: &str, is_ok: bool, took: Duration) {
        let result = if is_ok { "ok" } else { "error" };
        self.source_work.with_label_values(&[operation, result]).observe(took.as_secs_f64());
    }

    pub fn encode(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

pub struct ConfigSeries {
    labels: [std::sync::Arc<str>; 2],
    drifting: BTreeSet<[String; 3]>,
}

impl ConfigSeries {
    pub fn new(namespace: std::sync::Arc<str>, name: std::sync::Arc<str>) -> Self {
        let series = Self { labels: [namespace, name], drifting: BTreeSet::new() };
        series.count_corrections(0);
        series.count_detected(0);
        series
    }

    pub fn count_corrections(&self, count: usize) {
        METRICS.corrections.with_label_values(&self.labels).inc_by(count as u64);
    }

    pub fn count_detected(&self, count: usize) {
        METRICS.detected.with_label_values(&self.labels).inc_by(count as u64);
    }

    pub fn show(&mut self, status: &Status, suspended: bool) {
        let drifting = status.resources.iter().filter(|entry| entry.differs());
        self.show_drift(
            drifting.map(|entry| [&entry.kind, &entry.namespace, &entry.name].map(String::clone)).collect(),
        );
        METRICS.drifted.with_label_values(&self.labels).set(status.summary.map_or(0, |summary| summary.drifted.into()));
        METRICS.ready.with_label_values(&self.labels).set(status.holds(READY).into());
        METRICS.stalled.with_label_values(&self.labels).set(status.holds(STALLED).into());
        let is_rolled_back =
            status.holds(STALLED) && status.condition(STALLED).is_some_and(|it| it.reason == ROLLED_BACK);
        METRICS.rolled_back.with_label_values(&self.labels).set(is_rolled_back.into());
        METRICS.suspended.with_label_values(&self.labels).set(suspended.into());
        match status.condition(SOURCE_READY) {
            Some(it) => METRICS.source_ready.with_label_values(&self.labels).set((it.status != "False").into()),
            None => drop(METRICS.source_ready.remove_label_values(&self.labels)),
        }
    }

    /// For a config whose status can't be read or written.
    pub fn show_unreadable(&mut self) {
        self.show(&Status::default(), false);
        METRICS.stalled.with_label_values(&self.labels).set(1);
    }

    fn show_drift(&mut self, drifting: BTreeSet<[String; 3]>) {
        let [namespace, name] = &self.labels;
        for [kind, object_namespace, object_name] in self.drifting.difference(&drifting) {
            let _ =
                METRICS.resource_drift.remove_label_values(&[&**namespace, name, kind, object_namespace, object_name]);
        }
        for [kind, object_namespace, object_name] in drifting.difference(&self.drifting) {
            METRICS.resource_drift.with_label_values(&[&**namespace, name, kind, object_namespace, object_name]).set(1);
        }
        self.drifting = drifting;
    }
}

impl Drop for ConfigSeries {
    fn drop(&mut self) {
        self.show_drift(BTreeSet::new());
        let _ = METRICS.corrections.remove_label_values(&self.labels);
        let _ = METRICS.detected.remove_label_values(&self.labels);
        for gauges in [
            &METRICS.ready,
            &METRICS.stalled,
            &METRICS.rolled_back,
            &METRICS.suspended,
            &METRICS.drifted,
            &METRICS.source_ready,
        ] {
            let _ = gauges.remove_label_values(&self.labels);
        }
    }
}

/// One watch's share in `desiredconfig_watch_healthy`. A kind may be watched in several namespaces or versions.
pub struct WatchHealth {
    of: GroupKind,
    healthy: bool,
}

impl WatchHealth {
    pub fn new(of: &GroupKind) -> Self {
        let health = Self { of: of.clone(), healthy: false };
        health.count(1, 1);
        health
    }

    pub fn set(&mut self, healthy: bool) {
        if std::mem::replace(&mut self.healthy, healthy) != healthy {
            self.count(0, if healthy { -1 } else { 1 });
        }
    }

    fn count(&self, watches: i32, unhealthy: i32) {
        let mut all = METRICS.watches.lock();
        let counts = all.entry(self.of.clone()).or_default();
        *counts = (counts.0 + watches, counts.1 + unhealthy);
        let labels = [&self.of.group, &self.of.kind];
        if counts.0 > 0 {
            METRICS.watch_healthy.with_label_values(&labels).set((counts.1 == 0).into());
        } else {
            all.remove(&self.of);
            let _ = METRICS.watch_healthy.remove_label_values(&labels);
        }
    }
}

impl Drop for WatchHealth {
    fn drop(&mut self) {
        self.count(-1, -i32::from(!self.healthy));
    }
}
