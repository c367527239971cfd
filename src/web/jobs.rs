//! Work that takes longer than a page should: a diff, or an audit. A page shows that it is under way, and then its result.

use std::{collections::VecDeque, sync::Arc, time::Duration};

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
const JOB_TIMEOUT: Duration = Duration::from_secs(600);
/// This many jobs of all users run at once, which bounds the server's memory.
static SLOTS: Semaphore = Semaphore::const_new(4);

#[derive(Clone)]
pub enum JobState {
    /// The text says how far it has come.
    Running(String),
    Done(Arc<Result<Markup, Problem>>),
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
    oldest_first: Mutex<VecDeque<(String, watch::Receiver<JobState>)>>,
    /// This is signalled when a job advances.
    pub changed: watch::Sender<()>,
    /// A session runs one job at a time, so that it cannot take all the slots.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Jobs {
    /// Returns the state of the job with this key, after starting it if need be.
    pub async fn run<Work>(&self, key: String, visit: Visit, work: Work) -> JobState
    where
        Work: for<'a> FnOnce(Progress<'a>) -> LocalBoxFuture<'a, Result<Markup, Problem>> + Send + 'static,
    {
        let is_done = |state: &JobState| matches!(state, JobState::Done(_));
        let mut state = {
            let mut jobs = self.oldest_first.lock();
            jobs.retain(|(own, state)| *own != key || visit == Visit::Update || !is_done(&state.borrow()));
            if let Some((_, state)) = jobs.iter().find(|(own, _)| *own == key) {
                state.clone()
            } else {
                let state = self.start(work);
                if jobs.len() == MAX_JOBS {
                    jobs.pop_front();
                }
                jobs.push_back((key, state.clone()));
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
        Work: for<'a> FnOnce(Progress<'a>) -> LocalBoxFuture<'a, Result<Markup, Problem>> + Send + 'static,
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
