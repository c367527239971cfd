//! A URL that serves a file of manifests or an archive. Its revision is its digest.

use std::path::PathBuf;

use http::StatusCode;

use super::{
    archive::Filling,
    cache::Note,
    checkout::Checkout,
    trip::Trip,
    web::{Web, digest},
};
use crate::{
    address::Address,
    order::{Failure, Revision},
};

pub fn pinned(sha256: &str) -> Result<Revision, Failure> {
    let name = digest(sha256).ok_or_else(|| Failure::lasting("sha256 must have 64 hexadecimal digits"))?;
    Ok(Revision { name, pin: String::new() })
}

/// With the content, if that is new.
pub fn look(trip: &Trip, address: &Address, last: Option<Note>) -> Result<(Note, Option<Checkout>), Failure> {
    let reply = Web::new(trip)?.get(address, last.as_ref())?;
    if let Some(last) = last.clone().filter(|_| reply.status() == StatusCode::NOT_MODIFIED) {
        return Ok((last, None));
    }
    let (filling, etag) = (Filling::new(trip)?, reply.etag());
    let digest = reply.save(&filling.download())?;
    let is_new = last.is_none_or(|last| last.digest != digest);
    let checkout = is_new.then(|| take_in(filling, address)).transpose()?;
    Ok((Note { etag, revision: pinned(&digest)?, digest }, checkout))
}

pub fn checkout(trip: &Trip, address: &Address, wanted: &str, is_pinned: bool) -> Result<Checkout, Failure> {
    let filling = Filling::new(trip)?;
    match Web::new(trip)?.get(address, None)?.save(&filling.download())? {
        found if found == wanted => take_in(filling, address),
        found if is_pinned => {
            Err(Failure::lasting(format!("{address} has the digest {found}, and not the given sha256")))
        }
        _ => Err(Failure::transient(format!("{address} has changed since it was looked at"))),
    }
}

fn take_in(mut filling: Filling, address: &Address) -> Result<Checkout, Failure> {
    if filling.unpack()? {
        return filling.finish(PathBuf::new());
    }
    let is_plain = |name: &String| (1..=200).contains(&name.len()) && !name.contains('/') && name != ".";
    let name = PathBuf::from(address.segments().pop().filter(is_plain).unwrap_or_else(|| "manifests.yaml".to_owned()));
    filling.place(&name)?;
    filling.finish(name)
}
