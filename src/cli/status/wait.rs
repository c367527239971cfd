//! `status --wait` and `rollback --wait`: follows configs by a watch, and prints their progress on standard error.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    time::Duration,
};

use anyhow::{bail, ensure};
use futures::StreamExt;
use jiff::Timestamp;
use kube::{
    ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};

use super::{
    goal::{Goal, Progress},
    report::{ConfigReport, ConfigState},
    sources::{self, Sources},
};
use crate::cli::{
    configs::{ConfigClient, StoredConfig},
    connection::REQUEST_TIMEOUT,
    terminal,
};

/// The sources are not watched, which would take a right to list Secrets. While they are what is waited for, they are
/// read again this often.
const SOURCE_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// How a wait has ended.
pub struct Waited {
    pub reports: Vec<ConfigReport>,
    pub is_reached: bool,
}

/// Returns once all configs have reached the goal, one of them cannot, or the time is up.
pub async fn until(
    goal: Goal,
    configs: &ConfigClient,
    name: Option<&str>,
    timeout: Duration,
) -> anyhow::Result<Waited> {
    let mut waiter = Waiter { goal, configs, watched: BTreeMap::new() };
    let is_reached = match tokio::time::timeout(timeout, waiter.watch(name)).await {
        Ok(result) => result? == Progress::Reached,
        Err(_) if waiter.watched.is_empty() => bail!("timed out before the cluster answered"),
        Err(_) => {
            terminal::note(&format!("timed out after {timeout:?}"));
            false
        }
    };
    Ok(Waited { reports: waiter.watched.into_values().map(|watched| watched.report).collect(), is_reached })
}

struct Waiter<'a> {
    goal: Goal,
    configs: &'a ConfigClient,
    /// The configs by `namespace/name`. This is empty only until the first list has come.
    watched: BTreeMap<String, WatchedConfig>,
}

struct WatchedConfig {
    config: StoredConfig,
    report: ConfigReport,
}

impl Waiter<'_> {
    async fn watch(&mut self, name: Option<&str>) -> anyhow::Result<Progress> {
        // The server ends each watch before the client would take its silence for a fault.
        let mut options = watcher::Config::default().timeout(REQUEST_TIMEOUT.as_secs() as u32 * 2 / 3);
        options.field_selector = name.map(|name| format!("metadata.name={name}"));
        let mut events = pin!(watcher::watcher(self.configs.api(), options).default_backoff());
        let mut listed = Vec::new();
        loop {
            match tokio::time::timeout(SOURCE_POLL_INTERVAL, events.next()).await {
                Ok(Some(Ok(event))) => match event {
                    Event::Init => {
                        listed.clear();
                        continue;
                    }
                    Event::InitApply(config) => {
                        listed.push(config);
                        continue;
                    }
                    Event::InitDone => self.replace_all(std::mem::take(&mut listed)).await,
                    Event::Apply(config) => self.update(config).await,
                    Event::Delete(config) => {
                        self.watched.remove(&key(&config));
                    }
                },
                Ok(Some(Err(error))) => self.handle_watch_error(error)?,
                Ok(None) => bail!("the watch ended"),
                Err(_) if self.watched.is_empty() => continue,
                Err(_) => self.recheck_pending().await,
            }
            ensure!(!self.watched.is_empty(), self.configs.not_found_message(name));
            let progress = self.progress();
            if let Progress::Failed(cause) = &progress {
                terminal::note(cause);
            }
            if progress != Progress::UnderWay {
                return Ok(progress);
            }
        }
    }

    /// Returns the progress of the config that is worst off.
    fn progress(&self) -> Progress {
        let mut progress = Progress::Reached;
        for (key, WatchedConfig { config, report }) in &self.watched {
            match self.goal.progress(config, report) {
                Progress::Reached => {}
                Progress::UnderWay => progress = Progress::UnderWay,
                Progress::Failed(cause) => return Progress::Failed(format!("{key}: giving up, because {cause}")),
            }
        }
        progress
    }

    /// Fails only if the first list has failed. Any later error is a warning, so that a wait outlasts a restart of the
    /// API server, which may refuse even valid requests as it starts.
    fn handle_watch_error(&self, error: watcher::Error) -> anyhow::Result<()> {
        let cause = match error {
            watcher::Error::InitialListFailed(error) if self.watched.is_empty() => {
                return Err(self.configs.explain(error));
            }
            watcher::Error::WatchError(status) | watcher::Error::WatchStartFailed(kube::Error::Api(status)) => {
                status.message
            }
            other => other.to_string(),
        };
        terminal::warn(&format!("the watch was interrupted, and is tried again: {cause}"));
        Ok(())
    }

    async fn replace_all(&mut self, listed: Vec<StoredConfig>) {
        let keys: BTreeSet<_> = listed.iter().map(key).collect();
        self.watched.retain(|key, _| keys.contains(key));
        for config in listed {
            self.update(config).await;
        }
    }

    async fn recheck_pending(&mut self) {
        let pending = self.watched.values().filter(|watched| watched.report.state == ConfigState::Pending);
        let configs: Vec<_> = pending.map(|watched| watched.config.clone()).collect();
        for config in configs {
            self.update(config).await;
        }
    }

    /// Judges a config anew, and prints a line of progress unless it would repeat the last one.
    async fn update(&mut self, config: StoredConfig) {
        let sources = match sources::compare(&self.configs.client, &config).await {
            Ok(sources) => sources,
            Err(_) => {
                terminal::warn("the sources could not be read; trying again");
                // This keeps the config Pending, so it is checked again and can't pass for Ready.
                Sources::Changed
            }
        };
        let key = key(&config);
        let report = ConfigReport::new(&config, sources, Timestamp::now());
        let last_report = self.watched.get(&key).map(|watched| &watched.report);
        let is_repeat = last_report.is_some_and(|last| last.state == report.state && last.message == report.message);
        if !is_repeat {
            terminal::note(&format!("{key}: {:?}: {}", report.state, report.message));
        }
        self.watched.insert(key, WatchedConfig { config, report });
    }
}

fn key(config: &StoredConfig) -> String {
    format!("{}/{}", config.namespace().unwrap_or_default(), config.name_any())
}
