//! The objects of the model.

use serde_json::{Value, json};

use super::{
    super::{
        checks,
        faults::Request,
        operator::{ModelWatch, Topic, Watched},
        server::{CONFIG_MAP, Change, KINDS, NAMES, ObjectChange, STORE, WORKLOAD, index, written},
        tally::Seen,
    },
    ModelPorts,
};
use crate::{
    api::ClusterRef,
    discovery::Kind,
    model::{Error, GroupKind, Owner, Refusal, Severity, Stall},
    pass::ports::{Cluster, ReadFrom, ReadinessAnswer, ReadinessQuery, Target, VersionMatch, Watch},
    plan::{
        ReconcileOptions, WaitTarget, Write, WriteResult,
        cluster::{Connection, Reached},
        pods::ActivePod,
    },
    readiness::{self, VerdictInputs},
};

impl ModelPorts {
    /// Turns the object into `result` if it is still `live`, and returns it as it is then.
    async fn replace(
        &self,
        object: usize,
        live: Option<&Value>,
        result: Option<Value>,
    ) -> Result<Option<Value>, Error> {
        if self.world().server.refused_object == Some(object) {
            self.request(Request::Write).await?;
            return Err(Error::new(Stall::InvalidManifest, "admission refuses it"));
        }
        let expected_version = live.map(|live| live["metadata"]["resourceVersion"].clone());
        let change = Change::Object(ObjectChange { object, expected_version, result });
        self.send(change, |world| world.server.live(object).cloned()).await
    }
}

impl Cluster for ModelPorts {
    type Watch = ModelWatch;

    async fn connect(&self, _: &ClusterRef) -> Connection {
        let reached =
            Reached { uid: Some("edge".into()), server: "edge".into(), home_uid: "hub".into(), client_number: 0 };
        self.outage().map_or(Connection::Up(reached), Connection::Unreachable)
    }

    fn outage(&self) -> Option<String> {
        self.is_cluster_down().then(|| "it does not answer".to_owned())
    }

    fn new_watch(&self) -> ModelWatch {
        self.world().operator.new_watch(self.acting.slot)
    }

    /// Only a kind that can come and go takes a request.
    async fn kind(&self, _: &str, of: &GroupKind, _: VersionMatch) -> Result<Kind, Error> {
        let object = KINDS.iter().position(|kind| kind.resource.of == *of).unwrap();
        if object == STORE && self.world().server.needs_crd {
            self.world().operator.follow(Topic::Crd, self.acting.slot);
            self.request(Request::Discovery).await?;
            if !self.world().server.serves(object) {
                return Err(Error::new(Stall::UnknownKind, "the kind is not served"));
            }
        }
        Ok(KINDS[object].clone())
    }

    async fn get(&self, target: Target<'_>) -> Result<Option<Value>, Error> {
        self.request(Request::Read).await?;
        Ok(self.world().server.live(index(&target.key.name)).cloned())
    }

    async fn read(&self, watch: &mut ModelWatch, target: Target<'_>, from: ReadFrom) -> Result<Option<Value>, Error> {
        let object = index(&target.key.name);
        watch.track(Watched::Object(object));
        if from == ReadFrom::Server {
            self.request(Request::Read).await?;
        }
        let mut world = self.world();
        if from == ReadFrom::Server {
            // The reader has the change itself, so only the others hear of it.
            watch.stop();
            while world.cache_lags(object) {
                world.cache_next_version(object);
            }
            watch.track(Watched::Object(object));
        } else if world.cache_lags(object) {
            world.tally.note(Seen::StaleRead);
        }
        Ok(world.in_cache(object).cloned())
    }

    async fn find(&self, _: &mut ModelWatch, _: &Kind, _: &WaitTarget) -> Result<Vec<Value>, Error> {
        panic!("a config without waitFor looked for objects")
    }

    async fn dry_run(
        &self,
        _: &ReconcileOptions<'_>,
        target: Target<'_>,
        live: &Value,
        wanted: &Value,
    ) -> Result<Value, Refusal> {
        self.request(Request::Write).await?;
        let is_current = self.world().server.live(index(&target.key.name)).unwrap_or(&Value::Null) == live;
        if is_current { Ok(wanted.clone()) } else { Err(Error::new(Severity::Stale, "it has changed").into()) }
    }

    async fn write(
        &self,
        options: &ReconcileOptions<'_>,
        _: &ModelWatch,
        target: Target<'_>,
        live: Option<&Value>,
        write: &Write,
    ) -> Result<WriteResult, Refusal> {
        let object = index(&target.key.name);
        let applied = |live: Option<&Value>, body| Some(written(live, body, &options.manager, "Apply"));
        let after = match write {
            Write::Create(body) | Write::Update { patch: None, body, .. } => {
                self.replace(object, live, applied(live, body)).await?
            }
            Write::Update { patch: Some(target), body, .. } => {
                let patched = self.replace(object, live, Some(target.clone())).await?;
                self.replace(object, patched.as_ref(), applied(patched.as_ref(), body)).await?
            }
            Write::CreateUnowned(_) => panic!("a config without createNamespace created a namespace"),
            Write::Patch(target) => {
                match Owner::of(target) {
                    None => checks::on_release(&mut self.world(), &self.acting, object, live.unwrap()),
                    Some(_) => self.world().tally.note(Seen::Handover),
                }
                let patched = self.replace(object, live, Some(target.clone())).await;
                if patched.as_ref().is_err_and(|error| error.is(Stall::Forbidden)) {
                    checks::on_refused_handover(&mut self.world(), object);
                }
                patched?
            }
            Write::Delete | Write::Recreate(_) => {
                checks::on_delete(&mut self.world(), &self.acting, object, live.unwrap());
                match (self.replace(object, live, None).await?, write) {
                    (Some(_), _) => return Ok(WriteResult::Terminating),
                    (None, Write::Recreate(body)) => self.replace(object, None, applied(None, body)).await?,
                    (None, _) => None,
                }
            }
        };
        Ok(after.map_or(WriteResult::Gone, |live| WriteResult::Written(live, Vec::new())))
    }

    async fn readiness(&self, _: &mut ModelWatch, query: ReadinessQuery<'_>) -> Result<ReadinessAnswer, Error> {
        let inputs = VerdictInputs { expected_status: Some(&query.kind.info.expected_status), ..query.context };
        Ok(ReadinessAnswer { verdict: readiness::evaluate(query.live, query.rule, &inputs), recheck_at: None })
    }

    async fn outdated_pods(&self, _: &Value) -> Result<Vec<Value>, Error> {
        panic!("a config without a StatefulSet looked for its pods")
    }

    async fn delete_pod(&self, _: &Value) -> Result<(), Error> {
        panic!("a config without a StatefulSet deleted a pod")
    }

    async fn pods(&self, _: &str) -> Result<Vec<ActivePod>, Error> {
        self.request(Request::Read).await?;
        if !checks::is_config_map_in_use(&self.world()) {
            return Ok(Vec::new());
        }
        let pod = json!({
            "metadata": {"ownerReferences": [{"kind": "DaemonSet", "name": NAMES[WORKLOAD], "controller": true}]},
            "spec": {"volumes": [{"configMap": {"name": NAMES[CONFIG_MAP]}}]},
        });
        Ok(Vec::from_iter(ActivePod::read(&pod)))
    }
}
