//! Fills a checkout from archives and single files. Symbolic links are made last, so nothing is ever written through one.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{self, BufReader, Read, Write},
    path::{Component, Path, PathBuf},
};

use flate2::bufread::MultiGzDecoder;
use tar::{Archive, EntryType};

use super::{checkout::Checkout, context::FetchContext};
use crate::{error::RenderError, limits::TreeUsage, tree::Symlink};

/// This limits the bytes between two files. `tar` holds a long name in memory, whatever its length.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const MAX_LINK_BYTES: usize = 1024;
const COPY_BUFFER_BYTES: usize = 64 << 10;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const TAR_MAGIC: &[u8] = b"ustar";
const TAR_MAGIC_OFFSET: usize = 257;

pub struct Extractor<'a> {
    context: &'a FetchContext,
    checkout: Checkout,
    root: PathBuf,
    usage: TreeUsage,
    pending_links: Vec<Symlink>,
}

/// What a download turned out to be.
#[derive(PartialEq)]
pub enum Unpacked {
    Archive,
    /// The download is no archive, and was left where it is.
    Nothing,
}

impl<'a> Extractor<'a> {
    pub fn new(context: &'a FetchContext) -> Result<Self, RenderError> {
        let checkout = Checkout::new(&context.job)?;
        let root = checkout.root();
        Ok(Self { context, checkout, root, usage: TreeUsage::new(context.limits), pending_links: Vec::new() })
    }

    /// Returns where the caller must save the download that is to be added next.
    pub fn download_path(&self) -> PathBuf {
        self.checkout.download_path()
    }

    /// Moves the download into the tree as one file.
    pub fn add_as_file(&mut self, name: &Path) -> Result<(), RenderError> {
        let path = self.prepare_path(name, self.download_path().metadata()?.len())?;
        fs::rename(self.download_path(), path).map_err(|error| write_error(name, error))
    }

    /// Copies a file or a link from the user's disk into the tree.
    pub fn add_copy(&mut self, name: &Path, source: &Path, metadata: &fs::Metadata) -> Result<(), RenderError> {
        let path = self.prepare_path(name, metadata.len())?;
        let failed = |error| RenderError::permanent(format!("cannot copy {}: {error}", source.display()));
        if metadata.is_symlink() {
            self.pending_links.push(Symlink { path: name.to_owned(), target: fs::read_link(source).map_err(failed)? });
        } else if metadata.is_file() {
            fs::copy(source, path).map_err(failed)?;
        }
        Ok(())
    }

    /// Makes an empty folder, which stands for content that is missing.
    pub fn add_folder(&mut self, name: &Path) -> Result<(), RenderError> {
        fs::create_dir_all(self.prepare_path(name, 0)?).map_err(|error| write_error(name, error))
    }

    /// Unpacks the download into the tree, if it is an archive.
    pub fn unpack(&mut self) -> Result<Unpacked, RenderError> {
        let mut head = Vec::new();
        File::open(self.download_path())?.take((TAR_MAGIC_OFFSET + TAR_MAGIC.len()) as u64).read_to_end(&mut head)?;
        let file = BufReader::new(File::open(self.download_path())?);
        if head.starts_with(GZIP_MAGIC) {
            self.untar(MultiGzDecoder::new(file))?;
        } else if head.get(TAR_MAGIC_OFFSET..) == Some(TAR_MAGIC) {
            self.untar(file)?;
        } else if head.starts_with(ZIP_MAGIC) {
            return Err(RenderError::permanent("it is a zip archive, and only .tar.gz and .tar are read"));
        } else {
            return Ok(Unpacked::Nothing);
        }
        Ok(Unpacked::Archive)
    }

    /// Removes the download, and returns the checkout.
    pub fn finish(self, default_path: PathBuf) -> Result<Checkout, RenderError> {
        if self.download_path().exists() {
            fs::remove_file(self.download_path())?;
        }
        self.into_checkout(default_path)
    }

    /// Returns the checkout of a chart's package, which holds one folder. The package itself is kept.
    pub fn finish_chart(mut self) -> Result<Checkout, RenderError> {
        self.usage.add_file(self.download_path().metadata()?.len())?;
        let mut charts = Vec::new();
        for entry in fs::read_dir(&self.root)? {
            let entry = entry?;
            if entry.path().join("Chart.yaml").is_file() {
                charts.push(entry.file_name());
            }
        }
        let chart =
            charts.into_iter().min().ok_or_else(|| RenderError::permanent("the package holds no Chart.yaml"))?;
        // Helm applies `.helmignore` to a folder but not to a package, and this package is rendered as a folder.
        let helmignore = self.root.join(&chart).join(".helmignore");
        if helmignore.is_file() {
            fs::remove_file(helmignore)?;
        }
        self.into_checkout(chart.into())
    }

