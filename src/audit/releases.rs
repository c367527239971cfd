//! Finds the Helm releases, and reads each one's manifests.

use std::collections::BTreeMap;

use desiredconfig_core::manifest::{
    read::ParseBudget,
    sources::{
        MAX_BYTES, SourceError,
        release::{RELEASE_RECORD_SELECTOR, ReleaseHistory, ReleaseRecord},
    },
};
use parking_lot::Mutex;

use super::{
    gaps::Skipped,
    group::{GroupOrigin, ManifestGroup},
    lister::Lister,
};
use crate::{
    cluster::{Resource, parse_object},
    source::helm::stores,
};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ReleaseId {
    namespace: String,
    name: String,
}

/// Returns the manifests of each deployed release, in the order of the releases' names. Any other release is noted as a
/// gap.
pub(super) async fn find(lister: &Lister<'_>) -> Vec<ManifestGroup> {
    let mut histories = BTreeMap::new();
    for storage in stores() {
        for (id, history) in read_histories(lister, &storage).await {
            // A release that has records in both kinds of storage is read from the first.
            histories.entry(id).or_insert(history);
        }
    }
    let mut gaps = lister.gaps.lock();
    let mut groups = Vec::new();
    for (id, history) in histories {
        let name = format!("Helm release {}/{}", id.namespace, id.name);
        match deployed_manifests(id, &history) {
            Ok(group) => groups.push(group),
            Err(SourceError::NotDeployed(_, reason) | SourceError::HelmOperationInProgress(_, reason)) => {
                gaps.skipped.push(Skipped { name, reason });
            }
            Err(error) => gaps.errors.push(format!("{name}: {error}")),
        }
    }
    groups
}

/// Reads Helm's records from one kind of storage: Secrets or ConfigMaps.
async fn read_histories(lister: &Lister<'_>, storage: &Resource) -> BTreeMap<ReleaseId, ReleaseHistory> {
    let histories = Mutex::new(BTreeMap::<ReleaseId, ReleaseHistory>::new());
    let forbidden = Mutex::default();
    let add_record = |json: &str| {
        if let Some(record) = ReleaseRecord::from_object(&parse_object(storage, json)?) {
            let id = ReleaseId { namespace: record.namespace.clone(), name: record.name.clone() };
            histories.lock().entry(id).or_default().add(record);
        }
        Ok(())
    };
    lister.for_each(storage, RELEASE_RECORD_SELECTOR, &forbidden, add_record).await;
    // Few keep releases in ConfigMaps, and the search for kubectl's annotation names that kind if it is forbidden.
    if storage.of.is("", "Secret") {
        for sentence in forbidden.into_inner().into_sentences() {
            lister.gaps.lock().unsearched.push(format!("Helm's releases are hidden: {sentence}"));
        }
    }
    histories.into_inner()
}

fn deployed_manifests(id: ReleaseId, history: &ReleaseHistory) -> Result<ManifestGroup, SourceError> {
    let deployed = history.deployed(&id.name)?;
    let mut bytes_left = MAX_BYTES;
    let documents = deployed.documents(&mut bytes_left, &mut ParseBudget::default())?;
    let later = history.newest.as_ref().filter(|newest| newest.revision != deployed.revision);
    let origin = GroupOrigin::Release {
        namespace: id.namespace,
        name: id.name,
        revision: deployed.revision,
        later_revision: later.map(|later| format!("revision {} is {}", later.revision, later.status)),
    };
    Ok(ManifestGroup::new(origin, documents))
}
