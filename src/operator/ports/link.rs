//! A config's way to its other cluster: the Secret, which is read in every pass, and the client that is made from it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    compare::Secrecy,
    model::{Config, Error, ObjectKey, Stall, inputs::InputKind},
    pass::{
        UNWATCHED_POLL,
        ports::{ReadFrom, Watch},
    },
    plan::cluster::{Connection, Reached},
};

use super::watch::ObjectWatch;
use crate::{
    cluster::{Health, ObjectClient, explain, other::Kubeconfig, parse_object, signal::Enqueue},
    operator::{other_clusters::OtherCluster, registry::Topic, shared::Shared},
    source::input_resource,
};

/// How often an idle config checks that its ServiceAccount may still read the Secret. No watch tells of a lost right.
const ACCESS_RECHECK: Duration = Duration::from_secs(300);

pub struct Link {
    pub secret: ObjectKey,
    watch: ObjectWatch,
    /// The cluster, and the version of the Secret that it was last read from.
    cluster: Option<(Arc<OtherCluster>, u64)>,
}

impl Link {
    pub fn new(secret: ObjectKey, wake: &Enqueue) -> Self {
        Self { secret, watch: ObjectWatch::new(wake), cluster: None }
    }

    /// Returns the cluster, unless the last attempt to read the Secret has failed.
    pub fn cluster(&self) -> Option<&Arc<OtherCluster>> {
        self.cluster.as_ref().map(|(cluster, _)| cluster)
    }

    /// `actor` is the config's identity at home.
    pub async fn connect(&mut self, shared: &Shared, config: &Config, actor: &ObjectClient) -> Connection {
        shared.registry.follow(Topic::Cluster(self.secret.clone()), config.id());
        let connection = self.try_connect(shared, config, actor).await;
        // An outage that is over before its announcement is made would otherwise stay in the status.
        let is_out = matches!(connection, Ok(Connection::Unreachable(_)));
        let recheck = (is_out || self.watch.is_down()).then_some(UNWATCHED_POLL);
        if let Some(delay) = recheck.or(actor.service_account_name().map(|_| ACCESS_RECHECK)) {
            shared.queue.push_at(config.id(), Instant::now() + delay);
        }
        connection.unwrap_or_else(Connection::Refused)
    }

    async fn try_connect(
        &mut self,
        shared: &Shared,
        config: &Config,
        actor: &ObjectClient,
    ) -> Result<Connection, Error> {
        let Self { secret, watch, cluster: held } = self;
        let last = held.take();
        let resource = &input_resource(InputKind::Secret);
        let read = async {
            let tracked = shared.cache.track_if_permitted(actor, &mut watch.tracked, resource, secret, &watch.signal);
            tracked.await?.read(actor, secret, ReadFrom::Cache).await
        };
        let failed = |error| explain(&error, actor, Secrecy::Secret);
        let live = read.await.map_err(failed)?.ok_or_else(|| Error::new(Stall::NotFound, "it does not exist"))?;
        let cluster = match &last {
            Some((cluster, version)) if *version == live.version && live.version != 0 => cluster.clone(),
            _ => {
                let kubeconfig = Kubeconfig::from_secret(&parse_object(resource, live.json.text()).map_err(failed)?)?;
                if !shared.trusts(config.id()) && !kubeconfig.is_under(&shared.settings.allowed_clusters) {
                    let message = "its server is not allowed: it is not under a prefix that --allow-cluster names";
                    return Err(Error::new(Stall::InvalidKubeconfig, message));
                }
                shared.other_clusters.get_or_start(secret, kubeconfig).await?
            }
        };
        *held = Some((cluster.clone(), live.version));

        let home_uid = shared.other_clusters.home_uid().await?.to_owned();
        let health = cluster.monitored.health.borrow().clone();
        if health != Health::Unknown {
            cluster.gauge.set(health.is_up());
        }
        Ok(match health {
            Health::Unknown => Connection::Connecting,
            Health::Unreachable(cause) => Connection::Unreachable(self.describe_outage(&cause)),
            Health::Unauthorized => Connection::Refused(Health::unauthorized()),
            Health::Up { uid } => {
                let server = cluster.kubeconfig.server_digest();
                Connection::Up(Reached { uid, server, home_uid, client_number: cluster.number })
            }
        })
    }

    /// Returns why the cluster cannot be reached, if it cannot.
    pub fn outage(&self) -> Option<String> {
        match &*self.cluster()?.monitored.health.borrow() {
            Health::Unreachable(cause) => Some(self.describe_outage(cause)),
            _ => None,
        }
    }

    fn describe_outage(&self, cause: &str) -> String {
        format!("the cluster of the Secret {} is unreachable: {cause}", self.secret.name)
    }
}
