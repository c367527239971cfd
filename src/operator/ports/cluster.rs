//! The objects of the cluster that a config manages.

use desiredconfig_core::{
    api::{ClusterRef, DeleteOptions},
    compare::Secrecy,
    model::{Error, GroupKind, Refusal},
    pass::ports::{Cluster, ReadFrom, ReadinessAnswer, ReadinessQuery, Target, VersionMatch},
    plan::{
        ReconcileOptions, WaitTarget, Write, WriteResult,
        cluster::{Connection, edited},
        pods::ActivePod,
    },
    readiness::WorkloadId,
};
use serde_json::Value;

use super::{context::Context, link::Link, readiness_inputs::PODS, target_access::TargetAccess, watch::ObjectWatch};
use crate::{
    cluster::{
        ApiError, Audience, Executor, Kind,
        cache::{ObjectQuery, TrackedObject},
        explain, parse_object,
    },
    operator::registry::Topic,
};

pub struct TargetCluster<'a>(pub Context<'a>);

impl TargetAccess {
    fn executor<'a>(&'a self, options: &'a ReconcileOptions<'a>, target: Target<'a>) -> Executor<'a> {
        Executor { actor: &self.actor, options, target, audience: Audience::ConfigAuthor }
    }

    /// Lists pods as the operator, and keeps what `pick` returns for each one's name and JSON.
    async fn list_pods<T>(
        &self,
        namespace: &str,
        selector: &str,
        pick: impl Fn(&str, &str) -> Result<Option<T>, ApiError>,
    ) -> Result<Vec<T>, Error> {
        let operator = self.operator();
        match operator.list(&PODS, namespace, selector, &pick).await {
            // Outside the watched namespaces the operator has no rights by design. If the config's identity has none
            // there either, no pod can ever be known, and waiting for them would never end.
            Err(error) if error.code == 403 && !self.cache.covers(namespace) => {
                match self.actor.list(&PODS, namespace, selector, &pick).await {
                    Err(error) if error.missing_right().is_some() => Ok(Vec::new()),
                    pods => pods.map_err(|error| self.explain(&error)),
                }
            }
            pods => pods.map_err(|error| explain(&error, &operator, Secrecy::Public)),
        }
    }

    /// Reads the matching objects as the config's identity. The watch only says when to.
    async fn list_matches(
        &self,
        watch: &mut ObjectWatch,
        kind: &Kind,
        wait: &WaitTarget,
    ) -> Result<Vec<Value>, ApiError> {
        let Self { cache, actor } = self;
        let resource = &kind.resource;
        let key = &resource.key(&wait.key.namespace, &wait.key.name);
        if !watch.is_subscribed(resource) {
            let (verb, name) = if wait.has_exact_name { ("get", &*key.name) } else { ("list", "") };
            actor.require_access(verb, resource, &key.namespace, name).await?;
            let (namespace, name_prefix) = (key.namespace.to_string(), key.name.to_string());
            watch.subscribe(cache, resource, ObjectQuery { namespace, name_prefix, selector: wait.selector.clone() });
        }
        if wait.has_exact_name {
            return Ok(Vec::from_iter(actor.get_value(resource, key).await?));
        }
        let pick =
            |name: &str, json: &str| name.starts_with(&*key.name).then(|| parse_object(resource, json)).transpose();
        actor.list(resource, &key.namespace, &wait.selector.to_string(), pick).await
    }
}

