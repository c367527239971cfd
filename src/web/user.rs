//! One session: who it is, and the client that acts as that user and is shared with nobody else.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use desiredconfig_core::model::ConfigId;
use kube::api::GetParams;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::{jobs::Jobs, rights::Rights};
use crate::{
    cluster::{ApiError, Client, Cluster, ClusterAccess, ObjectClient, Request, Resource},
    view::ConfigClient,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Each open page is rendered again and again, so one session may have only this many.
const MAX_OPEN_PAGES: usize = 32;

pub struct User {
    pub name: String,
    /// Every form has this, and no other site can read it.
    pub form_token: String,
    /// A session that is opened with the printed token lasts as long as the server.
    pub expires_at: Option<Instant>,
    pub configs: ConfigClient,
    pub rights: Rights,
    pub jobs: Jobs,
    /// Each page that is kept current holds one permit.
    pub open_pages: Arc<Semaphore>,
    /// The outcome of the last action, until the page of that config has shown it.
    pub outcome: Mutex<Option<(ConfigId, String)>>,
    /// This is for small reads. A diff or an audit takes a [`Self::reader`].
    pub cluster: Arc<Cluster>,
    has_signed_out: AtomicBool,
}

impl User {
    pub fn new(
        name: String,
        access: ClusterAccess,
        form_token: String,
        expires_at: Option<Instant>,
    ) -> anyhow::Result<Self> {
        // The warnings are about what this user may not read, which the pages say in its place.
        let configs = ConfigClient { client: access.client(Some(REQUEST_TIMEOUT))?, warn: |_| {} };
        let is_impersonated = access.auth_info.impersonate.is_some();
        let client = Client::connect(access, REQUEST_TIMEOUT)?;
        let client = if is_impersonated { client.only_as_its_own_user() } else { client };
        Ok(Self {
            name,
            form_token,
            expires_at,
            configs,
            rights: Rights::new(client.clone()),
            jobs: Jobs::default(),
            open_pages: Arc::new(Semaphore::new(MAX_OPEN_PAGES)),
            outcome: Mutex::default(),
            cluster: Cluster::new(client),
            has_signed_out: AtomicBool::new(false),
        })
    }

    /// Each reader has a cache of kinds and schemas of its own, so that an idle session holds none.
    pub fn reader(&self) -> ObjectClient {
        ObjectClient::without_impersonation(&Cluster::new(self.cluster.client.clone()))
    }

    /// Reads only the metadata of an object, so that no Secret's data reaches this process.
    pub async fn metadata(&self, resource: &Resource, namespace: &str, name: &str) -> Result<Value, ApiError> {
        let request = Request::new("get", resource.within(namespace).get(name, &GetParams::default()));
        self.cluster.client.fetch(request.accept("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")).await
    }

    pub fn sign_out(&self) {
        self.has_signed_out.store(true, Ordering::SeqCst);
    }

    pub fn is_signed_out(&self) -> bool {
        self.has_signed_out.load(Ordering::SeqCst) || self.expires_at.is_some_and(|end| end <= Instant::now())
    }
}
