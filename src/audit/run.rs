//! The two steps of an audit: gather what was intended and what is there, and judge it.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};

use super::{
    applied,
    gaps::Gaps,
    group::{Group, Origin},
    judge::{Judged, judge},
    kinds,
    reader::Reader,
    releases,
    stock::Stock,
};
use crate::{cluster::ApiError, preview::Session};

/// How many groups are judged at a time. Each has several dry runs under way.
const GROUPS: usize = 4;

pub struct Audit {
    /// The releases, and then what kubectl applied, each in the order of their names.
    pub groups: Vec<Group>,
    pub gaps: Gaps,
    stock: Stock,
}

/// Without a namespace, of the whole cluster. Fails only if the server does not say which kinds it has.
pub async fn gather(session: &Session, namespace: Option<&str>, progress: &impl Fn(&str)) -> Result<Audit, ApiError> {
    let reader = &Reader::new(session, namespace);
    progress("looking for releases");
    let kinds = kinds::discover(reader).await?;
    let mut groups = releases::find(reader).await;
    let (mut stock, annotations) = Stock::search(reader, kinds, &groups, progress).await;
    let mut by_namespace: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (key, annotation) in annotations {
        by_namespace.entry(key.namespace.to_string()).or_default().push((key, annotation));
    }
    groups.extend(by_namespace.into_iter().map(|(namespace, annotations)| {
        let documents = annotations.iter().map(|(key, annotation)| applied::document(key, annotation));
        Group::new(Origin::Kubectl { namespace }, documents.collect())
    }));
    stock.complete(reader, &groups).await;
    let mut gaps = std::mem::take(&mut *reader.gaps.lock());
    gaps.errors.sort();
    gaps.unread.sort();
    Ok(Audit { groups, gaps, stock })
}

impl Audit {
    pub async fn judge(self, session: &Session, progress: &impl Fn(&str)) -> (Vec<Judged>, Gaps) {
        let Self { groups, gaps, stock } = self;
        let total: usize = groups.iter().map(|group| group.desired.items.len()).sum();
        let mut done = 0;
        let judged =
            stream::iter(groups).map(|group| judge(session, &stock, group)).buffered(GROUPS).inspect(|group| {
                done += group.foretold.lines.len();
                progress(&format!("compared {done} of {total} objects"));
            });
        (judged.collect().await, gaps)
    }
}
