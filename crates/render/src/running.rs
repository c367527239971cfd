//! A started program, with all that it starts in turn.

use std::{
    io,
    sync::{LazyLock, mpsc},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use tokio::{
    process::{Child, ChildStderr, ChildStdout, Command},
    runtime::Handle,
    sync::oneshot,
};

use super::workshop::Folder;

type Start = Box<dyn FnOnce() + Send>;

/// Linux kills a confined program when the thread that started it ends, and the runtime's threads come and go.
static STARTER: LazyLock<mpsc::Sender<Start>> = LazyLock::new(|| {
    let (sender, starts) = mpsc::channel::<Start>();
    // Without the thread, each start is dropped and so fails.
    drop(thread::Builder::new().name("starter".to_owned()).spawn(|| starts.into_iter().for_each(|start| start())));
    sender
});

/// Dropping it kills the process group, and then removes the folder.
pub struct Running {
    group: Option<Pid>,
    remains: Option<(Child, Folder)>,
}

impl Running {
    /// The command must make a process group of its own.
    pub async fn start(mut command: Command, folder: Folder) -> io::Result<Self> {
        let (runtime, (sender, started)) = (Handle::current(), oneshot::channel());
        let start = move || {
            let _entered = runtime.enter();
            let running = command.spawn().map(|child| Self {
                group: child.id().and_then(|id| Pid::from_raw(id.cast_signed())),
                remains: Some((child, folder)),
            });
            drop(sender.send(running));
        };
        drop(STARTER.send(Box::new(start)));
        started.await.map_err(io::Error::other)?
    }

    pub fn pipes(&mut self) -> (Option<ChildStdout>, Option<ChildStderr>) {
        self.remains.as_mut().map_or((None, None), |(child, _)| (child.stdout.take(), child.stderr.take()))
    }

    /// Returns once the program holds more memory than this, and never off Linux.
    ///
    /// Its resource limit is not enough. Go maps memory over space that it has reserved, which Linux does not count as
    /// growth, so one allocation of any size passes.
    pub fn outgrows(&self, bytes: u64) -> impl Future<Output = ()> + use<> {
        let status = self.group.map(|id| format!("/proc/{}/status", id.as_raw_nonzero())).unwrap_or_default();
        let held = move || {
            let status = std::fs::read_to_string(&status).ok()?;
            status.split_once("\nRssAnon:")?.1.split_whitespace().next()?.parse::<u64>().ok()
        };
        async move {
            while held().is_none_or(|kib| kib << 10 <= bytes) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }

    /// The exit code, or none after a signal.
    pub async fn wait(&mut self) -> io::Result<Option<i32>> {
        let Some((child, _)) = &mut self.remains else { return Ok(None) };
        Ok(child.wait().await?.code())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let (Some(group), Some((mut child, folder))) = (self.group, self.remains.take()) else { return };
        let had_members = kill_process_group(group, Signal::KILL).is_ok();
        let (true, Ok(runtime)) = (had_members, Handle::try_current()) else { return };
        runtime.spawn(async move {
            let _ = child.wait().await;
            // A container's first process inherits the program's own children, and must reap them.
            while waitpgid(group, WaitOptions::NOHANG).is_ok() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            drop(folder);
        });
    }
}
