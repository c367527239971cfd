//! What the agent keeps on its node. Later releases must read it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use desiredconfig_core::plan::static_pods::{Holding, Place, Report, Trial};
use serde::{Deserialize, Serialize};

use super::disk::Staged;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct State {
    holdings: BTreeMap<String, Holding>,
    pub trial: Option<Trial>,
    /// How the last order ended, for as long as the operator may not have heard.
    pub last: Option<Report>,
}

fn key(Place { config, namespace, name, .. }: &Place) -> String {
    format!("{namespace}/{name} by {config}")
}

impl State {
    pub fn held(&self, place: &Place) -> Option<&Holding> {
        self.holdings.get(&key(place))
    }

    pub fn hold(&mut self, place: &Place, holding: Option<Holding>) {
        self.holdings.remove(&key(place));
        self.holdings.extend(holding.map(|holding| (key(place), holding)));
    }
}

pub struct Store {
    path: PathBuf,
    pub state: State,
    /// Keeps a second agent out.
    _lock: File,
}

impl Store {
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let lock = File::open(folder).with_context(|| format!("cannot open {}", folder.display()))?;
        lock.try_lock().with_context(|| format!("cannot lock {}; does another agent use it?", folder.display()))?;
        let path = folder.join("state.json");
        let state = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => State::default(),
            read => serde_json::from_slice(&read.with_context(|| format!("cannot read {}", path.display()))?).map_err(
                |error| {
                    anyhow!(
                        "{}:{}: it does not decode; was it written by a later release?",
                        path.display(),
                        error.line()
                    )
                },
            )?,
        };
        Ok(Self { path, state, _lock: lock })
    }

    /// The change holds in memory also if it can't be stored: a full disk must not keep a file from being put back.
    pub fn change(&mut self, change: impl FnOnce(&mut State)) -> Result<(), String> {
        change(&mut self.state);
        let text = serde_json::to_string_pretty(&self.state).map_err(Into::into);
        let stored = text.and_then(|text| Staged::new(&self.path, &text, None)?.commit());
        stored.map_err(|error| format!("cannot write {}: {error}", self.path.display()))
    }
}
