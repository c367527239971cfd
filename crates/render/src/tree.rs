//! Reads a folder whose content is a tenant's. Symbolic links are followed one component at a time, so that no path
//! outside the folder is ever touched.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs,
    io::{self, Read},
    path::{Component, Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crate::{error::RenderError, limits::Limits};

/// Linux follows as many links in one path.
const MAX_LINKS: usize = 40;
const MAX_DEPTH: usize = 64;
/// This limits the entries that a walk has listed and not yet visited. Links can lead it into one folder many times.
const MAX_PENDING: usize = 500_000;

#[derive(Clone)]
pub struct Tree {
    root: PathBuf,
    gaps: Arc<Gaps>,
}

/// The places whose content could not be had, such as a submodule whose server is down. A lookup that reaches one fails.
#[derive(Default)]
pub struct Gaps {
    causes: HashMap<PathBuf, RenderError>,
    was_reached: AtomicBool,
}

impl Gaps {
    pub fn new(causes: HashMap<PathBuf, RenderError>) -> Self {
        Self { causes, was_reached: AtomicBool::new(false) }
    }

    /// Whether a build has needed what is missing.
    pub fn was_reached(&self) -> bool {
        self.was_reached.load(Relaxed)
    }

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
        Self::with_gaps(root, Arc::default())
    }

    pub fn with_gaps(root: &Path, gaps: Arc<Gaps>) -> Self {
        Self { root: root.to_owned(), gaps }
    }

    /// Whether the tree is the user's whole file system, which has no outside.
    pub fn is_whole_file_system(&self) -> bool {
        self.root.parent().is_none()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn absolute_path(&self, node: &Node) -> PathBuf {
        self.root.join(&node.path)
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
                _ => {
                    let on_disk = self.absolute_path(&node).join(&component);
                    let file_type = match fs::symlink_metadata(&on_disk) {
                        Ok(metadata) => metadata.file_type(),
                        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                        Err(error) => return Err(unreadable(&node.name, &error)),
                    };
                    if file_type.is_symlink() {
                        let target = fs::read_link(&on_disk).map_err(|error| unreadable(&node.name, &error))?;
                        pending.extend(reversed_components(&target));
                        node.links.push(Symlink { path: node.path.join(component), target });
                    } else if file_type.is_dir() || file_type.is_file() {
                        node.path.push(component);
                        self.gaps.check(&node.path)?;
                        node.is_folder = file_type.is_dir();
                    } else {
                        return Ok(None);
                    }
                }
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
        let read_error = |error| unreadable(&folder.name, &error);
        let mut names = Vec::new();
        for entry in fs::read_dir(self.absolute_path(folder)).map_err(read_error)? {
            names.push(entry.map_err(read_error)?.file_name());
        }
        names.sort();
        Ok(names)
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
        let read_error = |error| unreadable(&file.name, &error);
        let mut opened = fs::File::open(self.absolute_path(file)).map_err(read_error)?;
        if opened.metadata().map_err(read_error)?.len() > limits.output_bytes {
            return Err(limits.output_exceeded(&file.display_name()));
        }
        let mut bytes = Vec::new();
        opened.read_to_end(&mut bytes).map_err(read_error)?;
        Ok(bytes)
    }
}

impl Node {
    pub fn root() -> Self {
        Self { name: PathBuf::new(), path: PathBuf::new(), is_folder: true, links: Vec::new() }
    }

    /// Returns the node for a path of the user's own, in the tree whose root is `/`. It blocks.
    pub fn in_file_system(name: PathBuf) -> Result<Self, RenderError> {
        let real = name.canonicalize().map_err(|error| unreadable(&name, &error))?;
        Ok(Self { name, path: real.iter().skip(1).collect(), is_folder: real.is_dir(), links: Vec::new() })
    }

    pub fn display_name(&self) -> String {
        if self.name.as_os_str().is_empty() { ".".to_owned() } else { self.name.display().to_string() }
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

fn unreadable(name: &Path, error: &io::Error) -> RenderError {
    RenderError::permanent(format!("cannot read {}: {error}", name.display()))
}
