//! `--install-crd` and `--keep-admission-policy`.

use std::sync::Arc;

use desiredconfig_core::{
    api::{self, Json, names},
    compare::{CompareOptions, IgnoreRules, ObjectRelation, Secrecy, compare},
    model::{Error, Severity},
    plan::finish_manifest,
};
use kube::api::PatchParams;
use serde_json::{Value, json};

use crate::cluster::{Cluster, ObjectClient, Precondition, Resource, explain, parse_object};

/// Copies an admission policy and its binding to `NAME.kept`. `kubectl delete` removes all that it has installed, and
/// configs could otherwise be written unchecked until the next installation carries them out.
pub async fn keep_admission_policy(cluster: &Arc<Cluster>, name: &str) -> Result<(), Error> {
    const API_VERSION: &str = "admissionregistration.k8s.io/v1";
    let writable_cluster = Cluster::new(cluster.client.clone());
    let actor = ObjectClient::without_impersonation(&writable_cluster);
    let explain = |error| explain(&error, &actor, Secrecy::Public);
    let copy_name = format!("{name}.kept");
    for (kind, plural) in [
        ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
        ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
    ] {
        let resource = Resource::known(API_VERSION, kind, plural, false);
        let (original_key, copy_key) = (resource.key("", name), resource.key("", &copy_name));
        let original = actor.get_value(&resource, &original_key).await.map_err(explain)?;
        // It is installed together with the operator, and may come a moment later.
        let mut original =
            original.ok_or_else(|| Error::new(Severity::Transient, format!("{original_key} was not found")))?;
        let mut spec = original["spec"].take();
        if let Some(policy_name) = spec.get_mut("policyName") {
            *policy_name = copy_name.as_str().into();
        }
        let live = actor.get_value(&resource, &copy_key).await.map_err(explain)?;
        if live.as_ref().is_some_and(|live| live["spec"] == spec) {
            continue;
        }
        let copy = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": copy_name}, "spec": spec});
        let precondition = live.as_ref().map_or(Precondition::Absent, Precondition::Unchanged);
        let params = PatchParams::apply(names::MANAGER).force();
        actor.apply(&resource, &copy_key, copy, &params, precondition).await.map_err(explain)?;
    }
    Ok(())
}

/// Applies this release's CRDs, unless the cluster has them already.
pub async fn install_crd(cluster: &Arc<Cluster>) -> Result<(), Error> {
    for crd in api::crds().map_err(|error| Error::invalid(error.to_string()))? {
        install_one(cluster, &crd).await?;
    }
    Ok(())
}

async fn install_one(cluster: &Arc<Cluster>, crd: &Value) -> Result<(), Error> {
    // The flag asks for this write even of an operator that is otherwise read-only.
    let writable_cluster = Cluster::new(cluster.client.clone());
    let actor = ObjectClient::without_impersonation(&writable_cluster);
    let explain = |error| explain(&error, &actor, Secrecy::Public);
    let resource = Resource::crds();
    let key = resource.key("", crd["metadata"]["name"].as_str().unwrap_or_default());
    let schema = &cluster.catalog.kind_info(&resource).await.map_err(explain)?.schema;
    let manifest = finish_manifest(&Json::from(crd), &key, schema).map_err(Error::invalid)?;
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
        tracing::info!(name = &*key.name, "the CRD has been updated");
    }
    Ok(())
}
