//! Answers what a set asks of remotes: their revision, and the paths that a generator finds at it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use desiredconfig_core::{
    api::Source,
    model::{Error, LastConfirmed, Stall, inputs::InputRef},
    set::{Find, Found, Purpose, RemoteQuery, Resolved},
    source::InputValues,
};
use desiredconfig_render::{
    AccessPolicy, BuildOptions, Location, Release, Remote, RenderRequest, Renderer, Revision, Task,
};
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::{
    entry::{location, observed, source_error, texts},
    followed::Followed,
    poller::{RemotePoller, Remotes},
};
use crate::cluster::signal::Enqueue;

const FIRST_RETRY: Duration = Duration::from_secs(2);

/// One query, with the credential that it takes.
#[derive(Clone, PartialEq)]
pub struct QuerySpec {
    /// The set's namespace.
    tenant: String,
    pub remote: Remote,
    find: Option<Find>,
    interval: Duration,
}

/// Keeps the answer to one query current. Dropping it ends that.
pub(super) struct QueryWorker {
    pub purpose: Purpose,
    pub spec: QuerySpec,
    pub poller: Arc<RemotePoller>,
    latest: Arc<Mutex<Option<Result<Resolved, Error>>>>,
    task: AbortHandle,
}

impl QuerySpec {
    pub fn new(query: &RemoteQuery, tenant: &str, inputs: &InputValues, access: &AccessPolicy) -> Result<Self, Error> {
        let invalid = |why: &str| Error::new(Stall::InvalidSpec, why);
        let remote_of = |source: &Source| -> Result<Remote, Error> {
            let credential = match &source.secret_ref {
                Some(secret) => texts(inputs, &InputRef::of_secret(secret), None),
                None => Ok(BTreeMap::new()),
            };
            let credential = credential.map_err(|why| Error::new(Stall::InvalidSource, why))?;
            Ok(Remote { location: location(source).map_err(invalid)?, credential, access: access.clone() })
        };
        let mut remote = remote_of(&query.source)?;
        if let Some(chart) = query.chart.as_ref().filter(|_| query.source.secret_ref.is_none()) {
            remote = remote_of(chart)?.leading_to(remote.location).map_err(source_error)?;
        }
        let interval = query.source.poll_interval().ok_or_else(|| invalid("interval is not a duration, such as 1m"))?;
        Ok(Self { tenant: tenant.to_owned(), remote, find: query.find.clone(), interval })
    }

    pub async fn answer(
        &self,
        renderer: &Renderer,
        revision: &Revision,
        last_confirmed: LastConfirmed,
    ) -> Result<Resolved, Error> {
        let mut found = Vec::new();
        if let Some(find) = &self.find {
            let request = RenderRequest {
                tenant: self.tenant.clone(),
                remote: self.remote.clone(),
                revision: revision.clone(),
                path: String::new(),
                release: Release::default(),
                options: BuildOptions { task: Task::Find(find.clone()), ..BuildOptions::default() },
                signers: None,
            };
            let files = Box::pin(renderer.render(&request)).await.map_err(source_error)?.files;
            found.extend(files.into_iter().map(|file| Found { path: file.name, text: file.text }));
        }
        let is_chart = matches!(self.remote.location, Location::Chart { .. });
        let chart_digest = revision.chart_digest().filter(|_| is_chart).map(str::to_owned);
        Ok(Resolved {
            observed: observed(&self.remote.location, revision),
            chart_digest,
            found: found.into(),
            last_confirmed,
        })
    }
}

impl QueryWorker {
    /// Polls the remote at once. `wake` is called whenever the answer is another.
    pub fn start(purpose: Purpose, spec: QuerySpec, remotes: &Arc<Remotes>, wake: Enqueue) -> Self {
        let followed = Followed::new(remotes, &spec.remote);
        let (poller, latest) = (followed.own_poller().clone(), Arc::<Mutex<_>>::default());
        let task = tokio::spawn(follow(spec.clone(), remotes.clone(), followed, latest.clone(), wake));
        Self { purpose, spec, poller, latest, task: task.abort_handle() }
    }

    /// Returns `None` until there is a first answer.
    pub fn latest(&self) -> Option<Result<Resolved, Error>> {
        self.latest.lock().clone()
    }
}

impl Drop for QueryWorker {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn follow(
    spec: QuerySpec,
    remotes: Arc<Remotes>,
    mut followed: Followed,
    latest: Arc<Mutex<Option<Result<Resolved, Error>>>>,
    wake: Enqueue,
) {
    let mut poll_since = followed.began_at();
    let mut retry_delay = FIRST_RETRY;
    // The result of the poll that the published answer is for, unless that answer is worth another try.
    let mut answered = None;
    loop {
        let Some(polls) = followed.poll_since(poll_since, &spec.tenant).await else { continue };
        let poll = polls.own;
        if answered != Some(poll.result_number) {
            let answer = match (&poll.result, &remotes.renderer) {
                (Ok(revision), Ok(renderer)) => spec.answer(renderer, revision, poll.last_confirmed.clone()).await,
                (Err(failure), _) | (_, Err(failure)) => Err(source_error(failure.clone())),
            };
            let error = answer.as_ref().err().cloned();
            answered = error.as_ref().is_none_or(|error| error.stall().is_some()).then_some(poll.result_number);
            let last_error = latest.lock().replace(answer).and_then(Result::err);
            if error.is_none() || error != last_error {
                wake();
            }
        }
        let pause = if answered.is_some() { spec.interval } else { retry_delay.min(spec.interval) };
        retry_delay = if answered.is_some() { FIRST_RETRY } else { pause.saturating_mul(2) };
        poll_since = tokio::select! {
            biased;
            () = followed.changed() => poll.began_at,
            // Any poll that another worker has made in the second half of the pause will do.
            () = tokio::time::sleep(pause) => poll.ended_at + pause / 2,
        };
    }
}
