//! Makes one pass over each config of the input, and over the plain manifests, and collects what it would do.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use desiredconfig_core::{
    api::{Drift, Mode, Role, Spec},
    compare::Secrecy,
    model::{Cause, Config, Error, Findings, Hold, ObjectKey, Owner, Stall, TargetCluster, Verb},
    pass::{
        Memory, PassResult,
        ports::{Cluster, VersionMatch},
        reconcile,
    },
};
use parking_lot::Mutex;

use super::{
    assumed::Assumed,
    input::Input,
    latent, manifests,
    other_cluster::Chosen,
    plain,
    ports::{Given, GivenConfig, PreviewPorts},
    result::{Preview, PreviewedObject},
    session::Session,
};

/// Stands for a message about a config whose spec or input is secret.
pub(super) const HIDDEN_CAUSE: &str =
    "the cause is hidden, since the config is made from another config's secret input";

pub async fn preview(session: &Session, input: &Input) -> Preview {
    // The same name is another object in each cluster, so each cluster has a preview of its own.
    let mut targets = vec![TargetCluster::Home];
    for config in input.configs.iter().map(|given| &given.config).chain(&input.deleted) {
        if !targets.contains(&config.target()) {
            targets.push(config.target());
        }
    }
    let mut preview = Preview::default();
    for target in targets {
        let configs: Vec<_> = input.configs.iter().filter(|given| given.config.target() == target).cloned().collect();
        let deleted: Vec<_> = input.deleted.iter().filter(|config| config.target() == target).cloned().collect();
        let plain = (target == TargetCluster::Home).then_some(&input.plain);
        let given = Given { configs: &configs, deleted: &deleted, plain, ..input.as_given() };
        preview.absorb(preview_cluster(session, given).await);
    }
    preview.errors.extend(input.errors.iter().chain(&input.plain.problems).cloned());
    preview.gaps.extend_from_slice(&input.gaps);
    preview
}

async fn preview_cluster(session: &Session, input: Given<'_>) -> Preview {
    let assumed = &Mutex::new(Assumed { unread: Some(BTreeMap::new()), ..Assumed::default() });
    let ports = PreviewPorts::new(session, input, assumed);
    // These come first, since a config's namespace or CRDs may be among them.
    let mut plain = Preview::default();
    if let Some(desired) = input.plain {
        plain.objects = plain::preview(ports, desired, Mode::Enforce).await;
        manifests::attach(&mut plain.objects, desired);
    }
    replace_unread(&mut plain, assumed, |key| key.to_string());
    let mut deletions = Preview::default();
    for config in input.deleted {
        deletions.absorb(preview_deletion(ports, assumed, config).await);
    }
    let mut preview = preview_configs(ports, assumed, input).await;
    let has_conflict = preview.objects.iter().any(|line| line.finding.stalls(Stall::Conflict));
    if has_conflict && !assumed.lock().handed_over.is_empty() {
        // A config may have met an object before its owner handed that over, as the operator's would.
        let is_handover = |line: &PreviewedObject| matches!(line.verb(), Some(Verb::HandedOver(_)));
        let handovers = preview.objects.into_iter().filter(is_handover);
        preview = preview_configs(ports, assumed, input).await;
        preview.objects.extend(handovers);
    }
    preview.absorb(deletions);
    preview.absorb(plain);
    preview
}

