//! Notices an upgrade of the control plane. An upgrade stops each API server, and so cuts its watches short.

use std::time::{Duration, Instant};

use backon::BackoffBuilder;
use bytes::Bytes;
use futures::FutureExt;

use super::{client::Client, error::ApiError, request::Request, watch::RETRY_BACKOFF};

/// API servers are replaced one by one, so an old one may still answer for this long after the first has stopped.
const ROLLOUT_DURATION: Duration = Duration::from_secs(3600);
/// How often the version is read while a rollout may be under way.
const POLL_INTERVAL: Duration = Duration::from_secs(600);
/// Watches break together, and a server that breaks them all the time must not be asked all the time.
const DEBOUNCE: Duration = Duration::from_secs(1);
/// A server that is starting refuses some requests, so a refusal is believed only after this many.
const MAX_REFUSALS: u32 = 6;

/// Calls `on_upgrade` whenever what was read of the server's own kinds may be out of date. It never returns, and makes
/// no request once no watch has broken for [`ROLLOUT_DURATION`].
pub async fn follow_upgrades(client: &Client, on_upgrade: impl Fn()) {
    let is_recent = |time: Option<Instant>| time.is_some_and(|time| time.elapsed() < ROLLOUT_DURATION);
    let mut known_version = read_version(client).await;
    let mut watch_broke_at = None;
    let mut version_changed_at = None;
    loop {
        let has_watch_broken = tokio::time::timeout(POLL_INTERVAL, client.watch_interrupted.notified()).await.is_ok();
        if has_watch_broken {
            tokio::time::sleep(DEBOUNCE).await;
            // This discards the notice of the watches that broke meanwhile.
            client.watch_interrupted.notified().now_or_never();
            watch_broke_at = Some(Instant::now());
        } else if !is_recent(watch_broke_at) {
            continue;
        }
        let Some(version) = read_version(client).await else { continue };
        if known_version.as_ref() != Some(&version) {
            tracing::info!("the API server has another version; reading its kinds and schemas again");
            known_version = Some(version);
            version_changed_at = Some(Instant::now());
            on_upgrade();
        } else if !has_watch_broken && is_recent(version_changed_at) {
            // What was read after the change may have come from a server that was still old.
            on_upgrade();
        }
    }
}

/// Returns the whole of `/version`, which also has the version that is emulated, or `None` if the server refuses it.
/// It tries again for as long as the failures are transient.
async fn read_version(client: &Client) -> Option<Bytes> {
    let mut pauses = RETRY_BACKOFF.with_jitter().build();
    let mut refusals = 0;
    loop {
        match read_version_if_ready(client).await {
            Ok(version) => return Some(version),
            Err(error) if error.is_transient() => {}
            Err(_) => refusals += 1,
        }
        if refusals == MAX_REFUSALS {
            return None;
        }
        tokio::time::sleep(pauses.next().unwrap_or_default()).await;
    }
}

/// Fails for a server that is not ready, since one that is starting does not list all its kinds yet. A server that
/// refuses `/readyz` is taken to be ready.
async fn read_version_if_ready(client: &Client) -> Result<Bytes, ApiError> {
    match client.send(Request::get_path("/readyz")).await {
        Err(error) if error.is_transient() => Err(error),
        _ => client.send(Request::get_path("/version")).await,
    }
}
