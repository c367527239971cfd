//! The loader's result, and what it means for the status.

use std::{sync::Arc, time::Instant};

use crate::{
    api::{ObservedSource, Status},
    model::{Error, Fetch, Findings, Severity, SourceState, Waiting},
    pass::{context::Pass, memory::Memory, ports::Ports},
    plan::{
        moves::ContentProgress,
        source_state::{self, FETCHING, Obstacle},
    },
    source::Content,
};

pub struct Loaded {
    /// The content to go by: the newest, or else the last good one.
    pub content: Option<Arc<Content>>,
    /// What has become of the newest content.
    pub fetch: Fetch,
    /// It is set for a config with remote sources.
    pub(in crate::pass) remote: Option<SourceState>,
    pub(in crate::pass) observed: Vec<ObservedSource>,
    pub(in crate::pass) progress: ContentProgress,
    pub(in crate::pass) began_at: Instant,
    /// When to load again, if no watch would tell of a change.
    pub(in crate::pass) retry_at: Option<Instant>,
}

impl Loaded {
    pub(super) fn local(result: Result<Arc<Content>, Error>, observed: Vec<ObservedSource>, began_at: Instant) -> Self {
        let is_whole = result.as_ref().is_ok_and(|content| !content.desired.lacks_a_manifest);
        let progress = if is_whole { ContentProgress::Loaded(Vec::new()) } else { ContentProgress::Failed };
        let (content, fetch) = match result {
            Ok(content) => (Some(content), Fetch::Done),
            Err(error) => (None, Fetch::Failed(error)),
        };
        Self { content, fetch, remote: None, observed, progress, began_at, retry_at: None }
    }

    /// Returns until when the pass is to write no status, because it has nothing to enforce or to say yet.
    pub(in crate::pass) fn silent_until(&self, previous: &Status, generation: i64, now: Instant) -> Option<Instant> {
        source_state::silent_until(self.remote.as_ref()?, previous, generation, now)
    }

    /// Whether the content is only the last good one, in a way that keeps the config from being Ready.
    pub(in crate::pass) fn is_last_good(&self, previous: &Status, generation: i64) -> bool {
        match &self.remote {
            Some(state) => source_state::obstacle(state, previous, generation).is_some(),
            None => matches!(self.fetch, Fetch::Failed(_)),
        }
    }

    /// Adds the state of the sources to what the pass has found.
    pub(in crate::pass) fn add_to<P: Ports>(
        &self,
        findings: &mut Findings,
        pass: Pass<'_, P>,
        memory: &Memory<P::Watch>,
    ) {
        findings.sources.clone_from(&self.observed);
        findings.retry_by(self.retry_at);
        let Some(state) = &self.remote else {
            if let Fetch::Failed(error) = &self.fetch {
                findings.problems.insert(0, error.clone());
            }
            return;
        };
        match source_state::obstacle(state, pass.previous, pass.config.generation) {
            Some(Obstacle::Problem(error)) => findings.problems.insert(0, error),
            Some(Obstacle::Fetching) => {
                let error = Error::new(Severity::Transient, FETCHING);
                findings.waiting.insert(0, Waiting { error, reason: "Fetching", progress: 0 });
            }
            None => {}
        }
        let mut verdict = source_state::verdict(state, pass.previous, pass.config.generation);
        verdict.fetched = memory.sources.fetched().cloned().map(Box::new);
        findings.remote = Some(verdict.into());
    }
}
