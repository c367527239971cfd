//! The target cluster as a preview sees it: direct reads, and dry runs in place of writes.

use desiredconfig_core::{
    api::{ClusterRef, Labels, names},
    compare::{Secrecy, first_violation, openapi},
    model::{
        AppliedChange, Blame, Cause, Error, GroupKind, ObjectKey, Owner, Refusal, Severity, Stall, Verb,
        live::{annotate, uid},
    },
    pass::ports::{Cluster, Nodes, ReadFrom, ReadinessAnswer, ReadinessQuery, Target, VersionMatch},
    plan::{
        ReconcileOptions, WaitTarget, Write, WriteResult,
        cluster::{Connection, Reached, edited},
        format_warnings,
        pods::ActivePod,
        static_pods::ActingAs,
    },
    readiness::Verdict,
};
use serde_json::Value;

use super::shared::{NoWatch, PreviewPorts};
use crate::{
    cluster::{Audience, Executor, Kind, KindInfo, ObjectClient, ResolveError, Resource, nodes},
    preview::identity::{Access, Failure},
};

impl PreviewPorts<'_> {
    /// Returns whom the object's owner annotation names, and keeps the object for the next read. If it can't be read,
    /// that next read reports why.
    pub async fn read_owner_ahead(&self, kind: &Kind, key: &ObjectKey) -> Option<Owner> {
        let live = Cluster::get(self, Target { kind, key, secrecy: Secrecy::Secret }).await.ok()?;
        let owner = live.as_ref().and_then(Owner::of);
        self.assumed.lock().read_ahead.insert(key.clone(), live);
        owner
    }

    fn executor<'a>(
        &self,
        actor: &'a ObjectClient,
        options: &'a ReconcileOptions<'a>,
        target: Target<'a>,
    ) -> Executor<'a> {
        let target = Target { secrecy: self.secrecy(target), ..target };
        Executor { actor, options, target, audience: Audience::Caller }
    }

    fn secrecy(&self, target: Target) -> Secrecy {
        if self.own_given().is_some_and(|own| own.is_secret) { Secrecy::Secret } else { target.secrecy }
    }

    /// Fails if the input is a pull request, and the config's identity may not do this.
    async fn require_right(&self, verb: &'static str, Target { kind, key, .. }: Target<'_>) -> Result<(), Failure> {
        let Some(own) = self.own_given().filter(|_| self.given.is_pull_request && self.acts_at_home()) else {
            return Ok(());
        };
        own.identity.require(self.session, self.given.grants, Access::to(verb, &kind.resource, key)).await
    }

    async fn get_within_rights(&self, target: Target<'_>) -> Result<Option<Value>, Failure> {
        let Target { kind, key, secrecy } = target;
        let live = self.actor()?.get_value(&kind.resource, key).await;
        let live = live.map_err(|error| Failure::of_request(self.session, &error, secrecy))?;
        if let (Some(live), Some(own)) = (&live, self.own_given()) {
            // The inventory has an object's UID only if the identity has read that object.
            let mut inventory = own.config.status.iter().flat_map(|status| &status.resources);
            let is_known =
                own.identity.is_unchanged() && inventory.any(|entry| entry.uid.as_deref() == Some(uid(live)));
            if !is_known {
                self.require_right("get", target).await?;
            }
        }
        Ok(live)
    }

    fn note_removal(&self, Target { kind, key, .. }: Target, live: Option<&Value>, write: &Write) {
        let Some(own) = self.own.filter(|own| own.is_deleted) else { return };
        let verb = match write {
            Write::Delete => Verb::Deleted,
            Write::Patch(_) if live.and_then(Owner::of).as_ref() != Some(&own.owner) => Verb::Unpatched,
            Write::Patch(patched) => Owner::of(patched).map_or(Verb::Released, |heir| Verb::HandedOver(heir.id)),
            _ => return,
        };
        let api_version = kind.resource.api_version.as_str().into();
        let change = AppliedChange { api_version, key: key.clone(), verb, cause: Cause::Removal, drift: [].into() };
        self.assumed.lock().removals.push(change);
    }

    /// Whether a dry run's refusal may not hold for the operator, which has other rights and has made the earlier writes.
    fn is_inconclusive(&self, Target { kind, key, .. }: Target, refusal: &Refusal) -> bool {
        let assumed = self.assumed.lock();
        let definition = Resource::crds().key("", &format!("{}.{}", kind.resource.plural, key.of.group));
        let is_namespace_given = || {
            let mut objects = self.given.desired().flat_map(|desired| &desired.objects);
            objects.any(|object| object.key.of.is("", "Namespace") && object.key.name == key.namespace)
        };
        match refusal.blame {
            Blame::Sender => self.acts_at_home(),
            Blame::MissingNamespace => {
                self.own.is_none_or(|own| own.id().namespace == key.namespace && own.owner.home.is_none())
                    || is_namespace_given()
                    || assumed.written.contains(&ObjectKey::new("v1", "Namespace", "", &key.namespace))
            }
            Blame::MissingReference => !assumed.written.is_empty(),
            Blame::Taken => assumed.has_deleted_a_service,
            Blame::Object | Blame::Schema => {
                refusal.error.severity == Severity::Transient || assumed.written.contains(&definition)
            }
        }
    }

    /// Without a dry run, only the schema shows a field that the server would refuse. The input may change a CRD's.
    fn require_valid_fields(&self, Target { kind, .. }: Target, write: &Write) -> Result<(), Error> {
        let (Write::Create(body) | Write::Update { body, .. } | Write::Recreate(body)) = write else { return Ok(()) };
        let mut provided = self.given.desired().flat_map(|desired| &desired.provided_kinds);
        let is_provided = provided.any(|provided| provided.kind == *kind.resource.of.kind);
        match first_violation(body, &kind.info.schema) {
            Some(violation) if !is_provided => Err(Error::invalid(violation)),
            _ => Ok(()),
        }
    }

    fn is_unread(&self, key: &ObjectKey) -> bool {
        self.assumed.lock().unread.as_ref().is_some_and(|unread| unread.contains_key(key))
    }

    fn show_server_warnings(&self, target: Target, warnings: &[String]) {
        if !warnings.is_empty() {
            let text = format_warnings(warnings, self.secrecy(target));
            (self.session.warn)(&format!("{}: the API server warns: {text}", target.key));
        }
    }
}

