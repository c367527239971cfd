//! Tells the catalog and the configs concerned when kinds change: a CRD comes, changes or goes, or the control plane is
//! upgraded. The operator copes without the right to watch CRDs.

use std::{
    collections::HashMap,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, ResourceExt,
    core::PartialObjectMeta,
    runtime::watcher::{self, Event, watcher},
};

use super::{queue::Lane, registry::Topic, shared::Shared};
use crate::{
    cluster::{Resource, follow_upgrades, watch::PAUSES},
    telemetry::metrics::{METRICS, WatchHealth},
};

/// The resource version of each CRD, by name.
type Versions = HashMap<String, Option<String>>;

/// Between attempts without the right to watch. Some operators are never meant to have it.
const FORBIDDEN_PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(Duration::from_secs(60))
    .without_max_times();

pub async fn follow_control_plane(shared: Arc<Shared>) {
    let upgraded = || {
        shared.cluster.catalog.forget_all();
        shared.configs.all().iter().for_each(|config| shared.queue.push(config.id(), Lane::Bulk));
    };
    follow_upgrades(&shared.cluster.client, upgraded).await;
}

pub async fn follow_crds(shared: Arc<Shared>) {
    let mut known = Versions::new();
    // There is none while the watch is forbidden, which must raise no alert.
    let mut health = Some(WatchHealth::new(&Resource::crds().of));
    let (mut pauses, mut forbidden_pauses) = (PAUSES.with_jitter().build(), FORBIDDEN_PAUSES.build());
    loop {
        // After a failure it lists anew, since a watch that resumes does not say so.
        let (began, was_forbidden) = (Instant::now(), health.is_none());
        let error = watch(&shared, &mut known, &mut health).await;
        shared.cluster.catalog.set_crds_watched(false);
        let had_worked = began.elapsed() > Duration::from_secs(5);
        if had_worked {
            (pauses, forbidden_pauses) = (PAUSES.with_jitter().build(), FORBIDDEN_PAUSES.build());
        }
        let pause = if error.as_ref().is_some_and(is_forbidden) {
            if had_worked || !was_forbidden {
                tracing::info!("not permitted to watch CRDs; going on without, and asking again now and then");
            }
            health = None;
            forbidden_pauses.next()
        } else {
            health.iter_mut().for_each(|health| health.set(false));
            METRICS.watch_failures.inc();
            let error = error.map_or("the list took too long".to_owned(), |error| error.to_string());
            tracing::warn!(kind = "CustomResourceDefinition", error, "the watch failed");
            pauses.next()
        };
        tokio::time::sleep(pause.unwrap_or_default()).await;
    }
}

fn is_forbidden(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => status.code == 403,
        _ => false,
    }
}

/// Ends with the first failure.
async fn watch(shared: &Shared, known: &mut Versions, health: &mut Option<WatchHealth>) -> Option<watcher::Error> {
    let client = &shared.cluster.client;
    let seconds = u32::try_from(shared.settings.watch_period.as_secs().max(1)).unwrap_or(u32::MAX);
    let options = watcher::Config::default().timeout(seconds).page_size(50);
    let mut events = pin!(watcher(Api::<PartialObjectMeta<CustomResourceDefinition>>::all(client.kube()), options));
    let mut listed: Option<Versions> = None;
    loop {
        let event = match listed {
            Some(_) => tokio::time::timeout(client.timeout(), events.next()).await.ok()??,
            None => events.next().await?,
        };
        match event {
            Err(error) => return Some(error),
            Ok(Event::Init) => listed = Some(Versions::new()),
            Ok(Event::InitApply(crd)) => {
                listed.get_or_insert_default().extend([(crd.name_any(), crd.resource_version())])
            }
            Ok(Event::InitDone) => {
                let before = std::mem::replace(known, listed.take().unwrap_or_default());
                let differ = |name: &&String| before.get(*name) != known.get(*name);
                before.keys().chain(known.keys()).filter(differ).for_each(|name| announce(shared, name));
                health.get_or_insert_with(|| WatchHealth::new(&Resource::crds().of)).set(true);
                shared.cluster.catalog.set_crds_watched(true);
            }
            Ok(Event::Apply(crd)) => {
                known.insert(crd.name_any(), crd.resource_version());
                announce(shared, &crd.name_any());
            }
            Ok(Event::Delete(crd)) => {
                known.remove(&crd.name_any());
                announce(shared, &crd.name_any());
            }
        }
    }
}

fn announce(shared: &Shared, crd: &str) {
    if let Some((_, group)) = crd.split_once('.') {
        shared.cluster.catalog.forget(group);
        shared.registry.announce(&Topic::Group(group.into()));
    }
}
