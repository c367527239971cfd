//! The Leases of replicas and clusters as they are stored, and the writes to them.

use std::{sync::Arc, time::Duration};

use desiredconfig_core::plan::sharing::{LEASE_DURATION, LeaseKey, LeaseWrite, Note, ReplicaName};
use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::api::{Api, DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions};
use serde_json::{Value, json};

use crate::{
    cluster::{
        Client, Resource, add_operation,
        watch::{Sink, Watch},
    },
    leader::lease_lock::{LeaseError, with_timeout},
};

/// This label is `replica` or `cluster`.
const ROLE: &str = "desiredconfig.dev/lease";
/// Names the election's Lease, which tells two installations in one namespace apart.
const ELECTION: &str = "desiredconfig.dev/election";
/// Holds a replica's [`Note`], as JSON.
const NOTE: &str = "desiredconfig.dev/removals";
const MANAGER: &str = "desiredconfig";

#[derive(Clone)]
pub struct Leases {
    client: Client,
    api: Api<Lease>,
    namespace: String,
    election: String,
    watch_timeout: Duration,
}

impl Leases {
    pub fn new(client: &Client, namespace: &str, election: &str, watch_timeout: Duration) -> Self {
        let api = Api::namespaced(client.kube(), namespace);
        Self { client: client.clone(), api, namespace: namespace.into(), election: election.into(), watch_timeout }
    }

    pub fn watch<S: Sink>(&self, sink: Arc<S>) -> Watch<S> {
        let resource = Resource::known("coordination.k8s.io/v1", "Lease", "leases", true);
        Watch {
            client: self.client.clone(),
            resource,
            namespace: self.namespace.clone(),
            timeout: self.watch_timeout,
            sink,
        }
    }

    /// Returns `None` for a Lease that has another purpose.
    pub fn key_of(&self, lease: &Lease) -> Option<LeaseKey> {
        annotation(lease, ELECTION).filter(|election| *election == self.election)?;
        match lease.metadata.name.as_ref()?.strip_prefix(&self.election)?.strip_prefix('-')?.split_once('-')? {
            ("replica", name) => Some(LeaseKey::Replica(name.into())),
            ("cluster", cluster) => Some(LeaseKey::Cluster(cluster.into())),
            _ => None,
        }
    }

    pub fn name_of(&self, key: &LeaseKey) -> String {
        let (role, id) = role_and_id(key);
        format!("{}-{role}-{id}", self.election)
    }

    /// Makes a write that the plan has asked for. That someone else came first is no error.
    pub async fn write(&self, own: &ReplicaName, key: &LeaseKey, write: LeaseWrite) -> Result<(), LeaseError> {
        let name = self.name_of(key);
        let set = async |version: u64, spec: Value| {
            let patch = json!({"metadata": {"resourceVersion": version.to_string()}, "spec": spec});
            self.api.patch(&name, &PatchParams::apply(MANAGER), &Patch::Merge(patch)).await.map(drop)
        };
        let request = async {
            match write {
                LeaseWrite::Create => self.create(own, key).await.map(drop),
                LeaseWrite::Claim(version) => {
                    set(version, json!({"holderIdentity": &**own, "acquireTime": now()})).await
                }
                LeaseWrite::Release(version) => set(version, json!({"holderIdentity": null})).await,
                LeaseWrite::Delete(version) => {
                    let preconditions = Some(Preconditions { resource_version: Some(version.to_string()), uid: None });
                    self.api.delete(&name, &DeleteParams { preconditions, ..DeleteParams::default() }).await.map(drop)
                }
            }
        };
        // A create gets a 404 if the namespace is missing.
        let harmless: &[u16] = if write == LeaseWrite::Create { &[409] } else { &[404, 409] };
        with_timeout(async { ignoring(harmless, request.await).map(drop) }).await
    }

    /// Creates the replica's own Lease, and returns its version.
    pub async fn join(&self, own: &ReplicaName, note: &Note) -> Result<u64, LeaseError> {
        let key = LeaseKey::Replica(own.clone());
        match with_timeout(async { ignoring(&[409], self.create(own, &key).await) }).await? {
            Some(created) => Ok(version_of(&created)),
            // The reply to an earlier attempt was lost.
            None => self.renew(own, note).await,
        }
    }

