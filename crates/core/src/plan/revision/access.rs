//! Who may have the content of a snapshot.
//!
//! A snapshot records the reads that its content took. One from a release that recorded none is judged by the sources
//! that the status lists for it, and where those leave a doubt, more is asked for.

use std::{collections::BTreeSet, sync::Arc};

use super::history::SOURCES_SHOWN;
use crate::{
    api::{ObservedSource, SnapshotRef, Spec, Status},
    model::{
        Config,
        inputs::{InputKind, InputRef, InputUse, inputs},
        provenance::{RequiredRead, account_of},
    },
    plan::Desired,
};

/// Stands for an identity that is not known. No ServiceAccount can have this name.
const UNKNOWN_ACCOUNT: &str = "(unknown)";

/// The content of a snapshot, and what else is known of it.
pub struct StoredContent<'a> {
    pub desired: &'a Desired,
    /// Its sources, as the status lists them.
    pub sources: &'a [ObservedSource],
    /// The sources of content that the config's present identity has been given.
    pub readable_sources: &'a [ObservedSource],
}

/// Returns what the config's identity must be allowed to read in order to have this content.
pub fn required_reads(content: &StoredContent, spec: &Spec, namespace: &str) -> BTreeSet<RequiredRead> {
    let provenance = &content.desired.provenance;
    if let Some(reads) = &provenance.reads {
        return reads.clone();
    }
    let mut needed: Vec<_> = content.sources.iter().filter_map(InputRef::of_observed).collect();
    if may_have_remote(content.sources) {
        // The status names no credential, key or values. Those of the present spec stand in for them where they can.
        let present = inputs(&spec.resources_from);
        let is_same_account = provenance.account.as_deref() == Some(account_of(spec));
        let has_secret_input = spec.resources_from.iter().any(|source| source.decryption.is_some())
            || present.iter().any(|it| it.object.kind == InputKind::Secret && it.used_for != InputUse::Credential);
        let came_from_secret = content.desired.objects.iter().any(|object| object.from_secret);
        if !follows_all_remotes(content.sources, content.readable_sources)
            || (came_from_secret && !(is_same_account && has_secret_input))
        {
            needed.push(InputRef::new(InputKind::Secret, ""));
        }
        if !is_same_account {
            needed.push(InputRef::new(InputKind::ConfigMap, ""));
        }
        needed.extend(present.into_iter().map(|input| input.object));
    }
    needed.iter().map(|input| RequiredRead::of_input(namespace, input)).collect()
}

/// Whether a snapshot that does not record its reads may hold something that was fetched with a credential.
pub fn may_have_used_credential(sources: &[ObservedSource], spec: &Spec, status: &Status) -> bool {
    let has_credential = spec.resources_from.iter().any(|source| source.has_credential());
    may_have_remote(sources) && (has_credential || !follows_all_remotes(sources, &status.observed_sources))
}

/// Whether the snapshot of this content must be stored again, because it is kept in the wrong kind of object or would
/// ask for the wrong rights.
pub fn is_outdated(snapshot: &SnapshotRef, desired: &Desired) -> bool {
    (desired.needs_secret_snapshot() && !snapshot.secret)
        || snapshot.account != desired.provenance.account
        || (snapshot.reads.is_some() && snapshot.reads != desired.provenance.reads_digest())
}

/// Gives an account to each snapshot that has none, so that a later change of the identity can be told.
pub fn with_accounts(status: Arc<Status>, config: &Config) -> Arc<Status> {
    let of_revisions = status.history.iter().filter_map(|revision| revision.kept.as_ref());
    let of_last_good = status.fetched.iter().filter_map(|fetched| Some(&fetched.copy.as_ref()?.kept));
    if of_revisions.chain(of_last_good).all(|snapshot| snapshot.account.is_some()) {
        return status;
    }
    let account = match &config.spec {
        Ok(spec) if status.observed_generation == config.generation => account_of(spec),
        _ => UNKNOWN_ACCOUNT,
    };
    let mut status = Arc::unwrap_or_clone(status);
    let of_revisions = status.history.iter_mut().filter_map(|revision| revision.kept.as_mut());
    let of_last_good = status.fetched.iter_mut().filter_map(|fetched| Some(&mut fetched.copy.as_mut()?.kept));
    for snapshot in of_revisions.chain(of_last_good) {
        snapshot.account.get_or_insert_with(|| account.to_owned());
    }
    status.into()
}

/// An earlier release listed only a revision's first sources, and the remotes came last.
fn may_have_remote(sources: &[ObservedSource]) -> bool {
    sources.len() >= SOURCES_SHOWN || sources.iter().any(|source| InputRef::of_observed(source).is_none())
}

