//! What a move observes.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Context;
use desiredconfig_core::{
    convert::ObjectName,
    moving::{Forest, KEEPER_KINDS, KINDS, PROJECT_KIND, Successor},
};

use crate::cluster::{ObjectClient, ResolveError, Resource, parse_object};

/// Returns `None` if the cluster does not serve the kind.
pub(super) async fn resource(
    actor: &ObjectClient,
    api_version: &str,
    kind: &str,
) -> anyhow::Result<Option<Arc<Resource>>> {
    match actor.cluster.catalog.resolve_in_any_version(api_version, kind).await {
        Ok(resource) => Ok(Some(resource)),
        Err(ResolveError::NotServed { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Lists all namespaces, since a parent or a child may be in any. Without that right it lists only `fallback`, if given.
pub async fn read_forest(actor: &ObjectClient, fallback: Option<&str>, warn: fn(&str)) -> anyhow::Result<Forest> {
    let mut objects = Vec::new();
    for (api_version, kind) in KINDS.iter().chain(&KEEPER_KINDS).chain([&PROJECT_KIND]) {
        let Some(resource) = resource(actor, api_version, kind).await? else { continue };
        let listed = match (actor.list_values(&resource, "", "").await, fallback) {
            (Err(error), Some(_)) if error.code == 403 && !KINDS.contains(&(api_version, kind)) => continue,
            (Err(error), Some(namespace)) if error.code == 403 => {
                warn(&format!(
                    "the {kind}s of other namespaces cannot be listed, so what those manage is imported too"
                ));
                actor.list_values(&resource, namespace, "").await
            }
            (listed, _) => listed,
        };
        objects.extend(listed.with_context(|| format!("cannot list the {kind}s"))?);
    }
    Ok(Forest::new(objects, ""))
}

/// Returns the configs and sets that were converted, by their origin.
pub(super) async fn read_successors(
    actor: &ObjectClient,
    forest: &Forest,
) -> anyhow::Result<BTreeMap<ObjectName, Successor>> {
    let mut successors = BTreeMap::new();
    for resource in [Resource::configs(), Resource::sets()] {
        let pick = |_: &str, json: &str| {
            let config = parse_object(&resource, json)?;
            let successor = Successor::of(&config);
            let origin =
                Successor::origin(&config).filter(|origin| forest.may_succeed(origin, &successor.key.namespace));
            Ok(origin.map(|origin| (origin, successor)))
        };
        let listed = actor.list(&resource, "", "", pick).await;
        if listed.as_ref().is_err_and(|error| error.is_not_found()) {
            anyhow::bail!("this cluster has no {} CRD: install the operator, or check --context", resource.of.kind);
        }
        successors.extend(listed.with_context(|| format!("cannot list the {}s", resource.of.kind))?);
    }
    Ok(successors)
}
