//! `desiredconfig rights`: the least roles with which a config's identity can do its work.

use std::{
    collections::{BTreeSet, HashMap, HashSet, hash_map},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use desiredconfig_core::{
    api::{Entry, Spec},
    manifest::yaml,
    model::{Config, ConfigId, GroupKind},
    plan::{
        Desired,
        rights::{Served, needed, needed_in_other_cluster},
    },
};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use super::{
    arguments,
    connection::Connection,
    selection::{Selected, Selection},
    terminal,
};
use crate::{
    cluster::{ObjectClient, ResolveError, Resource, parse_object},
    preview::Session,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The ServiceAccount to bind the roles to [default: the config's serviceAccountName, or else `default`]
    #[arg(long, value_name = "NAME", value_parser = arguments::name)]
    service_account: Option<String>,
    /// For a config with `cluster`, print the roles that its kubeconfig's user needs there, and not those at home
    #[arg(long, conflicts_with = "service_account")]
    other_cluster: bool,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let selected = args.selection.load_for_rights(connection).await?;
    let errors = selected.input_errors();
    // Roles for only some of the objects would look complete, and applying them would take the other rights away.
    if !errors.is_empty() {
        return Ok(terminal::report_errors(&errors, 0));
    }
    let Selected { session, input, namespace } = selected;
    let remote: Vec<_> = input.configs.iter().filter(|given| given.spec.cluster.is_some()).collect();
    if args.other_cluster {
        let secrets: HashSet<_> = remote.iter().map(|given| given.config.cluster_secret()).collect();
        ensure!(
            secrets.len() == 1,
            "--other-cluster needs configs that name one Secret, and these name {}",
            secrets.len()
        );
        let mut documents = Vec::new();
        for given in remote {
            documents.push(roles_in_other_cluster(&session, &given.config, &given.spec, &given.content.desired).await?);
        }
        terminal::print(&documents.join("---\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let given_account = args.service_account.as_deref();
    let mut roles = Vec::new();
    for given in &input.configs {
        let id = given.config.id();
        let inventory = given.config.status.as_ref().map(|status| status.resources.as_slice()).unwrap_or_default();
        let desired = &given.content.desired;
        let account = service_account(given_account, id, &given.spec);
        let kinds = served_kinds(&target(&session, &given.config)?, desired, inventory).await?;
        roles.extend(needed(id, &given.spec, desired, inventory, &kinds).manifests(id, account));
    }
    if !input.plain.objects.is_empty() {
        let spec = Spec::default();
        let account = service_account(given_account, &ConfigId::new(&namespace, "manifests"), &spec);
        // Plain manifests have no config, so their roles are named after the ServiceAccount.
        let id = ConfigId::new(&namespace, account);
        let kinds = served_kinds(&session.actor, &input.plain, &[]).await?;
        roles.extend(needed(&id, &spec, &input.plain, &[], &kinds).manifests(&id, account));
    }
    let mut text = with_namespaces(&session.actor, &roles).await?;
    // These are comments, so that applying the output at home grants none of them.
    for given in remote {
        let roles = roles_in_other_cluster(&session, &given.config, &given.spec, &given.content.desired).await?;
        text += &format!(
            "\n# In its other cluster, {} needs the following, which --other-cluster prints alone.\n",
            given.config.id()
        );
        text.extend(roles.lines().map(|line| format!("# {line}\n")));
    }
    terminal::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

fn target(session: &Session, config: &Config) -> anyhow::Result<ObjectClient> {
    session.target(config).map_err(|error| anyhow::Error::msg(error.message))
}

async fn roles_in_other_cluster(
    session: &Session,
    config: &Config,
    spec: &Spec,
    desired: &Desired,
) -> anyhow::Result<String> {
    let actor = &target(session, config)?;
    let inventory = config.status.as_ref().map(|status| status.resources.as_slice()).unwrap_or_default();
    let mut kinds = served_kinds(actor, desired, inventory).await?;
    for own in desired.charts.iter().flat_map(|chart| &chart.lookups) {
        match actor.cluster.catalog.resolve(&own.lookup.api_version, &own.lookup.kind).await {
            Err(ResolveError::NotServed { .. }) => {}
            resource => {
                let resource = resource?;
                kinds.insert(
                    resource.of.clone(),
                    Served { plural: resource.plural.clone(), namespaced: resource.namespaced },
                );
            }
        }
    }
    let reviews = Resource::known("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", false);
    let review = actor.create(&reviews, "", &json!({})).await.context("cannot ask who the kubeconfig's user is")?;
    let user = &parse_object(&reviews, review.live.json.text())?["status"]["userInfo"]["username"];
    let subject = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": user});
    let rights = needed_in_other_cluster(config.id(), spec, desired, inventory, &kinds);
    with_namespaces(actor, &rights.manifests_for(config.id(), &subject)).await
}

/// Returns the roles as YAML, after the namespaces that they lack.
async fn with_namespaces(actor: &ObjectClient, roles: &[Value]) -> anyhow::Result<String> {
    let namespaces = missing_namespaces(actor, roles).await?;
    Ok(namespaces.iter().chain(roles).map(yaml::to_string).collect::<Vec<_>>().join("---\n"))
}

/// Returns the ServiceAccount to bind the roles to. `given` is the value of `--service-account`.
fn service_account<'a>(given: Option<&'a str>, id: &ConfigId, spec: &'a Spec) -> &'a str {
    given.or(spec.service_account_name.as_deref()).unwrap_or_else(|| {
        terminal::warn(&format!("{id} names no ServiceAccount, so the roles are for `default`; see --service-account"));
        "default"
    })
}

/// Returns the plural and the scope of each kind that a config lists, waits for or has in its inventory.
pub(super) async fn served_kinds(
    actor: &ObjectClient,
    desired: &Desired,
    inventory: &[Entry],
) -> anyhow::Result<HashMap<GroupKind, Served>> {
    let listed = desired.objects.iter().map(|object| (&*object.api_version, &*object.key.of.kind));
    let awaited = desired.waits.iter().map(|wait| (wait.api_version.as_str(), &*wait.key.of.kind));
    let recorded = inventory.iter().map(|entry| (entry.api_version.as_str(), entry.kind.as_str()));
    let mut kinds = HashMap::new();
    for (api_version, kind) in listed.chain(awaited).chain(recorded) {
        if let hash_map::Entry::Vacant(new) = kinds.entry(GroupKind::new(api_version, kind)) {
            let resource = resolve(actor, desired, api_version, new.key()).await?;
            new.insert(Served { plural: resource.plural.clone(), namespaced: resource.namespaced });
        }
    }
    Ok(kinds)
}

/// Returns the resource of a kind. If the server does not serve it, the plural comes from a CRD among the manifests, or
/// else is guessed with a warning.
async fn resolve(
    actor: &ObjectClient,
    desired: &Desired,
    api_version: &str,
    group_kind: &GroupKind,
) -> anyhow::Result<Arc<Resource>> {
    let provided =
        desired.provided_kinds.iter().find(|kind| GroupKind::new(&kind.api_version, &kind.kind) == *group_kind);
    match (actor.cluster.catalog.resolve_in_any_version(api_version, &group_kind.kind).await, provided) {
        (Err(ResolveError::NotServed { .. }), Some(kind)) => {
            Ok(Resource::known(api_version, &group_kind.kind, &kind.plural, kind.namespaced))
        }
        (Err(unserved @ ResolveError::NotServed { .. }), None) => {
            let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(&group_kind.group, "", &group_kind.kind)).plural;
            terminal::warn(&format!("{unserved}; it is taken to be namespaced, and to be called {plural}"));
            Ok(Resource::known(api_version, &group_kind.kind, &plural, true))
        }
        (resolved, _) => Ok(resolved?),
    }
}

/// Returns a manifest for each namespace of the roles that does not exist. A Role can't be applied before its namespace,
/// which the config may be about to create.
async fn missing_namespaces(actor: &ObjectClient, roles: &[Value]) -> anyhow::Result<Vec<Value>> {
    let namespaces = Resource::known("v1", "Namespace", "namespaces", false);
    let names: BTreeSet<_> = roles.iter().filter_map(|role| role["metadata"]["namespace"].as_str()).collect();
    let mut missing = Vec::new();
    for name in names {
        match actor.get(&namespaces, &namespaces.key("", name)).await {
            Ok(Some(_)) => {}
            Ok(None) => missing.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})),
            // A user who may not read a namespace is unlikely to be allowed to create it.
            Err(error) if error.code == 403 => {}
            Err(error) => bail!("cannot find out whether the namespace {name} exists: {error}"),
        }
    }
    Ok(missing)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Cluster;

    #[tokio::test]
    async fn a_namespace_that_could_not_be_read_does_not_pass_for_one_that_exists() {
        for (code, expected_count) in [(200, Some(0)), (404, Some(1)), (403, Some(0)), (500, None)] {
            let cluster = Cluster::mock(move |_| (code, json!({"metadata": {}}))).await;
            let actor = ObjectClient::without_impersonation(&cluster);
            let missing = missing_namespaces(&actor, &[json!({"metadata": {"namespace": "shop"}})]).await;
            assert_eq!(missing.ok().map(|missing| missing.len()), expected_count, "{code}");
        }
    }
}
