//! Notices an upgrade of the control plane. That stops each API server, and so cuts its watches short.

use std::time::{Duration, Instant};

use backon::BackoffBuilder;
use bytes::Bytes;
use futures::FutureExt;

use super::{client::Client, request::Request, watch::RETRY_BACKOFF};

/// API servers are replaced one by one, so an old one may still answer for this long after the first has stopped.
const ROLLOUT: Duration = Duration::from_secs(3600);
const BETWEEN_CHECKS: Duration = Duration::from_secs(600);
/// Watches break together, and a server that breaks them all the time must not be asked all the time.
const SETTLE: Duration = Duration::from_secs(1);

/// Calls `upgraded` whenever what was read of the server's own kinds may be out of date. It never returns, and makes no
/// request once no watch has broken for [`ROLLOUT`].
pub async fn follow_upgrades(client: &Client, upgraded: impl Fn()) {
    let is_recent = |time: Option<Instant>| time.is_some_and(|time| time.elapsed() < ROLLOUT);
    let (mut known, mut broken, mut changed) = (version(client).await, None, None);
    loop {
        let has_broken = tokio::time::timeout(BETWEEN_CHECKS, client.broken_watch.notified()).await.is_ok();
        if has_broken {
            tokio::time::sleep(SETTLE).await;
            client.broken_watch.notified().now_or_never();
            broken = Some(Instant::now());
        } else if !is_recent(broken) {
            continue;
        }
        let Some(version) = version(client).await else { continue };
        if known.replace(version.clone()) != Some(version) {
            tracing::info!("the API server has another version; reading its kinds and schemas again");
            changed = Some(Instant::now());
            upgraded();
        } else if !has_broken && is_recent(changed) {
            upgraded();
        }
    }
}

/// All of `/version`, which also has the version that is emulated. Waits for a server that is ready, since one that
/// starts refuses some requests, and does not list all its kinds yet. `None` if it will not tell.
async fn version(client: &Client) -> Option<Bytes> {
    const MOST_REFUSALS: u32 = 6;
    let (mut pauses, mut refusals) = (RETRY_BACKOFF.with_jitter().build(), 0);
    loop {
        let answer = match client.send(Request::document("/readyz")).await {
            Err(error) if error.is_transient() => Err(error),
            _ => client.send(Request::document("/version")).await,
        };
        match answer {
            Ok(version) => return Some(version),
            Err(error) => refusals += u32::from(!error.is_transient()),
        }
        if refusals == MOST_REFUSALS {
            return None;
        }
        tokio::time::sleep(pauses.next().unwrap_or_default()).await;
    }
}
