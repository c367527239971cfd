//! Decides what `createNamespace` does.
//!
//! The namespace is made once, with nothing but its name. It is in no inventory and has no owner annotation, so no config
//! deletes it, and any number of them can share it.

use serde_json::{Value, json};

use super::{desired::Desired, inventory::ResolvedObject, options::ReconcileOptions, write::Write};
use crate::{
    api::{Mode, Role, Spec, SyncState},
    model::{Error, ObjectKey, Severity, Stall, live::is_terminating},
};

#[derive(Debug, PartialEq)]
pub enum NamespaceAction {
    Nothing,
    Create,
    /// The config lists the Namespace too. That manifest is applied ahead of its turn, so that the hooks meet its labels.
    ApplyManifest,
    /// The identity may not read the Namespace. If it may not create it either, the objects are tried all the same.
    TryCreate,
    /// Nothing new can be written.
    Fail(Error),
}

/// Returns the Namespace that the config is to create if it is missing. The config's own always exists.
pub fn to_create(spec: &Spec, config_namespace: &str) -> Option<ObjectKey> {
    let name = spec.target_namespace.as_deref().filter(|name| spec.create_namespace && *name != config_namespace)?;
    Some(ObjectKey::new("v1", "Namespace", "", name))
}

/// `live` is what a read of the Namespace has given.
pub fn decide(
    options: &ReconcileOptions,
    desired: &Desired,
    listed: &[ResolvedObject],
    key: &ObjectKey,
    live: Result<Option<&Value>, &Error>,
) -> NamespaceAction {
    let ordinary = || listed.iter().filter(|object| object.desired.hook.is_none() && object.desired.role().is_none());
    let is_applied = |object: &ResolvedObject| {
        let applied = object.previous.and_then(|entry| entry.applied.as_deref());
        applied.is_some_and(|digest| desired.matches_applied_digest(object.desired, digest))
    };
    // In Apply mode a deleted namespace stays deleted, like the objects in it, until a manifest changes.
    let is_at_rest = options.mode == Mode::Apply && ordinary().next().is_some() && ordinary().all(is_applied);
    let is_absent = listed.iter().any(|object| object.key == *key && object.desired.role() == Some(Role::Absent));
    if !options.writes() || is_at_rest || is_absent {
        return NamespaceAction::Nothing;
    }
    let is_listed = ordinary().any(|object| object.key == *key);
    let holds_an_object = ordinary().any(|object| {
        object.key.namespace == key.name && object.previous.is_some_and(|entry| entry.sync == SyncState::InSync)
    });
    match live {
        Ok(Some(live)) if is_terminating(live) && !holds_an_object => NamespaceAction::Fail(Error::new(
            Severity::Transient,
            "it is being deleted, and is created again once it is gone",
        )),
        Ok(Some(_)) => NamespaceAction::Nothing,
        // A preview waits for no hook, so it shows the manifest in its turn.
        _ if is_listed && (options.is_preview || live.is_err()) => NamespaceAction::Nothing,
        Ok(None) if is_listed => NamespaceAction::ApplyManifest,
        Ok(None) => NamespaceAction::Create,
        Err(_) if holds_an_object => NamespaceAction::Nothing,
        Err(error) if !error.is(Stall::Forbidden) => NamespaceAction::Fail(error.clone()),
        Err(_) if options.is_preview => NamespaceAction::Nothing,
        Err(_) => NamespaceAction::TryCreate,
    }
}

pub fn create(key: &ObjectKey) -> Write {
    Write::CreateUnowned(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": &*key.name}}))
}

#[cfg(test)]
mod tests {
    use super::{NamespaceAction::*, *};
    use crate::{
        api::Entry,
        model::Record,
        plan::{
            fixtures::{desired, manifest, owner, spec},
            inventory::resolve_objects,
        },
    };

    #[test]
    fn the_namespace_is_created_only_if_it_may_be_missing_and_the_config_writes() {
        let (exists, forbidden) = (json!({"metadata": {}}), Error::new(Stall::Forbidden, "no"));
        let outage = Error::new(Severity::Transient, "down");
        for (mode, is_listed, is_applied, live, expected) in [
            (Mode::Enforce, false, false, Ok(None), Create),
            (Mode::Enforce, false, true, Ok(None), Create),
            (Mode::Apply, false, false, Ok(None), Create),
            (Mode::Apply, false, true, Ok(None), Nothing),
            (Mode::Observe, false, false, Ok(None), Nothing),
            (Mode::Enforce, false, false, Ok(Some(&exists)), Nothing),
            (Mode::Enforce, true, false, Ok(None), ApplyManifest),
            (Mode::Enforce, true, false, Err(&forbidden), Nothing),
            (Mode::Enforce, false, false, Err(&forbidden), TryCreate),
            (Mode::Enforce, false, true, Err(&forbidden), Nothing),
            (Mode::Enforce, false, false, Err(&outage), Fail(outage.clone())),
        ] {
            let mut resources = vec![manifest("a", "1")];
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
            resources.extend(is_listed.then_some(namespace));
            let fields = json!({"targetNamespace": "shop", "createNamespace": true, "resources": resources});
            let (us, spec, desired) = (owner("us"), spec(fields.clone()), desired(fields));
            let object = &desired.objects[0];
            let entry = Record::new("v1".into(), object.key.clone(), None).to_entry();
            let entry = Entry { sync: SyncState::InSync, applied: Some(object.digest.clone()), ..entry };
            let inventory = Vec::from_iter(is_applied.then_some(entry));
            let listed = resolve_objects(&desired, &inventory, |it| Some(!it.key.of.is("", "Namespace"))).listed;
            let (options, key) = (ReconcileOptions::new(&us, &spec, mode), to_create(&spec, "n").unwrap());
            assert_eq!(decide(&options, &desired, &listed, &key, live), expected, "{mode:?} {is_listed} {is_applied}");
        }
    }

    #[test]
    fn the_field_is_refused_where_it_cannot_work() {
        let absent = json!([{"apiVersion": "v1", "kind": "Namespace", "name": "shop"}]);
        for (fields, is_refused) in [
            (json!({"createNamespace": true}), true),
            (json!({"createNamespace": true, "targetNamespace": "shop", "absent": absent}), true),
            (json!({"createNamespace": true, "targetNamespace": "shop"}), false),
        ] {
            assert_eq!(desired(fields).problems.iter().any(|it| it.starts_with("createNamespace")), is_refused);
        }
    }
}
