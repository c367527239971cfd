//! Reading a folder whose content is a tenant's. Links are followed step by step, so nothing outside is even looked at.

use std::{
    ffi::{OsStr, OsString},
    fs,
    io::{self, Read},
    path::{Component, Path, PathBuf},
};

use super::{limits::Limits, order::Failure};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
const MAX_DEPTH: usize = 64;
/// What a walk holds of the folders that it is in. Links can put it in one folder many times.
const MAX_AHEAD: usize = 500_000;

#[derive(Clone)]
pub struct Tree {
    root: PathBuf,
}

/// A file or folder that exists.
#[derive(Clone)]
pub struct Node {
    /// For messages: the path by which it was reached.
    pub name: PathBuf,
    /// From the tree's root, with no link in it.
    pub path: PathBuf,
    pub is_folder: bool,
    /// The links on the last stretch of the way to it, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Tree {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    /// It is the user's whole file system, and so has no outside.
    pub fn is_own(&self) -> bool {
        self.root.parent().is_none()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn on_disk(&self, node: &Node) -> PathBuf {
        self.root.join(&node.path)
    }

    /// What a path from `folder` leads to, if anything.
    pub fn find(&self, folder: &Node, path: impl AsRef<Path>) -> Result<Option<Node>, Failure> {
        let name = clean(&folder.name.join(&path));
        let fail = |cause: &str| Failure::lasting(format!("{} {cause}", name.display()));
        let mut node = Node { name: name.clone(), path: folder.path.clone(), is_folder: true, links: Vec::new() };
        let steps = |path: &Path| path.components().rev().map(|step| step.as_os_str().to_owned()).collect::<Vec<_>>();
        let mut ahead = steps(path.as_ref());
        while let Some(step) = ahead.pop() {
            if !node.is_folder {
                return Ok(None);
            }
            let stays_inside = match step.to_str() {
                Some(".") => true,
                Some("..") => node.path.pop(),
                Some("/") => {
                    node.path.clear();
                    false
                }
                _ => {
                    let path = self.root.join(&node.path).join(&step);
                    let kind = match fs::symlink_metadata(&path) {
                        Ok(found) => found.file_type(),
                        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                        Err(error) => return Err(unreadable(&name, &error)),
                    };
                    if kind.is_symlink() {
                        let target = fs::read_link(&path).map_err(|error| unreadable(&name, &error))?;
                        ahead.extend(steps(&target));
                        node.links.push((node.path.join(step), target));
                    } else if kind.is_dir() || kind.is_file() {
                        node.path.push(step);
                        node.is_folder = kind.is_dir();
                    } else {
                        return Ok(None);
                    }
                    true
                }
            };
            if !stays_inside && !self.is_own() {
                return Err(fail(if node.links.is_empty() {
                    "is outside the source"
                } else {
                    "is a link out of the source"
                }));
            }
            if node.links.len() > MAX_LINKS {
                return Err(fail("is a link that leads in a circle"));
            }
        }
        Ok(Some(node))
    }

    pub fn require(&self, folder: &Node, path: impl AsRef<Path>) -> Result<Node, Failure> {
        let missing = || Failure::lasting(format!("{} does not exist", clean(&folder.name.join(&path)).display()));
        self.find(folder, &path)?.ok_or_else(missing)
    }

    /// The first of these names that is a file in the folder.
    pub fn first_file(&self, folder: &Node, names: &[&str]) -> Result<Option<Node>, Failure> {
        let mut found = names.iter().filter_map(|name| self.find(folder, name).transpose());
        found.find(|node| !matches!(node, Ok(node) if node.is_folder)).transpose()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &Node) -> Result<Vec<OsString>, Failure> {
        let names =
            fs::read_dir(self.on_disk(folder)).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(|error| unreadable(&folder.name, &error))?;
        names.sort();
        Ok(names)
    }

    /// Visits `start` and, depth first, the wanted names in each folder for which `visit` gives true. `visit` also gets
    /// the path from `start`.
    pub fn walk(
        &self,
        start: &Node,
        is_wanted: impl Fn(&OsStr) -> bool,
        mut visit: impl FnMut(&Node, &Path) -> Result<bool, Failure>,
    ) -> Result<(), Failure> {
        let mut ahead = vec![(start.clone(), PathBuf::new())];
        while let Some((node, within)) = ahead.pop() {
            if within.iter().count() > MAX_DEPTH || ahead.len() > MAX_AHEAD {
                let cause = format!(
                    "more than {MAX_DEPTH} folders deep or {MAX_AHEAD} files wide, or has a link that leads in a circle"
                );
                return Err(Failure::lasting(format!("{} is {cause}", start.shown())));
            }
            if visit(&node, &within)? && node.is_folder {
                for name in self.list(&node)?.into_iter().rev().filter(|name| is_wanted(name)) {
                    let dangling = || format!("{} is a link to nothing", node.name.join(&name).display());
                    let found = self.find(&node, &name)?.ok_or_else(|| Failure::lasting(dangling()))?;
                    ahead.push((found, within.join(name)));
                }
            }
        }
        Ok(())
    }

    pub fn read(&self, file: &Node, limits: &Limits) -> Result<Vec<u8>, Failure> {
        let fail = |error| unreadable(&file.name, &error);
        let opened = fs::File::open(self.on_disk(file)).map_err(fail)?;
        if opened.metadata().map_err(fail)?.len() > limits.output {
            return Err(limits.past_output(&file.shown()));
        }
        let mut bytes = Vec::new();
        (&opened).read_to_end(&mut bytes).map_err(fail)?;
        Ok(bytes)
    }
}

impl Node {
    pub fn root() -> Self {
        Self { name: PathBuf::new(), path: PathBuf::new(), is_folder: true, links: Vec::new() }
    }

    pub fn shown(&self) -> String {
        if self.name.as_os_str().is_empty() { ".".to_owned() } else { self.name.display().to_string() }
    }
}

/// Without `.`, and without each `..` that follows a name.
pub fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for step in path.components() {
        match step {
            Component::CurDir => {}
            Component::ParentDir if cleaned.file_name().is_some() => drop(cleaned.pop()),
            step => cleaned.push(step),
        }
    }
    cleaned
}

fn unreadable(name: &Path, error: &io::Error) -> Failure {
    Failure::lasting(format!("cannot read {}: {error}", name.display()))
}
