//! An object as the cache keeps it. Most of its JSON is `managedFields`, which repeats the rest and deflates well.

use std::sync::{Arc, LazyLock};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use parking_lot::Mutex;
use serde_json::value::RawValue;

use crate::cluster::resource::LiveObject;

/// A compressor's tables are larger than most objects, so all objects share one.
static DEFLATER: LazyLock<Mutex<Compress>> = LazyLock::new(|| Compress::new(Compression::fast(), false).into());

/// An object's JSON, deflated.
#[derive(Clone)]
pub struct PackedObject {
    pub version: u64,
    /// The deflated text, or the text itself if deflating does not make it shorter.
    bytes: Arc<[u8]>,
    text_length: usize,
}

impl PackedObject {
    pub fn new(json: &str, version: u64) -> Self {
        let mut deflated = Vec::with_capacity(json.len());
        let mut deflater = DEFLATER.lock();
        deflater.reset();
        let status = deflater.compress_vec(json.as_bytes(), &mut deflated, FlushCompress::Finish);
        let is_shorter = matches!(status, Ok(Status::StreamEnd)) && deflated.len() < json.len();
        let bytes = if is_shorter { &deflated } else { json.as_bytes() };
        Self { version, bytes: bytes.into(), text_length: json.len() }
    }

    /// Returns `None` if the bytes are damaged, in which case the reader asks the server.
    pub fn unpack(&self) -> Option<LiveObject> {
        let mut inflated = Vec::new();
        let text = if self.bytes.len() < self.text_length {
            inflated.reserve_exact(self.text_length);
            Decompress::new(false).decompress_vec(&self.bytes, &mut inflated, FlushDecompress::Finish).ok()?;
            &inflated[..]
        } else {
            &self.bytes
        };
        Some(LiveObject { json: serde_json::from_slice::<&RawValue>(text).ok()?.into(), version: self.version })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn any_text_comes_back_and_a_long_list_takes_a_fraction() {
        let env: Value = (0..500).map(|number| json!({"name": format!("VARIABLE_{number}"), "value": "1"})).collect();
        let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(100_000).collect();
        for (value, shrinks_by) in [(json!({}), 1), (json!("é😀"), 1), (json!(noise), 1), (env, 5)] {
            let text = value.to_string();
            let packed = PackedObject::new(&text, 7);
            assert!(packed.bytes.len() * shrinks_by <= text.len(), "{} of {}", packed.bytes.len(), text.len());
            assert_eq!(packed.unpack().map(|live| (live.json.text().to_owned(), live.version)), Some((text, 7)));
        }
    }
}
