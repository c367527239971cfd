//! A URL that serves a file of manifests or an archive. Its revision is its digest.

use std::path::PathBuf;

use http::StatusCode;

use super::{
    archive::{Extractor, Unpacked},
    checkout::Checkout,
    context::FetchContext,
    digest::parse_digest,
    document_cache::ResolvedDocument,
    http_client::HttpClient,
};
use crate::{address::Address, error::RenderError, protocol::Revision};

const DEFAULT_FILE_NAME: &str = "manifests.yaml";
const MAX_FILE_NAME_BYTES: usize = 200;

pub struct ResolvedFile {
    pub document: ResolvedDocument,
    /// The content, if it differs from what was last seen.
    pub new_content: Option<Checkout>,
}

/// The digest that a download must have.
pub enum ExpectedDigest {
    /// The config names it in `sha256`.
    Pinned(String),
    /// The file had it when it was resolved.
    Resolved(String),
}

pub fn revision_of(digest: &str) -> Result<Revision, RenderError> {
    let name = parse_digest(digest).ok_or_else(|| RenderError::permanent("sha256 must have 64 hexadecimal digits"))?;
    Ok(Revision { name, pin: String::new() })
}

/// Downloads the file, unless the server says that it is the same as `cached`.
pub fn resolve(
    context: &FetchContext,
    address: &Address,
    cached: Option<ResolvedDocument>,
) -> Result<ResolvedFile, RenderError> {
    let response = HttpClient::new(context)?.get(address, cached.as_ref().and_then(|cached| cached.etag.as_ref()))?;
    if response.status() == StatusCode::NOT_MODIFIED
        && let Some(document) = cached
    {
        return Ok(ResolvedFile { document, new_content: None });
    }
    let extractor = Extractor::new(context)?;
    let etag = response.etag();
    let digest = response.save(&extractor.download_path())?;
    let is_unchanged = cached.is_some_and(|cached| cached.revision.name == digest);
    let new_content = if is_unchanged { None } else { Some(extract(extractor, address)?) };
    Ok(ResolvedFile { document: ResolvedDocument { etag, revision: revision_of(&digest)? }, new_content })
}

pub fn checkout(context: &FetchContext, address: &Address, expected: &ExpectedDigest) -> Result<Checkout, RenderError> {
    let extractor = Extractor::new(context)?;
    let actual = HttpClient::new(context)?.get(address, None)?.save(&extractor.download_path())?;
    match expected {
        ExpectedDigest::Pinned(digest) if *digest != actual => {
            Err(RenderError::permanent(format!("{address} has the digest {actual}, and not the given sha256")))
        }
        ExpectedDigest::Resolved(digest) if *digest != actual => {
            Err(RenderError::transient(format!("{address} has changed since it was polled")))
        }
        _ => extract(extractor, address),
    }
}

/// Unpacks an archive. Any other download becomes one file, which is named after the URL if that name is usable.
fn extract(mut extractor: Extractor, address: &Address) -> Result<Checkout, RenderError> {
    if extractor.unpack()? == Unpacked::Archive {
        return extractor.finish(PathBuf::new());
    }
    let is_usable =
        |name: &String| (1..=MAX_FILE_NAME_BYTES).contains(&name.len()) && !name.contains('/') && name != ".";
    let name = PathBuf::from(address.segments().pop().filter(is_usable).as_deref().unwrap_or(DEFAULT_FILE_NAME));
    extractor.add_as_file(&name)?;
    extractor.finish(name)
}