impl Cluster for TargetCluster<'_> {
    type Watch = ObjectWatch;

    async fn connect(&self, _: &ClusterRef) -> Connection {
        let Context { shared, config, handles, actor } = &self.0;
        let Some(secret) = config.cluster_secret() else { return Connection::Refused(edited()) };
        let link = handles.link.lock().take().filter(|link| link.secret == secret);
        let mut link = link.unwrap_or_else(|| Link::new(secret, &handles.wake).into());
        // Boxed, so that it does not add to the size of every other config's pass.
        let connection = Box::pin(link.connect(shared, config, actor)).await;
        *handles.link.lock() = Some(link);
        connection
    }

    fn outage(&self) -> Option<String> {
        self.0.handles.link.lock().as_ref()?.outage()
    }

    fn new_watch(&self) -> ObjectWatch {
        ObjectWatch::new(&self.0.handles.wake)
    }

    async fn kind(&self, api_version: &str, of: &GroupKind, version: VersionMatch) -> Result<Kind, Error> {
        let Context { shared, config, .. } = self.0;
        // Only a group with a dot can have CRDs.
        if of.group.contains('.') {
            shared.registry.follow(Topic::Group(config.cluster_secret(), of.group.clone()), config.id());
        }
        Ok(self.0.target()?.actor.cluster.catalog.look_up(api_version, &of.kind, version).await?)
    }

    async fn get(&self, target: Target<'_>) -> Result<Option<Value>, Error> {
        let actor = &self.0.target()?.actor;
        actor.get_value(&target.kind.resource, target.key).await.map_err(|error| explain(&error, actor, target.secrecy))
    }

    async fn read(&self, watch: &mut ObjectWatch, target: Target<'_>, from: ReadFrom) -> Result<Option<Value>, Error> {
        let TargetAccess { cache, actor } = &self.0.target()?;
        let resource = &target.kind.resource;
        let read = async {
            let tracked =
                cache.track_if_permitted(actor, &mut watch.tracked, resource, target.key, &watch.signal).await?;
            let live = tracked.read(actor, target.key, from).await?;
            live.map(|live| parse_object(resource, live.json.text())).transpose()
        };
        read.await.map_err(|error| explain(&error, actor, target.secrecy))
    }

    async fn find(&self, watch: &mut ObjectWatch, kind: &Kind, wait: &WaitTarget) -> Result<Vec<Value>, Error> {
        let access = self.0.target()?;
        access.list_matches(watch, kind, wait).await.map_err(|error| access.explain(&error))
    }

    async fn dry_run(
        &self,
        options: &ReconcileOptions<'_>,
        target: Target<'_>,
        live: &Value,
        wanted: &Value,
    ) -> Result<Value, Refusal> {
        let (object, _warnings) = self.0.target()?.executor(options, target).dry_run(live, wanted).await?;
        Ok(object)
    }

    async fn write(
        &self,
        options: &ReconcileOptions<'_>,
        watch: &ObjectWatch,
        target: Target<'_>,
        live: Option<&Value>,
        write: &Write,
    ) -> Result<WriteResult, Refusal> {
        let awaited = watch.tracked.as_ref().map(TrackedObject::begin_write);
        let put_in_cache = |reply: &_| {
            if let Some(awaited) = &awaited {
                awaited.record_reply(reply);
            }
        };
        self.0.target()?.executor(options, target).perform(live, write, put_in_cache).await
    }

    async fn readiness(&self, watch: &mut ObjectWatch, query: ReadinessQuery<'_>) -> Result<ReadinessAnswer, Error> {
        let access = &self.0.target()?;
        let answer = watch.readiness_inputs.judge(self.0.config, access, &watch.signal, query).await;
        answer.map_err(|error| access.explain(&error))
    }

    async fn pods(&self, namespace: &str) -> Result<Vec<ActivePod>, Error> {
        self.0
            .target()?
            .list_pods(namespace, "", |_, json| parse_object(&PODS, json).map(|pod| ActivePod::read(&pod)))
            .await
    }

    async fn outdated_pods(&self, stateful_set: &Value) -> Result<Vec<Value>, Error> {
        let Some(workload) = WorkloadId::from_object(stateful_set) else { return Ok(Vec::new()) };
        let revision = stateful_set["status"]["updateRevision"].as_str().unwrap_or_default();
        // The cache spares an ordinary rollout every request.
        let access = self.0.target()?;
        let cached = access.cache.track_pods(&PODS, workload.clone(), &self.new_watch().signal);
        if cached.facts().await.is_some_and(|pods| !pods.iter().any(|pod| pod.is_unready_and_outdated(revision))) {
            return Ok(Vec::new());
        }
        let prefix = format!("{}-", stateful_set["metadata"]["name"].as_str().unwrap_or_default());
        let pick = |name: &str, json: &str| name.starts_with(&prefix).then(|| parse_object(&PODS, json)).transpose();
        access.list_pods(&workload.namespace, "statefulset.kubernetes.io/pod-name", pick).await
    }

    async fn delete_pod(&self, pod: &Value) -> Result<(), Error> {
        let metadata = |field| pod["metadata"][field].as_str().unwrap_or_default();
        let key = PODS.key(metadata("namespace"), metadata("name"));
        let access = self.0.target()?;
        let deleted = access.actor.delete(&PODS, &key, pod, &DeleteOptions::default()).await;
        deleted.map(drop).map_err(|error| access.explain(&error))
    }
}