/// Turns a refusal into the reason why the server could not confirm a verdict.
fn unconfirmed(refusal: Refusal) -> Error {
    Error::new(Severity::Transient, refusal.error.message)
}

impl Cluster for PreviewPorts<'_> {
    type Watch = NoWatch;

    /// The session has connected when the config was loaded, and has recorded the cluster in its status.
    async fn connect(&self, _: &ClusterRef) -> Connection {
        let Some((own, secret)) = self.own.and_then(|own| Some((own, own.cluster_secret()?))) else {
            return Connection::Refused(edited());
        };
        match self.session.other_clusters.get(&secret) {
            Ok(other) => {
                let home_uid =
                    own.owner.home.as_deref().or(other.reached.uid.as_deref()).unwrap_or_default().to_owned();
                Connection::Up(Reached { home_uid, ..other.reached })
            }
            Err(error) => Connection::Refused(error),
        }
    }

    fn outage(&self) -> Option<String> {
        None
    }

    fn new_watch(&self) -> NoWatch {
        NoWatch
    }

    async fn kind(&self, api_version: &str, of: &GroupKind, version: VersionMatch) -> Result<Kind, Error> {
        let mut provided = self.given.desired().flat_map(|desired| &desired.provided_kinds);
        let provided = provided.find(|provided| provided.api_version == api_version && provided.kind == *of.kind);
        let served = self.actor()?.cluster.catalog.look_up(api_version, &of.kind, version).await;
        match (served, provided) {
            (Err(ResolveError::NotServed { .. }), Some(provided)) => {
                let resource = Resource::known(api_version, &of.kind, &provided.plural, provided.namespaced);
                self.assumed.lock().kinds.insert(resource.clone());
                Ok(Kind { resource, info: KindInfo::new(openapi::unknown(), Default::default()).into() })
            }
            (served, _) => Ok(served?),
        }
    }

    async fn get(&self, target: Target<'_>) -> Result<Option<Value>, Error> {
        let Target { kind, key, .. } = target;
        {
            let mut assumed = self.assumed.lock();
            if let Some(handed_over) = assumed.handed_over.get(key) {
                return Ok(Some(handed_over.clone()));
            }
            if let Some(read_ahead) = assumed.read_ahead.remove(key) {
                return Ok(read_ahead);
            }
            if assumed.kinds.contains(&kind.resource) {
                return Ok(None);
            }
        }
        let live = self.get_within_rights(target).await;
        match (live, &mut self.assumed.lock().unread) {
            (Err(Failure::Gap(error)), Some(unread)) => {
                unread.insert(key.clone(), error);
                Ok(None)
            }
            (live, _) => Ok(live?),
        }
    }

    async fn read(&self, _: &mut NoWatch, target: Target<'_>, _: ReadFrom) -> Result<Option<Value>, Error> {
        Cluster::get(self, target).await
    }

    async fn find(&self, _: &mut NoWatch, _: &Kind, _: &WaitTarget) -> Result<Vec<Value>, Error> {
        Err(Error::invalid("a preview takes every waitFor to hold"))
    }

    async fn dry_run(
        &self,
        options: &ReconcileOptions<'_>,
        target: Target<'_>,
        live: &Value,
        wanted: &Value,
    ) -> Result<Value, Refusal> {
        if self.is_unread(target.key) {
            return Err(Error::new(Severity::Transient, "it may not be read").into());
        }
        match self.executor(&self.actor()?, options, target).dry_run(live, wanted).await {
            Ok((object, warnings)) => {
                // Where a write follows, its own dry run says the same.
                if !options.writes() {
                    self.show_server_warnings(target, &warnings);
                }
                Ok(object)
            }
            Err(refusal) if self.is_inconclusive(target, &refusal) => Err(unconfirmed(refusal).into()),
            Err(refusal) => Err(refusal),
        }
    }

    async fn write(
        &self,
        options: &ReconcileOptions<'_>,
        _: &NoWatch,
        target: Target<'_>,
        live: Option<&Value>,
        write: &Write,
    ) -> Result<WriteResult, Refusal> {
        if self.is_unread(target.key) {
            return Ok(WriteResult::Assumed(None));
        }
        let verb = match write {
            Write::Patch(_) | Write::Update { .. } => "patch",
            Write::Recreate(_) | Write::Delete => "delete",
            Write::Create(_) | Write::CreateUnowned(_) => "create",
        };
        // A dry run discloses nothing, so it is made unless the server says that the operator's write would be refused.
        if let Err(Failure::Error(error)) = self.require_right(verb, target).await
            && error.is(Stall::Forbidden)
        {
            return Err(error.into());
        }
        self.note_removal(target, live, write);
        if let Write::Patch(offered) = write
            && Owner::former_of(offered).as_ref() == Some(options.owner)
        {
            let mut taken = offered.clone();
            annotate(&mut taken, names::FORMER_OWNER, None);
            self.assumed.lock().handed_over.insert(target.key.clone(), taken);
            return Ok(WriteResult::Assumed(None));
        }
        if self.assumed.lock().kinds.contains(&target.kind.resource) {
            return Ok(WriteResult::Assumed(Some(Error::new(Severity::Transient, "its CRD is not installed yet"))));
        }
        let reply = match self.executor(&self.actor()?, options, target).dry_run_write(live, write).await {
            Err(refusal) if self.is_inconclusive(target, &refusal) => {
                self.require_valid_fields(target, write)?;
                WriteResult::Assumed(Some(unconfirmed(refusal)))
            }
            reply => reply?,
        };
        let mut changes_spec = true;
        if let WriteResult::Written(after, warnings) = &reply {
            self.show_server_warnings(target, warnings);
            changes_spec = live.is_none_or(|live| live["spec"] != after["spec"]);
        }
        let mut assumed = self.assumed.lock();
        if changes_spec {
            assumed.written.insert(target.key.clone());
        }
        assumed.has_deleted_a_service |= matches!(write, Write::Delete) && target.key.of.is("", "Service");
        Ok(reply)
    }

    /// Everything is taken to become ready, so that the later waves show too.
    async fn readiness(&self, _: &mut NoWatch, _: ReadinessQuery<'_>) -> Result<ReadinessAnswer, Error> {
        Ok(ReadinessAnswer { verdict: Verdict::ready(), recheck_at: None })
    }

    async fn outdated_pods(&self, _: &Value) -> Result<Vec<Value>, Error> {
        Ok(Vec::new())
    }

    async fn delete_pod(&self, _: &Value) -> Result<(), Error> {
        Err(Error::invalid("a preview deletes no pod"))
    }

    /// The old pods are taken to go, too.
    async fn pods(&self, _: &str) -> Result<Vec<ActivePod>, Error> {
        Ok(Vec::new())
    }
}

impl Nodes for PreviewPorts<'_> {
    type Watch = NoWatch;

    /// Which namespaces the operator trusts is not known here.
    fn authority(&self) -> ActingAs {
        let spec = self.own.and_then(|own| own.spec.as_ref().ok());
        if spec.is_some_and(|spec| spec.service_account_name.is_some()) {
            ActingAs::Observer
        } else {
            ActingAs::Preview
        }
    }

    async fn select(&self, _: &mut NoWatch, labels: &Labels, _: ReadFrom) -> Result<Vec<String>, Error> {
        nodes::names(&self.actor()?, labels).await.map_err(|error| self.session.explain(&error, Secrecy::Public))
    }

    async fn validate_pod(&self, pod: &Value) -> Result<Option<String>, Error> {
        nodes::validate_pod(&self.actor()?, pod).await.map_err(|error| self.session.explain(&error, Secrecy::Public))
    }

    async fn write_board(&self, _: Option<&Value>, _: Value) -> Result<(), Error> {
        Err(Error::invalid("a preview gives no orders"))
    }
}
