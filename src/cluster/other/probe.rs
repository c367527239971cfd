//! Asks another cluster whether it is there, and which one it is.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::model::hash::digest;
use kube::api::WatchParams;

use crate::cluster::{ApiError, Cluster, ObjectClient, Request, Resource, health::Health};

/// With the heartbeat's timeout, this keeps the time until a hanging cluster is noticed below 30 seconds.
const PROBE_TIMEOUT: Duration = Duration::from_secs(8);
/// The server is asked to end each heartbeat's watch after this many seconds.
const HEARTBEAT_SECONDS: u32 = 10;
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(HEARTBEAT_SECONDS as u64 + 6);
const SYSTEM_NAMESPACE: &str = "kube-system";

fn namespaces() -> Arc<Resource> {
    Resource::known("v1", "Namespace", "namespaces", false)
}

/// Returns the UID of the kube-system namespace, which lasts as long as the cluster does.
pub async fn cluster_uid(cluster: &Arc<Cluster>) -> Result<String, ApiError> {
    let resource = namespaces();
    let client = ObjectClient::without_impersonation(cluster);
    let namespace = client.get_value(&resource, &resource.key("", SYSTEM_NAMESPACE)).await?;
    let uid = namespace.as_ref().and_then(|namespace| namespace["metadata"]["uid"].as_str());
    let uid = uid.ok_or_else(|| ApiError::new(0, "the server has no namespace kube-system"))?;
    // The UID goes into annotations and the names of Leases.
    let is_uuid = uid.len() == 36 && uid.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let is_plain = uid.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'));
    Ok(if is_uuid && is_plain { uid.to_owned() } else { digest(&[uid]) })
}

pub(super) struct Prober {
    cluster: Arc<Cluster>,
    /// Whether `/readyz` has ever been answered, so that a refusal of it shows a server that is still starting.
    may_read_readyz: bool,
    may_watch_namespace: bool,
    /// Whether the last heartbeat failed, or ended before its time.
    has_ended_early: bool,
}

impl Prober {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, may_read_readyz: false, may_watch_namespace: true, has_ended_early: false }
    }

    pub async fn probe(&mut self, last: &Health) -> Health {
        match tokio::time::timeout(PROBE_TIMEOUT, self.ask(last)).await {
            Ok(Ok(uid)) => Health::Up { uid },
            Ok(Err(error)) if error.code == 401 => Health::Unauthorized,
            Ok(Err(error)) => Health::Unreachable(error.message.lines().next().unwrap_or_default().to_owned()),
            Err(_) => Health::Unreachable(format!("the API server did not answer within {PROBE_TIMEOUT:?}")),
        }
    }

    async fn ask(&mut self, last: &Health) -> Result<Option<String>, ApiError> {
        let uid = match cluster_uid(&self.cluster).await {
            Err(error) if error.code == 403 => None,
            uid => Some(uid?),
        };
        // A server that is starting lacks some of its kinds and of its roles.
        if !matches!(last, Health::Up { uid: known } if *known == uid) {
            match self.cluster.client.send(Request::get_path("/readyz")).await {
                Ok(_) => self.may_read_readyz = true,
                Err(error) if matches!(error.code, 403 | 404) && !self.may_read_readyz => {}
                Err(error) if error.code == 0 || error.code == 401 => return Err(error),
                Err(_) => return Err(ApiError::new(0, "the API server says that it is not ready")),
            }
        }
        Ok(uid)
    }

    /// Returns when there is a reason to probe again. A hanging server keeps its connections open, so a short watch serves
    /// as a heartbeat: the server must end each one in time. A user who may not watch is probed at the same pace.
    pub async fn until_doubt(&mut self) {
        let period = Duration::from_secs(HEARTBEAT_SECONDS.into());
        // With bookmarks, a watch from version 0 counts as a streamed list, which a server on an older etcd ends at once.
        let params = WatchParams::default().disable_bookmarks();
        let params = params.fields(&format!("metadata.name={SYSTEM_NAMESPACE}")).timeout(HEARTBEAT_SECONDS);
        while self.may_watch_namespace {
            let began_at = Instant::now();
            let request = Request::new("watch", namespaces().within("").watch(&params, "0"));
            match tokio::time::timeout(HEARTBEAT_TIMEOUT, self.cluster.client.send(request)).await {
                Ok(Ok(_)) if began_at.elapsed() >= period / 2 => self.has_ended_early = false,
                // A server that is stopping does that once. One that always does must not be asked all the time.
                Ok(_) if self.has_ended_early && began_at.elapsed() < period / 2 => break,
                Ok(Err(error)) if error.code == 403 => {
                    self.may_watch_namespace = false;
                    return;
                }
                _ => {
                    self.has_ended_early = true;
                    return;
                }
            }
        }
        tokio::time::sleep(period).await;
    }

    /// Notes that the cluster was down. What it refused while it was stopping or starting says nothing of the user's rights.
    pub fn forget_refusals(&mut self) {
        self.may_watch_namespace = true;
    }
}
