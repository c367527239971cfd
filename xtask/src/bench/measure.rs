//! Timing. It reads watches, so that measuring adds no polling to the server's load.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use testbed::{Cluster, text};

use super::workload::App;

/// What trails a sync, such as its Events, is waited for this long at most.
const MAX_TRAILING_SECONDS: usize = 10;

/// Returns after a second in which the tool has made no request.
pub fn wait_for_trailing_requests(cluster: &Cluster) -> Result<()> {
    // Parsing the log would take CPU time from the tool.
    let logged_bytes = || cluster.dir().join("audit.log").metadata().map(|file| file.len());
    for _ in 0..MAX_TRAILING_SECONDS {
        let before = logged_bytes()?;
        thread::sleep(Duration::from_secs(1));
        if logged_bytes()? == before {
            break;
        }
    }
    Ok(())
}

/// Returns the time from the start of `act` until `count` objects of a collection pass the test at once.
pub fn time_until_all(
    cluster: &Cluster,
    collection: &str,
    count: usize,
    test: impl Fn(&Value) -> bool,
    act: impl FnOnce() + Send,
) -> Result<Duration> {
    let start = Instant::now();
    let limit = Duration::from_secs(120 + count as u64);
    thread::scope(|scope| {
        let acting = scope.spawn(act);
        let mut passing = HashSet::new();
        let mut version = String::new();
        while start.elapsed() < limit {
            let path = format!("{collection}?watch=true&timeoutSeconds=60&resourceVersion={version}");
            for event in cluster.watch(&path).with_context(|| format!("cannot watch {collection}"))? {
                let metadata = &event["object"]["metadata"];
                // An error has no version, so the next watch starts over with every object.
                version = text(&metadata["resourceVersion"]).into();
                if event["type"] != "DELETED" && test(&event["object"]) {
                    passing.insert(text(&metadata["uid"]).to_owned());
                } else {
                    passing.remove(text(&metadata["uid"]));
                }
                if passing.len() == count {
                    return Ok(start.elapsed());
                }
            }
            if passing.is_empty() && acting.is_finished() && start.elapsed() > Duration::from_secs(120) {
                break;
            }
        }
        bail!("only {} of {count} in {collection} got there within {:.0?}", passing.len(), start.elapsed())
    })
}

/// Returns the time from sending an edit to an application's ConfigMap until a watch sees the value back.
pub fn correction(cluster: &Cluster, app: &App) -> Result<Duration> {
    let collection = format!("/api/v1/namespaces/{}/configmaps", app.namespace);
    let query = format!("watch=true&timeoutSeconds=60&resourceVersion=0&fieldSelector=metadata.name%3D{}", app.name);
    let mut levels =
        cluster.watch(&format!("{collection}?{query}"))?.map(|mut event| event["object"]["data"]["level"].take());
    ensure!(levels.any(|level| level == "info"), "{} is not in sync", app.name);
    let start = Instant::now();
    cluster.merge(&format!("{collection}/{}", app.name), &json!({"data": {"level": "debug"}})).success();
    let corrected = levels.any(|level| level == "debug") && levels.any(|level| level == "info");
    ensure!(corrected, "the edit to {} was not corrected within a minute", app.name);
    Ok(start.elapsed())
}

/// Times one correction for each application, with a pause after each.
pub fn corrections<'a>(cluster: &Cluster, apps: impl IntoIterator<Item = &'a App>, pause: Duration) -> Result<Samples> {
    let mut times = Vec::new();
    for app in apps {
        times.push(correction(cluster, app)?);
        thread::sleep(pause);
    }
    Samples::new(times)
}

/// Measured times, which are sorted and never empty.
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn new(mut times: Vec<Duration>) -> Result<Self> {
        ensure!(!times.is_empty(), "nothing was timed");
        times.sort();
        Ok(Self(times))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Returns a percentile by the nearest-rank method.
    pub fn percentile_ms(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100).max(1) - 1].as_secs_f64() * 1000.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_one_of_the_samples() {
        let samples = Samples::new((1..=200).rev().map(Duration::from_secs).collect()).unwrap();
        assert_eq!([50, 99, 100].map(|percent| samples.percentile_ms(percent)), [100_000.0, 198_000.0, 200_000.0]);
        assert_eq!(Samples::new(vec![Duration::from_secs(1)]).unwrap().percentile_ms(50), 1000.0);
    }
}
