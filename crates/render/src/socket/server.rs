//! The renderer's end of the socket.

use std::{
    fs,
    io::{self, ErrorKind},
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, UnixStream},
    task::JoinSet,
    time::{interval, sleep},
};

use super::wire::{HEARTBEAT_INTERVAL, Request, run_codec};
use crate::{engine::Engine, error::RenderError, limits::Limits, work_dir::WorkDir};

const MAX_REQUEST_BYTES: u64 = 64 << 20;
const EVICTION_INTERVAL: Duration = Duration::from_secs(60);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// A renderer that listens on a Unix socket.
pub struct Server {
    listener: UnixListener,
    socket: PathBuf,
    engine: Arc<Engine>,
    _cache_lock: Option<fs::File>,
}

impl Server {
    /// Takes over the socket and the cache folder that an earlier renderer left behind.
    pub fn bind(socket: &Path, cache: Option<&Path>, limits: Limits) -> anyhow::Result<Self> {
        let path = socket.display();
        if let Ok(existing) = fs::symlink_metadata(socket) {
            ensure!(existing.file_type().is_socket(), "{path} exists, and is no socket");
            ensure!(std::os::unix::net::UnixStream::connect(socket).is_err(), "another renderer listens at {path}");
            fs::remove_file(socket).with_context(|| format!("cannot replace {path}"))?;
        }
        let cache_lock = match cache {
            Some(cache) => Some(lock_and_clear(cache).with_context(|| format!("cannot use {}", cache.display()))?),
            None => None,
        };
        let listener = UnixListener::bind(socket).with_context(|| format!("cannot listen at {path}"))?;
        fs::set_permissions(socket, fs::Permissions::from_mode(0o660))?;
        let engine = Arc::new(Engine::new(limits, cache.map_or_else(std::env::temp_dir, Path::to_owned), Vec::new()));
        Ok(Self { listener, socket: socket.to_owned(), engine, _cache_lock: cache_lock })
    }

    /// Serves until `stop` completes. Then it ends all work, and removes its socket and its cache.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let mut stop = pin!(stop);
        let mut requests = JoinSet::new();
        let mut evictions = interval(EVICTION_INTERVAL);
        loop {
            tokio::select! {
                () = &mut stop => break,
                _ = evictions.tick() => self.engine.evict_idle_checkouts(),
                Some(_) = requests.join_next() => {}
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => drop(requests.spawn(serve_connection(self.engine.clone(), stream))),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a request");
                        sleep(ACCEPT_RETRY_DELAY).await;
                    }
                },
            }
        }
        // If the socket stays, the next renderer replaces it.
        let _ = fs::remove_file(&self.socket);
        requests.shutdown().await;
    }
}

/// Locks the cache folder, and removes the working directories that earlier renderers left in it.
fn lock_and_clear(cache: &Path) -> anyhow::Result<fs::File> {
    fs::create_dir_all(cache)?;
    let lock = fs::File::create(cache.join("renderer.lock"))?;
    lock.try_lock().context("another renderer has it")?;
    for entry in fs::read_dir(cache)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(WorkDir::NAME_PREFIX) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(lock)
}

async fn serve_connection(engine: Arc<Engine>, mut stream: UnixStream) -> io::Result<()> {
    let (reader, mut writer) = stream.split();
    let mut reader = BufReader::new(reader.take(MAX_REQUEST_BYTES));
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line).await?;
    let mut work = Box::pin(handle_request(&engine, line));
    let result = loop {
        tokio::select! {
            result = &mut work => break result,
            // A client sends nothing after its request, so this read ends only when it hangs up.
            _ = reader.read_u8() => return Err(ErrorKind::ConnectionAborted.into()),
            () = sleep(HEARTBEAT_INTERVAL) => writer.write_all(b"\n").await?,
        }
    };
    let response = match result {
        Ok(response) => response,
        Err(error) => serde_json::to_vec(&Err::<(), _>(error))?,
    };
    writer.write_all(&response).await
}

/// Returns the encoded `Ok` response.
async fn handle_request(engine: &Engine, line: Vec<u8>) -> Result<Vec<u8>, RenderError> {
    match run_codec(line.len(), move || serde_json::from_slice::<Request<'static>>(&line)).await? {
        Request::Resolve { tenant, remote, max_index_age } => {
            let revision = engine.resolve(&tenant, &remote, max_index_age).await?;
            run_codec(revision.pin.len(), move || serde_json::to_vec(&Ok::<_, ()>(revision))).await
        }
        Request::IsUnchanged(request, reads) => {
            let is_unchanged = engine.is_unchanged(&request, &reads).await?;
            run_codec(0, move || serde_json::to_vec(&Ok::<_, ()>(is_unchanged))).await
        }
        Request::Render(request) => {
            let rendered = engine.render(&request).await?;
            let bytes = rendered.files.iter().map(|file| file.text.len()).sum();
            run_codec(bytes, move || serde_json::to_vec(&Ok::<_, ()>(rendered))).await
        }
    }
}
