//! The operator's Prometheus metrics.
//!
//! The series of a config or a watch belong to a handle, and are removed when that handle is dropped.

use std::{collections::HashMap, sync::LazyLock, time::Duration};

use desiredconfig_core::model::GroupKind;
use parking_lot::Mutex;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder, core::Collector,
};

use super::config_metrics;
pub use super::config_metrics::{ConfigMetrics, PassFacts};

/// The metrics of this process.
#[expect(clippy::expect_used, reason = "the names are constants, and every test that starts the operator checks them")]
pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics::new().expect("valid metric names"));

/// The work on a remote source that is timed.
#[derive(Clone, Copy)]
pub enum SourceOperation {
    Poll,
    Render,
}

/// All the metrics that are not about one config. The help text of each, in `Metrics::new`, says what it measures.
pub struct Metrics {
    registry: Registry,
    source_duration: HistogramVec,
    notifications_dropped: IntCounterVec,
    pub notifications_sent: IntCounter,
    pushes: IntCounterVec,
    pub push_connections_dropped: IntCounter,
    cluster_up: IntGaugeVec,
    watch_healthy: IntGaugeVec,
    watch_counts: Mutex<HashMap<GroupKind, WatchCounts>>,
    pub watch_failures: IntCounter,
    pub reconciles: IntCounterVec,
    pub reconcile_duration: Histogram,
    pub api_requests: IntCounterVec,
    pub queue_depth: IntGauge,
    pub leader: IntGauge,
    pub clusters_held: IntGauge,
    pub clusters_unheld: IntGauge,
}

/// Why a notification was dropped.
#[derive(Clone, Copy)]
pub enum DropReason {
    /// Too many notifications were waiting to be sent.
    QueueFull,
    /// The receiver gave an answer that a retry would not change.
    Refused,
    /// Every attempt to send it failed.
    Undelivered,
}

impl DropReason {
    fn label(self) -> &'static str {
        match self {
            Self::QueueFull => "queue_full",
            Self::Refused => "refused",
            Self::Undelivered => "undelivered",
        }
    }
}

/// What became of a request to `/push`.
#[derive(Clone, Copy)]
pub enum PushResult {
    Accepted,
    /// It was authenticated, and was a ping or another event that is no push.
    Ignored,
    Invalid,
    Unauthenticated,
    TooLarge,
    RateLimited,
    /// The secret could not be read, or the other replicas could not be told.
    Failed,
}

impl PushResult {
    const ALL: [Self; 7] = [
        Self::Accepted,
        Self::Ignored,
        Self::Invalid,
        Self::Unauthenticated,
        Self::TooLarge,
        Self::RateLimited,
        Self::Failed,
    ];

    fn label(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::Ignored => "ignored",
            Self::Invalid => "invalid",
            Self::Unauthenticated => "unauthenticated",
            Self::TooLarge => "too_large",
            Self::RateLimited => "rate_limited",
            Self::Failed => "failed",
        }
    }
}

impl Metrics {
    fn new() -> prometheus::Result<Self> {
        let registrar = Registrar(Registry::new());
        #[cfg(target_os = "linux")]
        registrar.0.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let build_info = registrar.gauge_vec("build_info", "Always 1.", &["version"])?;
        build_info.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);

        let source_duration = histogram_options(
            "source_duration_seconds",
            "Time that a poll of a remote source (`look`), or a render, took.",
            &[0.01, 0.1, 0.5, 2.5, 10.0, 60.0],
        );
        let reconcile_duration = histogram_options(
            "reconcile_duration_seconds",
            "Time that one pass over a config took.",
            &[0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0],
        );
        let metrics = Self {
            source_duration: registrar.add(HistogramVec::new(source_duration, &["operation", "result"])?)?,
            notifications_dropped: registrar.counter_vec(
                "notifications_dropped_total",
                "Notifications that were given up.",
                &["reason"],
            )?,
            notifications_sent: registrar
                .counter("notifications_sent_total", "Notifications that the receiver took.")?,
            pushes: registrar.counter_vec("pushes_total", "Requests to /push, by result.", &["result"])?,
            push_connections_dropped: registrar.counter(
                "push_connections_dropped_total",
                "Connections for pushes that were closed for being slow, or to make room.",
            )?,
            cluster_up: registrar.gauge_vec(
                "cluster_up",
                "Whether the cluster of this Secret answers, and accepts the Secret's credential.",
                &["namespace", "secret"],
            )?,
            watch_healthy: registrar.gauge_vec(
                "watch_healthy",
                "Whether changes to this kind are seen.",
                &["group", "kind"],
            )?,
            watch_counts: Mutex::default(),
            watch_failures: registrar.counter("watch_failures_total", "Lists and watches that failed.")?,
            reconciles: registrar.counter_vec("reconciles_total", "Passes over a config, by result.", &["result"])?,
            reconcile_duration: registrar.add(Histogram::with_opts(reconcile_duration)?)?,
            api_requests: registrar.counter_vec(
                "api_requests_total",
                "Requests to the API server.",
                &["verb", "code"],
            )?,
            queue_depth: registrar.gauge("queue_depth", "Configs that wait for a pass.")?,
            leader: registrar.gauge("leader", "Whether this replica is the one that acts.")?,
            clusters_held: registrar.gauge("clusters_held", "Other clusters whose Lease this replica holds.")?,
            clusters_unheld: registrar
                .gauge("clusters_unheld", "Other clusters that have configs, and that no replica holds.")?,
            registry: registrar.0,
        };
        // These series exist from the start, at zero, so that Prometheus sees their first increase.
        for result in ["ok", "error"] {
            metrics.reconciles.with_label_values(&[result]).reset();
        }
        for reason in [DropReason::QueueFull, DropReason::Refused, DropReason::Undelivered] {
            metrics.notifications_dropped.with_label_values(&[reason.label()]).reset();
        }
        Ok(metrics)
    }

    /// Counts a notification that will never be sent.
    pub fn count_dropped_notification(&self, reason: DropReason) {
        self.notifications_dropped.with_label_values(&[reason.label()]).inc();
    }

    /// Starts the series of pushes at zero. An operator that receives none has no such series.
    pub fn show_pushes(&self) {
        for result in PushResult::ALL {
            self.pushes.with_label_values(&[result.label()]).reset();
        }
    }

    pub fn count_push(&self, result: PushResult) {
        self.pushes.with_label_values(&[result.label()]).inc();
    }

    /// Records how long it took to poll a remote source or to render it.
    pub fn observe_source_duration<T, E>(&self, operation: SourceOperation, result: &Result<T, E>, duration: Duration) {
        let operation = match operation {
            SourceOperation::Poll => "look",
            SourceOperation::Render => "render",
        };
        let result = if result.is_ok() { "ok" } else { "error" };
        self.source_duration.with_label_values(&[operation, result]).observe(duration.as_secs_f64());
    }

    /// Returns the page for `/metrics`, with the metrics of every config.
    pub fn encode(&self) -> prometheus::Result<String> {
        let mut page = TextEncoder::new().encode_to_string(&self.registry.gather())?;
        config_metrics::encode(&mut page)?;
        Ok(page)
    }
}

