//! Gets and lists objects.

use desiredconfig_core::{discovery::Resource, model::ObjectKey};
use kube::api::{GetParams, ListParams};
use serde_json::{Value, value::RawValue};

use super::ObjectClient;
use crate::cluster::{
    error::ApiError,
    limits::{MAX_REPLY_BYTES, exceeded},
    pages::PagedList,
    request::{JSON, Request},
    resource::{LiveObject, Metadata, parse_object},
};

impl ObjectClient {
    /// Returns the user to impersonate for a read. A read-only operator impersonates nobody: it reads as itself, after
    /// an access review.
    async fn user_for_read(
        &self,
        verb: &'static str,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<&str>, ApiError> {
        if self.cluster.read_only {
            self.require_access(verb, resource, namespace, name).await?;
            return Ok(None);
        }
        Ok(self.user.as_deref())
    }

    /// Reads an object from the server. Returns `None` if it does not exist.
    pub async fn get(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<LiveObject>, ApiError> {
        let user = self.user_for_read("get", resource, &key.namespace, &key.name).await?;
        let collection = resource.within(&key.namespace);
        let request = Request::new("get", collection.get(&key.name, &GetParams::default())).impersonate(user);
        let refusal = match self.cluster.client.send(request).await {
            Ok(body) => return LiveObject::from_reply(&body).map(Some),
            Err(error) if error.is_not_found() => return Ok(None),
            Err(error) if error.code == 403 && user.is_none() => error,
            Err(error) => return Err(error),
        };
        // The operator is granted `list` on all kinds but not `get`, which would include `pods/exec` and `nodes/proxy`.
        match self.get_by_list(&collection, &key.name).await {
            Err(error) if error.code == 403 => Err(refusal),
            result => result,
        }
    }

    async fn get_by_list(&self, collection: &kube::core::Request, name: &str) -> Result<Option<LiveObject>, ApiError> {
        let escaped_name = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let params = ListParams::default().fields(&format!("metadata.name={escaped_name}"));
        let list = PagedList { client: &self.cluster.client, collection, params, user: None, accept: JSON };
        let mut found = None;
        let keep = |metadata: &Metadata, object: &RawValue| {
            if metadata.name == name {
                found = Some(LiveObject { json: object.into(), version: metadata.version() });
            }
        };
        list.for_each(keep).await?;
        Ok(found)
    }

    /// Does the same as [`Self::get`], and parses the object.
    pub async fn get_value(&self, resource: &Resource, key: &ObjectKey) -> Result<Option<Value>, ApiError> {
        self.get(resource, key).await?.map(|live| parse_object(resource, live.json.text())).transpose()
    }

    /// Lists page by page, and keeps what `pick` returns for each object's name and JSON. `None` means that the
    /// object is not wanted. An error fails the whole list, since the caller would otherwise take the object for absent.
    pub async fn list<T>(
        &self,
        resource: &Resource,
        namespace: &str,
        label_selector: &str,
        mut pick: impl FnMut(&str, &str) -> Result<Option<T>, ApiError>,
    ) -> Result<Vec<T>, ApiError> {
        let list = PagedList {
            client: &self.cluster.client,
            collection: &resource.within(namespace),
            params: ListParams::default().labels(label_selector),
            user: self.user_for_read("list", resource, namespace, "").await?,
            accept: JSON,
        };
        let mut picked = Vec::new();
        let max_bytes = if self.cluster.client.is_from_secret() { MAX_REPLY_BYTES } else { usize::MAX };
        let mut bytes = 0;
        let keep = |metadata: &Metadata, object: &RawValue| {
            if bytes <= max_bytes
                && let Some(item) = pick(&metadata.name, object.get()).transpose()
            {
                bytes += object.get().len().max(size_of_val(&item));
                picked.push(item);
            }
        };
        list.for_each(keep).await?;
        if bytes > max_bytes {
            return Err(exceeded(&format!("a list of more than {} MiB", max_bytes >> 20)));
        }
        picked.into_iter().collect()
    }

    /// Lists objects, and parses each.
    pub async fn list_values(
        &self,
        resource: &Resource,
        namespace: &str,
        label_selector: &str,
    ) -> Result<Vec<Value>, ApiError> {
        self.list(resource, namespace, label_selector, |_, json| parse_object(resource, json).map(Some)).await
    }

    /// Lists the names of the objects of a cluster-scoped kind.
    pub async fn list_names(&self, resource: &Resource, label_selector: &str) -> Result<Vec<String>, ApiError> {
        self.list(resource, "", label_selector, |name, _| Ok(Some(name.to_owned()))).await
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::Cluster;

    #[tokio::test]
    async fn an_item_that_does_not_parse_fails_the_list() {
        let too_deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
        let items = json!([{"metadata": {"name": "plain"}}, {"metadata": {"name": "deep"}, "spec": too_deep}]);
        let cluster = Cluster::mock(move |_| (200, json!({"metadata": {}, "items": items}))).await;
        let actor = ObjectClient::without_impersonation(&cluster);
        let nodes = Resource::known("v1", "Node", "nodes", false);
        assert_eq!(actor.list_names(&nodes, "").await.unwrap(), ["plain", "deep"]);
        assert!(actor.list_values(&nodes, "", "").await.is_err());
    }
}
