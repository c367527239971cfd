//! Makes one pass over each config of the input, and over the plain manifests, and collects what it would do.

use std::collections::HashMap;

use desiredconfig_core::{
    api::{Mode, Role},
    model::{Config, Findings, Hold, Owner, Stall, Verb},
    pass::{
        Memory,
        ports::{Cluster, VersionMatch},
        reconcile,
    },
};
use parking_lot::Mutex;

use super::{
    input::Input,
    plain,
    ports::{Given, GivenConfig, PreviewPorts},
    result::{Preview, PreviewedObject},
    session::Session,
};

pub async fn preview(session: &Session, input: &Input) -> Preview {
    let assumed = &Mutex::default();
    let ports = PreviewPorts::new(session, Given { configs: &input.configs, plain: Some(&input.plain) }, assumed);
    // These come first, since a config's namespace or CRDs may be among them.
    let plain = plain::preview(ports, &input.plain, Mode::Enforce).await;
    let mut preview = preview_configs(ports, &input.configs).await;
    let has_conflict = preview.objects.iter().any(|line| line.finding.stalls(Stall::Conflict));
    if has_conflict && !assumed.lock().handed_over.is_empty() {
        // A config may have met an object before its owner handed that over, as the operator's would.
        let is_handover = |line: &PreviewedObject| {
            line.applied_change.as_ref().is_some_and(|change| matches!(change.verb, Verb::HandedOver(_)))
        };
        let handovers = preview.objects.into_iter().filter(is_handover);
        preview = preview_configs(ports, &input.configs).await;
        preview.objects.extend(handovers);
    }
    preview.objects.extend(plain);
    preview.errors.extend(input.errors.iter().chain(&input.plain.problems).cloned());
    preview
}

async fn preview_configs(ports: PreviewPorts<'_>, configs: &[GivenConfig]) -> Preview {
    let mut preview = Preview::default();
    for given in configs {
        let owner = if given.is_hidden { owner_from_stamps(ports, given).await } else { given.config.owner.clone() };
        // A request that the operator has yet to carry out is no part of what the manifests would change.
        let config = &Config { owner, is_deleted: false, reconcile_requested_at: None, ..Config::clone(&given.config) };
        let memory = &mut Memory::with_content(given.content.clone());
        let findings = reconcile(&ports.for_config(config), config, memory).await.findings;
        add_findings(&mut preview, config, findings);
    }
    preview
}

fn add_findings(preview: &mut Preview, config: &Config, findings: Findings) {
    let id = config.id();
    preview.errors.extend(findings.problems.iter().map(|error| format!("DesiredConfig {id}: {}", error.message)));
    if findings.unchecked {
        return;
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
    let mut removals: Vec<_> = changes.into_values().collect();
    removals.sort_by(|one, other| one.key.cmp(&other.key));
    preview.objects.extend(removals.into_iter().map(|change| PreviewedObject::removed(id.clone(), change)));
}

/// A config that may not be read still has its UID on its objects.
async fn owner_from_stamps(ports: PreviewPorts<'_>, given: &GivenConfig) -> Owner {
    let id = given.config.id();
    (ports.session.warn)(&format!("the DesiredConfig {id} may not be read, so what it would prune is not shown"));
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
