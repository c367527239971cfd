//! The stored format of `desiredconfig pack`. A release must keep reading every version of it.
//!
//! Version 1: manifests as lines of JSON, in one gzip stream that is cut into parts wherever a part is full. There is
//! one such series in ConfigMaps and one in Secrets. The revision says nothing of secret values, since more people can
//! read a config than a Secret; so the parts of the second series also carry a digest of it, among their data.

use super::{error::SourceError, source::Source};

/// Annotations on a part.
pub const FORMAT: &str = "desiredconfig.dev/pack-format";
pub const REVISION: &str = "desiredconfig.dev/sources-revision";
/// Its place in the series, such as `2/3`.
pub const PART: &str = "desiredconfig.dev/part";

pub const VERSION: &str = "1";

/// Keys of a part.
pub const CONTENT_KEY: &str = "manifests.gz.part";
pub const DIGEST_KEY: &str = "digest";

/// The gzip stream of the series that begins with `first`. Takes its other parts from `rest`.
pub(super) fn join<'a>(
    first: &'a Source<'a>,
    rest: &mut impl Iterator<Item = &'a Source<'a>>,
) -> Result<Vec<u8>, SourceError> {
    if first.annotation(FORMAT) != Some(VERSION) {
        return Err(SourceError::Format(first.label.clone()));
    }
    let Some(count) = first.annotation(PART).and_then(|place| place.strip_prefix("1/")?.parse::<usize>().ok()) else {
        return Err(SourceError::HalfUpdated(format!("{} is not the first part of its series", first.label)));
    };
    let mut stream = first.bytes(CONTENT_KEY)?.into_owned();
    for number in 2..=count {
        let Some(part) = rest.next().filter(|part| part.secret == first.secret) else {
            let cause = format!("{} is the first of {count} parts, but resourcesFrom lists fewer", first.label);
            return Err(SourceError::HalfUpdated(cause));
        };
        let belongs = part.annotation(PART) == Some(&format!("{number}/{count}"))
            && [FORMAT, REVISION].iter().all(|name| part.annotation(name) == first.annotation(name))
            && part.bytes(DIGEST_KEY).ok() == first.bytes(DIGEST_KEY).ok();
        if !belongs {
            return Err(SourceError::HalfUpdated(format!("{} does not go with {}", part.label, first.label)));
        }
        stream.extend_from_slice(&part.bytes(CONTENT_KEY)?);
    }
    Ok(stream)
}
