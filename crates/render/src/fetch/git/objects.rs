//! Reads the objects of a repository through one `git cat-file --batch`, which runs only while there are requests.

use std::{io, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::mpsc,
    time::{sleep, timeout},
};

use super::command::local_invocation;
use crate::{error::RenderError, job::Job, process_group::ProcessGroup, work_dir::TempFolder};

/// The program ends after this long without a request.
const MAX_IDLE: Duration = Duration::from_millis(500);
/// Nearly every object is read sooner, so the program's memory is looked at only after this.
const MEMORY_CHECK_DELAY: Duration = Duration::from_millis(20);

/// Dropping it ends the program.
pub struct ObjectReader(mpsc::UnboundedSender<(Request, std::sync::mpsc::SyncSender<Answer>)>);

pub struct Request {
    /// An object's hash, or another name that git resolves.
    pub name: String,
    /// `blob` or `tree`.
    pub kind: &'static str,
    pub max_bytes: u64,
}

/// There are no bytes if the object is larger than the request allows.
type Answer = Result<Option<Vec<u8>>, RenderError>;

struct Batch {
    group: ProcessGroup,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl ObjectReader {
    /// `on_idle` is called whenever the requests have stopped.
    pub fn new(job: Job, repository: Arc<TempFolder>, on_idle: impl Fn() + Send + 'static) -> Self {
        let (sender, mut requests) = mpsc::unbounded_channel();
        let reader = Self(sender);
        tokio::spawn(async move {
            while let Some(first) = requests.recv().await {
                let (mut next, mut batch) = (Some(first), None);
                while let Some((request, reply)) = next {
                    drop(reply.send(answer(&mut batch, &job, &repository, &request).await));
                    next = timeout(MAX_IDLE, requests.recv()).await.ok().flatten();
                }
                on_idle();
            }
        });
        reader
    }

    /// It blocks.
    pub fn read(&self, request: Request) -> Answer {
        let (reply, answer) = std::sync::mpsc::sync_channel(1);
        self.0.send((request, reply)).map_err(|_| stopped())?;
        answer.recv().map_err(|_| stopped())?
    }
}

/// The program is kept for the next request only if all of its output has been read.
async fn answer(kept: &mut Option<Batch>, job: &Job, repository: &TempFolder, request: &Request) -> Answer {
    let mut batch = match kept.take() {
        Some(batch) => batch,
        None => Batch::start(job, repository).await?,
    };
    let limits = job.limits();
    let memory_exceeds = batch.group.memory_exceeds(limits.memory_bytes);
    let watch_memory = async {
        sleep(MEMORY_CHECK_DELAY).await;
        memory_exceeds.await;
    };
    let bytes = tokio::select! {
        result = timeout(limits.render_timeout, batch.read(request)) => result.map_err(|_| stopped())??,
        () = watch_memory => return Err(limits.memory_exceeded("git")),
    };
    if bytes.is_some() {
        *kept = Some(batch);
    }
    Ok(bytes)
}

impl Batch {
    async fn start(job: &Job, repository: &TempFolder) -> Result<Self, RenderError> {
        let mut invocation = local_invocation(Some(repository.path()), &["cat-file", "--batch"], job.limits());
        invocation.readable_paths = std::mem::take(&mut invocation.writable_paths);
        invocation.is_interactive = true;
        let mut group = invocation.start(job).await?;
        let (input, output) = group.take_stdin().zip(group.take_stdout()).ok_or_else(stopped)?;
        Ok(Self { group, input, output: BufReader::new(output) })
    }

    /// Git answers with a line `HASH KIND SIZE`, the content and a line break.
    async fn read(&mut self, Request { name, kind, max_bytes }: &Request) -> Answer {
        let broke_off = |_: io::Error| stopped();
        self.input.write_all(format!("{name}\n").as_bytes()).await.map_err(broke_off)?;
        let mut header = String::new();
        self.output.read_line(&mut header).await.map_err(broke_off)?;
        let size = match header.split_whitespace().collect::<Vec<_>>()[..] {
            [] => return Err(stopped()),
            [_, found, size] if found == *kind => size.parse::<usize>().map_err(|_| stopped())?,
            _ => return Err(RenderError::permanent(format!("the repository has no {kind} {name}"))),
        };
        if size as u64 > *max_bytes {
            return Ok(None);
        }
        let mut bytes = vec![0; size + 1];
        self.output.read_exact(&mut bytes).await.map_err(broke_off)?;
        bytes.pop();
        Ok(Some(bytes))
    }
}

fn stopped() -> RenderError {
    RenderError::transient("git has stopped answering")
}