    fn into_checkout(mut self, default_path: PathBuf) -> Result<Checkout, RenderError> {
        for Symlink { path, target } in &self.pending_links {
            // Every folder above the link already exists, so none of them can have become a link.
            std::os::unix::fs::symlink(target, self.root.join(path)).map_err(|error| write_error(path, error))?;
        }
        self.checkout.default_path = default_path;
        self.checkout.written_bytes = self.usage.disk_bytes();
        Ok(self.checkout)
    }

    fn untar(&mut self, stream: impl Read) -> Result<(), RenderError> {
        let bytes_allowed = Cell::new(MAX_HEADER_BYTES);
        let mut buffer = vec![0; COPY_BUFFER_BYTES];
        let mut archive = Archive::new(LimitedReader { stream, bytes_allowed: &bytes_allowed });
        for entry in archive.entries().map_err(damaged)? {
            self.context.time_left()?;
            let mut entry = entry.map_err(damaged)?;
            let name = entry.path().map_err(damaged)?.into_owned();
            let size = entry.size();
            let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
            let path = self.prepare_path(&name, size)?;
            bytes_allowed.set(size.saturating_add(MAX_HEADER_BYTES));
            match entry.header().entry_type() {
                EntryType::Directory => fs::create_dir_all(path).map_err(|error| write_error(&name, error))?,
                EntryType::Symlink => {
                    self.usage.add_file(target.as_os_str().len() as u64)?;
                    if path.as_os_str().len() > MAX_LINK_BYTES || target.as_os_str().len() > MAX_LINK_BYTES {
                        return Err(RenderError::permanent("the archive has a link with too long a name or target"));
                    }
                    self.pending_links.push(Symlink { path: name, target });
                }
                EntryType::Link => {
                    let original = self.root.join(checked_relative(&target)?);
                    fs::hard_link(original, path).map_err(|error| write_error(&name, error))?;
                }
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    let file = File::create(path).map_err(|error| write_error(&name, error))?;
                    copy_exactly(&mut entry, file, size, &mut buffer)?;
                }
                _ => {
                    io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
                }
            }
            bytes_allowed.set(MAX_HEADER_BYTES);
        }
        // The rest is read because gzip's checksum comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
        Ok(())
    }

    /// Counts a file against the limits, makes the folders above it, and returns its path on disk.
    fn prepare_path(&mut self, name: &Path, size: u64) -> Result<PathBuf, RenderError> {
        let path = self.root.join(checked_relative(name)?);
        self.usage.add_file(size)?;
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.is_dir()).collect();
        for folder in missing.into_iter().rev() {
            self.usage.add_file(0)?;
            fs::create_dir(folder).map_err(|error| write_error(name, error))?;
        }
        Ok(path)
    }
}

/// Unlike `io::copy`, this tells a damaged archive from a failed write.
fn copy_exactly(entry: &mut impl Read, mut file: File, size: u64, buffer: &mut [u8]) -> Result<(), RenderError> {
    let mut bytes_left = size;
    while bytes_left > 0 {
        let length = bytes_left.min(buffer.len() as u64);
        let chunk = &mut buffer[..length as usize];
        entry.read_exact(chunk).map_err(damaged)?;
        file.write_all(chunk)?;
        bytes_left -= length;
    }
    Ok(())
}

/// Fails for a name that is absolute or has a `..` in it.
fn checked_relative(name: &Path) -> Result<PathBuf, RenderError> {
    let mut path = PathBuf::new();
    for component in name.components() {
        match component {
            Component::CurDir => {}
            Component::Normal(part) => path.push(part),
            _ => {
                return Err(RenderError::permanent(format!("{} in the archive is outside the source", name.display())));
            }
        }
    }
    Ok(path)
}

fn damaged(error: io::Error) -> RenderError {
    // The error's own text is left out, since `tar` quotes the bytes of a header that it cannot read.
    let cause =
        if error.kind() == io::ErrorKind::UnexpectedEof { "it is cut short" } else { "it is damaged, or no tar" };
    RenderError::transient(format!("cannot unpack the archive: {cause}"))
}

/// A full disk is the renderer's fault. Anything else is the archive's, such as a name that is used twice.
fn write_error(name: &Path, error: io::Error) -> RenderError {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => error.into(),
        _ => RenderError::permanent(format!("cannot unpack {}: {error}", name.display())),
    }
}

/// Fails once it has read more than is allowed. The limit is shared, so that it can be raised while `tar` owns the reader.
struct LimitedReader<'a, R> {
    stream: R,
    bytes_allowed: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        let still_allowed = self.bytes_allowed.get().checked_sub(count as u64).ok_or(io::ErrorKind::InvalidData)?;
        self.bytes_allowed.set(still_allowed);
        Ok(count)
    }
}
