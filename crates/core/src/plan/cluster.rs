//! Decides whether the cluster that a config's Secret reaches is the one that its objects are in.

use crate::{
    api::{HOME_CLUSTER, Status},
    model::{Error, SERVER_ID_PREFIX, Stall},
};

/// What came of following a config's Secret.
pub enum Connection {
    /// The first answer is still awaited. It brings another pass.
    Connecting,
    /// The cluster does not answer, for this reason. Its return brings another pass.
    Unreachable(String),
    /// The Secret cannot be read or used, or the cluster refuses its credential.
    Refused(Error),
    Up(Reached),
}

/// A cluster that answers.
#[derive(Clone, Debug)]
pub struct Reached {
    /// The UID of its kube-system namespace, unless the kubeconfig's user may not read that.
    pub uid: Option<String>,
    /// A digest of its address and its certificate authority.
    pub server: String,
    /// The UID of the kube-system namespace in the cluster that holds the config.
    pub home_uid: String,
    /// Tells this client and its cache from those of an earlier credential.
    pub client_number: u64,
}

/// What a status says of the config's cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterRecord {
    cluster: String,
    server: String,
    home: Option<String>,
}

impl ClusterRecord {
    pub fn is_in(&self, status: &Status) -> bool {
        status.cluster.as_ref() == Some(&self.cluster)
            && status.cluster_server.as_ref() == Some(&self.server)
            && status.home_cluster == self.home
    }

    pub fn added_to(self, status: &Status) -> Status {
        let Self { cluster, server, home } = self;
        Status { cluster: Some(cluster), cluster_server: Some(server), home_cluster: home, ..status.clone() }
    }
}

/// Returns what the status must say before the cluster is used. Fails if the objects may be in another one.
pub fn identify(status: &Status, reached: &Reached) -> Result<ClusterRecord, Error> {
    let server = reached.server.clone();
    let found = match &reached.uid {
        Some(uid) if *uid == reached.home_uid => HOME_CLUSTER.to_owned(),
        Some(uid) => uid.clone(),
        None => format!("{SERVER_ID_PREFIX}{server}"),
    };
    let Some(recorded) = &status.cluster else {
        if status.resources.iter().any(|entry| entry.uid.is_some()) {
            return Err(edited());
        }
        let home = (found != HOME_CLUSTER).then(|| reached.home_uid.clone());
        return Ok(ClusterRecord { cluster: found, server, home });
    };
    let has_both_uids = reached.uid.is_some() && !recorded.starts_with(SERVER_ID_PREFIX);
    let is_same = if has_both_uids { *recorded == found } else { status.cluster_server.as_ref() == Some(&server) };
    if is_same {
        return Ok(ClusterRecord { cluster: recorded.clone(), server, home: status.home_cluster.clone() });
    }
    let cause = if has_both_uids {
        "it now reaches another cluster than the one that has the config's objects"
    } else {
        "it now names another server or certificate authority, and without the right to get the namespace kube-system, \
         before and now, that counts as another cluster"
    };
    let message = format!(
        "{cause}, so nothing is applied or deleted. Restore the Secret, or delete the config with --cascade=orphan and \
         create it again"
    );
    Err(Error::new(Stall::ClusterChanged, message))
}

/// Returns the error for a `cluster` that was added or removed, which a CRD without its rule lets through.
pub fn edited() -> Error {
    Error::new(Stall::InvalidSpec, "it cannot be added or removed once the config has objects; create another config")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reached(uid: Option<&str>, server: &str) -> Reached {
        Reached { uid: uid.map(str::to_owned), server: server.to_owned(), home_uid: "hub".to_owned(), client_number: 0 }
    }

    fn first(reached: &Reached) -> Status {
        identify(&Status::default(), reached).unwrap().added_to(&Status::default())
    }

    #[test]
    fn only_another_cluster_puts_the_home_cluster_into_stamps() {
        for (uid, cluster, home) in
            [(Some("edge"), "edge", Some("hub")), (Some("hub"), "home", None), (None, "server-a", Some("hub"))]
        {
            let status = first(&reached(uid, "a"));
            assert_eq!((status.cluster.as_deref(), status.home_cluster.as_deref()), (Some(cluster), home));
        }
    }

    #[test]
    fn a_cluster_is_the_same_by_its_uid_and_without_one_by_its_address() {
        for (before, now, is_same) in [
            (reached(Some("edge"), "a"), reached(Some("edge"), "b"), true),
            (reached(Some("edge"), "a"), reached(Some("rebuilt"), "a"), false),
            (reached(Some("edge"), "a"), reached(Some("hub"), "b"), false),
            (reached(Some("hub"), "a"), reached(Some("hub"), "b"), true),
            (reached(Some("edge"), "a"), reached(None, "a"), true),
            (reached(Some("edge"), "a"), reached(None, "b"), false),
            (reached(None, "a"), reached(Some("edge"), "a"), true),
            (reached(None, "a"), reached(Some("edge"), "b"), false),
            (reached(None, "a"), reached(None, "b"), false),
        ] {
            let status = first(&before);
            let record = identify(&status, &now).map(|record| record.added_to(&status).cluster);
            let expected = if is_same { Ok(status.cluster.clone()) } else { Err(Some(Stall::ClusterChanged)) };
            assert_eq!(record.map_err(|error| error.stall()), expected, "{before:?} {now:?}");
        }
    }
}
