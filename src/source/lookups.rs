//! Reads what a chart looks up.

use std::sync::Arc;

use desiredconfig_core::{
    api::Json,
    compare::Secrecy,
    manifest::{
        prepare::ManifestIdentity,
        read::ParseBudget,
        sources::{
            MAX_BYTES, SourceError,
            release::{ReleaseHistory, ReleaseRecord},
        },
    },
    model::{
        Error, Severity, Stall,
        chart::Lookup,
        provenance::{ReadVerb, RequiredRead},
    },
    source::chart::{HelmRelease, MAX_ANSWER_BYTES},
};
use serde_json::value::RawValue;

use super::helm;
use crate::cluster::{ApiError, Audience, Cluster, ObjectClient, ResolveError, Resource, explain_for};

#[derive(Clone)]
pub struct LookupReader {
    pub actor: ObjectClient,
    pub audience: Audience,
    /// A command reads as its caller, whose rights may be wide, and the chart may come from a pull request. So it reads
    /// only what each of these ServiceAccounts may read too. They are given as namespace and name.
    pub limited_to: Vec<(String, String)>,
}

impl LookupReader {
    /// Returns the resource that the lookup is about, or `None` if it can't find anything.
    pub async fn resource(&self, lookup: &Lookup) -> Result<Option<Arc<Resource>>, Error> {
        let name = if lookup.is_list() { "any" } else { &lookup.name };
        if ManifestIdentity::new(&lookup.api_version, &lookup.kind, Some(&lookup.namespace), name).is_err() {
            return Ok(None);
        }
        match self.actor.cluster.catalog.resolve(&lookup.api_version, &lookup.kind).await {
            Ok(resource) if resource.namespaced && lookup.namespace.is_empty() && !lookup.is_list() => Ok(None),
            Ok(resource) => Ok(Some(resource)),
            Err(ResolveError::NotServed { .. }) => Ok(None),
            Err(unavailable) => Err(unavailable.into()),
        }
    }

    /// Returns the right that the lookup needs at home, if it needs one. For another cluster, the right to read its Secret
    /// covers every lookup, and each pass checks that.
    pub async fn required_read(&self, lookup: &Lookup) -> Result<Option<RequiredRead>, Error> {
        if self.actor.cluster.client.is_from_secret() {
            return Ok(None);
        }
        Ok(self.resource(lookup).await?.map(|resource| RequiredRead {
            verb: if lookup.is_list() { ReadVerb::List } else { ReadVerb::Get },
            group: resource.of.group.to_string(),
            plural: resource.plural.clone(),
            namespace: if resource.namespaced { lookup.namespace.clone() } else { String::new() },
            name: lookup.name.clone(),
        }))
    }

    pub async fn read(&self, lookup: &Lookup) -> Result<Vec<Json>, Error> {
        let Some(resource) = self.resource(lookup).await? else { return Ok(Vec::new()) };
        let key = resource.key(&lookup.namespace, &lookup.name);
        self.require_access(if lookup.is_list() { "list" } else { "get" }, &resource, &key.namespace, &key.name)
            .await?;
        if !lookup.is_list() {
            let live = self.actor.get(&resource, &key).await.map_err(|error| self.explain(&error))?;
            return Ok(live.into_iter().map(|live| live.json).collect());
        }
        // The caller refuses an answer that is too large, so the rest of one is not kept.
        let mut bytes = 0;
        let keep = |_: &str, json: &str| {
            if bytes > MAX_ANSWER_BYTES {
                return Ok(None);
            }
            bytes += json.len();
            let json: &RawValue = serde_json::from_str(json).map_err(|error| ApiError::unreadable(&error))?;
            Ok(Some(Json::from(json)))
        };
        self.actor.list(&resource, &key.namespace, "", keep).await.map_err(|error| self.explain(&error))
    }

    /// Returns what Helm has deployed under this name.
    pub async fn helm_release(&self, namespace: &str, name: &str) -> Result<Option<HelmRelease>, Error> {
        let about_it = |error: Error| error.context(format!("cannot read Helm's records of the release {name}"));
        let [secrets, _] = helm::stores();
        self.require_access("list", &secrets, namespace, "").await.map_err(about_it)?;
        let records = helm::read(&self.actor, namespace, name, |_| ()).await;
        let records = records.map_err(|unread| about_it(self.explain(&unread.error)))?;
        let records = records.json.map(|json| json.parse()).transpose();
        let records = records.map_err(|_| about_it(Error::invalid("they are nested too deeply")))?.unwrap_or_default();
        let history: ReleaseHistory =
            records.as_array().into_iter().flatten().filter_map(ReleaseRecord::from_object).collect();
        let mut bytes_left = MAX_BYTES;
        let mut read = || {
            let deployed = history.deployed(name)?;
            let content = deployed.content(&mut bytes_left, &mut ParseBudget::default())?;
            let number = |record: &ReleaseRecord| u32::try_from(record.revision).unwrap_or(u32::MAX);
            Ok(HelmRelease {
                revision: number(deployed),
                newest_revision: number(history.newest.as_ref().unwrap_or(deployed)),
                values: content.values,
                manifests: content.documents.into_iter().map(|document| document.value).collect(),
                chart_version: content.chart_version,
            })
        };
        match read() {
            Ok(release) => Ok(Some(release)),
            Err(SourceError::Missing(_) | SourceError::NotDeployed(..)) => Ok(None),
            Err(cause) if cause.is_update_in_progress() => Err(Error::new(Severity::Transient, cause.to_string())),
            Err(cause) => Err(Error::new(Stall::InvalidSource, cause.to_string())),
        }
    }

    async fn require_access(
        &self,
        verb: &'static str,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<(), Error> {
        for (account_namespace, account) in &self.limited_to {
            let ask = async |cluster: &Arc<Cluster>| {
                let account = ObjectClient::service_account(cluster, account_namespace, account);
                account.require_access(verb, resource, namespace, name).await
            };
            let answer = match ask(&self.actor.cluster).await {
                // A caller who may not impersonate the account may still be allowed to ask about it.
                Err(error) if error.refuses_impersonation() => {
                    ask(&Cluster::read_only(self.actor.cluster.client.clone())).await
                }
                answer => answer,
            };
            answer
                .map_err(|error| self.explain(&error).context(format!("this is read only if {account} may read it")))?;
        }
        Ok(())
    }

    fn explain(&self, error: &ApiError) -> Error {
        explain_for(self.audience, error, &self.actor, Secrecy::Secret)
    }
}
