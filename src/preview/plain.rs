//! Previews manifests that are in no config. Each is applied as the config that owns its object would apply it.

use std::collections::{HashMap, hash_map};

use desiredconfig_core::{
    api::{Mode, Spec},
    model::{ConfigId, Error, Owner},
    pass::{
        OBJECT_CONCURRENCY, ObjectCache, ObjectJob,
        ports::{Cluster, VersionMatch},
        sync_object,
    },
    plan::{
        Desired, DesiredObject, ReconcileOptions,
        inventory::{ResolvedObject, resolve_objects},
        object::Sequencing,
        waves::schedule,
    },
};
use futures::{StreamExt, stream};

use super::{
    ports::{NoWatch, PreviewPorts},
    result::PreviewedObject,
};
use crate::cluster::Kind;

pub(super) async fn preview(ports: PreviewPorts<'_>, desired: &Desired, mode: Mode) -> Vec<PreviewedObject> {
    let mut kinds = HashMap::new();
    for object in &desired.objects {
        if let hash_map::Entry::Vacant(entry) = kinds.entry((&object.api_version, &object.key.of)) {
            entry.insert(ports.kind(&object.api_version, &object.key.of, VersionMatch::Exact).await);
        }
    }
    let is_namespaced = |object: &DesiredObject| {
        Some(kinds.get(&(&object.api_version, &object.key.of))?.as_ref().ok()?.resource.namespaced)
    };
    let objects = resolve_objects(desired, &[], is_namespaced).listed;
    let mut lines = HashMap::new();
    for stage in schedule(&objects, desired).into_values().flat_map(|stages| stages.into_values()) {
        let previews = stage.into_iter().filter_map(|object| {
            Some(preview_one(ports, object, kinds.get(&(&object.desired.api_version, &object.key.of))?, mode))
        });
        let previewed: Vec<_> = stream::iter(previews).buffered(OBJECT_CONCURRENCY).collect().await;
        lines.extend(previewed.into_iter().flatten().map(|line| (line.key.clone(), line)));
    }
    objects.iter().filter_map(|object| lines.remove(&object.key)).collect()
}

async fn preview_one(
    ports: PreviewPorts<'_>,
    object: &ResolvedObject<'_>,
    kind: &Result<Kind, Error>,
    mode: Mode,
) -> Option<PreviewedObject> {
    let stamp = match kind {
        Ok(kind) => ports.read_owner_ahead(kind, &object.key).await,
        Err(_) => None,
    };
    let mut owning_config = None;
    if let Some(stamp) = &stamp {
        match ports.session.stored(&stamp.id).await {
            Ok(stored) => owning_config = stored.filter(|config| config.owner == *stamp && config.records(&object.key)),
            // Whoever may read an object need not be allowed to read its config.
            Err(error) if error.code == 403 => {}
            Err(error) => (ports.session.warn)(&format!(
                "{}: its DesiredConfig {} could not be read, so its `ignore` rules are not applied: {error}",
                object.key, stamp.id
            )),
        }
    }
    let mut spec = Spec { mode, ..Spec::default() };
    if let Some(rules) = owning_config.as_ref().and_then(|config| config.spec.as_ref().ok()) {
        spec.ignore.clone_from(&rules.ignore);
        spec.hand_edits = rules.hand_edits;
        spec.hand_edit_managers.clone_from(&rules.hand_edit_managers);
    }
    let owner = stamp.unwrap_or_else(|| Owner::new(ConfigId::new("-", "-"), "-"));
    let options = &ReconcileOptions { is_plain: true, is_preview: true, ..ReconcileOptions::new(&owner, &spec, mode) };
    let mut inventory = owning_config.iter().flat_map(|config| &config.status).flat_map(|status| &status.resources);
    let previous = inventory.find(|entry| object.key.is_of(entry));
    let object = &ResolvedObject { previous, ..object.clone() };
    let desired = &Desired::unbounded(&spec, "", Vec::new());

    let mut cache = ObjectCache::new(NoWatch);
    let job = ObjectJob { options, desired, object, kind, turn: Sequencing::default(), newer_record: None };
    let change = sync_object(&ports, job, &mut cache).await;
    Some(PreviewedObject::new(None, cache.outcome()?.clone(), change))
}
