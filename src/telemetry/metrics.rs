//! The Prometheus series. Those of a config or a watch live exactly as long as the value that stands for it.

use std::{collections::HashMap, sync::LazyLock, time::Duration};

use desiredconfig_core::model::GroupKind;
use parking_lot::Mutex;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Registry, TextEncoder,
    core::Collector, opts,
};

use super::configs;
pub use super::configs::ConfigSeries;

pub struct Metrics {
    registry: Registry,
    source_work: HistogramVec,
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
            source_work: add(&registry, HistogramVec::new(source_work, &["operation", "result"]))?,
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
        let mut page = TextEncoder::new().encode_to_string(&self.registry.gather())?;
        configs::encode(&mut page).map(|()| page)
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
