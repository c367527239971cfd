//! What both ends of the socket agree on.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    error::RenderError,
    job::run_blocking,
    protocol::{Remote, RemoteRead, RenderRequest},
};

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
pub const VERSION_MISMATCH: &str =
    "the operator and the renderer do not understand each other: run the same version of both";
/// Below this size, encoding or decoding in place is quicker than handing the work to a thread.
const MAX_INLINE_BYTES: usize = 256 << 10;

/// The response is a `Result`, with a `Revision` for `Resolve`, a `Rendered` for `Render` and a `bool` for `IsUnchanged`.
#[derive(Deserialize, Serialize)]
pub enum Request<'a> {
    #[serde(rename = "Look")]
    Resolve {
        tenant: Cow<'a, str>,
        remote: Cow<'a, Remote>,
        #[serde(default)]
        max_index_age: Duration,
    },
    Render(Box<Cow<'a, RenderRequest>>),
    IsUnchanged(Box<Cow<'a, RenderRequest>>, Cow<'a, [RemoteRead]>),
}

/// Runs a function that encodes or decodes about this many bytes of JSON, on a thread if they are many.
pub async fn run_codec<T: Send + 'static>(
    bytes: usize,
    codec: impl FnOnce() -> serde_json::Result<T> + Send + 'static,
) -> Result<T, RenderError> {
    // serde's own message is dropped, since it may quote a value.
    let work = || {
        codec().map_err(|error| {
            RenderError::transient(if error.is_eof() { "the renderer stopped" } else { VERSION_MISMATCH })
        })
    };
    if bytes < MAX_INLINE_BYTES { work() } else { run_blocking(work).await }
}
