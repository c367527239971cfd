//! Polls and renders a config's repository in the background. Each config polls by itself, as with a credential of its own.
//!
//! A poll that could find nothing new is made only on request, so that a run can come to rest.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::super::{server::SLOTS, tally::Seen, wish::Flaw, world::World};
use crate::{
    api::ObservedSource,
    manifest::Document,
    model::{Error, LastConfirmed, Severity, Stall},
    source::{Render, RenderedSource},
};

const POLL_INTERVAL: Duration = Duration::from_secs(8);
const POLL_SPACING: Duration = Duration::from_millis(500);

pub struct SourceWorker {
    repository: usize,
    /// The one commit that it fetches.
    pub pin: Option<usize>,
    next_poll_at: Option<Instant>,
    last_poll: Option<Poll>,
    /// The last poll has found something that no render has begun with.
    has_news: bool,
    rendering: Option<Rendering>,
    pub published: Option<Result<Render, Error>>,
}

#[derive(Clone)]
struct Poll {
    /// It is `None` if the repository was down.
    commit: Option<usize>,
    last_confirmed: LastConfirmed,
}

struct Rendering {
    poll: Poll,
    ends_at: Instant,
}

impl SourceWorker {
    pub fn start(repository: usize, pin: Option<usize>, now: Instant) -> Self {
        Self {
            repository,
            pin,
            next_poll_at: Some(now),
            last_poll: None,
            has_news: false,
            rendering: None,
            published: None,
        }
    }

    pub fn due_at(&self) -> Option<Instant> {
        self.next_poll_at.into_iter().chain(self.rendering.as_ref().map(|rendering| rendering.ends_at)).min()
    }
}

impl World {
    /// Has each worker of the repository find out, at its next regular poll, what has changed.
    pub fn note_changed_repository(&mut self, repository: usize) {
        for slot in 0..SLOTS {
            if self.operator.configs[slot].worker.as_ref().is_some_and(|worker| worker.repository == repository) {
                let longest_delay = if self.random.bool() { POLL_INTERVAL } else { POLL_SPACING };
                self.schedule_poll(slot, longest_delay);
            }
        }
    }

    pub fn request_poll(&mut self, slot: usize, since: Instant) {
        let last_poll = self.operator.configs[slot].worker.as_ref().and_then(|worker| worker.last_poll.as_ref());
        if last_poll.is_some_and(|poll| poll.last_confirmed.get() < since) {
            self.schedule_poll(slot, POLL_SPACING);
        }
    }

    fn schedule_poll(&mut self, slot: usize, longest_delay: Duration) {
        let at = self.now() + longest_delay * self.random.u32(..=100) / 100;
        if let Some(worker) = &mut self.operator.configs[slot].worker {
            worker.next_poll_at = Some(worker.next_poll_at.map_or(at, |planned| planned.min(at)));
        }
    }

    /// Makes the poll and ends the render that are due. A render that has begun is published even if it is out of date.
    pub fn run_worker(&mut self, slot: usize) {
        let now = self.now();
        let Some(mut worker) = self.operator.configs[slot].worker.take() else { return };
        if worker.next_poll_at.take_if(|at| *at <= now).is_some() {
            let repository = &self.repositories[worker.repository];
            let commit = (!repository.is_down).then_some(worker.pin.unwrap_or(repository.head));
            self.say(|_| format!("config {slot} polls, and finds commit {commit:?}"));
            match &worker.last_poll {
                Some(last) if last.commit == commit => last.last_confirmed.advance(now),
                _ => {
                    worker.last_poll = Some(Poll { commit, last_confirmed: LastConfirmed::new(now) });
                    worker.has_news = true;
                }
            }
        }
        if let Some(Rendering { poll, .. }) = worker.rendering.take_if(|rendering| rendering.ends_at <= now) {
            self.say(|_| format!("config {slot} has rendered commit {:?}", poll.commit));
            worker.published = Some(self.render(slot, poll));
            self.operator.configs[slot].is_queued = true;
        }
        if worker.rendering.is_none() && std::mem::take(&mut worker.has_news) {
            let ends_at = now + self.render_times[slot];
            worker.rendering = worker.last_poll.clone().map(|poll| Rendering { poll, ends_at });
        }
        self.operator.configs[slot].worker = Some(worker);
    }

    fn render(&mut self, slot: usize, poll: Poll) -> Result<Render, Error> {
        let commit = poll.commit.ok_or_else(|| Error::new(Severity::Transient, "the repository is down"))?;
        let wish = self.edits[commit].wishes[slot];
        if wish.flaw == Some(Flaw::Typo) {
            self.tally.note(Seen::FailedRender);
            return Err(Error::new(Stall::InvalidSource, "a typo"));
        }
        let document =
            |value| Document { origin: "a file".to_owned(), value, from_secret: false, secret_fields: None }.into();
        let source = RenderedSource {
            id: self.next_serial(),
            observed: ObservedSource {
                revision: commit.to_string(),
                ..ObservedSource::stored("Git", "repository", "")
            },
            documents: wish.documents(slot).into_iter().map(document).collect(),
            generated_fields: Default::default(),
            chart: None,
            reads: Vec::new(),
            further: Vec::new(),
        };
        Ok(Render { source: Arc::new(source), last_confirmed: poll.last_confirmed })
    }
}
