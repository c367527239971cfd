//! The set's configs, as its objects.

use serde_json::{Value, json};

use super::{
    super::{
        super::server::{KINDS, child},
        checks,
    },
    Model, Unfiltered, not_for_a_set,
};
use crate::{
    api::{ClusterRef, names},
    discovery::Kind,
    model::{Error, GroupKind, Refusal, Severity},
    pass::ports::{Cluster, ReadFrom, ReadinessAnswer, ReadinessQuery, Target, VersionMatch},
    plan::{ReconcileOptions, WaitTarget, Write, WriteResult, cluster::Connection, pods::ActivePod},
    readiness,
};

/// Returns the config after a server-side apply by its only manager.
fn applied(live: Option<&Value>, body: &Value, manager: &str) -> Value {
    let mut config = live.unwrap_or(body).clone();
    config["spec"] = body["spec"].clone();
    let mut fields = json!({"f:spec": {"f:resourcesFrom": {}}});
    for field in ["labels", "annotations"] {
        config["metadata"][field] = body["metadata"][field].clone();
        let keys = body["metadata"][field].as_object().unwrap().keys();
        fields["f:metadata"][format!("f:{field}")] = keys.map(|key| (format!("f:{key}"), json!({}))).collect();
    }
    config["metadata"]["namespace"] = "n".into();
    config["metadata"]["managedFields"] =
        json!([{"manager": manager, "operation": "Apply", "apiVersion": names::API_VERSION, "fieldsV1": fields}]);
    config
}

impl Cluster for Model {
    type Watch = Unfiltered;

    fn outage(&self) -> Option<String> {
        None
    }
    fn new_watch(&self) -> Unfiltered {
        Unfiltered
    }

    async fn kind(&self, _: &str, _: &GroupKind, _: VersionMatch) -> Result<Kind, Error> {
        Ok(KINDS[child(0)].clone())
    }

    async fn get(&self, target: Target<'_>) -> Result<Option<Value>, Error> {
        drop(self.request()?);
        Ok(self.live(target))
    }

    async fn read(&self, _: &mut Unfiltered, target: Target<'_>, _: ReadFrom) -> Result<Option<Value>, Error> {
        Ok(self.live(target))
    }

    async fn dry_run(
        &self,
        _: &ReconcileOptions<'_>,
        _: Target<'_>,
        _: &Value,
        wanted: &Value,
    ) -> Result<Value, Refusal> {
        Ok(self.request().map(|_| wanted.clone())?)
    }

    async fn write(
        &self,
        options: &ReconcileOptions<'_>,
        _: &Unfiltered,
        target: Target<'_>,
        live: Option<&Value>,
        write: &Write,
    ) -> Result<WriteResult, Refusal> {
        let cluster = target.key.name.parse().unwrap();
        Ok(self.write_with(|world| {
            if world.configs.get(&cluster).map(|config| &config.live) != live {
                return Err(Error::new(Severity::Stale, "it has changed"));
            }
            let config = match write {
                Write::Create(body) | Write::Update { body, .. } => applied(live, body, &options.manager),
                Write::Delete => {
                    checks::on_delete(world, cluster);
                    let mut config = live.unwrap().clone();
                    config["metadata"]["deletionTimestamp"] = world.timestamp().to_string().into();
                    world.store(cluster, config);
                    return Ok(WriteResult::Terminating);
                }
                _ => panic!("a set that is not deleted made this write: {write:?}"),
            };
            checks::on_write(world, cluster, &config);
            Ok(WriteResult::Written(world.store(cluster, config), Vec::new()))
        })?)
    }

    async fn readiness(&self, _: &mut Unfiltered, query: ReadinessQuery<'_>) -> Result<ReadinessAnswer, Error> {
        Ok(ReadinessAnswer { verdict: readiness::evaluate(query.live, query.rule, &query.context), recheck_at: None })
    }

    async fn connect(&self, _: &ClusterRef) -> Connection {
        not_for_a_set()
    }
    async fn find(&self, _: &mut Unfiltered, _: &Kind, _: &WaitTarget) -> Result<Vec<Value>, Error> {
        not_for_a_set()
    }
    async fn pods(&self, _: &str) -> Result<Vec<ActivePod>, Error> {
        not_for_a_set()
    }
    async fn outdated_pods(&self, _: &Value) -> Result<Vec<Value>, Error> {
        not_for_a_set()
    }
    async fn delete_pod(&self, _: &Value) -> Result<(), Error> {
        not_for_a_set()
    }
}
