//! Resolves a config's manifests against discovery: which kinds the cluster serves, and so which objects they name.

use std::collections::{HashMap, HashSet, hash_map};

use serde_json::Value;

use super::{
    context::Pass,
    memory::Memory,
    ports::{Cluster, OtherConfigs, Ports, VersionMatch, Watch},
};
use crate::{
    api::Role,
    discovery::Kind,
    model::{Config, ConfigId, Error, Findings, Owner, Record, SetHold, Stall},
    plan::{
        Desired, DesiredObject, ReconcileOptions,
        inventory::{ResolvedObject, ResolvedObjects, is_config, resolve_objects},
        ownership::{Claim, Peer, claim, stamped_by_other},
    },
};

pub(super) struct ResolvedConfig<'a> {
    pub desired: &'a Desired,
    pub objects: ResolvedObjects<'a>,
    kinds: HashMap<KindName<'a>, Result<Kind, Error>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct KindName<'a> {
    api_version: &'a str,
    kind: &'a str,
    version: VersionMatch,
}

impl<'a> KindName<'a> {
    fn of(object: &'a DesiredObject) -> Self {
        let version = if object.role() == Some(Role::Absent) { VersionMatch::Any } else { VersionMatch::Exact };
        Self { api_version: &object.api_version, kind: &object.key.of.kind, version }
    }
}

pub(super) async fn resolve<'a, P: Ports>(pass: Pass<'a, P>, desired: &'a Desired) -> ResolvedConfig<'a> {
    let mut kinds = HashMap::new();
    for object in &desired.objects {
        let name = KindName::of(object);
        if let hash_map::Entry::Vacant(entry) = kinds.entry(name) {
            entry.insert(pass.ports.cluster().kind(name.api_version, &object.key.of, name.version).await);
        }
    }
    let is_namespaced =
        |object: &DesiredObject| Some(kinds.get(&KindName::of(object))?.as_ref().ok()?.resource.namespaced);
    let objects = resolve_objects(desired, &pass.previous.resources, is_namespaced);
    ResolvedConfig { desired, objects, kinds }
}

impl<'a> ResolvedConfig<'a> {
    pub fn kind(&self, object: &'a DesiredObject) -> Option<&Result<Kind, Error>> {
        self.kinds.get(&KindName::of(object))
    }

    /// Returns the listed objects that are not hooks.
    pub fn ordinary_objects(&self) -> impl Iterator<Item = &ResolvedObject<'a>> + Clone {
        self.objects.listed.iter().filter(|object| object.desired.hook.is_none())
    }

    pub fn hooks(&self) -> impl Iterator<Item = &ResolvedObject<'a>> + Clone {
        self.objects.listed.iter().filter(|object| object.desired.hook.is_some())
    }

    /// Returns findings with nothing in them but the faults of the spec.
    pub fn spec_problems(&self) -> Findings {
        let problems = self.desired.problems.iter().map(|problem| Error::new(Stall::InvalidSpec, problem)).collect();
        Findings { problems, ..Findings::default() }
    }

    /// Forgets the objects that have left the inventory, which ends the watches on them.
    pub fn forget_other_objects<W: Watch>(&self, findings: &Findings, memory: &mut Memory<W>) {
        if memory.objects.len() > self.objects.listed.len() {
            let inventory: HashSet<_> = findings.outcomes.iter().map(|outcome| &outcome.record.key).collect();
            memory.objects.retain(|key, _| inventory.contains(key));
        }
    }
}

/// Returns whose the object is, after a look at the config that its owner annotation names.
pub(super) async fn observe_claim(configs: &impl OtherConfigs, us: &Owner, record: &Record, live: &Value) -> Claim {
    // The first release let a config adopt itself. It must neither prune itself nor wait for its own deletion.
    if us.home.is_none() && is_config(&record.key, &us.id) {
        return Claim::Nobody;
    }
    let peer = match stamped_by_other(us, live) {
        Some(other) if other.home == us.home => configs.peer(&other.id, &record.key).await,
        _ => Peer::Gone,
    };
    // An object that was copied from another cluster has the stamp of a config that manages the original.
    let is_elsewhere =
        |other: &Config| configs.get(&us.id).is_some_and(|own| own.target().is_apart_from(other.target()));
    match &peer {
        Peer::Living(other) if is_elsewhere(&other.config) => claim(us, record, live, &Peer::Gone),
        peer => claim(us, record, live, peer),
    }
}

/// Whether the object belongs to another config of this one's set, and the set has told this one to wait for such objects.
pub(super) fn awaits_rollout(configs: &impl OtherConfigs, options: &ReconcileOptions, claim: &Claim) -> bool {
    let parent_of = |id: &ConfigId| configs.get(id).and_then(|config| config.parent.clone());
    let is_sibling = |other: &ConfigId| parent_of(other).is_some_and(|set| parent_of(&options.owner.id) == Some(set));
    options.set_hold >= SetHold::Takeovers && claim.other_owner().is_some_and(is_sibling)
}
