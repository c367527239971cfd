//! `fetch FOLDER FILE=SHA256...` unpacks these linux-64 packages of conda-forge into one folder.

use std::fs::{self, File};
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rattler_conda_types::{Channel, ChannelConfig};
use ureq::tls::{RootCerts, TlsConfig};

const ATTEMPTS: u32 = 3;

fn main() -> Result<()> {
    let mut args = std::env::args_os().skip(1);
    let folder = PathBuf::from(args.next().context("usage: fetch FOLDER FILE=SHA256...")?);
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let channel = Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(folder.clone()))?;
    for package in args {
        let (name, wanted) = package.to_str().and_then(|text| text.split_once('=')).context("expected FILE=SHA256")?;
        let url = channel.base_url.url().join(&format!("linux-64/{name}"))?;
        let archive = folder.join(name);
        let digest =
            with_retries(|| download(url.as_str(), name, &archive)).with_context(|| format!("cannot get {url}"))?;
        ensure!(digest == wanted, "{name} has the SHA-256 digest {digest}, not the pinned {wanted}");
        eprintln!("Unpacking {name}");
        unpack(&archive, &folder).with_context(|| format!("cannot unpack {name}"))?;
        fs::remove_file(&archive)?;
    }
    Ok(())
}

/// rattler_package_streaming does the same, but brings an async HTTP stack that takes minutes to build.
fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let file = File::open(archive)?;
    if archive.extension().is_some_and(|extension| extension == "bz2") {
        return Ok(tar::Archive::new(bzip2::read::MultiBzDecoder::new(file)).unpack(folder)?);
    }
    // A .conda file is an uncompressed zip of two tarballs: the metadata, and the files.
    let mut zip = zip::ZipArchive::new(file)?;
    for index in 0..zip.len() {
        let member = zip.by_index(index)?;
        if member.name_raw().starts_with(b"pkg-") {
            return Ok(tar::Archive::new(zstd::Decoder::new(member)?).unpack(folder)?);
        }
    }
    bail!("it holds no pkg-*.tar.zst")
}

fn with_retries<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for number in 1..ATTEMPTS {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) => eprintln!("{error:#}; trying again"),
        }
        std::thread::sleep(Duration::from_secs(number.into()));
    }
    attempt()
}

/// Returns the file's SHA-256 digest.
fn download(url: &str, name: &str, path: &Path) -> Result<String> {
    #[allow(deprecated, reason = "the other provider needs a long C build, and the digest is what is trusted")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider.into())
        .root_certs(RootCerts::PlatformVerifier);
    let timeout = Some(Duration::from_secs(60));
    let config =
        ureq::Agent::config_builder().tls_config(tls.build()).timeout_connect(timeout).timeout_per_read(timeout);
    let body = config.build().new_agent().get(url).call()?.into_body();

    let mut progress = Progress { name, total: body.content_length(), done: 0, shown: None };
    let (mut reader, mut file) = (body.into_reader(), File::create(path)?);
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = reader.read(&mut buffer)? {
        file.write_all(&buffer[..count])?;
        digest.update(&buffer[..count]);
        progress.advance(count as u64);
    }
    Ok(digest.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// One line that is rewritten on a terminal; a line every 20 MB in a log.
struct Progress<'a> {
    name: &'a str,
    total: Option<u64>,
    done: u64,
    shown: Option<u64>,
}

impl Progress<'_> {
    fn advance(&mut self, bytes: u64) {
        const MB: u64 = 1_000_000;
        self.done += bytes;
        let (step, end) = if std::io::stderr().is_terminal() { (MB, '\r') } else { (20 * MB, '\n') };
        if self.shown.replace(self.done / step) != Some(self.done / step) {
            let total = self.total.map_or(String::new(), |total| format!(" of {}", total.div_ceil(MB)));
            eprint!("Downloading {}: {}{total} MB{end}", self.name, self.done / MB);
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if std::io::stderr().is_terminal() {
            eprintln!();
        }
    }
}
