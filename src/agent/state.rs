//! What the agent keeps on its node, in `state.json`. It is a stored format: later releases must read it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use desiredconfig_core::plan::static_pods::{AgentReport, AppliedEdit, StaticPodKey, Trial};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::atomic_write::StagedFile;

const FILE_NAME: &str = "state.json";

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct AgentState {
    /// Each config's changes to each file, by [`edit_key`].
    #[serde(rename = "holdings")]
    applied_edits: BTreeMap<String, AppliedEdit>,
    pub trial: Option<Trial>,
    /// How the last order ended. It is kept because the operator may not have received that report.
    #[serde(rename = "last")]
    pub last_report: Option<AgentReport>,
    /// The files whose changes are put back if they are lost, as the board last had them.
    pub enforced: Vec<StaticPodKey>,
    /// The pod that a repair last began with, by the name of its file. A repair that failed is not tried again.
    pub repaired: BTreeMap<String, Value>,
}

fn edit_key(key: &StaticPodKey) -> String {
    format!("{}/{} by {}", key.namespace, key.name, key.config)
}

impl AgentState {
    /// Reads the state without locking its folder. The file is only ever replaced as a whole.
    pub fn read(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(FILE_NAME);
        match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
                anyhow!("{}:{}: it does not decode; was it written by a later release?", path.display(), error.line())
            }),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    pub fn applied_edit(&self, key: &StaticPodKey) -> Option<&AppliedEdit> {
        self.applied_edits.get(&edit_key(key))
    }

    pub fn set_applied_edit(&mut self, key: &StaticPodKey, edit: Option<AppliedEdit>) {
        match edit {
            Some(edit) => self.applied_edits.insert(edit_key(key), edit),
            None => self.applied_edits.remove(&edit_key(key)),
        };
    }
}

/// The state in memory, and the file that it is saved to.
pub struct StateStore {
    path: PathBuf,
    pub state: AgentState,
    /// The lock on the folder keeps a second agent out.
    _lock: File,
}

impl StateStore {
    /// Locks the folder, and reads the state if there is one.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let lock = File::open(folder).with_context(|| format!("cannot open {}", folder.display()))?;
        lock.try_lock().with_context(|| format!("cannot lock {}; does another agent use it?", folder.display()))?;
        Ok(Self { path: folder.join(FILE_NAME), state: AgentState::read(folder)?, _lock: lock })
    }

    /// Changes the state and saves it. The change stays in memory even if it cannot be saved, because a full disk must
    /// not keep a file from being restored.
    pub fn update(&mut self, change: impl FnOnce(&mut AgentState)) -> Result<(), String> {
        change(&mut self.state);
        self.save().map_err(|error| format!("cannot write {}: {error}", self.path.display()))
    }

    fn save(&self) -> io::Result<()> {
        let text = serde_json::to_string_pretty(&self.state)?;
        StagedFile::new(&self.path, &text, None)?.commit()
    }
}