fn follows_all_remotes(sources: &[ObservedSource], followed: &[ObservedSource]) -> bool {
    let mut remotes = sources.iter().filter(|source| InputRef::of_observed(source).is_none());
    remotes.all(|remote| followed.iter().any(|other| other.kind == remote.kind && other.name == remote.name))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        manifest::Document,
        model::provenance::Provenance,
        plan::{
            AppliedDigests,
            fixtures::{desired, manifest, owner, spec},
        },
        source::Snapshot,
    };

    fn sources(names: &str) -> Vec<ObservedSource> {
        let named = names.split_whitespace().filter_map(|name| name.split_once('/'));
        named.map(|(kind, name)| ObservedSource::stored(kind, name, "")).collect()
    }

    fn names(reads: BTreeSet<RequiredRead>) -> String {
        reads.iter().map(|read| format!("{}/{}", read.plural, read.name)).collect::<Vec<_>>().join(" ")
    }

    fn private_chart() -> Value {
        let helm = json!({"valuesFrom": [{"secret": {"name": "values"}}]});
        json!({"git": {"url": "a"}, "secretRef": {"name": "login"}, "helm": helm})
    }

    #[test]
    fn a_snapshot_asks_for_all_that_its_content_was_made_from_whatever_the_spec_is_by_then() {
        let keys = json!({"git": {"url": "b"}, "decryption": {"secretRef": {"name": "keys"}}});
        let before = desired(json!({"resourcesFrom": [{"configMap": {"name": "m"}}, private_chart(), keys]}));
        let stream = Snapshot::of(&before).encode([0; 16]).unwrap();
        let restored = Snapshot::decode(&stream).unwrap().restore(&Spec::default(), "n", "pin", 2);
        let content = StoredContent { desired: &restored, sources: &[], readable_sources: &[] };
        let reads = required_reads(&content, &Spec::default(), "n");
        assert_eq!(names(reads), "configmaps/m secrets/keys secrets/login secrets/values");
        assert!(restored.needs_secret_snapshot());
        assert!(!desired(json!({"resourcesFrom": [keys]})).needs_secret_snapshot());
    }

    #[test]
    fn a_snapshot_that_records_no_reads_asks_for_more_where_there_is_a_doubt() {
        let public = || json!({"git": {"url": "a"}});
        for (listed, from_secret, account, source, expected) in [
            ("", false, "strong", public(), ""),
            ("Secret/vault", true, "strong", public(), "secrets/vault"),
            ("Git/a", false, "now", public(), ""),
            ("Git/a", true, "now", private_chart(), "secrets/login secrets/values"),
            ("Git/other", false, "now", public(), "secrets/"),
            ("Git/a", true, "now", public(), "secrets/"),
            ("Git/a", false, "strong", public(), "configmaps/"),
            ("Git/a", true, "strong", private_chart(), "configmaps/ secrets/ secrets/login secrets/values"),
        ] {
            let spec = spec(json!({"serviceAccountName": "now", "resourcesFrom": [source]}));
            let document =
                Document { origin: String::new(), value: manifest("a", "1"), from_secret, secret_fields: None };
            let mut desired = Desired::restored(&spec, "n", "n", [document], AppliedDigests::default());
            desired.provenance = Provenance { account: Some(account.into()), ..Provenance::default() };
            let content =
                StoredContent { desired: &desired, sources: &sources(listed), readable_sources: &sources("Git/a") };
            assert_eq!(names(required_reads(&content, &spec, "n")), expected, "{listed} {from_secret} {account}");
        }
    }

    #[test]
    fn only_a_remote_that_is_still_followed_without_a_credential_is_known_to_be_public() {
        let status = Status { observed_sources: sources("Git/a"), ..Status::default() };
        for (listed, source, expected) in [
            ("Git/a", json!({"git": {"url": "a"}}), false),
            ("Git/other", json!({"git": {"url": "a"}}), true),
            ("Git/a", private_chart(), true),
            ("ConfigMap/m", private_chart(), false),
        ] {
            let spec = spec(json!({"resourcesFrom": [source]}));
            assert_eq!(may_have_used_credential(&sources(listed), &spec, &status), expected, "{listed} {source}");
        }
    }

    #[test]
    fn the_account_of_a_snapshot_is_taken_only_from_the_spec_that_the_status_is_of() {
        let config = Config::new(owner("us"), spec(json!({"serviceAccountName": "now"})).into());
        for (generation, stored, expected) in [(1, None, "now"), (0, None, UNKNOWN_ACCOUNT), (1, Some("then"), "then")]
        {
            let copy = json!({"version": "", "slot": 0, "digest": "", "parts": 1, "account": stored});
            let status =
                json!({"observedGeneration": generation, "fetched": {"version": "", "basis": "", "copy": copy}});
            let status = with_accounts(Arc::new(serde_json::from_value(status).unwrap()), &config);
            assert_eq!(status.fetched.clone().unwrap().copy.unwrap().kept.account.unwrap(), expected);
        }
    }
}
