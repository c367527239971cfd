//! The first step of a pass over a config with `spec.cluster`: reach that cluster, and make sure that it is the right one.

use std::{sync::Arc, time::Instant};

use super::{
    context::Pass,
    load,
    memory::Memory,
    ports::{Cluster, ConfigStore, Ports},
};
use crate::{
    api::Status,
    model::{Error, Findings},
    plan::cluster::{Connection, edited, identify},
};

pub(super) enum Connected {
    /// The pass may go on. That is also the answer for a config that needs no other cluster.
    Yes,
    No(Obstacle),
    /// The pass ends here, with nothing to report. The next one is due at this time, or when the cluster has answered.
    Later(Option<Instant>),
}

/// Why the config's cluster cannot be used.
pub(super) enum Obstacle {
    Outage(String),
    Refusal(Error),
}

pub(super) async fn connect<P: Ports>(
    pass: Pass<'_, P>,
    stored: &Status,
    memory: &mut Memory<P::Watch>,
) -> Result<Connected, Error> {
    let Pass { ports, options, config, previous } = pass;
    if config.spec.is_err() || (options.spec.suspend && !options.is_preview) {
        return Ok(Connected::Yes);
    }
    let Some(cluster) = &options.spec.cluster else {
        return Ok(match stored.cluster {
            Some(_) => Connected::No(Obstacle::Refusal(edited().context("cluster"))),
            None => Connected::Yes,
        });
    };
    let subject = format!("cluster: Secret {}", cluster.secret_ref.name);
    let refused = |error: Error| Connected::No(Obstacle::Refusal(error.context(&subject)));
    let (connected, client_number) = match ports.cluster().connect(cluster).await {
        Connection::Connecting => (Connected::Later(None), None),
        Connection::Unreachable(why) => (Connected::No(Obstacle::Outage(why)), None),
        Connection::Refused(error) => (refused(error), None),
        Connection::Up(reached) => match identify(stored, &reached) {
            Err(error) => (refused(error), None),
            Ok(record) if record.is_in(stored) || options.is_preview => (Connected::Yes, Some(reached.client_number)),
            // Stamps, handovers and the choice of a replica all go by the stored status, so that comes first.
            Ok(record) => {
                let status = memory.status.insert(Arc::new(record.added_to(previous)));
                ports.config_store().write_status(status).await?;
                (Connected::Later(Some(ports.now())), None)
            }
        },
    };
    // The watches, the verdicts and the charts' lookups all came from the earlier client.
    if std::mem::replace(&mut memory.client_number, client_number).is_some_and(|last| Some(last) != client_number) {
        memory.suspend();
        load::stop(ports, memory);
    }
    Ok(connected)
}

impl Obstacle {
    /// Returns the findings of a pass that could look at no object.
    pub fn findings<P: Ports>(self, pass: Pass<'_, P>, memory: &mut Memory<P::Watch>) -> Findings {
        let Pass { ports, config, .. } = pass;
        let advice = if config.is_deleted {
            ". The deletion waits; to leave the objects where they are, delete the config again with --cascade=orphan"
        } else {
            ""
        };
        match self {
            Self::Outage(why) => Findings { outage: Some(why + advice), ..pass.unchecked(None) },
            Self::Refusal(error) => {
                let retry = Some(memory.backoff.fail(ports.now(), error.severity.longest_delay()));
                Findings { retry, ..pass.unchecked(Some(Error { message: error.message + advice, ..error })) }
            }
        }
    }
}
