//! The stored format of `desiredconfig pack`. A release must keep reading every version of it.
//!
//! In version 1 the manifests are lines of JSON, in one gzip stream that is cut into parts wherever a part is full.
//! There is one such series in ConfigMaps and one in Secrets. The revision says nothing of secret values, since more
//! people can read a config than a Secret. So the parts of the second series also carry a digest of that series among
//! their data.

use super::{error::SourceError, source::StoredSource};

/// The annotation with the version of the format.
pub const FORMAT: &str = "desiredconfig.dev/pack-format";
/// The annotation that must equal the config's `spec.sourcesRevision`.
pub const REVISION: &str = "desiredconfig.dev/sources-revision";
/// The annotation with a part's place in its series, such as `2/3`.
pub const PART: &str = "desiredconfig.dev/part";

/// The version of the format that `pack` writes.
pub const VERSION: &str = "1";

/// What comes between the config's name and the number in the name of a part.
pub const NAME_INFIX: &str = "-part-";

/// The key of a part's piece of the stream.
pub const CONTENT_KEY: &str = "manifests.gz.part";
/// The key of the whole stream's digest, which only Secrets have.
pub const DIGEST_KEY: &str = "digest";

/// Returns the gzip stream of the series that begins with `first`. It takes the other parts from `remaining`.
pub(super) fn join<'a>(
    first: &'a StoredSource<'a>,
    remaining: &mut impl Iterator<Item = &'a StoredSource<'a>>,
) -> Result<Vec<u8>, SourceError> {
    if first.annotation(FORMAT) != Some(VERSION) {
        return Err(SourceError::UnknownFormat(first.label.clone()));
    }
    let Some(count) = first.annotation(PART).and_then(|place| place.strip_prefix("1/")?.parse::<usize>().ok()) else {
        return Err(SourceError::HalfUpdated(format!("{} is not the first part of its series", first.label)));
    };
    let mut stream = first.bytes(CONTENT_KEY)?.into_owned();
    for number in 2..=count {
        let Some(part) = remaining.next().filter(|part| part.is_secret == first.is_secret) else {
            let cause = format!("{} is the first of {count} parts, but resourcesFrom lists fewer", first.label);
            return Err(SourceError::HalfUpdated(cause));
        };
        let is_next_in_series = part.annotation(PART) == Some(&format!("{number}/{count}"))
            && [FORMAT, REVISION].iter().all(|name| part.annotation(name) == first.annotation(name))
            && part.optional_bytes(DIGEST_KEY)? == first.optional_bytes(DIGEST_KEY)?;
        if !is_next_in_series {
            return Err(SourceError::HalfUpdated(format!("{} does not go with {}", part.label, first.label)));
        }
        stream.extend_from_slice(&part.bytes(CONTENT_KEY)?);
    }
    Ok(stream)
}
