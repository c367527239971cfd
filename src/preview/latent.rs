//! *Latent* changes, which write nothing now and decide what is written later: those to the hooks for a deletion, a
//! rollback or a failure, and those to a config's rules. No pass shows them, so they are compared with what is in force.

use std::sync::Arc;

use desiredconfig_core::{
    api::{HookEvent, Mode, Rules, SnapshotRef, Status, SyncState, names},
    manifest::yaml,
    model::{Config, ConfigId, Error, Stall},
    pass::{
        load::load_last_good,
        ports::{Cluster, SnapshotStore, VersionMatch},
    },
    plan::DesiredObject,
    source::{Content, SnapshotSlot},
};
use parking_lot::Mutex;
use serde_json::json;

use super::{
    manifests::text_of,
    ports::{Given, GivenConfig, PreviewPorts, load_newest},
    result::{Latent, LatentChange, ManifestText, Preview},
};

/// Adds the latent changes to the preview of one config's pass.
pub(super) async fn add_changes(ports: PreviewPorts<'_>, given: &GivenConfig, preview: &mut Preview) {
    let id = given.config.id();
    let Some(status) = given.config.status.as_deref() else { return };
    let is_waiting = status.pending.is_some();
    let is_change = given.is_proposed || is_waiting;
    // A first revision that only adopts what runs differs in nothing.
    let only_adopts = status.history.is_empty()
        && !is_waiting
        && preview.objects.iter().all(|line| line.text.manifest.is_none() && line.drift().is_empty());
    if !is_change || only_adopts || given.is_partial || given.is_hidden || given.spec.mode == Mode::Observe {
        return;
    }
    preview.latent.extend(changed_rules(given, status));

    let hooks = later_hooks(&given.content);
    let in_force = match ports.session.stored(id).await {
        Ok(Some(stored)) if !status.history.is_empty() => newest_in_force(ports, &stored).await,
        Ok(_) => Ok(Arc::new(Content { desired: Default::default(), observed: Vec::new() })),
        Err(error) => Err(Error::invalid(error.message)),
    };
    let changes = match &in_force {
        Ok(content) => compare(hooks, later_hooks(content)),
        Err(error) => {
            if !hooks.is_empty() || !status.delete_hooks.is_empty() {
                let subject = "its hooks for a deletion, a rollback or a failure are not compared with those in force";
                preview.warnings.push(format!("DesiredConfig {id}: {subject}: {}", error.message));
            }
            hooks.into_iter().filter(|_| is_waiting).map(|hook| (Latent::UncomparedHook, Some(hook), None)).collect()
        }
    };
    for (what, new, previous) in changes {
        let Some(mut change) = describe(ports, id, what, new, previous).await else { continue };
        if given.is_secret {
            change.text = ManifestText::default();
        }
        // A hook that also runs now has been shown whole.
        if new.is_some() && preview.objects.iter().any(|line| line.key == change.key && line.text.manifest.is_some()) {
            continue;
        }
        if new.is_some_and(|hook| !hook.is_hook_and_ordinary) {
            preview.objects.retain(|line| line.key != change.key || line.finding.sync != SyncState::InSync);
        }
        preview.latent.push(change);
    }
}

/// Adds the hooks that would run once the deletion of this config is approved.
pub(super) async fn add_delete_hooks(ports: PreviewPorts<'_>, stored: &Config, preview: &mut Preview) {
    let (id, status) = (stored.id(), stored.status.clone().unwrap_or_default());
    let rolled_back_to = status.rollback.as_ref().and_then(|rollback| {
        let revision = status.history.iter().find(|revision| revision.revision == rollback.to)?;
        Some((SnapshotSlot::Revision(rollback.to), revision.kept.as_ref()?))
    });
    let content = match rolled_back_to {
        Some((slot, reference)) => restore(ports, stored, slot, reference).await,
        None => newest_in_force(ports, stored).await,
    };
    let content = match content {
        Ok(content) => content,
        Err(error) => return preview.gaps.push(format!("DesiredConfig {id}: its delete hooks: {}", error.message)),
    };
    for hook in later_hooks(&content) {
        if hook.runs_at(HookEvent::PreDelete) || hook.runs_at(HookEvent::PostDelete) {
            preview.latent.extend(describe(ports, id, Latent::DueHook, Some(hook), None).await);
        }
    }
}

