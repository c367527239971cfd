//! Long-lived threads with a large stack, on which the `cel` crate's code runs and a panic in it ends.
//!
//! A caller has a worker to itself, so that nobody queues behind another tenant's costly expression.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc::{self, Sender},
    thread,
};

use parking_lot::Mutex;

/// The parser and the interpreter recurse with large frames: a debug build overflows 2 MiB within the depth limit.
const STACK_BYTES: usize = 32 << 20;
/// A worker keeps the stack that it has touched, so those that a burst started beyond this number end.
const MAX_IDLE: usize = 4;

type Job = Box<dyn FnOnce() + Send>;

static WORKERS: Pool = Pool::new();

/// Runs the work on a worker, and waits for it.
pub(super) fn isolated<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    WORKERS.run(work)
}

struct Pool {
    idle: Mutex<Vec<Sender<Job>>>,
}

impl Pool {
    const fn new() -> Self {
        Self { idle: Mutex::new(Vec::new()) }
    }

    fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
        let failed = || "the CEL library failed on this expression".to_owned();
        let idle = self.idle.lock().pop();
        let worker = idle.map_or_else(start, Ok)?;
        let (reply, answer) = mpsc::sync_channel(1);
        let job = move || drop(reply.send(catch_unwind(AssertUnwindSafe(work))));
        worker.send(Box::new(job)).map_err(|_| failed())?;
        let outcome = answer.recv().map_err(|_| failed())?;
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push(worker);
        }
        outcome.map_err(|_| failed())
    }
}

/// The thread ends when its sender is dropped.
fn start() -> Result<Sender<Job>, String> {
    let (worker, jobs) = mpsc::channel::<Job>();
    let thread = thread::Builder::new().name("cel".into()).stack_size(STACK_BYTES);
    let started = thread.spawn(move || jobs.into_iter().for_each(|job| job()));
    started.map(|_| worker).map_err(|error| format!("cannot start a thread for the expression: {error}"))
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier};

    use super::*;

    #[test]
    fn one_thread_serves_call_after_call_and_outlives_a_panic() {
        let pool = Pool::new();
        let worker = || pool.run(|| thread::current().id()).unwrap();
        let first = worker();
        assert_ne!(first, thread::current().id());
        assert!(pool.run::<()>(|| panic!("a fault in the library")).unwrap_err().contains("failed"));
        assert_eq!(worker(), first);
    }

    #[test]
    fn callers_do_not_queue_and_few_workers_stay() {
        let (pool, all_running) = (Pool::new(), Arc::new(Barrier::new(2 * MAX_IDLE)));
        thread::scope(|scope| {
            for _ in 0..2 * MAX_IDLE {
                let all_running = all_running.clone();
                scope.spawn(|| pool.run(move || all_running.wait()).unwrap());
            }
        });
        assert_eq!(pool.idle.lock().len(), MAX_IDLE);
    }
}
