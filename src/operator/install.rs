//! `--install-crd`.

use std::sync::Arc;

use desiredconfig_core::{
    api::{self, Json, names},
    compare::{Ignore, Options, Secrecy, Stance, compare},
    model::Error,
    plan::finish_manifest,
};
use kube::api::PatchParams;

use crate::cluster::{Actor, Cluster, Precondition, Resource, explain, parse_object};

/// Applies this release's CRD, unless the cluster has it already.
pub async fn install_crd(cluster: &Arc<Cluster>) -> Result<(), Error> {
    let (actor, resource) = (Actor::itself(&Cluster::new(cluster.client.clone(), false)), Resource::crds());
    let explain = |error| explain(&error, &actor, Secrecy::Public);
    let (key, options) = (resource.key("", names::CRD_NAME), PatchParams::apply(names::MANAGER));
    let schema = &cluster.catalog.info(&resource).await.map_err(explain)?.schema;
    let crd = api::crd().map_err(|error| Error::invalid(error.to_string()))?;
    let manifest = finish_manifest(&Json::from(&crd), &key, schema).map_err(Error::invalid)?;
    let Some(live) = actor.get_value(&resource, &key).await.map_err(explain)? else {
        return actor.apply(&resource, &key, manifest, &options, Precondition::Absent).await.map(drop).map_err(explain);
    };
    let comparison =
        compare(&manifest, &live, schema, &Options::new(Stance::Partial, names::MANAGER, &Ignore::default()));
    if comparison.is_clean() {
        return Ok(());
    }
    let apply = async |options| {
        let reply = actor.apply(&resource, &key, manifest.clone(), &options, Precondition::Unchanged(&live)).await?;
        parse_object(&resource, reply.live.json.text())
    };
    let answer = apply(options.clone().dry_run()).await.map_err(explain)?;
    if !comparison.confirm(&answer, &live, schema, Secrecy::Public).is_empty() {
        apply(options).await.map_err(explain)?;
        tracing::info!("the CRD has been updated");
    }
    Ok(())
}
