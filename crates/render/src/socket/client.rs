//! The operator's end.

use std::{borrow::Cow, io, path::PathBuf};

use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    time::timeout,
};

use super::wire::{HEARTBEAT, MISMATCH, Request, convert};
use crate::{
    order::{Failure, Order, Remote, Rendered, Revision},
    slots::Slots,
};

/// Of each kind. Together they stay well below the usual limit of 1,024 open files.
const CONNECTIONS: usize = 192;
const MAX_ANSWER: usize = 1 << 30;

pub struct Client {
    socket: PathBuf,
    looks: Slots,
    renders: Slots,
}

impl Client {
    pub fn new(socket: PathBuf) -> Self {
        Self { socket, looks: Slots::new(CONNECTIONS), renders: Slots::new(CONNECTIONS) }
    }

    pub async fn look(&self, tenant: &str, remote: &Remote) -> Result<Revision, Failure> {
        let _slot = self.looks.take(tenant).await;
        self.ask(&Request::Look { tenant: tenant.into(), remote: Cow::Borrowed(remote) }).await
    }

    pub async fn render(&self, order: &Order) -> Result<Rendered, Failure> {
        let _slot = self.renders.take(&order.tenant).await;
        self.ask(&Request::Render(Box::new(Cow::Borrowed(order)))).await
    }

    async fn ask<T: DeserializeOwned + Send + 'static>(&self, request: &Request<'_>) -> Result<T, Failure> {
        let mut line = serde_json::to_vec(request).map_err(|_| Failure::lasting(MISMATCH))?;
        line.push(b'\n');
        let socket = self.socket.display();
        let answer = self.exchange(&line).await.map_err(|error| {
            Failure::transient(match error.kind() {
                io::ErrorKind::NotFound => format!("the renderer is not running: there is no socket at {socket}"),
                io::ErrorKind::ConnectionRefused => format!("the renderer is not running: nothing listens at {socket}"),
                _ => format!("the renderer at {socket} does not answer: {error}"),
            })
        })?;
        convert(answer.len(), move || serde_json::from_slice::<Result<T, Failure>>(&answer)).await?
    }

    async fn exchange(&self, line: &[u8]) -> io::Result<Vec<u8>> {
        let (mut stream, mut answer) = (UnixStream::connect(&self.socket).await?, Vec::with_capacity(4096));
        timeout(HEARTBEAT * 6, stream.write_all(line)).await??;
        while timeout(HEARTBEAT * 6, stream.read_buf(&mut answer)).await?? > 0 {
            if answer.len() > MAX_ANSWER {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
        }
        Ok(answer)
    }
}
