//! `status --wait`: follows configs by a watch, and tells their progress on standard error.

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
    report::{Report, State},
    sources::{self, Sources},
};
use crate::cli::{
    configs::{Configs, READ_TIMEOUT, Stored},
    terminal,
};

/// The sources are not watched, which would take a right to list Secrets. While they are what is waited for, they are
/// read again this often.
const RECHECK: Duration = Duration::from_secs(2);

/// The last reports, once all are Ready, one cannot become so, or time is up.
pub async fn wait(configs: &Configs, name: Option<&str>, limit: Duration) -> anyhow::Result<Vec<Report>> {
    let mut followed = Followed { configs, all: BTreeMap::new() };
    match tokio::time::timeout(limit, followed.follow(name)).await {
        Ok(result) => result?,
        Err(_) if followed.all.is_empty() => bail!("timed out before the cluster answered"),
        Err(_) => terminal::note(&format!("timed out after {limit:?}")),
    }
    Ok(followed.all.into_values().map(|(_, report)| report).collect())
}

struct Followed<'a> {
    configs: &'a Configs,
    all: BTreeMap<String, (Stored, Report)>,
}

impl Followed<'_> {
    async fn follow(&mut self, name: Option<&str>) -> anyhow::Result<()> {
        // The server ends each watch before the client would take its silence for a fault.
        let mut options = watcher::Config::default().timeout(READ_TIMEOUT.as_secs() as u32 * 2 / 3);
        options.field_selector = name.map(|name| format!("metadata.name={name}"));
        let mut events = pin!(watcher::watcher(self.configs.api(), options).default_backoff());
        let mut listed = Vec::new();
        loop {
            match tokio::time::timeout(RECHECK, events.next()).await {
                Ok(Some(Ok(Event::Init))) => {
                    listed.clear();
                    continue;
                }
                Ok(Some(Ok(Event::InitApply(config)))) => {
                    listed.push(config);
                    continue;
                }
                Ok(Some(Ok(Event::InitDone))) => self.replace(std::mem::take(&mut listed)).await,
                Ok(Some(Ok(Event::Apply(config)))) => self.update(config).await,
                Ok(Some(Ok(Event::Delete(config)))) => drop(self.all.remove(&key(&config))),
                Ok(Some(Err(error))) => self.survive(error)?,
                Ok(None) => bail!("the watch ended"),
                Err(_) if self.all.is_empty() => continue,
                Err(_) => self.recheck().await,
            }
            ensure!(!self.all.is_empty(), self.configs.none_found(name));
            let states = || self.all.values().map(|(_, report)| report.state);
            if states().all(|state| state == State::Ready)
                || states().any(|state| matches!(state, State::Stalled | State::Suspended))
            {
                return Ok(());
            }
        }
    }

    /// A wait outlasts a restart of the API server, which may refuse even valid requests as it starts. It does not
    /// outlast a failure to begin.
    fn survive(&self, error: watcher::Error) -> anyhow::Result<()> {
        let cause = match error {
            watcher::Error::InitialListFailed(error) if self.all.is_empty() => return Err(self.configs.explain(error)),
            watcher::Error::WatchError(status) | watcher::Error::WatchStartFailed(kube::Error::Api(status)) => {
                status.message
            }
            other => other.to_string(),
        };
        terminal::warn(&format!("the watch was interrupted, and is tried again: {cause}"));
        Ok(())
    }

    async fn replace(&mut self, listed: Vec<Stored>) {
        let keys: BTreeSet<_> = listed.iter().map(key).collect();
        self.all.retain(|key, _| keys.contains(key));
        for config in listed {
            self.update(config).await;
        }
    }

    async fn recheck(&mut self) {
        let pending = self.all.values().filter(|(_, report)| report.state == State::Pending);
        for config in pending.map(|(config, _)| config.clone()).collect::<Vec<_>>() {
            self.update(config).await;
        }
    }

    async fn update(&mut self, config: Stored) {
        let sources = sources::compare(&self.configs.client, &config).await.unwrap_or_else(|_| {
            terminal::warn("the sources could not be read; trying again");
            Sources::Changed
        });
        let (key, report) = (key(&config), Report::new(&config, sources, Timestamp::now()));
        if self.all.get(&key).is_none_or(|(_, last)| (last.state, &last.message) != (report.state, &report.message)) {
            terminal::note(&format!("{key}: {:?}: {}", report.state, report.message));
        }
        self.all.insert(key, (config, report));
    }
}

fn key(config: &Stored) -> String {
    format!("{}/{}", config.namespace().unwrap_or_default(), config.name_any())
}
