//! Work that takes longer than a page should: a diff, or an audit. A page shows that it is under way, and then its result.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::LocalBoxFuture;
use http::StatusCode;
use maud::Markup;
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{Semaphore, watch},
    time::timeout,
};

use super::problem::Problem;

/// A session keeps this many results.
const MAX_JOBS: usize = 4;
/// A result has what its user could read then. It is therefore kept only while an open page keeps asking for it.
const UNUSED_RESULT_TTL: Duration = Duration::from_secs(30);
const JOB_TIMEOUT: Duration = Duration::from_secs(600);
/// This many jobs of all users run at once, which bounds the server's memory.
static SLOTS: Semaphore = Semaphore::const_new(4);

#[derive(Clone)]
pub enum JobState {
    /// The text says how far it has come.
    Running(String),
    Done(Arc<Result<Rendered, Problem>>),
}

pub struct Rendered {
    pub markup: Markup,
    /// This is false if an error or a missing right has kept something out of it.
    pub is_complete: bool,
}

struct Job {
    key: String,
    state: watch::Receiver<JobState>,
    asked_at: Instant,
}

/// Whether a result that is already there will do.
#[derive(Clone, Copy, PartialEq)]
pub enum Visit {
    /// A user has asked for the page, and gets a result that was made with the present rights. It waits for this long.
    Load(Duration),
    /// An open page is brought up to date, and keeps the result that it has.
    Update,
}

pub type Progress<'a> = &'a dyn Fn(&str);

/// The jobs of one session.
#[derive(Default)]
pub struct Jobs {
    oldest_first: Mutex<VecDeque<Job>>,
    /// This is signalled when a job advances.
    pub changed: watch::Sender<()>,
    /// A session runs one job at a time, so that it cannot take all the slots.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Jobs {
    /// Returns the state of the job with this key, after starting it if need be.
    pub async fn run<Work>(&self, key: String, visit: Visit, work: Work) -> JobState
    where
        Work: for<'a> FnOnce(Progress<'a>) -> LocalBoxFuture<'a, Result<Rendered, Problem>> + Send + 'static,
    {
        let is_done = |state: &JobState| matches!(state, JobState::Done(_));
        let mut state = {
            let mut jobs = self.oldest_first.lock();
            let is_outdated =
                |job: &Job| job.asked_at.elapsed() > UNUSED_RESULT_TTL || (job.key == key && visit != Visit::Update);
            jobs.retain(|job| !(is_outdated(job) && is_done(&job.state.borrow())));
            if let Some(job) = jobs.iter_mut().find(|job| job.key == key) {
                job.asked_at = Instant::now();
                job.state.clone()
            } else {
                let state = self.start(work);
                if jobs.len() == MAX_JOBS {
                    jobs.pop_front();
                }
                jobs.push_back(Job { key, state: state.clone(), asked_at: Instant::now() });
                state
            }
        };
        if let Visit::Load(patience) = visit {
            // A job that is not done by then is shown as running.
            let _ = timeout(patience, state.wait_for(is_done)).await;
        }
        state.borrow().clone()
    }

    fn start<Work>(&self, work: Work) -> watch::Receiver<JobState>
    where
        Work: for<'a> FnOnce(Progress<'a>) -> LocalBoxFuture<'a, Result<Rendered, Problem>> + Send + 'static,
    {
        let (sender, receiver) = watch::channel(JobState::Running(String::new()));
        let (changed, turn) = (self.changed.clone(), self.turn.clone());
        tokio::spawn(async move {
            let _permits = tokio::select! {
                permits = async { (turn.lock().await, SLOTS.acquire().await) } => permits,
                () = sender.closed() => return,
            };
            let own_sender = sender.clone();
            let own_changed = changed.clone();
            // Comparing objects keeps a core busy, so it gets a thread of its own.
            let finished = tokio::task::spawn_blocking(move || {
                let progress = |text: &str| {
                    own_sender.send_replace(JobState::Running(text.to_owned()));
                    own_changed.send_replace(());
                };
                Handle::current().block_on(async {
                    tokio::select! {
                        result = timeout(JOB_TIMEOUT, work(&progress)) => result.ok(),
                        () = own_sender.closed() => None,
                    }
                })
            });
            let unfinished = || {
                let cause = "The comparison was cut short, or took more than ten minutes.";
                Err(Problem::new(StatusCode::GATEWAY_TIMEOUT, "That did not finish", cause).link("Try again", ""))
            };
            sender.send_replace(JobState::Done(Arc::new(finished.await.ok().flatten().unwrap_or_else(unfinished))));
            changed.send_replace(());
        });
        receiver
    }
}
