//! The files of a fetched commit. They are read from Git's objects when a build asks for them, so the rest of the
//! repository costs nothing.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStringExt,
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;

use super::{
    folder::{CrlfNames, Folder, Item, Kind, parse_items},
    objects::{ObjectReader, Request},
    repository::Repository,
    worktree::WorkTree,
};
use crate::{
    error::RenderError,
    job::Job,
    limits::MIB,
    tree::{Entry, Files},
};

/// This limits one tree object, and the sum of those that are held parsed.
const MAX_FOLDER_BYTES: u64 = 32 * MIB;
const MAX_GITATTRIBUTES_BYTES: u64 = MIB;
const MAX_LINK_BYTES: u64 = 4096;

/// All its methods block, except `new`. A submodule is an empty folder here.
pub struct Commit {
    pub repository: Repository,
    objects: ObjectReader,
    /// These are kept only for as long as the commit is being read.
    folders: Arc<Mutex<Folders>>,
    work_tree: WorkTree,
}

#[derive(Default)]
struct Folders {
    by_name: HashMap<String, Arc<Folder>>,
    object_bytes: u64,
}

struct Found {
    item: Item,
    may_get_crlf: bool,
}

impl Commit {
    pub fn new(job: &Job, repository: Repository) -> Self {
        let folders = Arc::<Mutex<Folders>>::default();
        let to_clear = folders.clone();
        let clear = move || *to_clear.lock() = Folders::default();
        let objects = ObjectReader::new(job.clone(), repository.folder.clone(), clear);
        Self { repository, objects, folders, work_tree: WorkTree::new(job.clone()) }
    }

    /// Returns the commit of the submodule at this path, if there is one.
    pub fn submodule_at(&self, path: &Path) -> Result<Option<String>, RenderError> {
        Ok(self.find(path)?.map(|found| found.item).filter(|item| item.kind == Kind::Submodule).map(|item| item.id))
    }

    fn find(&self, path: &Path) -> Result<Option<Found>, RenderError> {
        let mut item = Item { kind: Kind::Folder, id: format!("{}^{{tree}}", self.repository.commit) };
        let mut may_get_crlf = false;
        for name in path {
            if item.kind != Kind::Folder {
                return Ok(None);
            }
            let folder = self.folder(&item.id)?;
            may_get_crlf |= folder.crlf_names.contains(path.file_name().unwrap_or_default());
            let Some(next) = folder.items.get(name) else { return Ok(None) };
            item = next.clone();
        }
        Ok(Some(Found { item, may_get_crlf }))
    }

    fn require(&self, path: &Path) -> Result<Found, RenderError> {
        self.find(path)?.ok_or_else(|| RenderError::permanent("it does not exist"))
    }

    fn folder(&self, name: &str) -> Result<Arc<Folder>, RenderError> {
        if let Some(folder) = self.folders.lock().by_name.get(name) {
            return Ok(folder.clone());
        }
        let object = self.objects.read(Request { name: name.to_owned(), kind: "tree", max_bytes: MAX_FOLDER_BYTES })?;
        let object = object.ok_or_else(|| RenderError::permanent("a folder of the commit has too many files"))?;
        let items = parse_items(&object, self.repository.commit.len() / 2)?;
        let crlf_names = match items.get(OsStr::new(".gitattributes")) {
            Some(item) if matches!(item.kind, Kind::File | Kind::Link) => {
                let bytes = self.blob(item, MAX_GITATTRIBUTES_BYTES)?;
                bytes.map_or(CrlfNames::Any, |bytes| CrlfNames::of(&String::from_utf8_lossy(&bytes)))
            }
            _ => CrlfNames::of(""),
        };
        let folder = Arc::new(Folder { items, crlf_names });
        let mut folders = self.folders.lock();
        if folders.object_bytes > MAX_FOLDER_BYTES {
            *folders = Folders::default();
        }
        folders.object_bytes += object.len() as u64;
        folders.by_name.insert(name.to_owned(), folder.clone());
        Ok(folder)
    }

    fn blob(&self, item: &Item, max_bytes: u64) -> Result<Option<Vec<u8>>, RenderError> {
        self.objects.read(Request { name: item.id.clone(), kind: "blob", max_bytes })
    }
}

impl Files for Commit {
    fn entry(&self, path: &Path) -> Result<Option<Entry>, RenderError> {
        let Some(Found { item, .. }) = self.find(path)? else { return Ok(None) };
        Ok(Some(match item.kind {
            Kind::File => Entry::File,
            Kind::Folder | Kind::Submodule => Entry::Folder,
            Kind::Link => {
                let target = self.blob(&item, MAX_LINK_BYTES)?.filter(|target| !target.is_empty());
                let target = target.ok_or_else(|| RenderError::permanent("a link's target is empty or too long"))?;
                Entry::Link(OsString::from_vec(target).into())
            }
        }))
    }

    fn list(&self, folder: &Path) -> Result<Vec<OsString>, RenderError> {
        match self.require(folder)?.item {
            Item { kind: Kind::Folder, id } => Ok(self.folder(&id)?.items.keys().cloned().collect()),
            _ => Ok(Vec::new()),
        }
    }

    fn read(&self, file: &Path, max_bytes: u64) -> Result<Option<Vec<u8>>, RenderError> {
        match self.require(file)? {
            Found { may_get_crlf: true, .. } => {
                self.work_tree.files_with(file, &self.repository)?.read(file, max_bytes)
            }
            Found { item, .. } => self.blob(&item, max_bytes),
        }
    }

    fn content_id(&self, file: &Path) -> Result<String, RenderError> {
        match self.require(file)? {
            Found { may_get_crlf: true, .. } => self.work_tree.files_with(file, &self.repository)?.content_id(file),
            Found { item, .. } => Ok(item.id),
        }
    }

    fn disk_bytes(&self) -> u64 {
        self.repository.disk_bytes() + self.work_tree.disk_bytes()
    }
}
