//! Connects a command to the cluster that a config's Secret reaches. The caller reads the Secret, and the requests in that
//! cluster are made as its user.

use std::sync::Arc;

use desiredconfig_core::{
    compare::Secrecy,
    model::{Config, Error, ObjectKey, Owner, Severity, Stall, inputs::InputKind},
    plan::cluster::{Reached, identify},
};

use super::{connections::OtherCluster, identity::Failure, session::Session};
use crate::{
    cluster::{
        Health, ObjectClient,
        other::{Kubeconfig, cluster_uid, connect_once},
    },
    source::input_resource,
};

/// Who chose the Secret that a config names.
#[derive(Clone, Copy, PartialEq)]
pub enum Chosen {
    /// The config is new, and comes from the caller's own files.
    ByCaller,
    ByOthers,
}

impl Session {
    /// Returns the client for a config's objects. That of another cluster exists once [`Self::connect`] has succeeded.
    pub fn target(&self, config: &Config) -> Result<ObjectClient, Error> {
        match config.cluster_secret() {
            Some(secret) => Ok(self.other_clusters.get(&secret)?.actor),
            None => Ok(self.actor.clone()),
        }
    }

    /// Connects to the config's cluster, if it names one. Returns the config as the operator has it once it has done the same.
    pub async fn connect(&self, config: Arc<Config>, chosen: Chosen) -> Result<Arc<Config>, Failure> {
        let (Some(secret), Some(status)) = (config.cluster_secret(), &config.status) else { return Ok(config) };
        let record = async {
            let mut reached = self.reach(&config, &secret, chosen).await?;
            reached.home_uid = match (&status.home_cluster, &status.cluster) {
                (Some(home), _) => home.clone(),
                (None, Some(_)) if status.cluster_server.as_ref() == Some(&reached.server) => {
                    reached.uid.clone().unwrap_or_default()
                }
                (None, _) => self.home_uid(&config).await?,
            };
            Ok::<_, Failure>(identify(status, &reached)?)
        };
        let record =
            Box::pin(record).await.map_err(|failure| failure.context(format!("cluster: Secret {}", secret.name)))?;
        let status = record.added_to(status);
        let owner = Owner { home: status.home_cluster.as_deref().map(Arc::from), ..config.owner.clone() };
        Ok(Config { owner, status: Some(status.into()), ..Config::clone(&config) }.into())
    }

    async fn reach(&self, config: &Config, secret: &ObjectKey, chosen: Chosen) -> Result<Reached, Failure> {
        if !self.reaches_other_clusters {
            return Err(Failure::invalid("no other cluster is reached from here; run `desiredconfig diff`"));
        }
        let stored = self.actor.get_value(&input_resource(InputKind::Secret), secret).await;
        let stored = stored.map_err(|error| Failure::of_request(self, &error, Secrecy::Secret))?;
        let kubeconfig =
            Kubeconfig::from_secret(&stored.ok_or_else(|| Error::new(Stall::NotFound, "it does not exist"))?)?;
        if !self.may_reach(config, &kubeconfig, chosen).await {
            let message = "its server is not under a prefix that --allow-cluster names. Without that flag, a command \
                           reaches only the servers that the operator has accepted";
            return Err(Failure::Gap(Error::new(Stall::InvalidKubeconfig, message)));
        }
        let connect = async || {
            let (cluster, health) = connect_once(&kubeconfig, self.actor.cluster.client.timeout()).await?;
            let uid = match health {
                Health::Up { uid } => uid,
                Health::Unreachable(cause) => {
                    return Err(Error::new(Severity::Transient, format!("its cluster is unreachable: {cause}")));
                }
                Health::Unauthorized | Health::Unknown => return Err(Health::unauthorized()),
            };
            let reached =
                Reached { uid, server: kubeconfig.server_digest(), home_uid: String::new(), client_number: 0 };
            Ok(OtherCluster { actor: ObjectClient::without_impersonation(&cluster), reached })
        };
        let attempt = self.other_clusters.attempt(secret);
        match attempt.get_or_init(connect).await.clone() {
            Ok(other) => Ok(other.reached),
            // One cluster that is down is no fault of the input.
            Err(error) if error.severity == Severity::Transient => Err(Failure::Gap(error)),
            Err(error) => Err(error.into()),
        }
    }

    /// A tenant may have written the Secret, and must not choose where the caller's machine connects to. A command does not
    /// know the operator's flags, but a status shows which server those have let through.
    async fn may_reach(&self, config: &Config, kubeconfig: &Kubeconfig, chosen: Chosen) -> bool {
        if !self.allowed_clusters.is_empty() {
            return kubeconfig.is_under(&self.allowed_clusters);
        }
        let server = Some(kubeconfig.server_digest());
        let has_accepted =
            |config: &Config| config.status.as_ref().is_some_and(|status| status.cluster_server == server);
        if chosen == Chosen::ByCaller || has_accepted(config) {
            return true;
        }
        let namespace = &config.id().namespace;
        let stored = self.all(namespace).await.unwrap_or_default();
        stored.iter().any(|other| other.id().namespace == *namespace && has_accepted(other))
    }

    /// A caller who may not read kube-system finds the UID in the status of a config that is in another cluster.
    async fn home_uid(&self, config: &Config) -> Result<String, Failure> {
        let error = match cluster_uid(&self.actor.cluster).await {
            Ok(uid) => return Ok(uid),
            Err(error) => error,
        };
        let stored = self.all(&config.id().namespace).await.unwrap_or_default();
        let recorded = stored.iter().find_map(|other| other.status.as_ref()?.home_cluster.clone());
        recorded.ok_or_else(|| Failure::of_request(self, &error, Secrecy::Public))
    }
}
