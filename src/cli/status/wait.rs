//! `status --wait` and `rollback --wait`: follows configs by a watch, and prints their progress on standard error.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{bail, ensure};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::runtime::{
    WatchStreamExt,
    watcher::{self, Event},
};

use super::{
    Scope,
    goal::{Goal, Progress},
};
use crate::{
    cli::{connection::REQUEST_TIMEOUT, terminal},
    view::{
        self, ConfigClient, ConfigKind, ConfigReport, ConfigState, StoredConfig,
        sources::{self, Sources},
    },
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
pub async fn until(goal: Goal, configs: &ConfigClient, scope: &Scope, timeout: Duration) -> anyhow::Result<Waited> {
    let mut waiter = Waiter { goal, configs, watched: BTreeMap::new(), unlisted: Vec::new() };
    let is_reached = match tokio::time::timeout(timeout, waiter.watch(scope)).await {
        Ok(result) => result? == Progress::Reached,
        Err(_) if waiter.watched.is_empty() || !waiter.unlisted.is_empty() => {
            bail!("timed out before the cluster answered")
        }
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
    /// The configs by `namespace/name`.
    watched: BTreeMap<String, WatchedConfig>,
    /// The kinds whose first list has yet to come.
    unlisted: Vec<ConfigKind>,
}

struct WatchedConfig {
    config: StoredConfig,
    report: ConfigReport,
}

impl Waiter<'_> {
    async fn watch(&mut self, scope: &Scope) -> anyhow::Result<Progress> {
        // The server ends each watch before the client would take its silence for a fault.
        let mut options = watcher::Config::default().timeout(REQUEST_TIMEOUT.as_secs() as u32 * 2 / 3);
        let namespace = match scope {
            Scope::One(id) => {
                options.field_selector = Some(format!("metadata.name={}", id.object_name()));
                self.unlisted.push(ConfigKind::of(id));
                Some(&*id.namespace)
            }
            Scope::All(namespace) => {
                self.unlisted.push(ConfigKind::Config);
                // The configs that a set's rollout has yet to reach are Ready, so only the set shows that it goes on.
                self.unlisted.extend(self.configs.list_sets(namespace.as_deref()).await?.map(|_| ConfigKind::Set));
                namespace.as_deref()
            }
        };
        let mut events = stream::select_all(self.unlisted.iter().map(|&kind| {
            let events = watcher::watcher(self.configs.api(kind, namespace), options.clone()).default_backoff();
            events.map(move |event| (kind, event)).boxed()
        }));
        let mut listed: Vec<StoredConfig> = Vec::new();
        loop {
            match tokio::time::timeout(SOURCE_POLL_INTERVAL, events.next()).await {
                Ok(Some((kind, Ok(event)))) => match event {
                    Event::Init => {
                        listed.retain(|config| config.kind != kind);
                        continue;
                    }
                    Event::InitApply(config) => {
                        listed.push(config);
                        continue;
                    }
                    Event::InitDone => {
                        self.replace_all(kind, listed.extract_if(.., |config| config.kind == kind).collect()).await
                    }
                    Event::Apply(config) => self.update(config).await,
                    Event::Delete(config) => {
                        self.watched.remove(&key(&config));
                    }
                },
                Ok(Some((kind, Err(error)))) => self.handle_watch_error(kind, error)?,
                Ok(None) => bail!("the watch ended"),
                Err(_) => self.recheck_pending().await,
            }
            if !self.unlisted.is_empty() {
                continue;
            }
            ensure!(!self.watched.is_empty(), scope.not_found_message());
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
    fn handle_watch_error(&self, kind: ConfigKind, error: watcher::Error) -> anyhow::Result<()> {
        let cause = match error {
            watcher::Error::InitialListFailed(error) if self.unlisted.contains(&kind) => {
                return Err(view::Error::of_list(error, kind).into());
            }
            watcher::Error::WatchError(status) | watcher::Error::WatchStartFailed(kube::Error::Api(status)) => {
                status.message
            }
            other => other.to_string(),
        };
        terminal::warn(&format!("the watch was interrupted, and is tried again: {cause}"));
        Ok(())
    }

    async fn replace_all(&mut self, kind: ConfigKind, listed: Vec<StoredConfig>) {
        let keys: BTreeSet<_> = listed.iter().map(key).collect();
        self.watched.retain(|key, watched| watched.config.kind != kind || keys.contains(key));
        self.unlisted.retain(|unlisted| *unlisted != kind);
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
        let sources = match sources::compare(&self.configs.client, &config, terminal::warn).await {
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
    let id = config.id();
    format!("{}/{}", id.namespace, id.command_name())
}
