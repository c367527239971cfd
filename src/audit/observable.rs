//! Narrows what an audit has found to what a new config can observe, and may be given the rights for.

use desiredconfig_core::model::ObjectKey;
use serde_json::Value;

use super::{
    compare::{LiveLookup, find_live},
    gaps::{Gaps, Skipped},
    group::{GroupOrigin, ManifestGroup},
    live::LiveObjects,
};
use crate::preview::Session;

/// Returns the group without the objects that can't be observed. A config follows a release as a whole, so one such
/// object leaves the whole release out.
pub(super) async fn narrow(
    session: &Session,
    listed: &LiveObjects,
    mut group: ManifestGroup,
    gaps: &mut Gaps,
) -> Option<ManifestGroup> {
    let release = group.origin.release().map(|release| format!("Helm release {release}"));
    for object in std::mem::take(&mut group.desired.objects) {
        let lookup = match find_live(session, listed, &group.origin, &object).await {
            LiveLookup::Read { key, live } if !may_grant(&group.origin, &key, live.as_ref()) => LiveLookup::Failed(
                format!("{key} is outside its namespace, and Helm has not marked it as this release's"),
            ),
            lookup => lookup,
        };
        match (lookup, &release) {
            (LiveLookup::Read { .. } | LiveLookup::UnresolvedKind, _) => group.desired.objects.push(object),
            (LiveLookup::Skipped(skipped), None) => gaps.skipped.push(skipped),
            (LiveLookup::Failed(error), None) => gaps.errors.push(error),
            (LiveLookup::Skipped(Skipped { name, reason }), Some(release)) => {
                gaps.skipped.push(Skipped { name: release.clone(), reason: format!("{name}: {reason}") });
                return None;
            }
            (LiveLookup::Failed(error), Some(release)) => {
                gaps.errors.push(format!("{release} gets no config: {error}"));
                return None;
            }
        }
    }
    Some(group)
}

/// Whoever can write a Secret in a namespace can make up a release that lists any object. So an account in that
/// namespace may read an object elsewhere only if the object itself says that it belongs to the release.
fn may_grant(origin: &GroupOrigin, key: &ObjectKey, live: Option<&Value>) -> bool {
    let GroupOrigin::Release { namespace, name, .. } = origin else { return true };
    if *key.namespace == **namespace {
        return true;
    }
    // A deleted ClusterRole is drift to report. Unlike a namespace, the cluster scope holds no Secret.
    let Some(live) = live else { return key.namespace.is_empty() };
    let annotations = &live["metadata"]["annotations"];
    annotations["meta.helm.sh/release-name"] == **name && annotations["meta.helm.sh/release-namespace"] == **namespace
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_release_gets_no_right_to_an_object_that_it_only_claims() {
        let origin =
            GroupOrigin::Release { namespace: "shop".into(), name: "web".into(), revision: 1, later_revision: None };
        for (namespace, marked_for, expected) in [
            ("shop", None, true),
            ("other", Some("shop"), true),
            ("other", Some("other"), false),
            ("other", None, false),
            ("", Some("other"), false),
            ("", None, true),
        ] {
            let live = marked_for.map(|namespace| {
                let annotations =
                    json!({"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": namespace});
                json!({"metadata": {"annotations": annotations}})
            });
            let key = ObjectKey::new("v1", "Thing", namespace, "a");
            assert_eq!(may_grant(&origin, &key, live.as_ref()), expected, "{namespace} {marked_for:?}");
        }
    }
}
