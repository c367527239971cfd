//! Runs the `cel` crate's code on long-lived worker threads, which have a large stack and catch its panics.
//!
//! Each caller has a worker to itself, so that nobody queues behind another tenant's costly expression.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc::{self, Sender},
    thread,
};

use parking_lot::Mutex;

/// The parser and the interpreter recurse with large frames: a debug build overflows 2 MiB within the depth limit.
const STACK_BYTES: usize = 32 << 20;
/// A worker keeps the memory of the stack that it has touched, so only this many are kept after a burst.
const MAX_IDLE_WORKERS: usize = 4;

type Job = Box<dyn FnOnce() + Send>;

pub(super) static WORKERS: WorkerPool = WorkerPool::new();

#[derive(Debug, thiserror::Error)]
pub(super) enum WorkerError {
    /// This says nothing about the expression, and a later try may succeed.
    #[error("cannot start a thread for the expression: {0}")]
    NoThread(io::Error),
    #[error("the CEL library failed on this expression")]
    LibraryFailed,
}

pub(super) struct WorkerPool {
    stack_bytes: usize,
    idle: Mutex<Vec<Sender<Job>>>,
}

impl WorkerPool {
    const fn new() -> Self {
        Self::with_stack(STACK_BYTES)
    }

    pub const fn with_stack(stack_bytes: usize) -> Self {
        Self { stack_bytes, idle: Mutex::new(Vec::new()) }
    }

    /// Runs the work on a worker and waits for its result. Fails if the work panics or no thread can be started.
    pub fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, WorkerError> {
        let idle_worker = self.idle.lock().pop();
        let worker = match idle_worker {
            Some(worker) => worker,
            None => start_worker(self.stack_bytes)?,
        };
        let (result_sender, result_receiver) = mpsc::sync_channel(1);
        let job = move || {
            let result = catch_unwind(AssertUnwindSafe(work));
            // Sending fails only if the caller has stopped waiting.
            let _ = result_sender.send(result);
        };
        worker.send(Box::new(job)).map_err(|_| WorkerError::LibraryFailed)?;
        let result = result_receiver.recv().map_err(|_| WorkerError::LibraryFailed)?;
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_WORKERS {
            idle.push(worker);
        }
        result.map_err(|_panic| WorkerError::LibraryFailed)
    }
}

/// Starts a thread that runs jobs until the returned sender is dropped.
fn start_worker(stack_bytes: usize) -> Result<Sender<Job>, WorkerError> {
    let (job_sender, jobs) = mpsc::channel::<Job>();
    let run_jobs = move || {
        for job in jobs {
            job();
        }
    };
    match thread::Builder::new().name("cel".into()).stack_size(stack_bytes).spawn(run_jobs) {
        Ok(_) => Ok(job_sender),
        Err(error) => Err(WorkerError::NoThread(error)),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier};

    use super::*;

    #[test]
    fn one_thread_serves_call_after_call_and_outlives_a_panic() {
        let pool = WorkerPool::new();
        let worker_id = || pool.run(|| thread::current().id()).unwrap();
        let first = worker_id();
        assert_ne!(first, thread::current().id());
        assert!(pool.run::<()>(|| panic!("a fault in the library")).unwrap_err().to_string().contains("failed"));
        assert_eq!(worker_id(), first);
    }

    #[test]
    fn callers_do_not_queue_and_few_workers_stay() {
        let pool = WorkerPool::new();
        let all_running = Arc::new(Barrier::new(2 * MAX_IDLE_WORKERS));
        thread::scope(|scope| {
            for _ in 0..2 * MAX_IDLE_WORKERS {
                let all_running = all_running.clone();
                scope.spawn(|| pool.run(move || all_running.wait()).unwrap());
            }
        });
        assert_eq!(pool.idle.lock().len(), MAX_IDLE_WORKERS);
    }
}
