//! What both ends agree on.

use std::{borrow::Cow, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    order::{Failure, Order, Remote},
    workshop::blocking,
};

pub const HEARTBEAT: Duration = Duration::from_secs(10);
pub const MISMATCH: &str = "the operator and the renderer do not understand each other: run the same version of both";

/// The answer is a `Result` of a `Revision` or a `Rendered`, or else a `Failure`.
#[derive(Deserialize, Serialize)]
pub enum Request<'a> {
    Look { tenant: Cow<'a, str>, remote: Cow<'a, Remote> },
    Render(Box<Cow<'a, Order>>),
}

/// Encodes or decodes about this many bytes: in place if that is quicker than handing it to a thread.
pub async fn convert<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> serde_json::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    // serde's message may quote a value.
    let work =
        || work().map_err(|error| Failure::transient(if error.is_eof() { "the renderer stopped" } else { MISMATCH }));
    if bytes < 256 << 10 { work() } else { blocking(work).await }
}
