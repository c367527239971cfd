//! How long corrections take while another config, or another namespace, keeps the operator busy.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use testbed::{AuditEvent, Cluster, Config, Operator, WAIT_TIMEOUT, wait_until};

use super::measure::{self, Samples};
use super::report::{Goal, Table};
use super::workload::{self, App};

const MAX_DELAY_MS: f64 = 1000.0;
const PAUSE: Duration = Duration::from_millis(100);
/// How long a state with no end of its own is measured.
const MEASURING_TIME: Duration = Duration::from_secs(5);
/// The least time between two edits of one object.
/// An object that is corrected more than five times in a minute is contested, and then waits on purpose.
const MIN_EDIT_INTERVAL: Duration = Duration::from_secs(15);
const FAILING_OBJECTS: usize = 100;
const LARGE_CONFIG_TIMEOUT: Duration = Duration::from_secs(600);

pub fn run(binary: &Path, configs: usize, large: usize) -> Result<Table> {
    eprintln!("Measuring corrections beside large and failing configs");
    let (cluster, apps) = workload::prepare(configs);
    let operator = workload::start_operator(&cluster, binary);
    let mut probe = Probe::start(&cluster, &apps, "beside one other")?;

    let (config, packed) = pack_large(&operator, large);
    let apply = || {
        cluster.apply(&packed);
        wait(&config, "is applied", workload::in_sync)
    };
    probe.row(&format!("While {large} objects are applied"), apply)?;
    let check = || {
        request_check(&config, "once");
        wait(&config, "is checked", |object| object["status"]["lastHandledReconcileAt"] == "once")
    };
    probe.row(&format!("While {large} objects are checked against the server"), check)?;
    let delete = || {
        cluster.delete(&config.path()).success();
        wait(&config, "is deleted", Value::is_null)
    };
    probe.row(&format!("While {large} objects are deleted"), delete)?;

    let refused = || keep_failing(&operator.config("refused"), json!({"not a key": ""}));
    probe.row("While the server refuses a config, over and over", refused)?;
    let _webhook = hanging_webhook(&cluster, "hanging")?;
    let hanging = || keep_failing(&operator.config("hanging"), json!({"key": ""}));
    probe.row("While a config's writes hang in a webhook", hanging)?;
    Ok(probe.table)
}

/// Measures corrections while one namespace fills each lane of the operator's queue in turn.
pub fn flood(binary: &Path, configs: usize, flood: usize) -> Result<Table> {
    eprintln!("Measuring corrections beside a namespace that floods the queue");
    let (cluster, apps) = workload::prepare(configs);
    let _operator = workload::start_operator(&cluster, binary);
    let mut probe = Probe::start(&cluster, &apps, &format!("beside a namespace with {flood}"))?;
    cluster.namespace("flood");

    let declare = |number| {
        let name = format!("config-{number}");
        workload::apply(
            &cluster,
            &workload::config("flood", &name, json!({"resources": [workload::config_map(&name)]})),
        );
    };
    probe.row("While they are created", || {
        let act = || workload::in_parallel(flood, declare);
        measure::time_until_all(&cluster, &workload::configs_in("flood"), flood, workload::in_sync, act).map(drop)
    })?;
    let objects = "/api/v1/namespaces/flood/configmaps";
    probe.row("While all their objects are deleted and put back", || {
        cluster.delete(objects).success();
        measure::time_until_all(&cluster, objects, flood, |_| true, || ()).map(drop)
    })?;
    let _webhook = hanging_webhook(&cluster, "flood")?;
    probe.row("While all their corrections hang in a webhook", || {
        let mark = cluster.audit_mark();
        cluster.delete(objects).success();
        thread::sleep(MEASURING_TIME);
        let has_hung = |event: &AuditEvent| event.is_object_write() && event.namespace == "flood" && event.code >= 500;
        ensure!(cluster.audit(mark).iter().any(has_hung), "no correction hung");
        Ok(())
    })?;
    Ok(probe.table)
}

/// Edits one application after the other, and times each correction.
struct Probe<'a> {
    cluster: &'a Cluster,
    apps: &'a [App],
    next: usize,
    /// The median when nothing else happens.
    usual_ms: f64,
    table: Table,
}