fn changed_rules(given: &GivenConfig, status: &Status) -> Option<LatentChange> {
    let (approved, rules) = (&status.approved.as_ref()?.rules, &Rules::of(&given.spec));
    let id = given.config.id();
    let text = |rules: &Rules| (!given.is_secret).then(|| yaml::to_string(&json!({"spec": rules})));
    (approved != rules).then(|| LatentChange {
        config: id.clone(),
        api_version: names::API_VERSION.into(),
        key: id.key(),
        what: Latent::Rules,
        events: Vec::new(),
        text: ManifestText { manifest: text(rules), previous_manifest: text(approved) },
    })
}

fn events(object: &DesiredObject) -> &[HookEvent] {
    object.hook.as_ref().map_or(&[], |hook| hook.events.as_slice())
}

fn later_hooks(content: &Content) -> Vec<&DesiredObject> {
    let objects = content.desired.objects.iter();
    objects.filter(|object| events(object).iter().any(|event| !event.is_of_a_release())).collect()
}

type Versions<'a> = (Latent, Option<&'a DesiredObject>, Option<&'a DesiredObject>);

/// Several hooks may share a name, so those that are unchanged are paired first.
fn compare<'a>(mut hooks: Vec<&'a DesiredObject>, mut in_force: Vec<&'a DesiredObject>) -> Vec<Versions<'a>> {
    let mut take = |is_match: &dyn Fn(&DesiredObject) -> bool| {
        in_force.iter().position(|old| is_match(old)).map(|position| in_force.remove(position))
    };
    hooks.retain(|hook| take(&|old| old.key == hook.key && old.digest == hook.digest).is_none());
    let mut changes = Vec::new();
    for hook in hooks {
        let previous = take(&|old| old.key == hook.key);
        changes.push((if previous.is_some() { Latent::EditedHook } else { Latent::NewHook }, Some(hook), previous));
    }
    changes.extend(in_force.into_iter().map(|old| (Latent::DroppedHook, None, Some(old))));
    changes
}

async fn describe(
    ports: PreviewPorts<'_>,
    config: &ConfigId,
    what: Latent,
    new: Option<&DesiredObject>,
    previous: Option<&DesiredObject>,
) -> Option<LatentChange> {
    let hook = new.or(previous)?;
    // The kind need not be served before the hook runs. It only says whether the object has a namespace.
    let kind = ports.kind(&hook.api_version, &hook.key.of, VersionMatch::Any).await;
    Some(LatentChange {
        config: config.clone(),
        api_version: hook.api_version.clone(),
        key: kind.map_or_else(|_| hook.key.clone(), |kind| kind.resource.key(&hook.key.namespace, &hook.key.name)),
        what,
        events: events(hook).to_vec(),
        text: text_of(new, previous),
    })
}

/// Returns the content that was last let through. No remote is asked, since it may have moved on.
async fn newest_in_force(ports: PreviewPorts<'_>, stored: &Config) -> Result<Arc<Content>, Error> {
    let spec = stored.spec.clone().map_err(Error::invalid)?;
    let status = stored.status.clone().unwrap_or_default();
    let lost = || Error::new(Stall::InvalidSource, "the operator has kept no copy of them");
    if spec.holds_changes() {
        let copy = status.approved.as_ref().and_then(|approved| approved.copy.as_ref()).ok_or_else(lost)?;
        restore(ports, stored, SnapshotSlot::Approved(copy.slot), &copy.kept).await
    } else if spec.has_remote() {
        // A snapshot that may not be read is no gap in the pass, so these ports share nothing with it.
        let assumed = &Mutex::default();
        let ports = PreviewPorts::new(ports.session, Given::default(), assumed).for_config(stored);
        load_last_good(&ports, stored, &spec, &status).await?.ok_or_else(lost)
    } else {
        load_newest(ports.session, stored, &spec).await
    }
}

async fn restore(
    ports: PreviewPorts<'_>,
    stored: &Config,
    slot: SnapshotSlot,
    reference: &SnapshotRef,
) -> Result<Arc<Content>, Error> {
    let mut spec = stored.spec.clone().map_err(Error::invalid)?;
    if let Some(approved) = stored.status.as_ref().and_then(|status| status.approved.as_ref()) {
        spec = approved.rules.over(&spec).into();
    }
    let snapshot = SnapshotStore::load(&ports, slot, reference).await?;
    let desired = snapshot.restore(&spec, &stored.id().namespace, &reference.digest, stored.generation);
    Ok(Arc::new(Content { desired, observed: Vec::new() }))
}
