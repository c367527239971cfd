//! The last render of one source, and whether another would give the same.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    model::{Error, Stall, chart::OwnLookup},
    source::chart::{Earlier, is_same_but_for_own},
};
use desiredconfig_render::Revision;
use kube::core::Selector;

use super::{lookups::LookupReader, render::RenderOutput};
use crate::cluster::{
    Capabilities,
    cache::{ObjectQuery, TrackedObject, TrackedQuery, WatchCache},
    signal::ChangeSignal,
};

const SHORTEST_RETRY: Duration = Duration::from_secs(1);
/// A remote may be back, or a right may have been granted.
const LONGEST_OUTAGE_RETRY: Duration = Duration::from_secs(10);
/// A package, a dependency or a signature may have been published since.
const LONGEST_FETCH_RETRY: Duration = Duration::from_secs(30);
/// Once all of a chart has been fetched, its templates will most likely fail in the same way.
const LONGEST_TEMPLATE_RETRY: Duration = Duration::from_secs(600);

pub(super) struct CachedRender {
    pub revision: Revision,
    pub cluster: Arc<Capabilities>,
    pub output: RenderOutput,
    failure: Option<Failure>,
    /// These keep the watches on what the chart has looked up.
    objects: Vec<TrackedObject>,
    lists: Vec<TrackedQuery>,
}

/// No failure is kept for good. The render is repeated at the first poll from `retry_at` on.
struct Failure {
    since: Instant,
    retry_at: Instant,
}

/// The delay is as long as the failure has lasted, and so doubles.
fn retry_delay(error: &Error, has_run_templates: bool, has_lasted: Duration) -> Duration {
    let longest = match error.stall() {
        Some(Stall::InvalidSource | Stall::GeneratedValue | Stall::TooLarge) if has_run_templates => {
            LONGEST_TEMPLATE_RETRY
        }
        Some(Stall::InvalidSource | Stall::TooLarge) => LONGEST_FETCH_RETRY,
        _ => LONGEST_OUTAGE_RETRY,
    };
    has_lasted.clamp(SHORTEST_RETRY, longest)
}

impl CachedRender {
    /// Has the signal raised whenever something changes that the render has looked up. `failing_since` is set if the same
    /// revisions have failed before.
    pub async fn new(
        revision: Revision,
        cluster: Arc<Capabilities>,
        output: RenderOutput,
        failing_since: Option<Instant>,
        watching: Watching<'_>,
    ) -> Self {
        let Watching { reader, cache, signal } = watching;
        let failure = output.result.as_ref().err().map(|error| {
            let since = failing_since.unwrap_or_else(Instant::now);
            let delay = retry_delay(error, output.chart.is_some(), since.elapsed());
            Failure { since, retry_at: Instant::now() + output.retry_after.unwrap_or_default().max(delay) }
        });
        let mut cached = Self { revision, cluster, output, failure, objects: Vec::new(), lists: Vec::new() };
        // No watch is started for what the identity could not read. Whatever has none is read again at each poll.
        let answered = cached.output.chart.iter().flat_map(|chart| &chart.lookups).filter(|(_, answer)| answer.is_ok());
        for lookup in answered.map(|(lookup, _)| lookup.clone()).collect::<Vec<_>>() {
            let Ok(Some(resource)) = reader.resource(&lookup).await else { continue };
            let key = resource.key(&lookup.namespace, &lookup.name);
            if lookup.is_list() {
                let query = ObjectQuery {
                    namespace: key.namespace.to_string(),
                    name_prefix: String::new(),
                    selector: Selector::default(),
                };
                cached.lists.push(cache.subscribe(&resource, query, signal));
            } else {
                cached.objects.push(cache.track(&resource, &key, signal));
            }
        }
        // An object may have changed between its read and its watch. An error is retried by the poll alone.
        if cached.output.result.is_ok() && !(cached.objects.is_empty() && cached.lists.is_empty()) {
            signal.raise();
        }
        cached
    }

    pub fn failing_since(&self) -> Option<Instant> {
        self.failure.as_ref().map(|failure| failure.since)
    }

    pub fn is_due_for_retry(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.retry_at <= Instant::now())
    }

    /// Whether the result could change with the cluster. An error may come from a chart, unless a remote has asked to be
    /// left alone.
    pub fn depends_on_cluster(&self) -> bool {
        match &self.output.result {
            Ok(_) => self.output.chart.is_some(),
            Err(_) => self.output.retry_after.is_none(),
        }
    }

    /// Whether it may stand for other revisions that have the same files. A chart's render may do so only once the config has
    /// taken it, since until then the release is worked out from the revisions too.
    pub async fn may_be_carried_over(&self, cluster: &Capabilities, reader: &LookupReader, earlier: &Earlier) -> bool {
        let Ok(source) = &self.output.result else { return false };
        let is_taken = |state| earlier.content.as_ref().is_some_and(|content| content.desired.charts.contains(state));
        *self.cluster == *cluster
            && source.chart.as_ref().is_none_or(is_taken)
            && self.is_current(reader, earlier).await
    }

    /// Whether rendering the same revision for the same APIs would give the same.
    pub async fn is_current(&self, reader: &LookupReader, earlier: &Earlier) -> bool {
        let Some(chart) = &self.output.chart else { return true };
        if !earlier.meets(&chart.assumptions) {
            return false;
        }
        let state = self.output.result.as_ref().ok().and_then(|source| source.chart.as_ref());
        for (lookup, before) in &chart.lookups {
            let nothing_own = OwnLookup { lookup: lookup.clone(), names: Vec::new(), objects: Vec::new() };
            let own = state.and_then(|state| state.lookups.iter().find(|own| own.lookup == *lookup));
            let is_same = match (before, reader.read(lookup).await) {
                (Ok(before), Ok(now)) => is_same_but_for_own(own.unwrap_or(&nothing_own), before, &now),
                (Err(before), Err(now)) => *before == now,
                _ => false,
            };
            if !is_same {
                return false;
            }
        }
        true
    }
}

#[derive(Clone, Copy)]
pub(super) struct Watching<'a> {
    pub reader: &'a LookupReader,
    pub cache: &'a WatchCache,
    pub signal: &'a Arc<ChangeSignal>,
}

#[cfg(test)]
mod tests {
    use desiredconfig_core::model::Severity;

    use super::*;

    #[test]
    fn every_failure_is_retried_and_a_failing_template_least_often() {
        for (severity, has_run_templates, has_lasted, expected) in [
            (Stall::InvalidSource.into(), false, 0, 1),
            (Stall::InvalidSource.into(), false, 8, 8),
            (Stall::InvalidSource.into(), false, 9000, 30),
            (Stall::InvalidSource.into(), true, 9000, 600),
            (Stall::Forbidden.into(), true, 9000, 10),
            (Severity::Transient, true, 9000, 10),
        ] {
            let delay = retry_delay(&Error::new(severity, ""), has_run_templates, Duration::from_secs(has_lasted));
            assert_eq!(delay.as_secs(), expected);
        }
    }
}