impl<'a> Probe<'a> {
    fn start(cluster: &'a Cluster, apps: &'a [App], beside: &str) -> Result<Self> {
        workload::converge(cluster, apps)?;
        let title = format!("Corrections in {} configs, {beside}", apps.len());
        let table = Table::new(title, &["Corrections", "Median (ms)", "Slowest (ms)"]);
        let mut probe = Self { cluster, apps, next: 0, usual_ms: 0.0, table };
        let alone = probe.during(|| {
            thread::sleep(MEASURING_TIME);
            Ok(())
        })?;
        probe.usual_ms = alone.percentile_ms(50);
        probe.table.row("Alone", &figures(&alone), Goal::None);
        Ok(probe)
    }

    fn row(&mut self, name: &str, work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
        let samples = self.during(work)?;
        let is_met = samples.percentile_ms(100) - self.usual_ms <= MAX_DELAY_MS;
        self.table.row(name, &figures(&samples), Goal::target("at most 1 s over the median alone", is_met));
        Ok(())
    }

    /// Times corrections for as long as the work takes.
    fn during(&mut self, work: impl FnOnce() -> Result<()> + Send) -> Result<Samples> {
        let Self { cluster, apps, .. } = *self;
        let pause = PAUSE.max(MIN_EDIT_INTERVAL / u32::try_from(apps.len())?);
        thread::scope(|scope| {
            let work = scope.spawn(work);
            let first = self.next;
            let apps_to_edit = std::iter::from_fn(|| {
                let has_a_sample = self.next > first;
                if has_a_sample && work.is_finished() {
                    return None;
                }
                self.next += 1;
                Some(&apps[self.next % apps.len()])
            });
            let samples = measure::corrections(cluster, apps_to_edit, pause);
            work.join().map_err(|_| anyhow!("the other config's work failed"))?.and(samples)
        })
    }
}

fn figures(samples: &Samples) -> [String; 3] {
    let [median, slowest] = [50, 100].map(|percent| format!("{:.1}", samples.percentile_ms(percent)));
    [samples.count().to_string(), median, slowest]
}

fn config_maps(count: usize, data: &Value) -> Vec<Value> {
    let named = |number| json!({"name": format!("item-{number}")});
    (0..count)
        .map(|number| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": named(number), "data": data}))
        .collect()
}

fn pack_large(operator: &Operator, count: usize) -> (Config, String) {
    let config = operator.config("large");
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": config_maps(count, &json!({"text": "x".repeat(1000)}))});
    let packed = operator.cli(&["pack", &config.name, "-n", &config.namespace, "-f", "-"], &list.to_string()).success();
    (config, packed)
}

/// Waits until the config passes the test. It may be a megabyte, so it is read only once a second.
fn wait(config: &Config, what: &str, test: impl Fn(&Value) -> bool) -> Result<()> {
    let done = wait_until(LARGE_CONFIG_TIMEOUT, || {
        thread::sleep(Duration::from_millis(750));
        test(&config.object())
    });
    ensure!(done, "waited in vain until the large config {what}: {}", config.describe());
    Ok(())
}

fn request_check(config: &Config, stamp: &str) {
    let patch = json!({"metadata": {"annotations": {"desiredconfig.dev/reconcile-requested-at": stamp}}});
    config.cluster().merge(&config.path(), &patch).success();
}

/// Asks for another attempt ten times a second, so that backing off does not end the loop.
fn keep_failing(config: &Config, data: Value) -> Result<()> {
    let mark = config.cluster().audit_mark();
    let start = Instant::now();
    config.set(json!({"resources": config_maps(FAILING_OBJECTS, &data)}));
    while start.elapsed() < MEASURING_TIME || (start.elapsed() < WAIT_TIMEOUT && config.object_writes(mark).is_empty())
    {
        request_check(config, &start.elapsed().as_millis().to_string());
        thread::sleep(PAUSE);
    }
    let attempts = config.object_writes(mark);
    let failed = !attempts.is_empty() && attempts.iter().all(|attempt| attempt.code >= 400);
    ensure!(failed, "the config did not try and fail: {}", config.describe());
    config.set(json!({"suspend": true}));
    Ok(())
}

/// Holds each create of a ConfigMap in the namespace for three seconds and then refuses it, while the listener lives.
fn hanging_webhook(cluster: &Cluster, namespace: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    cluster.namespace(namespace);
    let webhook = json!({
        "name": "hanging.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 3,
        "clientConfig": {"url": format!("https://{}", listener.local_addr()?)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
    });
    workload::apply(
        cluster,
        &json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "hanging"}, "webhooks": [webhook],
        }),
    );
    let path = format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All");
    let trial = json!({"metadata": {"name": "trial"}});
    ensure!(wait_until(WAIT_TIMEOUT, || !cluster.post(&path, &trial).ok()), "the webhook is not called");
    Ok(listener)
}
