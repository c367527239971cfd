//! Requests about objects, made as a config's identity. This file has the identity and its access checks.

mod read;
mod write;

use std::sync::Arc;

use desiredconfig_core::{discovery::Resource, model::ObjectKey};
pub use write::{Deletion, Precondition, WriteReply};

use super::{
    error::ApiError,
    handle::Cluster,
    reviews::{AccessRequest, Disclosure},
};

/// Reads and writes objects as one identity: a ServiceAccount, or whoever the client logs in as.
#[derive(Clone)]
pub struct ObjectClient {
    pub cluster: Arc<Cluster>,
    /// The ServiceAccount's user name. Without one, requests are made as whoever the client logs in as.
    user: Option<Arc<str>>,
}

impl ObjectClient {
    /// Acts as whoever the client logs in as.
    pub fn without_impersonation(cluster: &Arc<Cluster>) -> Self {
        Self { cluster: cluster.clone(), user: None }
    }

    /// Acts as this ServiceAccount.
    pub fn service_account(cluster: &Arc<Cluster>, namespace: &str, name: &str) -> Self {
        Self { cluster: cluster.clone(), user: Some(format!("system:serviceaccount:{namespace}:{name}").into()) }
    }

    /// Returns the ServiceAccount as `namespace:name`.
    pub fn service_account_name(&self) -> Option<&str> {
        self.user.as_deref()?.strip_prefix("system:serviceaccount:")
    }

    /// Fails with a 403 if this identity may not make the request, as the request itself would. It guards everything
    /// that the operator reads with its own rights on this identity's behalf.
    pub async fn require_access(
        &self,
        verb: &'static str,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<(), ApiError> {
        self.review_access(verb, resource, namespace, name, Disclosure::Content).await
    }

    pub(super) async fn require_get(
        &self,
        resource: &Resource,
        key: &ObjectKey,
        disclosure: Disclosure,
    ) -> Result<(), ApiError> {
        self.review_access("get", resource, &key.namespace, &key.name, disclosure).await
    }

    async fn review_access(
        &self,
        verb: &'static str,
        resource: &Resource,
        namespace: &str,
        name: &str,
        disclosure: Disclosure,
    ) -> Result<(), ApiError> {
        let Some(user) = &self.user else { return Ok(()) };
        // The first review names no object, so that all objects of the kind in this namespace share it.
        let mut request = AccessRequest {
            user: user.clone(),
            verb,
            group: resource.of.group.clone(),
            plural: resource.plural.clone(),
            namespace: namespace.to_owned(),
            name: String::new(),
        };
        if self.cluster.reviews.allows(&request, disclosure).await? {
            return Ok(());
        }
        name.clone_into(&mut request.name);
        // The server takes a Namespace to be in itself, so a RoleBinding in it can grant access to it.
        if resource.of.is("", "Namespace") {
            name.clone_into(&mut request.namespace);
        }
        if !name.is_empty() && self.cluster.reviews.allows(&request, disclosure).await? {
            return Ok(());
        }
        // The message has the form of the server's own, from which `ApiError::missing_right` reads the right.
        let AccessRequest { group, plural, .. } = request;
        let scope = if namespace.is_empty() {
            "at the cluster scope".to_owned()
        } else {
            format!("in the namespace {namespace:?}")
        };
        let denial = format!("User {user:?} cannot {verb} resource {plural:?} in API group {group:?} {scope}");
        Err(ApiError::new(403, format!("{plural} is forbidden: {denial}")))
    }
}
