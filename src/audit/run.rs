//! The two steps of an audit: gather what was intended and what is there, and compare the two.

use std::{collections::BTreeMap, sync::Arc};

use desiredconfig_core::model::ObjectKey;
use futures::{StreamExt, stream};

use super::{
    compare::{ComparedGroup, compare_group},
    gaps::Gaps,
    group::{GroupOrigin, ManifestGroup},
    kinds,
    last_applied::LastApplied,
    lister::Lister,
    live::{self, LiveObjects, SearchResult},
    observable, releases,
};
use crate::{cluster::ApiError, preview::Session};

/// How many groups are compared at a time. Each has several dry runs under way.
const GROUP_CONCURRENCY: usize = 4;

/// The manifests and the live objects that an audit has gathered.
pub struct Audit {
    /// The releases come first, and then what kubectl applied, each in the order of their names.
    pub groups: Vec<ManifestGroup>,
    pub gaps: Gaps,
    live: LiveObjects,
}

/// The result of an audit.
pub struct ComparedAudit {
    pub groups: Vec<ComparedGroup>,
    pub gaps: Gaps,
}

/// Gathers the manifests and live objects of one namespace or, without one, of the whole cluster. It fails only if the
/// server does not say which kinds it has. Any other failure is noted as a gap.
pub async fn gather(session: &Session, namespace: Option<&str>, progress: &impl Fn(&str)) -> Result<Audit, ApiError> {
    let lister = Lister::new(session, namespace);
    progress("looking for releases");
    let kinds = kinds::discover(&lister).await?;
    let mut groups = releases::find(&lister).await;
    let SearchResult { mut live, last_applied } = live::search(&lister, kinds, &groups, progress).await;
    groups.extend(group_by_namespace(last_applied, &mut lister.gaps.lock()));
    live.list_remaining(&lister, &groups).await;
    let mut gaps = lister.gaps.into_inner();
    gaps.errors.sort();
    gaps.unsearched.sort();
    Ok(Audit { groups, gaps, live })
}

fn group_by_namespace(last_applied: BTreeMap<ObjectKey, LastApplied>, gaps: &mut Gaps) -> Vec<ManifestGroup> {
    let mut by_namespace: BTreeMap<Arc<str>, Vec<_>> = BTreeMap::new();
    for (key, annotation) in last_applied {
        by_namespace.entry(key.namespace.clone()).or_default().push((key, annotation));
    }
    // The annotations are parsed for one namespace at a time, since parsed JSON takes much more memory.
    let mut groups = Vec::new();
    for (namespace, annotations) in by_namespace {
        let mut documents = Vec::new();
        for (key, annotation) in annotations {
            match annotation.document(&key) {
                Ok(document) => documents.push(document),
                Err(error) => gaps.errors.push(error),
            }
        }
        groups.push(ManifestGroup::new(GroupOrigin::Kubectl { namespace: namespace.to_string() }, documents));
    }
    groups
}

impl Audit {
    /// Leaves out what no new config can observe, and notes why as a gap.
    pub async fn keep_observable(&mut self, session: &Session) {
        for group in std::mem::take(&mut self.groups) {
            self.groups.extend(observable::narrow(session, &self.live, group, &mut self.gaps).await);
        }
    }

    /// Compares each group with its live objects. The groups keep their order.
    pub async fn compare(self, session: &Session, progress: &impl Fn(&str)) -> ComparedAudit {
        let Self { groups, gaps, live } = self;
        let total: usize = groups.iter().map(|group| group.desired.objects.len()).sum();
        let mut results =
            stream::iter(groups).map(|group| compare_group(session, &live, group)).buffered(GROUP_CONCURRENCY);
        let mut compared = Vec::new();
        let mut done = 0;
        while let Some(group) = results.next().await {
            done += group.preview.objects.len();
            progress(&format!("compared {done} of {total} objects"));
            compared.push(group);
        }
        ComparedAudit { groups: compared, gaps }
    }
}
