//! How long corrections take while another config keeps the operator busy.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, Config, Operator, PATIENCE, until};

use super::measure::{self, Samples};
use super::report::{Goal, Table};
use super::workload::{self, App};

const MOST_DELAY_MS: f64 = 1000.0;
const PAUSE: Duration = Duration::from_millis(100);
/// How long the states that never end are measured.
const SPELL: Duration = Duration::from_secs(5);
/// An object that is corrected more than five times in a minute is contested, and then waits on purpose.
const REST: Duration = Duration::from_secs(15);
const FAILING_OBJECTS: usize = 100;
const LIMIT: Duration = Duration::from_secs(600);

pub fn run(binary: &Path, configs: usize, large: usize) -> Result<Table> {
    eprintln!("Measuring corrections beside large and failing configs");
    let (cluster, apps) = workload::prepare(configs);
    let operator = workload::start_operator(&cluster, binary);
    workload::converge(&cluster, &apps)?;
    let mut probe = Probe { cluster: &cluster, apps: &apps, next: 0 };

    let alone = probe.during(|| {
        thread::sleep(SPELL);
        Ok(())
    })?;
    let usual = alone.percentile_ms(50);
    let mut table = Table::new(
        format!("Corrections in {configs} configs, beside one other"),
        &["Corrections", "Median (ms)", "Slowest (ms)"],
    );
    let mut row = |name: &str, samples: Samples, bounded: bool| {
        let (median, slowest) = (samples.percentile_ms(50), samples.percentile_ms(100));
        let target = Goal::Target("at most 1 s over the median alone".into(), slowest - usual <= MOST_DELAY_MS);
        let figures = [samples.count().to_string(), format!("{median:.1}"), format!("{slowest:.1}")];
        table.row(name, &figures, if bounded { target } else { Goal::None });
    };
    row("Alone", alone, false);

    let (config, packed) = pack_large(&operator, large);
    let apply = || {
        cluster.apply(&packed);
        wait(&config, "is applied", workload::in_sync)
    };
    row(&format!("While {large} objects are applied"), probe.during(apply)?, true);
    let check = || {
        request_check(&config, "once");
        wait(&config, "is checked", |object| object["status"]["lastHandledReconcileAt"] == "once")
    };
    row(&format!("While {large} objects are checked against the server"), probe.during(check)?, true);
    let delete = || {
        cluster.delete(&config.path()).success();
        wait(&config, "is deleted", Value::is_null)
    };
    row(&format!("While {large} objects are deleted"), probe.during(delete)?, true);

    let refused = || keep_failing(&operator.config("refused"), json!({"not a key": ""}));
    row("While the server refuses a config, over and over", probe.during(refused)?, true);
    let _webhook = hanging_webhook(&cluster, "hanging")?;
    let hanging = || keep_failing(&operator.config("hanging"), json!({"key": ""}));
    row("While a config's writes hang in a webhook", probe.during(hanging)?, true);
    Ok(table)
}

/// Edits one application after the other.
struct Probe<'a> {
    cluster: &'a Cluster,
    apps: &'a [App],
    next: usize,
}

impl Probe<'_> {
    /// Times corrections for as long as the work takes.
    fn during(&mut self, work: impl FnOnce() -> Result<()> + Send) -> Result<Samples> {
        let (cluster, apps) = (self.cluster, self.apps);
        let pause = PAUSE.max(REST / u32::try_from(apps.len())?);
        thread::scope(|scope| {
            let work = scope.spawn(work);
            let first = self.next;
            let turns = std::iter::from_fn(|| {
                (self.next == first || !work.is_finished()).then(|| {
                    self.next += 1;
                    &apps[self.next % apps.len()]
                })
            });
            let samples = measure::corrections(cluster, turns, pause);
            work.join().map_err(|_| anyhow!("the other config's work failed"))?.and(samples)
        })
    }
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

/// Reads a config that may be a megabyte, so only once a second.
fn wait(config: &Config, what: &str, test: impl Fn(&Value) -> bool) -> Result<()> {
    let done = until(LIMIT, || {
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
    let (mark, start) = (config.cluster().audit_mark(), Instant::now());
    config.set(json!({"resources": config_maps(FAILING_OBJECTS, &data)}));
    while start.elapsed() < SPELL || (start.elapsed() < PATIENCE && config.object_writes(mark).is_empty()) {
        request_check(config, &start.elapsed().as_millis().to_string());
        thread::sleep(PAUSE);
    }
    let attempts = config.object_writes(mark);
    let failed = !attempts.is_empty() && attempts.iter().all(|attempt| attempt.code >= 400);
    ensure!(failed, "the config did not try and fail: {}", config.describe());
    config.set(json!({"suspend": true}));
    Ok(())
}

/// Holds each write of a ConfigMap in the namespace for three seconds and then refuses it, while the listener lives.
fn hanging_webhook(cluster: &Cluster, namespace: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    cluster.namespace(namespace);
    let webhook = json!({
        "name": "hanging.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 3,
        "clientConfig": {"url": format!("https://{}", listener.local_addr()?)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}],
    });
    workload::apply(
        cluster,
        &json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "hanging"}, "webhooks": [webhook],
        }),
    );
    let (path, trial) =
        (format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All"), json!({"metadata": {"name": "trial"}}));
    ensure!(until(PATIENCE, || !cluster.post(&path, &trial).ok()), "the webhook is not called");
    Ok(listener)
}
