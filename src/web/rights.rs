//! Asks the API server what one user may do, in that user's name.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::model::ConfigId;
use futures::{StreamExt, stream};
use kube::api::{Patch, PatchParams, PostParams};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    cluster::{ApiError, Client, Request, Resource},
    view::{ConfigKind, StoredConfig},
};

/// How long an answer is reused. It is short enough that a right which is taken away is gone at once.
const ANSWER_TTL: Duration = Duration::from_secs(1);
/// A user who may not list all namespaces takes one question for each. Those answers last longer the more there are, a
/// yes by this much for each and up to a limit, and a no, which discloses nothing, by ten times as much.
const TTL_PER_NAMESPACE: Duration = Duration::from_millis(20);
const MAX_YES_TTL: Duration = Duration::from_secs(10);
/// One page asks again about at most this many namespaces that were refused.
const MAX_REFUSALS_RECHECKED: usize = 32;
const REVIEW_CONCURRENCY: usize = 16;
/// Any name can be typed as a namespace, so the answers need a bound. It is twice the namespaces that Kubernetes supports.
const MAX_ANSWERS: usize = 20_000;
/// How long the admission policy's verdict on an edit is reused. It only decides how a button looks.
const ADMISSION_TTL: Duration = Duration::from_secs(30);

/// The namespaces in which a user may list configs, or sets.
pub enum Visible {
    All,
    Only(BTreeSet<Arc<str>>),
}

impl Visible {
    pub fn contains(&self, namespace: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(namespaces) => namespaces.contains(namespace),
        }
    }
}

/// For each kind of action on a config, the right that the user lacks for it, if any.
pub struct MissingRights {
    pub reconcile: Option<String>,
    pub approve: Option<String>,
    /// This is for a pause, a resume and a rollback.
    pub edit: Option<String>,
}

struct Answer<T> {
    value: T,
    received_at: Instant,
}

impl<T> Answer<T> {
    fn now(value: T) -> Self {
        Self { value, received_at: Instant::now() }
    }
}

/// Whether a list is of sets, and its namespace, which is empty for all.
type ListScope = (bool, Arc<str>);

pub struct Rights {
    client: Client,
    lists: Mutex<HashMap<ListScope, Answer<bool>>>,
    admissions: Mutex<HashMap<ConfigId, Answer<Option<String>>>>,
}

impl Rights {
    pub fn new(client: Client) -> Self {
        Self { client, lists: Mutex::default(), admissions: Mutex::default() }
    }

    /// Returns those of the namespaces in which the user may list this kind.
    pub async fn visible(&self, kind: ConfigKind, namespaces: Vec<Arc<str>>) -> Result<Visible, ApiError> {
        if self.may_list(kind, "".into(), ANSWER_TTL).await? {
            return Ok(Visible::All);
        }
        let extra = TTL_PER_NAMESPACE.saturating_mul(u32::try_from(namespaces.len()).unwrap_or(u32::MAX));
        let (yes_ttl, no_ttl) = ((ANSWER_TTL + extra).min(MAX_YES_TTL), ANSWER_TTL + extra * 10);
        let mut reviews = Vec::new();
        let mut rechecks = 0..MAX_REFUSALS_RECHECKED;
        for namespace in namespaces {
            let is_still_refused = match self.lists.lock().get(&(kind == ConfigKind::Set, namespace.clone())) {
                Some(Answer { value: false, received_at }) => {
                    received_at.elapsed() < no_ttl || rechecks.next().is_none()
                }
                _ => false,
            };
            if !is_still_refused {
                reviews.push(async move { (self.may_list(kind, namespace.clone(), yes_ttl).await, namespace) });
            }
        }
        let mut answers = stream::iter(reviews).buffer_unordered(REVIEW_CONCURRENCY);
        let mut allowed = BTreeSet::new();
        while let Some((is_allowed, namespace)) = answers.next().await {
            allowed.extend(is_allowed?.then_some(namespace));
        }
        Ok(Visible::Only(allowed))
    }