    /// Renews the replica's own Lease unless that has been released, and returns its new version.
    pub async fn renew(&self, own: &ReplicaName, note: &Note) -> Result<u64, LeaseError> {
        let changes = [
            (&["spec", "renewTime"][..], json!(now())),
            (&["metadata", "annotations", NOTE][..], json!(note).to_string().into()),
        ];
        Ok(version_of(&with_timeout(self.patch_own(own, &changes)).await?))
    }

    /// Says that the replica has stopped writing. Its Lease must stay if a cluster's Lease may still name the replica.
    pub async fn release_own(&self, own: &ReplicaName, should_delete: bool) -> Result<(), LeaseError> {
        with_timeout(async {
            // The server answers 422 if the Lease is released already.
            ignoring(&[404, 422], self.patch_own(own, &[(&["spec", "holderIdentity"][..], Value::Null)]).await)?;
            if should_delete {
                let name = self.name_of(&LeaseKey::Replica(own.clone()));
                ignoring(&[404], self.api.delete(&name, &DeleteParams::default()).await)?;
            }
            Ok(())
        })
        .await
    }

    /// Tests the holder and not the version, so that the replica need not read its Lease after a reply is lost.
    async fn patch_own(&self, own: &ReplicaName, changes: &[(&[&str], Value)]) -> kube::Result<Lease> {
        let path = json_patch::jsonptr::PointerBuf::from_tokens(["spec", "holderIdentity"]);
        let mut steps =
            vec![json_patch::PatchOperation::Test(json_patch::TestOperation { path, value: json!(&**own) })];
        steps.extend(changes.iter().map(|(path, value)| add_operation(path, value.clone())));
        let patch = Patch::Json::<()>(json_patch::Patch(steps));
        self.api.patch(&self.name_of(&LeaseKey::Replica(own.clone())), &PatchParams::apply(MANAGER), &patch).await
    }

    async fn create(&self, own: &ReplicaName, key: &LeaseKey) -> kube::Result<Lease> {
        let metadata = ObjectMeta {
            name: Some(self.name_of(key)),
            labels: Some([(ROLE.to_owned(), role_and_id(key).0.to_owned())].into()),
            annotations: Some([(ELECTION.to_owned(), self.election.clone())].into()),
            ..ObjectMeta::default()
        };
        let mut spec =
            LeaseSpec { holder_identity: Some(own.to_string()), acquire_time: Some(now()), ..LeaseSpec::default() };
        if matches!(key, LeaseKey::Replica(_)) {
            spec.renew_time = Some(now());
            spec.lease_duration_seconds = i32::try_from(LEASE_DURATION.as_secs()).ok();
        }
        let params = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
        self.api.create(&params, &Lease { metadata, spec: Some(spec) }).await
    }
}

/// Returns a name that no replica has had. The pod's name in it is for people.
pub fn new_replica_name() -> ReplicaName {
    let host = std::env::var("HOSTNAME").unwrap_or_default().to_ascii_lowercase();
    let words: Vec<_> = host.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let prefix: String = words.iter().flat_map(|word| word.chars().chain(['-'])).take(64).collect();
    format!("{prefix}{:012x}", fastrand::u64(..1 << 48)).into()
}

pub fn version_of(lease: &Lease) -> u64 {
    lease.metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or_default()
}

/// A note that does not decode asks and answers nothing, so a removal that needs it keeps waiting.
pub fn note_of(lease: &Lease) -> Note {
    annotation(lease, NOTE).and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default()
}

fn annotation<'a>(lease: &'a Lease, name: &str) -> Option<&'a str> {
    lease.metadata.annotations.as_ref()?.get(name).map(String::as_str)
}

fn role_and_id(key: &LeaseKey) -> (&'static str, &str) {
    match key {
        LeaseKey::Replica(name) => ("replica", name),
        LeaseKey::Cluster(cluster) => ("cluster", cluster),
    }
}

fn now() -> MicroTime {
    MicroTime(Timestamp::now())
}

fn ignoring<T>(codes: &[u16], reply: kube::Result<T>) -> kube::Result<Option<T>> {
    match reply {
        Err(kube::Error::Api(status)) if codes.contains(&status.code) => Ok(None),
        reply => reply.map(Some),
    }
}