/// Creates metrics and adds them to a registry.
struct Registrar(Registry);

impl Registrar {
    fn add<C: Collector + Clone + 'static>(&self, metric: C) -> prometheus::Result<C> {
        self.0.register(Box::new(metric.clone()))?;
        Ok(metric)
    }

    fn counter(&self, name: &str, help: &str) -> prometheus::Result<IntCounter> {
        self.add(IntCounter::with_opts(options(name, help))?)
    }

    fn counter_vec(&self, name: &str, help: &str, labels: &[&str]) -> prometheus::Result<IntCounterVec> {
        self.add(IntCounterVec::new(options(name, help), labels)?)
    }

    fn gauge(&self, name: &str, help: &str) -> prometheus::Result<IntGauge> {
        self.add(IntGauge::with_opts(options(name, help))?)
    }

    fn gauge_vec(&self, name: &str, help: &str, labels: &[&str]) -> prometheus::Result<IntGaugeVec> {
        self.add(IntGaugeVec::new(options(name, help), labels)?)
    }
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(format!("desiredconfig_{name}"), help)
}

fn histogram_options(name: &str, help: &str, buckets: &[f64]) -> HistogramOpts {
    HistogramOpts::from(options(name, help)).buckets(buckets.to_vec())
}

/// The watches of one kind.
#[derive(Default)]
struct WatchCounts {
    total: i32,
    healthy: i32,
}

/// The series of one other cluster. It appears when it is first set.
pub struct ClusterUp {
    labels: [String; 2],
}

impl ClusterUp {
    pub fn new(namespace: &str, secret: &str) -> Self {
        Self { labels: [namespace.to_owned(), secret.to_owned()] }
    }

    pub fn set(&self, is_up: bool) {
        METRICS.cluster_up.with_label_values(&self.labels).set(is_up.into());
    }
}

impl Drop for ClusterUp {
    fn drop(&mut self) {
        // This fails only if the series was never set.
        let _ = METRICS.cluster_up.remove_label_values(&self.labels);
    }
}

/// One watch's part in `desiredconfig_watch_healthy`.
///
/// A kind may be watched in several namespaces or versions. Its gauge is 1 only while all those watches are healthy.
pub struct WatchHealth {
    group_kind: GroupKind,
    is_healthy: bool,
}

impl WatchHealth {
    /// Registers a watch, which counts as unhealthy at first.
    pub fn new(group_kind: &GroupKind) -> Self {
        let health = Self { group_kind: group_kind.clone(), is_healthy: false };
        health.update_gauge(|counts| counts.total += 1);
        health
    }

    /// Records whether the watch is delivering changes.
    pub fn set_healthy(&mut self, is_healthy: bool) {
        if self.is_healthy == is_healthy {
            return;
        }
        self.is_healthy = is_healthy;
        self.update_gauge(|counts| counts.healthy += if is_healthy { 1 } else { -1 });
    }

    fn update_gauge(&self, change: impl FnOnce(&mut WatchCounts)) {
        let mut counts_by_kind = METRICS.watch_counts.lock();
        let counts = counts_by_kind.entry(self.group_kind.clone()).or_default();
        change(counts);
        let labels = [&self.group_kind.group, &self.group_kind.kind];
        if counts.total > 0 {
            METRICS.watch_healthy.with_label_values(&labels).set((counts.healthy == counts.total).into());
        } else {
            counts_by_kind.remove(&self.group_kind);
            // This fails only if the series is already gone.
            let _ = METRICS.watch_healthy.remove_label_values(&labels);
        }
    }
}

impl Drop for WatchHealth {
    fn drop(&mut self) {
        self.update_gauge(|counts| {
            counts.total -= 1;
            if self.is_healthy {
                counts.healthy -= 1;
            }
        });
    }
}
