//! Fills a checkout from archives and single files. Links are made last, so nothing is ever written through one.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{self, BufReader, Read},
    path::{Component, Path, PathBuf},
};

use flate2::bufread::MultiGzDecoder;
use tar::{Archive, EntryType};

use super::{checkout::Checkout, trip::Trip};
use crate::{limits::Tally, order::Failure};

/// What may come between two files. `tar` holds a long name in memory, whatever its length.
const MAX_HEADERS: u64 = 1 << 20;

pub struct Filling<'a> {
    trip: &'a Trip,
    checkout: Checkout,
    root: PathBuf,
    tally: Tally,
    /// Each with its target.
    links: Vec<(PathBuf, PathBuf)>,
}

impl<'a> Filling<'a> {
    pub fn new(trip: &'a Trip) -> Result<Self, Failure> {
        let checkout = Checkout::new(&trip.job)?;
        let root = checkout.tree().root().to_owned();
        Ok(Self { trip, checkout, root, tally: Tally::new(trip.limits), links: Vec::new() })
    }

    /// Where to put what is to be taken in next.
    pub fn download(&self) -> PathBuf {
        self.checkout.package()
    }

    /// Takes the download in as one file.
    pub fn place(&mut self, name: &Path) -> Result<(), Failure> {
        let path = self.make_way(name, self.download().metadata()?.len())?;
        fs::rename(self.download(), path).map_err(|error| unfit(name, error))
    }

    /// Takes in what the download holds. False if it is no archive.
    pub fn unpack(&mut self) -> Result<bool, Failure> {
        let mut head = Vec::new();
        File::open(self.download())?.take(262).read_to_end(&mut head)?;
        let file = BufReader::new(File::open(self.download())?);
        if head.starts_with(b"\x1f\x8b") {
            self.untar(MultiGzDecoder::new(file))?;
        } else if head.get(257..) == Some(b"ustar") {
            self.untar(file)?;
        } else if head.starts_with(b"PK\x03\x04") {
            return Err(Failure::lasting("it is a zip archive, and only .tar.gz and .tar are read"));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn finish(mut self, start: PathBuf) -> Result<Checkout, Failure> {
        if self.download().exists() {
            fs::remove_file(self.download())?;
        }
        self.checkout.start = start;
        self.link()
    }

    /// For a chart's package, which holds one folder.
    pub fn finish_chart(mut self) -> Result<Checkout, Failure> {
        self.tally.add(self.download().metadata()?.len())?;
        let names = fs::read_dir(&self.root)?.flatten().map(|entry| entry.file_name());
        let folder = names.filter(|name| self.root.join(name).join("Chart.yaml").is_file()).min();
        self.checkout.start = folder.ok_or_else(|| Failure::lasting("the package holds no Chart.yaml"))?.into();
        // Helm applies it to a folder, but not to a package.
        let ignore = self.root.join(&self.checkout.start).join(".helmignore");
        if ignore.is_file() {
            fs::remove_file(ignore)?;
        }
        self.link()
    }

    fn link(mut self) -> Result<Checkout, Failure> {
        for (name, target) in &self.links {
            // Every folder on the way exists, and so can't have become a link.
            std::os::unix::fs::symlink(target, self.root.join(name)).map_err(|error| unfit(name, error))?;
        }
        self.checkout.weight = self.tally.weight();
        Ok(self.checkout)
    }

    fn untar(&mut self, stream: impl Read) -> Result<(), Failure> {
        let (allowance, mut buffer) = (Cell::new(MAX_HEADERS), vec![0; 64 << 10]);
        let mut archive = Archive::new(Rationed { stream, allowance: &allowance });
        for entry in archive.entries().map_err(damaged)? {
            self.trip.time_left()?;
            let mut entry = entry.map_err(damaged)?;
            let (name, size) = (entry.path().map_err(damaged)?.into_owned(), entry.size());
            let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
            let path = self.make_way(&name, size)?;
            allowance.set(size.saturating_add(MAX_HEADERS));
            match entry.header().entry_type() {
                EntryType::Directory => fs::create_dir_all(path).map_err(|error| unfit(&name, error))?,
                EntryType::Symlink => {
                    self.tally.add(target.as_os_str().len() as u64)?;
                    if path.as_os_str().len().max(target.as_os_str().len()) > 1024 {
                        return Err(Failure::lasting("the archive has a link with too long a name or target"));
                    }
                    self.links.push((name, target));
                }
                EntryType::Link => {
                    fs::hard_link(self.root.join(inside(&target)?), path).map_err(|error| unfit(&name, error))?;
                }
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    let (mut file, mut left) = (File::create(path).map_err(|error| unfit(&name, error))?, size);
                    while left > 0 {
                        let part = &mut buffer[..left.min(64 << 10) as usize];
                        entry.read_exact(part).map_err(damaged)?;
                        io::Write::write_all(&mut file, part)?;
                        left -= part.len() as u64;
                    }
                }
                _ => drop(io::copy(&mut entry, &mut io::sink()).map_err(damaged)?),
            }
            allowance.set(MAX_HEADERS);
        }
        // gzip's checksum comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
        Ok(())
    }

    /// Counts a file and makes the folders above it.
    fn make_way(&mut self, name: &Path, size: u64) -> Result<PathBuf, Failure> {
        let path = self.root.join(inside(name)?);
        self.tally.add(size)?;
        let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.is_dir()).collect();
        for folder in missing.into_iter().rev() {
            self.tally.add(0)?;
            fs::create_dir(folder).map_err(|error| unfit(name, error))?;
        }
        Ok(path)
    }
}

fn inside(name: &Path) -> Result<PathBuf, Failure> {
    let steps = name.components().filter(|step| *step != Component::CurDir);
    if steps.clone().all(|step| matches!(step, Component::Normal(_))) {
        return Ok(steps.collect());
    }
    Err(Failure::lasting(format!("{} in the archive is outside the source", name.display())))
}

fn damaged(error: io::Error) -> Failure {
    // `tar` quotes the bytes of a header that it cannot read.
    let cause =
        if error.kind() == io::ErrorKind::UnexpectedEof { "it is cut short" } else { "it is damaged, or no tar" };
    Failure::transient(format!("cannot unpack the archive: {cause}"))
}

fn unfit(name: &Path, error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => error.into(),
        _ => Failure::lasting(format!("cannot unpack {}: {error}", name.display())),
    }
}

struct Rationed<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.allowance.set(self.allowance.get().checked_sub(count as u64).ok_or(io::ErrorKind::InvalidData)?);
        Ok(count)
    }
}