async fn preview_configs(ports: PreviewPorts<'_>, assumed: &Mutex<Assumed>, input: Given<'_>) -> Preview {
    let mut all = Preview::default();
    for given in input.configs {
        let id = given.config.id();
        let owner = if given.is_hidden { owner_from_stamps(ports, given).await } else { given.config.owner.clone() };
        // A request that the operator has yet to carry out is no part of what the manifests would change.
        let mut config =
            Config { owner, is_deleted: false, reconcile_requested_at: None, ..Config::clone(&given.config) };
        if given.is_partial {
            leave_out_unlisted(&mut config, given);
        }
        let memory = &mut Memory::with_content(given.content.clone());
        let PassResult { mut findings, enforced, .. } = reconcile(&ports.for_config(&config), &config, memory).await;
        if given.is_secret {
            hide_values(&mut findings);
        }
        let mut preview = from_findings(&config, findings);
        if given.is_partial {
            // Without all its sources the content passes for a new revision, whose hooks would run.
            let is_hook = |line: &PreviewedObject| {
                line.applied_change.as_ref().is_some_and(|change| matches!(change.cause, Cause::Hook(_)))
            };
            preview.objects.retain(|line| !is_hook(line));
        }
        if given.is_hidden {
            preview.gaps.push(format!("the DesiredConfig {id} may not be read, so what it would prune is not shown"));
        }
        replace_unread(&mut preview, assumed, |key| {
            if given.is_secret && !config.records(key) {
                return format!("DesiredConfig {id}: {}", hidden_key(key));
            }
            let is_dropped = config.records(key) && !given.lists(key);
            format!("DesiredConfig {id}: {key}{}", if is_dropped { ", which is no longer listed" } else { "" })
        });
        // Any value of a secret config's manifests may repeat a secret.
        if !given.is_secret {
            manifests::attach(&mut preview.objects, &enforced.as_ref().unwrap_or(&given.content).desired);
        }
        if !input.is_rollback {
            Box::pin(latent::add_changes(ports.for_config(&config), given, &mut preview)).await;
        }
        if given.is_secret {
            let is_new = |line: &PreviewedObject| !line.exists || line.verb() == Some(&Verb::Created);
            preview.objects.iter_mut().filter(|line| is_new(line) && !config.records(&line.key)).for_each(hide_name);
            for change in preview.latent.iter_mut().filter(|it| it.key != id.key() && !config.records(&it.key)) {
                change.key = hidden_key(&change.key);
            }
        }
        all.absorb(preview);
    }
    all
}

/// Takes out of the inventory what the partial content lacks, so that it is neither pruned nor handed over.
fn leave_out_unlisted(config: &mut Config, given: &GivenConfig) {
    if let Some(status) = &mut config.status {
        let is_listed = |entry: &_| given.lists(&ObjectKey::of_entry(entry));
        Arc::make_mut(status).resources.retain(|entry| entry.role.is_some() || is_listed(entry));
    }
    config.spec = Ok(Arc::new(Spec { allow_empty: true, ..Spec::clone(&given.spec) }));
}

/// Delete hooks and static pods take several passes that depend on real writes, so they are only named.
async fn preview_deletion(ports: PreviewPorts<'_>, assumed: &Mutex<Assumed>, stored: &Config) -> Preview {
    let id = stored.id();
    let Some(mut status) = stored.status.as_deref().cloned() else {
        let errors = vec![format!("DesiredConfig {id}: its stored status does not decode")];
        return Preview { errors, ..Preview::default() };
    };
    if let Err(failure) = ports.session.connect(stored.clone().into(), Chosen::ByOthers).await {
        let gaps = vec![format!("DesiredConfig {id}, which would be deleted: {}", Error::from(failure).message)];
        return Preview { gaps, ..Preview::default() };
    }
    let mut notes = Vec::new();
    for event in std::mem::take(&mut status.delete_hooks) {
        notes.push(format!("its {event} hooks would run if its deletion deletes all its workloads"));
    }
    if status.resources.extract_if(.., |entry| entry.role == Some(Role::StaticPod)).count() > 0 {
        notes.push("its deletion would undo its changes to static pods".to_owned());
    }
    let has_objects = !status.resources.is_empty();
    let config =
        &Config { is_deleted: true, status: Some(status.into()), reconcile_requested_at: None, ..stored.clone() };
    let mut findings = reconcile(&ports.for_config(config), config, &mut Memory::default()).await.findings;
    findings.dropped = findings.outcomes.iter().map(|outcome| outcome.record.key.clone()).collect();
    let removals = std::mem::take(&mut assumed.lock().removals);
    if findings.outcomes.is_empty() {
        findings.applied_changes = removals;
    }
    let mut preview = from_findings(config, findings);
    replace_unread(&mut preview, assumed, |key| format!("DesiredConfig {id}, which would be deleted: {key}"));
    if has_objects && preview.objects.is_empty() && preview.gaps.is_empty() {
        notes = vec!["its deletion would leave its objects as they are".to_owned()];
    }
    if stored.is_deleted && stored.status.as_ref().is_some_and(|status| status.pending.is_some()) {
        Box::pin(latent::add_delete_hooks(ports.for_config(config), config, &mut preview)).await;
    }
    preview.warnings.extend(notes.iter().map(|note| format!("DesiredConfig {id}: {note}")));
    preview
}

