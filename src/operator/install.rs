//! `--install-crd`.

use std::sync::Arc;

use desiredconfig_core::{
    api::{self, Json, names},
    compare::{CompareOptions, IgnoreRules, ObjectRelation, Secrecy, compare},
    model::Error,
    plan::finish_manifest,
};
use kube::api::PatchParams;

use crate::cluster::{Cluster, ObjectClient, Precondition, Resource, explain, parse_object};

/// Applies this release's CRD, unless the cluster has it already.
pub async fn install_crd(cluster: &Arc<Cluster>) -> Result<(), Error> {
    // The flag asks for this write even of an operator that is otherwise read-only.
    let writable_cluster = Cluster::new(cluster.client.clone());
    let actor = ObjectClient::without_impersonation(&writable_cluster);
    let explain = |error| explain(&error, &actor, Secrecy::Public);
    let resource = Resource::crds();
    let key = resource.key("", names::CRD_NAME);
    let schema = &cluster.catalog.kind_info(&resource).await.map_err(explain)?.schema;
    let crd = api::crd().map_err(|error| Error::invalid(error.to_string()))?;
    let manifest = finish_manifest(&Json::from(&crd), &key, schema).map_err(Error::invalid)?;
    let params = PatchParams::apply(names::MANAGER);

    let Some(live) = actor.get_value(&resource, &key).await.map_err(explain)? else {
        actor.apply(&resource, &key, manifest, &params, Precondition::Absent).await.map_err(explain)?;
        return Ok(());
    };
    let comparison = compare(
        &manifest,
        &live,
        schema,
        &CompareOptions::new(ObjectRelation::Patching, names::MANAGER, &IgnoreRules::default()),
    );
    if comparison.is_clean() {
        return Ok(());
    }
    let apply = async |params| {
        let reply = actor.apply(&resource, &key, manifest.clone(), &params, Precondition::Unchanged(&live)).await?;
        parse_object(&resource, reply.live.json.text())
    };
    let dry_run_result = apply(params.clone().dry_run()).await.map_err(explain)?;
    let confirmed_drift = comparison.confirmed_drift(&dry_run_result, &live, schema, Secrecy::Public);
    if !confirmed_drift.is_empty() {
        apply(params).await.map_err(explain)?;
        tracing::info!("the CRD has been updated");
    }
    Ok(())
}
