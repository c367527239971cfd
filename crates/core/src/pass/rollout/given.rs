//! Finds out which manifest each config of a set was last given, after a restart or when the set gets its first stages.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    api::{Entry, names},
    compare::Secrecy,
    model::{
        ConfigId, Error, Owner, SetHold, SnapshotError,
        live::{annotation, is_terminating},
    },
    pass::{
        context::Pass,
        ports::{Cluster, OtherConfigs, Ports, Target, VersionMatch},
        restore::restore_revision,
    },
    set::manifest::{Manifest, Manifests},
};

/// Fails if a read does, since a config that is missing from the result would be pruned.
pub(super) async fn recover<P: Ports>(pass: Pass<'_, P>, newest: &Manifests) -> Result<Manifests, Error> {
    let Pass { ports, config, previous, .. } = pass;
    let set = config.id();
    // After a restore from a backup there is no inventory, and only the configs say whose they are.
    let exists = |name: &&Arc<str>| ports.other_configs().get(&ConfigId::new(&set.namespace, name)).is_some();
    let mut candidates: BTreeMap<Arc<str>, Option<&Entry>> =
        newest.keys().filter(exists).map(|name| (name.clone(), None)).collect();
    candidates.extend(previous.resources.iter().map(|entry| (entry.name.as_str().into(), Some(entry))));

    let mut given = Manifests::new();
    let mut kept = None;
    for (name, entry) in candidates {
        let applied = entry.and_then(|entry| entry.applied.as_deref());
        let newest = newest.get(&name);
        let stored = ports.other_configs().get(&ConfigId::new(&set.namespace, &name));
        let marks = stored.as_ref().and_then(|config| config.set_marks.as_deref());
        let is_unchanged = |manifest: &&Manifest| {
            manifest.was_given(None, applied)
                && marks.is_none_or(|it| manifest.is_in(it) && it.hold == SetHold::Nothing)
        };
        if let Some(manifest) = newest.filter(is_unchanged) {
            given.insert(name, manifest.clone());
            continue;
        }
        let key = &ConfigId::new(&set.namespace, &name).key();
        let kind = &ports.cluster().kind(names::API_VERSION, &key.of, VersionMatch::Exact).await?;
        let live =
            ports.cluster().get(Target { kind, key, secrecy: Secrecy::Secret }).await.map_err(|it| it.context(key))?;
        let is_own =
            |live: &_| entry.is_some_and(Entry::is_written) || Owner::of(live).is_some_and(|owner| owner.id == *set);
        let live = live.filter(|live| is_own(live) && !is_terminating(live));
        if live.is_none() && (newest.is_none() || applied.is_none()) {
            continue;
        }
        let kept = match &mut kept {
            Some(kept) => kept,
            unread => unread.insert(kept_manifests(pass).await?),
        };
        let mut known = newest.into_iter().chain(kept.iter().filter_map(|manifests| manifests.get(&name)));
        let manifest = known.find(|manifest| manifest.was_given(live.as_ref(), applied)).cloned();
        let manifest = manifest.or_else(|| Some(Manifest::of_live(live.as_ref()?, set)));
        let hold = SetHold::parse(live.as_ref().and_then(|live| annotation(live, names::SET_HOLD)));
        given.extend(manifest.map(|manifest| (name, Manifest { hold, ..manifest })));
    }
    Ok(given)
}

/// Returns the manifests of the last two revisions that have a snapshot. After a rollback, the configs have the second.
async fn kept_manifests<P: Ports>(pass: Pass<'_, P>) -> Result<Vec<Manifests>, Error> {
    let mut all = Vec::new();
    for (number, reference) in
        pass.previous.history.iter().filter_map(|it| Some((it.revision, it.kept.as_ref()?))).take(2)
    {
        match restore_revision(pass, number, reference, &[]).await {
            Ok(restored) if restored.access.is_ok() => all.push(Manifest::all_in(&restored.content.desired)),
            Err(SnapshotError::Request(error)) if error.stall().is_none() => return Err(error),
            Ok(_) | Err(_) => {}
        }
    }
    Ok(all)
}
