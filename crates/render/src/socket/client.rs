//! The operator's end of the socket.

use std::{
    borrow::Cow,
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    time::timeout,
};

use super::wire::{HEARTBEAT_INTERVAL, Request, VERSION_MISMATCH, run_codec};
use crate::{
    error::RenderError,
    protocol::{Remote, RemoteRead, RenderRequest, Rendered, Revision},
    slots::{Lanes, Slots},
};

/// The two kinds of request together stay well below the usual limit of 1,024 open files.
const CONNECTIONS_PER_KIND: usize = 192;
const MAX_RESPONSE_BYTES: usize = 1 << 30;
/// A renderer that misses six heartbeats is stuck.
const SILENCE_TIMEOUT: Duration = HEARTBEAT_INTERVAL.saturating_mul(6);

pub struct Client {
    socket: PathBuf,
    resolve_lanes: Lanes,
    render_slots: Slots,
}

impl Client {
    pub fn new(socket: PathBuf) -> Self {
        Self {
            socket,
            resolve_lanes: Lanes::new(CONNECTIONS_PER_KIND / 2),
            render_slots: Slots::new(CONNECTIONS_PER_KIND),
        }
    }

    pub async fn resolve(&self, tenant: &str, remote: &Remote, since: Instant) -> Result<Revision, RenderError> {
        let ask = || async move {
            let max_index_age = since.elapsed();
            self.call(&Request::Resolve { tenant: tenant.into(), remote: Cow::Borrowed(remote), max_index_age }).await
        };
        self.resolve_lanes.run(tenant, remote, ask).await
    }

    pub async fn is_unchanged(&self, request: &RenderRequest, reads: &[RemoteRead]) -> Result<bool, RenderError> {
        let _slot = self.render_slots.acquire(&request.tenant).await;
        self.call(&Request::IsUnchanged(Box::new(Cow::Borrowed(request)), Cow::Borrowed(reads))).await
    }

    pub async fn render(&self, request: &RenderRequest) -> Result<Rendered, RenderError> {
        let _slot = self.render_slots.acquire(&request.tenant).await;
        self.call(&Request::Render(Box::new(Cow::Borrowed(request)))).await
    }

    async fn call<T: DeserializeOwned + Send + 'static>(&self, request: &Request<'_>) -> Result<T, RenderError> {
        let mut line = serde_json::to_vec(request).map_err(|_| RenderError::permanent(VERSION_MISMATCH))?;
        line.push(b'\n');
        let socket = self.socket.display();
        let response = self.exchange(&line).await.map_err(|error| {
            RenderError::transient(match error.kind() {
                io::ErrorKind::NotFound => format!("the renderer is not running: there is no socket at {socket}"),
                io::ErrorKind::ConnectionRefused => format!("the renderer is not running: nothing listens at {socket}"),
                _ => format!("the renderer at {socket} does not answer: {error}"),
            })
        })?;
        run_codec(response.len(), move || serde_json::from_slice::<Result<T, RenderError>>(&response)).await?
    }

    async fn exchange(&self, line: &[u8]) -> io::Result<Vec<u8>> {
        let mut stream = UnixStream::connect(&self.socket).await?;
        timeout(SILENCE_TIMEOUT, stream.write_all(line)).await??;
        let mut response = Vec::with_capacity(4096);
        while timeout(SILENCE_TIMEOUT, stream.read_buf(&mut response)).await?? > 0 {
            if response.len() > MAX_RESPONSE_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
        }
        Ok(response)
    }
}
