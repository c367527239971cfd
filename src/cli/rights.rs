//! `desiredconfig rights`: the least roles with which a config's identity can do its work.

use std::{
    collections::{HashMap, hash_map},
    process::ExitCode,
    sync::Arc,
};

use desiredconfig_core::{
    api::{Entry, Spec},
    manifest::yaml,
    model::{ConfigId, GroupKind},
    plan::{
        Desired,
        rights::{Served, needed},
    },
};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use super::{arguments, bundles::Selection, connection::Connection, terminal};
use crate::{
    cluster::{ResolveError, Resource},
    preview::Session,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The ServiceAccount to bind the roles to [default: the config's serviceAccountName, or else `default`]
    #[arg(long, value_name = "NAME", value_parser = arguments::name)]
    service_account: Option<String>,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (session, input, namespace) = args.selection.open(connection).await?;
    let errors: Vec<_> =
        input.errors.iter().chain(input.desired().flat_map(|desired| &desired.problems)).cloned().collect();
    // Part of the rights would pass for all of them, and take the rest away when applied.
    if !errors.is_empty() {
        return Ok(terminal::report_errors(&errors, 0));
    }
    let account = |id: &ConfigId, spec: &Spec| {
        args.service_account.clone().or(spec.service_account_name.clone()).unwrap_or_else(|| {
            terminal::warn(&format!(
                "{id} names no ServiceAccount, so the roles are for `default`; see --service-account"
            ));
            "default".to_owned()
        })
    };
    let mut objects = Vec::new();
    for given in &input.configs {
        let inventory = given.config.status.as_ref().map(|status| status.resources.as_slice()).unwrap_or_default();
        let (id, spec) = (given.config.id(), &given.spec);
        objects.extend(roles(&session, (id, &account(id, spec)), spec, &given.content.desired, inventory).await?);
    }
    if !input.plain.objects.is_empty() {
        let (spec, unnamed) = (Spec::default(), ConfigId::new(&namespace, "manifests"));
        let account = account(&unnamed, &spec);
        objects
            .extend(roles(&session, (&ConfigId::new(&namespace, &account), &account), &spec, &input.plain, &[]).await?);
    }
    let namespaces = missing_namespaces(&session, &objects).await;
    terminal::print(&namespaces.iter().chain(&objects).map(yaml::to_string).collect::<Vec<_>>().join("---\n"))?;
    Ok(ExitCode::SUCCESS)
}

async fn roles(
    session: &Session,
    (id, account): (&ConfigId, &str),
    spec: &Spec,
    desired: &Desired,
    inventory: &[Entry],
) -> anyhow::Result<Vec<Value>> {
    let of_items = desired.objects.iter().map(|item| (&*item.api_version, &*item.key.of.kind));
    let of_waits = desired.waits.iter().map(|wait| (wait.api_version.as_str(), &*wait.key.of.kind));
    let of_entries = inventory.iter().map(|entry| (entry.api_version.as_str(), entry.kind.as_str()));
    let mut kinds = HashMap::new();
    for (api_version, kind) in of_items.chain(of_waits).chain(of_entries) {
        let of = GroupKind::new(api_version, kind);
        if let hash_map::Entry::Vacant(new) = kinds.entry(of) {
            let resource = resolve(session, desired, api_version, new.key()).await?;
            new.insert(Served { plural: resource.plural.clone(), namespaced: resource.namespaced });
        }
    }
    Ok(needed(id, spec, desired, inventory, &kinds).manifests(id, account))
}

async fn resolve(
    session: &Session,
    desired: &Desired,
    api_version: &str,
    of: &GroupKind,
) -> anyhow::Result<Arc<Resource>> {
    let provided = desired.provided_kinds.iter().find(|kind| GroupKind::new(&kind.api_version, &kind.kind) == *of);
    match (session.actor.cluster.catalog.resolve_in_any_version(api_version, &of.kind).await, provided) {
        (Err(ResolveError::NotServed { .. }), Some(kind)) => {
            Ok(Resource::known(api_version, &of.kind, &kind.plural, kind.namespaced))
        }
        (Err(unserved @ ResolveError::NotServed { .. }), None) => {
            let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(&of.group, "", &of.kind)).plural;
            terminal::warn(&format!("{unserved}; it is taken to be namespaced, and to be called {plural}"));
            Ok(Resource::known(api_version, &of.kind, &plural, true))
        }
        (resolved, _) => Ok(resolved?),
    }
}

/// A Role can't be applied before its namespace, which the config may be about to create.
async fn missing_namespaces(session: &Session, roles: &[Value]) -> Vec<Value> {
    let namespaces = Resource::known("v1", "Namespace", "namespaces", false);
    let names: std::collections::BTreeSet<_> =
        roles.iter().filter_map(|role| role["metadata"]["namespace"].as_str()).collect();
    let mut missing = Vec::new();
    for name in names {
        if matches!(session.actor.get(&namespaces, &namespaces.key("", name)).await, Ok(None)) {
            missing.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        }
    }
    missing
}
