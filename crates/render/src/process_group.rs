//! A started program, with all the processes that it starts in turn.

use std::{
    io,
    sync::{LazyLock, mpsc},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpgid};
use tokio::{
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    runtime::Handle,
    sync::oneshot,
};

use crate::work_dir::TempFolder;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

type SpawnTask = Box<dyn FnOnce() + Send>;

/// One permanent thread starts all programs. Linux kills a confined program when the thread that started it ends, and
/// the runtime's threads come and go.
static SPAWNER: LazyLock<mpsc::Sender<SpawnTask>> = LazyLock::new(|| {
    let (sender, tasks) = mpsc::channel::<SpawnTask>();
    let run_tasks = || {
        for task in tasks {
            task();
        }
    };
    // If the thread cannot start, every task is dropped, and its caller gets an error.
    drop(thread::Builder::new().name("spawner".to_owned()).spawn(run_tasks));
    sender
});

/// Dropping it kills the process group, and then removes the program's home folder.
pub struct ProcessGroup {
    id: Option<Pid>,
    /// Only `drop` takes this.
    leader: Option<Leader>,
}

struct Leader {
    child: Child,
    home: TempFolder,
}

impl ProcessGroup {
    /// The command must make a process group of its own.
    pub async fn spawn(mut command: Command, home: TempFolder) -> io::Result<Self> {
        let runtime = Handle::current();
        let (sender, spawned) = oneshot::channel();
        let task = move || {
            let _entered = runtime.enter();
            let group = command.spawn().map(|child| Self {
                id: child.id().and_then(|id| Pid::from_raw(id.cast_signed())),
                leader: Some(Leader { child, home }),
            });
            // If the caller has gone, the group is dropped here, which kills it.
            drop(sender.send(group));
        };
        drop(SPAWNER.send(Box::new(task)));
        spawned.await.map_err(io::Error::other)?
    }

    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.leader.as_mut()?.child.stdin.take()
    }

    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.leader.as_mut()?.child.stdout.take()
    }

    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.leader.as_mut()?.child.stderr.take()
    }

    /// Completes once the program holds more memory than this. It never completes on another system than Linux.
    ///
    /// The program's resource limit is not enough. Go maps memory over address space that it has reserved, which Linux
    /// does not count as growth, so one allocation of any size passes that limit.
    pub fn memory_exceeds(&self, limit_bytes: u64) -> impl Future<Output = ()> + use<> {
        let id = self.id;
        async move {
            while id.and_then(anonymous_memory_bytes).is_none_or(|bytes| bytes <= limit_bytes) {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// Waits for the program to end, and returns its exit code. There is none if a signal ended it.
    pub async fn wait(&mut self) -> io::Result<Option<i32>> {
        let Some(leader) = &mut self.leader else { return Ok(None) };
        Ok(leader.child.wait().await?.code())
    }
}

/// Returns `None` once the process has ended, and where there is no `/proc`.
fn anonymous_memory_bytes(process: Pid) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.as_raw_nonzero())).ok()?;
    let (_, rest) = status.split_once("\nRssAnon:")?;
    let kib: u64 = rest.split_whitespace().next()?.parse().ok()?;
    Some(kib * 1024)
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let Some(id) = self.id else { return };
        let Some(Leader { mut child, home }) = self.leader.take() else { return };
        if kill_process_group(id, Signal::KILL).is_err() {
            // Every process of the group has already ended.
            return;
        }
        let Ok(runtime) = Handle::try_current() else { return };
        runtime.spawn(async move {
            let _ = child.wait().await;
            // A container's first process inherits the program's own children, and must reap them.
            while waitpgid(id, WaitOptions::NOHANG).is_ok() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            drop(home);
        });
    }
}