    async fn may_list(&self, kind: ConfigKind, namespace: Arc<str>, ttl: Duration) -> Result<bool, ApiError> {
        let key = (kind == ConfigKind::Set, namespace);
        let known = self.lists.lock().get(&key).filter(|it| it.received_at.elapsed() < ttl).map(|it| it.value);
        if let Some(is_allowed) = known {
            return Ok(is_allowed);
        }
        let is_allowed = self.may("list", &resource_of(kind), &key.1, "").await?;
        let mut lists = self.lists.lock();
        if lists.len() >= MAX_ANSWERS {
            lists.clear();
        }
        lists.insert(key, Answer::now(is_allowed));
        Ok(is_allowed)
    }

    /// Says which buttons are of no use. It grants nothing, since each action is a request in the user's name.
    pub async fn missing_for(&self, config: &StoredConfig) -> Result<MissingRights, ApiError> {
        let id = &config.id();
        let resource = &resource_of(config.kind);
        let missing = async |verb: &str| {
            let is_allowed = self.may(verb, resource, &id.namespace, id.object_name()).await?;
            let (plural, name, namespace) = (&resource.plural, id.object_name(), &id.namespace);
            let right = format!("You lack the verb {verb} on {plural}/{name} in the namespace {namespace}.");
            Ok::<_, ApiError>((!is_allowed).then_some(right))
        };
        if let Some(right) = missing("patch").await? {
            let right = Some(right);
            return Ok(MissingRights { reconcile: right.clone(), approve: right.clone(), edit: right });
        }
        let approve = if config.status.pending.is_some() { missing("approve").await? } else { None };
        Ok(MissingRights { reconcile: None, approve, edit: self.refusal_of_edit(config).await? })
    }

    /// The admission policy asks an editor to be allowed to impersonate the config's identity. Only the server knows
    /// whether that policy is installed, so for a user who may lack the right it gets a dry run of a pause.
    async fn refusal_of_edit(&self, config: &StoredConfig) -> Result<Option<String>, ApiError> {
        let id = config.id();
        let accounts = Resource::known("v1", "ServiceAccount", "serviceaccounts", true);
        let (namespace, account) =
            config.spec.service_account_name.as_deref().map_or(("", ""), |it| (&id.namespace, it));
        if self.may("impersonate", &accounts, namespace, account).await? {
            return Ok(None);
        }
        self.admissions.lock().retain(|_, answer| answer.received_at.elapsed() < ADMISSION_TTL);
        if let Some(known) = self.admissions.lock().get(&id) {
            return Ok(known.value.clone());
        }
        let pause = Patch::Merge(json!({"spec": {"pauseUntil": "1970-01-01T00:00:00Z"}}));
        let collection = resource_of(config.kind).within(&id.namespace);
        let request =
            Request::new("patch", collection.patch(id.object_name(), &PatchParams::default().dry_run(), &pause));
        let refusal =
            self.client.send(request).await.err().filter(|error| error.code == 403).map(|error| error.message);
        self.admissions.lock().insert(id, Answer::now(refusal.clone()));
        Ok(refusal)
    }

    /// `plural` is `users` or `groups`.
    pub async fn may_impersonate(&self, plural: &str, name: &str) -> Result<bool, ApiError> {
        self.may("impersonate", &Resource::known("v1", "", plural, false), "", name).await
    }

    async fn may(&self, verb: &str, resource: &Resource, namespace: &str, name: &str) -> Result<bool, ApiError> {
        let (group, plural) = (&resource.of.group, &resource.plural);
        let attributes =
            json!({"verb": verb, "group": group, "resource": plural, "namespace": namespace, "name": name});
        let review = json!({"spec": {"resourceAttributes": attributes}}).to_string();
        let reviews = Resource::known("authorization.k8s.io/v1", "", "selfsubjectaccessreviews", false).within("");
        let request = Request::new("create", reviews.create(&PostParams::default(), review.into()));
        Ok(self.client.fetch::<Value>(request).await?["status"]["allowed"] == true)
    }
}

pub fn resource_of(kind: ConfigKind) -> Arc<Resource> {
    match kind {
        ConfigKind::Config => Resource::configs(),
        ConfigKind::Set => Resource::sets(),
    }
}
