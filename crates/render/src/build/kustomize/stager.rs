//! The staging folder of one kustomization. It has a folder for the source and one for each remote, with just the files
//! that are named. It has no links.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use desiredconfig_core::{api::KustomizeOptions, manifest::yaml, model::hash::digest};
use serde_json::json;

use super::{
    edit,
    remotes::{Fetched, RemoteEntry},
};
use crate::{
    build::{discover::KUSTOMIZATION_FILES, files::working_tree_of, staging::Staging},
    error::RenderError,
    fetch::Checkout,
    job::Job,
    tree::{Node, Tree, normalize},
};

/// The file from which a generated kustomization reads its manifests.
pub const MANIFESTS_FILE: &str = "manifests.yaml";
const SOURCE_FOLDER: &str = "source";
const GENERATED_FOLDER: &str = "generated";
/// This also ends a chain of remote bases that never repeats itself.
const MAX_REMOTE_ENTRIES: usize = 100;

/// A file or folder in the source or in a remote.
#[derive(Clone)]
pub struct Place {
    pub tree: Tree,
    pub node: Node,
    /// The folder in the staging folder that stands for the tree's root.
    mount: PathBuf,
    /// What comes before the node's name in messages.
    label: String,
    /// This keeps a remote's files on disk.
    _checkout: Option<Arc<Checkout>>,
}

/// A file, or a kustomization's folder, that has yet to be staged.
#[derive(Clone)]
pub struct Pending {
    pub place: Place,
    pub destination: PathBuf,
    /// If it holds the configuration of plugins, the paths in that configuration start at this folder.
    pub plugin_base: Option<Place>,
    pub edits: Option<KustomizeOptions>,
}

/// All its methods block, except those that only look at or add to its lists.
pub struct Stager {
    pub staging: Staging,
    pub has_charts: bool,
    /// For a local folder, the Git working tree that stands for the source.
    working_tree: Option<PathBuf>,
    pending: Vec<Pending>,
    seen: HashSet<(PathBuf, Option<PathBuf>)>,
    remotes: HashMap<RemoteEntry, Place>,
    /// The remotes that the file in hand names, and that are not fetched yet.
    missing: Vec<RemoteEntry>,
    /// What the user calls each file or chart that is staged under a new name.
    pub new_names: Vec<(String, String)>,
}

impl Place {
    pub fn staged_path(&self) -> PathBuf {
        self.mount.join(&self.node.path)
    }

    pub fn display_name(&self) -> String {
        format!("{}{}", self.label, self.node.display_name())
    }

    /// Returns another place in the same tree.
    pub fn at(&self, node: Node) -> Self {
        Self { node, ..self.clone() }
    }

    /// Looks an entry of this folder's kustomization up. As in kustomize, a `..` undoes the name before it.
    pub fn find(&self, entry: &str) -> Result<Option<Self>, RenderError> {
        if Path::new(entry).is_absolute() {
            return Err(RenderError::permanent(format!("{entry} is outside the source")));
        }
        Ok(self.tree.find(&self.node, normalize(Path::new(entry)))?.map(|node| self.at(node)))
    }
}

impl Stager {
    pub fn new(job: &Job, tree: Tree) -> Result<Self, RenderError> {
        Ok(Self {
            staging: Staging::new(job, tree)?,
            has_charts: false,
            working_tree: None,
            pending: Vec::new(),
            seen: HashSet::new(),
            remotes: HashMap::new(),
            missing: Vec::new(),
            new_names: Vec::new(),
        })
    }

    /// Adds the kustomization to build, and returns its path in the staging folder.
    pub fn add_kustomization(&mut self, folder: Node, edits: Option<KustomizeOptions>) -> Result<PathBuf, RenderError> {
        let place = self.start_at(folder);
        for component in edits.iter().flat_map(|edits| &edits.components) {
            find_component(&place, component)?;
        }
        let destination = place.staged_path();
        self.push(Pending { place, destination: destination.clone(), plugin_base: None, edits });
        Ok(destination)
    }

    /// Adds a new kustomization of [`MANIFESTS_FILE`] and `bases`, and returns its path in the staging folder.
    pub fn add_generated(
        &mut self,
        folder: &Node,
        mut bases: Vec<Node>,
        options: &KustomizeOptions,
    ) -> Result<PathBuf, RenderError> {
        let folder = self.start_at(folder.clone());
        let generated = Path::new(GENERATED_FOLDER);
        let mut options = options.clone();
        for entry in &mut options.components {
            let component = find_component(&folder, entry)?;
            bases.retain(|base| base.path != component.node.path);
            *entry = self.add_base(generated, component, None);
        }
        let mut resources = vec![MANIFESTS_FILE.to_owned()];
        resources.extend(bases.into_iter().map(|base| self.add_base(generated, folder.at(base), None)));
        let mut kustomization = json!({"resources": resources, "sortOptions": {"order": "fifo"}});
        edit::apply(&mut kustomization, &options)?;
        let name = KUSTOMIZATION_FILES[0];
        self.staging.write(yaml::to_string(&kustomization).as_bytes(), name, &generated.join(name))?;
        Ok(generated.to_owned())
    }

