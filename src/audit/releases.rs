//! Finds the Helm releases, and reads each one's manifests.

use std::collections::BTreeMap;

use desiredconfig_core::manifest::{
    read::Budget,
    sources::{
        MAX_BYTES, SourceError,
        release::{History, Record, SELECTOR},
    },
};
use parking_lot::Mutex;

use super::{
    gaps::{Denials, Skipped},
    group::{Group, Origin},
    reader::Reader,
};
use crate::{cluster::parse_object, source::helm::stores};

pub(super) async fn find(reader: &Reader<'_>) -> Vec<Group> {
    let mut histories: BTreeMap<(String, String), History> = BTreeMap::new();
    for store in stores() {
        let (found, denials) = (Mutex::new(BTreeMap::<_, History>::new()), Mutex::<Denials>::default());
        let visit = |json: &str| {
            if let Some(record) = parse_object(&store, json).ok().as_ref().and_then(Record::of) {
                found.lock().entry((record.namespace.clone(), record.name.clone())).or_default().add(record);
            }
        };
        reader.each(&store, SELECTOR, &denials, visit).await;
        for (id, history) in found.into_inner() {
            histories.entry(id).or_insert(history);
        }
        // Few keep releases in ConfigMaps, and the search for kubectl's annotation names that kind if it is denied.
        if store.of.is("", "Secret") {
            let denied = denials.into_inner().sentences().into_iter();
            reader.gaps.lock().errors.extend(denied.map(|denial| format!("Helm's releases are hidden: {denial}")));
        }
    }
    let mut gaps = reader.gaps.lock();
    let mut groups = Vec::new();
    for ((namespace, name), history) in histories {
        match open(&namespace, &name, &history) {
            Ok(group) => groups.push(group),
            Err(SourceError::NotDeployed(_, reason) | SourceError::UnderWay(_, reason)) => {
                gaps.skipped.push(Skipped { name: format!("Helm release {namespace}/{name}"), reason });
            }
            Err(error) => gaps.errors.push(format!("Helm release {namespace}/{name}: {error}")),
        }
    }
    groups
}

fn open(namespace: &str, name: &str, history: &History) -> Result<Group, SourceError> {
    let deployed = history.deployed(name)?;
    let documents = deployed.documents(&mut { MAX_BYTES }, &mut Budget::default())?;
    let later = history.newest.as_ref().filter(|newest| newest.revision != deployed.revision);
    let remark = later.map(|later| format!("revision {} is {}", later.revision, later.status));
    let origin =
        Origin::Release { namespace: namespace.to_owned(), name: name.to_owned(), revision: deployed.revision, remark };
    Ok(Group::new(origin, documents))
}
