//! The renderer's end.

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

use super::wire::{HEARTBEAT, Request, convert};
use crate::{engine::Engine, limits::Limits, order::Failure, workshop::Workshop};

const MAX_REQUEST: u64 = 64 << 20;

pub struct Server {
    listener: UnixListener,
    socket: PathBuf,
    engine: Arc<Engine>,
    _lock: Option<fs::File>,
}

impl Server {
    /// Takes over the socket and the cache folder that an earlier renderer left behind.
    pub fn bind(socket: &Path, cache: Option<&Path>, limits: Limits) -> anyhow::Result<Self> {
        let shown = socket.display();
        if let Ok(found) = fs::symlink_metadata(socket) {
            ensure!(found.file_type().is_socket(), "{shown} exists, and is no socket");
            ensure!(std::os::unix::net::UnixStream::connect(socket).is_err(), "another renderer listens at {shown}");
            fs::remove_file(socket).with_context(|| format!("cannot replace {shown}"))?;
        }
        let lock = cache.map(|it| claim(it).with_context(|| format!("cannot use {}", it.display()))).transpose()?;
        let listener = UnixListener::bind(socket).with_context(|| format!("cannot listen at {shown}"))?;
        fs::set_permissions(socket, fs::Permissions::from_mode(0o660))?;
        let engine = Arc::new(Engine::new(limits, cache.map_or_else(std::env::temp_dir, Path::to_owned)));
        Ok(Self { listener, socket: socket.to_owned(), engine, _lock: lock })
    }

    /// At `stop` it ends all work, and removes its socket and its cache.
    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let (mut stop, mut requests, mut sweeps) = (pin!(stop), JoinSet::new(), interval(Duration::from_secs(60)));
        loop {
            tokio::select! {
                () = &mut stop => break,
                _ = sweeps.tick() => self.engine.sweep(),
                Some(_) = requests.join_next() => {}
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => drop(requests.spawn(converse(self.engine.clone(), stream))),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a request");
                        sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
        let _ = fs::remove_file(&self.socket);
        requests.shutdown().await;
    }
}

fn claim(cache: &Path) -> anyhow::Result<fs::File> {
    fs::create_dir_all(cache)?;
    let lock = fs::File::create(cache.join("renderer.lock"))?;
    lock.try_lock().context("another renderer has it")?;
    for entry in fs::read_dir(cache)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(Workshop::PREFIX) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(lock)
}

async fn converse(engine: Arc<Engine>, mut stream: UnixStream) -> io::Result<()> {
    let (reader, mut writer) = stream.split();
    let (mut reader, mut line) = (BufReader::new(reader.take(MAX_REQUEST)), Vec::new());
    reader.read_until(b'\n', &mut line).await?;
    let mut work = Box::pin(answer(&engine, line));
    let answer = loop {
        tokio::select! {
            answer = &mut work => break answer,
            _ = reader.read_u8() => return Err(ErrorKind::ConnectionAborted.into()),
            () = sleep(HEARTBEAT) => writer.write_all(b"\n").await?,
        }
    };
    writer.write_all(&answer.or_else(|failure| serde_json::to_vec(&Err::<(), _>(failure)))?).await
}

async fn answer(engine: &Engine, line: Vec<u8>) -> Result<Vec<u8>, Failure> {
    match convert(line.len(), move || serde_json::from_slice::<Request<'static>>(&line)).await? {
        Request::Look { tenant, remote } => {
            let revision = engine.look(&tenant, &remote).await?;
            convert(0, move || serde_json::to_vec(&Ok::<_, ()>(revision))).await
        }
        Request::Render(order) => {
            let rendered = engine.render(&order).await?;
            let bytes = rendered.files.iter().map(|file| file.text.len()).sum();
            convert(bytes, move || serde_json::to_vec(&Ok::<_, ()>(rendered))).await
        }
    }
}
