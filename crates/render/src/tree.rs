//! Reads a folder or a commit whose content is a tenant's. Symbolic links are followed one component at a time, so that
//! no path outside it is ever touched.

mod files;
mod reads;

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    path::{Component, Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

pub use self::files::{Entry, Files, OnDisk};
use self::reads::Reads;
use crate::{error::RenderError, limits::Limits, protocol::PathUse};

/// Linux follows as many links in one path.
const MAX_LINKS: usize = 40;
const MAX_DEPTH: usize = 64;
/// This limits the entries that a walk has listed and not yet visited. Links can lead it into one folder many times.
const MAX_PENDING: usize = 500_000;

#[derive(Clone)]
pub struct Tree {
    files: Arc<dyn Files>,
    is_whole_file_system: bool,
    gaps: Arc<Gaps>,
    reads: Option<Arc<Reads>>,
}

/// The places whose content could not be had, such as a submodule whose server is down. A lookup that reaches one fails.
#[derive(Default)]
struct Gaps {
    causes: HashMap<PathBuf, RenderError>,
    was_reached: AtomicBool,
}

impl Gaps {
    fn check(&self, path: &Path) -> Result<(), RenderError> {
        let Some(cause) = self.causes.get(path) else { return Ok(()) };
        self.was_reached.store(true, Relaxed);
        Err(cause.clone())
    }
}

/// A file or folder that exists in a [`Tree`].
#[derive(Clone)]
pub struct Node {
    /// The path by which it was reached, for messages.
    pub name: PathBuf,
    /// Its real path from the tree's root, which leads through no link.
    pub path: PathBuf,
    pub is_folder: bool,
    /// The links that the lookup which found it followed.
    pub links: Vec<Symlink>,
}

#[derive(Clone)]
pub struct Symlink {
    /// The link's own path from the tree's root.
    pub path: PathBuf,
    pub target: PathBuf,
}

/// Whether a walk goes on into the folder that it has just visited.
#[derive(PartialEq)]
pub enum Walk {
    Descend,
    Skip,
}

impl Tree {
    pub fn new(root: &Path) -> Self {
        Self { is_whole_file_system: root.parent().is_none(), ..Self::of(OnDisk(root.to_owned())) }
    }

    pub fn of(files: impl Files + 'static) -> Self {
        Self { files: Arc::new(files), is_whole_file_system: false, gaps: Arc::default(), reads: None }
    }

    /// Returns the tree with these paths missing, each for its cause.
    pub fn with_gaps(self, causes: HashMap<PathBuf, RenderError>) -> Self {
        Self { gaps: Arc::new(Gaps { causes, was_reached: AtomicBool::new(false) }), ..self }
    }

    /// Whether a build has needed what is missing.
    pub fn was_gap_reached(&self) -> bool {
        self.gaps.was_reached.load(Relaxed)
    }

    /// Whether the tree is the user's whole file system, which has no outside.
    pub fn is_whole_file_system(&self) -> bool {
        self.is_whole_file_system
    }

    /// Returns what [`Files::disk_bytes`] says.
    pub fn disk_bytes(&self) -> u64 {
        self.files.disk_bytes()
    }

    /// Whether this name in the folder is a symbolic link.
    pub fn is_link(&self, folder: &Node, name: &OsStr) -> Result<bool, RenderError> {
        Ok(matches!(self.entry(folder, name)?, Some(Entry::Link(_))))
    }

    fn entry(&self, folder: &Node, name: &OsStr) -> Result<Option<Entry>, RenderError> {
        let path = folder.path.join(name);
        self.note(&path, PathUse::LookedUp);
        self.files.entry(&path).map_err(|error| folder.unreadable(error))
    }

    fn note(&self, path: &Path, path_use: PathUse) {
        if let Some(reads) = &self.reads {
            reads.note(path, path_use);
        }
    }

    /// Returns the file or folder that a path from `folder` leads to, if there is one. It fails if the path leaves the
    /// tree. Devices, sockets and pipes count as absent.
    pub fn find(&self, folder: &Node, path: impl AsRef<Path>) -> Result<Option<Node>, RenderError> {
        let name = normalize(&folder.name.join(&path));
        let mut node = Node { name, path: folder.path.clone(), is_folder: true, links: Vec::new() };
        let mut pending = reversed_components(path.as_ref());
        while let Some(component) = pending.pop() {
            if !node.is_folder {
                return Ok(None);
            }
            match component.to_str() {
                Some(".") => {}
                Some("..") => {
                    if !node.path.pop() {
                        self.check_may_leave(&node)?;
                    }
                }
                Some("/") => {
                    self.check_may_leave(&node)?;
                    node.path.clear();
                }
                _ => match self.entry(&node, &component)? {
                    None => return Ok(None),
                    Some(Entry::Link(target)) => {
                        pending.extend(reversed_components(&target));
                        node.links.push(Symlink { path: node.path.join(component), target });
                    }
                    Some(entry) => {
                        node.path.push(component);
                        self.gaps.check(&node.path)?;
                        node.is_folder = matches!(entry, Entry::Folder);
                    }
                },
            }
            if node.links.len() > MAX_LINKS {
                return Err(RenderError::permanent(format!(
                    "{} is a link that leads in a circle",
                    node.name.display()
                )));
            }
        }
        Ok(Some(node))
    }

    /// This is called when the lookup of `node` comes to an absolute path, or to a `..` at the root.
    fn check_may_leave(&self, node: &Node) -> Result<(), RenderError> {
        if self.is_whole_file_system() {
            return Ok(());
        }
        let cause = if node.links.is_empty() { "is outside the source" } else { "is a link out of the source" };
        Err(RenderError::permanent(format!("{} {cause}", node.name.display())))
    }

    /// Does the same as [`find`](Self::find), but fails if nothing is there.
    pub fn require(&self, folder: &Node, path: impl AsRef<Path>) -> Result<Node, RenderError> {
        let missing =
            || RenderError::permanent(format!("{} does not exist", normalize(&folder.name.join(&path)).display()));
        self.find(folder, &path)?.ok_or_else(missing)
    }

    /// Returns the first of these names that is a file in the folder.
    pub fn first_file(&self, folder: &Node, names: &[&str]) -> Result<Option<Node>, RenderError> {
        for name in names {
            if let Some(node) = self.find(folder, name)?
                && !node.is_folder
            {
                return Ok(Some(node));
            }
        }
        Ok(None)
    }

    /// Returns the names in a folder, sorted.
    pub fn list(&self, folder: &Node) -> Result<Vec<OsString>, RenderError> {
        self.note(&folder.path, PathUse::Opened);
        self.files.list(&folder.path).map_err(|error| folder.unreadable(error))
    }

    /// Visits `start` and what lies below it, depth first and in the order of the names. It leaves out the names that
    /// `is_wanted` rejects. `visit` gets each node with its path from `start`.
    pub fn walk(
        &self,
        start: &Node,
        is_wanted: impl Fn(&OsStr) -> bool,
        mut visit: impl FnMut(&Node, &Path) -> Result<Walk, RenderError>,
    ) -> Result<(), RenderError> {
        let mut pending = vec![(start.clone(), PathBuf::new())];
        while let Some((node, relative_path)) = pending.pop() {
            if relative_path.iter().count() > MAX_DEPTH || pending.len() > MAX_PENDING {
                return Err(RenderError::permanent(format!(
                    "{} is more than {MAX_DEPTH} folders deep or {MAX_PENDING} files wide, or has a link that leads in \
                     a circle",
                    start.display_name()
                )));
            }
            if visit(&node, &relative_path)? == Walk::Skip || !node.is_folder {
                continue;
            }
            for name in self.list(&node)?.into_iter().rev().filter(|name| is_wanted(name)) {
                let Some(child) = self.find(&node, &name)? else {
                    return Err(RenderError::permanent(format!(
                        "{} is a link to nothing",
                        node.name.join(&name).display()
                    )));
                };
                pending.push((child, relative_path.join(name)));
            }
        }
        Ok(())
    }

    /// Reads a file, unless it is larger than the limit on output.
    pub fn read(&self, file: &Node, limits: &Limits) -> Result<Vec<u8>, RenderError> {
        self.note(&file.path, PathUse::Opened);
        let bytes = self.files.read(&file.path, limits.output_bytes).map_err(|error| file.unreadable(error))?;
        bytes.ok_or_else(|| limits.output_exceeded(&file.display_name()))
    }
}

impl Node {
    pub fn root() -> Self {
        Self { name: PathBuf::new(), path: PathBuf::new(), is_folder: true, links: Vec::new() }
    }

    /// Returns the node for a path of the user's own, in the tree whose root is `/`. It blocks.
    pub fn in_file_system(name: PathBuf) -> Result<Self, RenderError> {
        let unreadable = |error| RenderError::permanent(format!("cannot read {}: {error}", name.display()));
        let real = name.canonicalize().map_err(unreadable)?;
        Ok(Self { name, path: real.iter().skip(1).collect(), is_folder: real.is_dir(), links: Vec::new() })
    }

    pub fn display_name(&self) -> String {
        if self.name.as_os_str().is_empty() { ".".to_owned() } else { self.name.display().to_string() }
    }

    fn unreadable(&self, error: RenderError) -> RenderError {
        error.context(format_args!("cannot read {}", self.display_name()))
    }
}

/// Removes each `.`, and each `..` together with the name before it. It does not look at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            other => normal.push(other),
        }
    }
    normal
}

/// The first component comes last, so that the list serves as a stack.
fn reversed_components(path: &Path) -> Vec<OsString> {
    path.components().rev().map(|component| component.as_os_str().to_owned()).collect()
}
