//! Runs the `cel` crate's code on long-lived worker threads, which have a large stack and catch its panics.
//!
//! Each caller has a worker to itself, so that nobody queues behind another tenant's costly expression.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc::{self, Sender},
    thread,
};

use parking_lot::Mutex;

/// The parser and the interpreter recurse with large frames: a debug build overflows 2 MiB within the depth limit.
const STACK_BYTES: usize = 32 << 20;
/// A worker keeps the memory of the stack that it has touched, so only this many are kept after a burst.
const MAX_IDLE_WORKERS: usize = 4;
const LIBRARY_FAILED: &str = "the CEL library failed on this expression";

type Job = Box<dyn FnOnce() + Send>;

static WORKERS: WorkerPool = WorkerPool::new();

/// Runs the work on a worker and waits for its result. Fails if the work panics or no thread can be started.
pub(super) fn run_on_worker<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    WORKERS.run(work)
}

struct WorkerPool {
    idle: Mutex<Vec<Sender<Job>>>,
}

impl WorkerPool {
    const fn new() -> Self {
        Self { idle: Mutex::new(Vec::new()) }
    }

    fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
        let idle_worker = self.idle.lock().pop();
        let worker = match idle_worker {
            Some(worker) => worker,
            None => start_worker()?,
        };
        let (result_sender, result_receiver) = mpsc::sync_channel(1);
        let job = move || {
            let result = catch_unwind(AssertUnwindSafe(work));
            // Sending fails only if the caller has stopped waiting.
            let _ = result_sender.send(result);
        };
        worker.send(Box::new(job)).map_err(|_| LIBRARY_FAILED)?;
        let result = result_receiver.recv().map_err(|_| LIBRARY_FAILED)?;
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_WORKERS {
            idle.push(worker);
        }
        result.map_err(|_panic| LIBRARY_FAILED.to_owned())
    }
}

/// Starts a thread that runs jobs until the returned sender is dropped.
fn start_worker() -> Result<Sender<Job>, String> {
    let (job_sender, jobs) = mpsc::channel::<Job>();
    let run_jobs = move || {
        for job in jobs {
            job();
        }
    };
    match thread::Builder::new().name("cel".into()).stack_size(STACK_BYTES).spawn(run_jobs) {
        Ok(_) => Ok(job_sender),
        Err(error) => Err(format!("cannot start a thread for the expression: {error}")),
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
        assert!(pool.run::<()>(|| panic!("a fault in the library")).unwrap_err().contains("failed"));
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
