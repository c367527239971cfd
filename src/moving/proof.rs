//! Shows, before anything is written, that the configs would take everything over just as it is.

use std::collections::{BTreeSet, HashMap, HashSet};

use desiredconfig_core::{
    api::{SyncState, names::CONVERTED_SOURCE},
    compare::{Secrecy, former_marks::is_former_mark},
    convert::{Class, ObjectName, classify},
    model::{Cause, ConfigId, ObjectKey, Verb},
    moving::{Member, Successor, listed_keys},
};
use serde_json::{Value, json};

use super::read::resource;
use crate::{
    cluster::{ObjectClient, Resource},
    preview::{Input, Preview, PreviewedObject, Session, preview, preview_tree},
    view::PendingMatch,
};

/// Returns what speaks against creating these roots, whose trees hold the `members`.
pub async fn objections(session: &Session, roots: &[Value], members: &[&Member<'_>], allows_hooks: bool) -> Preview {
    let roots = &roots.iter().map(|root| (id_of(root), root)).collect::<Vec<_>>();
    let (mut preview, manifests) = preview_tree(session, roots).await;
    for (id, root) in roots {
        let created = session.actor.dry_run_create(&Resource::of_config(id), &id.namespace, root).await;
        preview.errors.extend(created.err().map(|error| format!("{} cannot be created: {error}", id.key())));
    }
    // After an error, whole branches are missing, and to name all that is in them would bury the cause.
    if preview.errors.is_empty() && preview.gaps.is_empty() {
        let origins: HashSet<_> = manifests.iter().filter_map(Successor::origin).collect();
        let without_config = members.iter().map(|member| member.name).filter(|name| !origins.contains(*name));
        preview.errors.extend(without_config.map(|name| {
            format!("{name}: no config would take its place. Its parent no longer declares it, so sync that or delete this first")
        }));
        preview.warnings.extend(unlisted(members, &preview.objects));
        preview.errors.extend(missing_rights(session, &manifests, &preview.objects).await);
    }
    let is_converted_source = |manifest: &&Value| !manifest["metadata"]["labels"][CONVERTED_SOURCE].is_null();
    let converted_sources: HashSet<_> = manifests.iter().filter(is_converted_source).map(key_of).collect();
    only_changes(preview, &converted_sources, allows_hooks)
}

/// Returns the id of the change that waits in this config, with what speaks against it. Returns `None` if the operator
/// has moved on.
pub async fn objections_to_pending(session: &Session, id: &ConfigId, allows_hooks: bool) -> Option<(String, Preview)> {
    let input = Input::named(session, id, None).await.ok()?;
    let change = match PendingMatch::of(&input, id) {
        PendingMatch::Shown(pending) => pending.id,
        // The preview then has the cause.
        _ if input.configs.is_empty() => String::new(),
        PendingMatch::NothingWaits | PendingMatch::Other => return None,
    };
    Some((change, only_changes(preview(session, &input).await, &HashSet::new(), allows_hooks)))
}

pub fn is_safe(objections: &Preview) -> bool {
    objections.objects.is_empty() && objections.errors.is_empty() && objections.gaps.is_empty()
}

/// Leaves out the objects that would stay as they are, and those that only stand for the former tool's.
fn only_changes(mut preview: Preview, converted_sources: &HashSet<ObjectKey>, allows_hooks: bool) -> Preview {
    preview.objects.retain_mut(|line| {
        let is_ours = ConfigId::of_key(&line.key).is_some() || converted_sources.contains(&line.key);
        line.finding.severity.is_some() || !(is_ours || stays(line, allows_hooks))
    });
    preview
}

fn key_of(manifest: &Value) -> ObjectKey {
    let ObjectName { kind, namespace, name } = ObjectName::of(manifest, "");
    ObjectKey::new(manifest["apiVersion"].as_str().unwrap_or_default(), &kind, &namespace, &name)
}

pub(super) fn id_of(config: &Value) -> ConfigId {
    let key = key_of(config);
    ConfigId::of_key(&key).unwrap_or_else(|| ConfigId::new(&key.namespace, &key.name))
}

/// Returns whether the object would stay as it is. It also takes the former tool's marks out of the differences.
fn stays(line: &mut PreviewedObject, allows_hooks: bool) -> bool {
    let Some(change) = &mut line.applied_change else { return line.finding.sync == SyncState::InSync };
    if matches!(change.cause, Cause::Hook(_)) {
        return allows_hooks;
    }
    change.drift = change.drift.iter().filter(|drift| !is_former_mark(drift)).cloned().collect();
    matches!(change.verb, Verb::Adopted | Verb::Updated) && change.drift.is_empty()
}

/// Names the objects that the former tool manages and no config would.
fn unlisted(members: &[&Member], lines: &[PreviewedObject]) -> Vec<String> {
    let listed: HashSet<_> = lines.iter().map(|line| &line.key).collect();
    let is_ordinary = |key: &ObjectKey| {
        matches!(classify(&json!({"apiVersion": format!("{}/v1", key.of.group), "kind": *key.of.kind})), Class::Other)
    };
    let mut warnings = Vec::new();
    for member in members {
        for key in listed_keys(member.object).iter().filter(|key| !listed.contains(key) && is_ordinary(key)) {
            warnings.push(format!("{}: no config lists its {key}, which stays and is no longer managed", member.name));
        }
    }
    warnings
}

/// The preview is made with the caller's rights. A config that lacked them would stall with the former tool stopped.
async fn missing_rights(session: &Session, manifests: &[Value], lines: &[PreviewedObject]) -> BTreeSet<String> {
    let local = manifests.iter().filter(|config| config["spec"]["cluster"].is_null());
    let accounts: HashMap<_, _> =
        local.filter_map(|config| Some((id_of(config), config["spec"]["serviceAccountName"].as_str()?))).collect();
    let mut missing = BTreeSet::new();
    for PreviewedObject { config, api_version, key, exists, .. } in lines {
        let Some((id, account)) = config.as_ref().and_then(|id| accounts.get_key_value(id)) else { continue };
        // The preview has reported a kind that can't be found.
        let Ok(Some(resource)) = resource(&session.actor, api_version, &key.of.kind).await else { continue };
        let identity = ObjectClient::service_account(session.reviewer(), &id.namespace, account);
        for verb in ["get", "patch"].into_iter().chain((!exists).then_some("create")) {
            if let Err(error) = identity.require_access(verb, &resource, &key.namespace, &key.name).await {
                missing.insert(if error.missing_right().is_some() {
                    error.message
                } else {
                    session.explain(&error, Secrecy::Public).message
                });
                break;
            }
        }
    }
    missing
}