    fn start_at(&mut self, node: Node) -> Place {
        let tree = self.staging.tree.clone();
        self.working_tree = working_tree_of(&tree, &node);
        Place { tree, node, mount: SOURCE_FOLDER.into(), label: String::new(), _checkout: None }
    }

    /// Adds a folder, and returns the entry that leads to it from the staged folder `from`.
    pub fn add_base(&mut self, from: &Path, place: Place, plugin_base: Option<Place>) -> String {
        let destination = place.staged_path();
        let entry = format!("{}{}", "../".repeat(from.iter().count()), destination.display());
        self.push(Pending { place, destination, plugin_base, edits: None });
        entry
    }

    pub fn push(&mut self, pending: Pending) {
        if self.is_new(&pending.destination, pending.plugin_base.as_ref()) {
            self.pending.push(pending);
        }
    }

    /// Returns true once for each destination.
    pub fn is_new(&mut self, destination: &Path, plugin_base: Option<&Place>) -> bool {
        self.seen.insert((destination.to_owned(), plugin_base.map(Place::staged_path)))
    }

    /// Stages all that it can. It returns the remotes that the rest waits for, each with the file that names it.
    pub fn stage_pending(&mut self) -> Result<Vec<(RemoteEntry, String)>, RenderError> {
        let mut waiting = Vec::new();
        let mut wanted = Vec::new();
        while let Some(pending) = self.pending.pop() {
            self.stage(&pending)?;
            if self.is_waiting() {
                let name = pending.place.display_name();
                wanted.extend(self.missing.drain(..).map(|remote| (remote, name.clone())));
                waiting.push(pending);
            }
        }
        self.pending = waiting;
        Ok(wanted)
    }

    /// Whether the file in hand names a remote that must be fetched first.
    pub fn is_waiting(&self) -> bool {
        !self.missing.is_empty()
    }

    /// Returns where a remote is. If it is not fetched yet, the file in hand is staged again once it is.
    pub fn remote(&mut self, remote: RemoteEntry) -> Option<Place> {
        let place = self.remotes.get(&remote).cloned();
        if place.is_none() {
            self.missing.push(remote);
        }
        place
    }

    /// Whether a remote is still to be fetched. It fails if that would be one too many.
    pub fn lacks(&self, remote: &RemoteEntry) -> Result<bool, RenderError> {
        let is_lacking = !self.remotes.contains_key(remote);
        if is_lacking && self.remotes.len() == MAX_REMOTE_ENTRIES {
            return Err(RenderError::permanent(format!(
                "it names more than {MAX_REMOTE_ENTRIES} remote bases, files and charts, which is the limit"
            )));
        }
        Ok(is_lacking)
    }

    /// A circle of remote bases leads back into the same folder, where kustomize notices it.
    pub fn mount(&mut self, remote: RemoteEntry, Fetched { checkout, tree, node, label }: Fetched) {
        let mount = format!("remote-{:03}", self.remotes.len()).into();
        let label = if node.is_folder { format!("{label}//") } else { format!("{label}: ") };
        self.remotes.insert(remote, Place { tree, node, mount, label, _checkout: Some(checkout) });
    }

    /// Fails for a local file that the operator would not have in its source.
    pub fn check_in_source(&self, file: &Place) -> Result<(), RenderError> {
        match &self.working_tree {
            Some(root) if file.tree.is_whole_file_system() && !file.node.path.starts_with(root) => {
                Err(RenderError::permanent(format!("{} is outside the Git working tree", file.display_name())))
            }
            _ => Ok(()),
        }
    }

    /// Puts the paths that the user knows in the place of those in the staging folder.
    pub fn restore_names(&self, message: &str) -> String {
        let tree_root = if self.staging.tree.is_whole_file_system() { "/" } else { "" };
        let mut message = message.replace(&format!("{}/", self.staging.root().display()), "../");
        let mounts = self.remotes.values().map(|place| (place.mount.as_path(), place.label.as_str()));
        for (mount, label) in mounts.chain([(Path::new(SOURCE_FOLDER), tree_root), (Path::new(GENERATED_FOLDER), "")]) {
            let marker = format!("../{}/", mount.display());
            let mut parts: Vec<_> = message.split(&marker).collect();
            let last = parts.pop().unwrap_or_default();
            let parts = parts.into_iter().map(|part| format!("{}{label}", part.trim_end_matches("../")));
            message = parts.collect::<String>() + last;
        }
        self.new_names.iter().fold(message, |message, (new, known)| message.replace(new, known))
    }
}

/// Returns the name of a new folder for something that is copied below a kustomization.
pub fn folder_for(identity: &[&str]) -> String {
    format!(".desiredconfig-{}", digest(identity))
}

fn find_component(folder: &Place, entry: &str) -> Result<Place, RenderError> {
    if entry.contains("://") || entry.contains('?') {
        return Err(RenderError::permanent("kustomize.components takes folders of the source, and no URL"));
    }
    let missing = || RenderError::permanent(format!("{entry} is no folder, seen from {}", folder.display_name()));
    let component = folder.find(entry).and_then(|found| found.filter(|place| place.node.is_folder).ok_or_else(missing));
    component.map_err(|error| error.context("kustomize.components"))
}