/// Puts a gap in the place of each object that the last pass could not read.
fn replace_unread(preview: &mut Preview, assumed: &Mutex<Assumed>, describe: impl Fn(&ObjectKey) -> String) {
    let unread = assumed.lock().unread.replace(BTreeMap::new()).unwrap_or_default();
    preview.objects.retain(|line| !unread.contains_key(&line.key));
    preview.gaps.extend(unread.iter().map(|(key, error)| format!("{}: {}", describe(key), error.message)));
}

/// A name can spell out a secret input. That of an object which exists, or which a status lists, is known already.
fn hide_name(line: &mut PreviewedObject) {
    line.key = hidden_key(&line.key);
    if let Some(change) = &mut line.applied_change {
        change.key = line.key.clone();
    }
    if line.finding.severity.is_some() {
        HIDDEN_CAUSE.clone_into(&mut line.finding.message);
    }
}

fn hidden_key(key: &ObjectKey) -> ObjectKey {
    let namespace = if key.namespace.is_empty() { "" } else { Secrecy::MASK };
    ObjectKey { of: key.of.clone(), namespace: namespace.into(), name: Secrecy::MASK.into() }
}

fn hide_values(findings: &mut Findings) {
    let hide = |drift: &mut Arc<[Drift]>| {
        let hidden = |value: &Option<String>| value.as_ref().map(|_| Secrecy::MASK.to_owned());
        let hide = |it: &Drift| Drift { live: hidden(&it.live), desired: hidden(&it.desired), ..it.clone() };
        *drift = drift.iter().map(hide).collect();
    };
    for change in &mut findings.applied_changes {
        hide(&mut change.drift);
    }
    for finding in findings.outcomes.iter_mut().map(|outcome| &mut outcome.finding) {
        hide(&mut finding.drift);
        if finding.stalls(Stall::InvalidManifest) {
            HIDDEN_CAUSE.clone_into(&mut finding.message);
        }
    }
    for problem in &mut findings.problems {
        HIDDEN_CAUSE.clone_into(&mut problem.message);
    }
}

fn from_findings(config: &Config, findings: Findings) -> Preview {
    let id = config.id();
    let mut preview = Preview::default();
    preview.errors.extend(findings.problems.iter().map(|error| format!("DesiredConfig {id}: {}", error.message)));
    if findings.unchecked {
        return preview;
    }
    let mut changes: HashMap<_, _> =
        findings.applied_changes.into_iter().map(|change| (change.key.clone(), change)).collect();
    for outcome in findings.outcomes {
        let is_listed = match outcome.record.role {
            Some(Role::StaticPod) => outcome.finding.hold != Some(Hold::Unlisted),
            _ => !findings.dropped.contains(&outcome.record.key),
        };
        let change = changes.remove(&outcome.record.key);
        preview.objects.push(PreviewedObject { is_listed, ..PreviewedObject::new(Some(id.clone()), outcome, change) });
    }
    let mut others: Vec<_> = changes.into_values().collect();
    others.sort_by(|one, other| one.key.cmp(&other.key));
    preview.objects.extend(others.into_iter().map(|change| PreviewedObject::unrecorded(id.clone(), change)));
    preview
}

/// A config that may not be read still has its UID on its objects.
async fn owner_from_stamps(ports: PreviewPorts<'_>, given: &GivenConfig) -> Owner {
    let id = given.config.id();
    for object in &given.content.desired.objects {
        // The pass reports a kind that can't be found.
        let Ok(kind) = ports.kind(&object.api_version, &object.key.of, VersionMatch::Exact).await else { continue };
        let key = kind.resource.key(&object.key.namespace, &object.key.name);
        if let Some(owner) = ports.read_owner_ahead(&kind, &key).await.filter(|owner| owner.id == *id) {
            return owner;
        }
    }
    given.config.owner.clone()
}
