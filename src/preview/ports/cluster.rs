//! The target cluster as a preview sees it: direct reads, and dry runs in place of writes.

use desiredconfig_core::{
    api::{Labels, names},
    compare::{Secrecy, openapi},
    model::{Blame, Error, GroupKind, ObjectKey, Owner, Refusal, Severity, live::annotate},
    pass::ports::{Cluster, Nodes, ReadFrom, ReadinessAnswer, ReadinessQuery, Target, VersionMatch},
    plan::{ReconcileOptions, WaitTarget, Write, WriteResult, format_warnings, pods::ActivePod, static_pods::ActingAs},
    readiness::Verdict,
};
use serde_json::Value;

use super::shared::{NoWatch, PreviewPorts};
use crate::cluster::{Audience, Executor, Kind, KindInfo, ResolveError, Resource, nodes};

impl PreviewPorts<'_> {
    /// Returns whom the object's owner annotation names, and keeps the object for the next read. If it can't be read,
    /// that next read reports why.
    pub async fn read_owner_ahead(&self, kind: &Kind, key: &ObjectKey) -> Option<Owner> {
        let live = Cluster::get(self, Target { kind, key, secrecy: Secrecy::Secret }).await.ok()?;
        let owner = live.as_ref().and_then(Owner::of);
        self.assumed.lock().read_ahead.insert(key.clone(), live);
        owner
    }

    fn executor<'a>(&'a self, options: &'a ReconcileOptions<'a>, target: Target<'a>) -> Executor<'a> {
        Executor { actor: &self.session.actor, options, target, audience: Audience::Caller }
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
            Blame::Sender => true,
            Blame::MissingNamespace => {
                self.own.is_none_or(|own| own.id().namespace == key.namespace) || is_namespace_given()
            }
            Blame::MissingReference => !assumed.written.is_empty(),
            Blame::Taken => assumed.has_deleted_a_service,
            Blame::Object | Blame::Schema => {
                refusal.error.severity == Severity::Transient || assumed.written.contains(&definition)
            }
        }
    }

    fn show_server_warnings(&self, target: Target, warnings: &[String]) {
        if !warnings.is_empty() {
            let text = format_warnings(warnings, target.secrecy);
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

    fn new_watch(&self) -> NoWatch {
        NoWatch
    }

    async fn kind(&self, api_version: &str, of: &GroupKind, version: VersionMatch) -> Result<Kind, Error> {
        let mut provided = self.given.desired().flat_map(|desired| &desired.provided_kinds);
        let provided = provided.find(|provided| provided.api_version == api_version && provided.kind == *of.kind);
        let served = self.session.actor.cluster.catalog.look_up(api_version, &of.kind, version).await;
        match (served, provided) {
            (Err(ResolveError::NotServed { .. }), Some(provided)) => {
                let resource = Resource::known(api_version, &of.kind, &provided.plural, provided.namespaced);
                self.assumed.lock().kinds.insert(resource.clone());
                Ok(Kind { resource, info: KindInfo::new(openapi::unknown(), Default::default()).into() })
            }
            (served, _) => Ok(served?),
        }
    }

    async fn get(&self, Target { kind, key, secrecy }: Target<'_>) -> Result<Option<Value>, Error> {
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
        self.session.actor.get_value(&kind.resource, key).await.map_err(|error| self.session.explain(&error, secrecy))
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
        match self.executor(options, target).dry_run(live, wanted).await {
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
        let reply = match self.executor(options, target).dry_run_write(live, write).await {
            Err(refusal) if self.is_inconclusive(target, &refusal) => WriteResult::Assumed(Some(unconfirmed(refusal))),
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
            ActingAs::ServiceAccount
        } else {
            ActingAs::Preview
        }
    }

    async fn select(&self, _: &mut NoWatch, labels: &Labels, _: ReadFrom) -> Result<Vec<String>, Error> {
        nodes::names(&self.session.actor, labels).await.map_err(|error| self.session.explain(&error, Secrecy::Public))
    }

    async fn validate_pod(&self, pod: &Value) -> Result<Option<String>, Error> {
        nodes::validate_pod(&self.session.actor, pod)
            .await
            .map_err(|error| self.session.explain(&error, Secrecy::Public))
    }

    async fn write_board(&self, _: Option<&Value>, _: Value) -> Result<(), Error> {
        Err(Error::invalid("a preview gives no orders"))
    }
}
