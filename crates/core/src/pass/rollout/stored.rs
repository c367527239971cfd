//! What a set learns of its configs. Another replica may run them, so only what they have stored counts.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use crate::{
    api::{CLUSTER_UNREACHABLE, Entry, HOME_CLUSTER, Mode, READY, RECONCILING, Readiness, STALLED, Status, SyncState},
    model::{Config, ConfigId, Finding, Findings, ObjectKey, SetHold},
    pass::{
        context::Pass,
        ports::{OtherConfigs, Ports},
    },
    plan::Desired,
    set::{
        manifest::{Manifest, Manifests},
        members::{Dropped, Has, Health, Member, has},
    },
};

pub(super) struct Stored<'a> {
    newest: &'a Manifests,
    given: &'a Manifests,
    /// The configs that the set has let go of, and that are not gone yet.
    leaving: BTreeSet<Arc<str>>,
    configs: HashMap<Arc<str>, Arc<Config>>,
    /// The id of the cluster that each Secret has led a config to.
    clusters: HashMap<Arc<str>, String>,
}

/// An object, after the id of its cluster.
type Place<'a> = (&'a str, ObjectKey);

impl<'a> Stored<'a> {
    /// Has a change to any of the configs bring another pass.
    pub fn read<P: Ports>(pass: Pass<'_, P>, newest: &'a Manifests, given: &'a Manifests, findings: &Findings) -> Self {
        let remaining = findings.outcomes.iter().map(|outcome| &outcome.record.key.name);
        let leaving: BTreeSet<_> = remaining.filter(|name| !given.contains_key(*name)).cloned().collect();
        let (mut configs, mut clusters) = (HashMap::new(), HashMap::new());
        for name in given.keys().chain(&leaving) {
            let id = &ConfigId::new(&pass.config.id().namespace, name);
            pass.ports.other_configs().follow(id);
            let Some(config) = pass.ports.other_configs().get(id) else { continue };
            let cluster = config.status.as_ref().and_then(|status| status.cluster.clone());
            clusters.extend(config.cluster_secret().map(|secret| secret.name).zip(cluster));
            configs.insert(name.clone(), config);
        }
        Self { newest, given, leaving, configs, clusters }
    }

    /// Returns the configs that `target`, which is the newest content, lists, and those that it does not.
    pub fn describe(&self, target: &'a Desired, findings: &Findings) -> (Vec<Member<'_>>, Vec<Dropped<'_>>) {
        let contents: HashMap<_, _> =
            target.objects.iter().map(|it| (&it.key.name, target.applied_digest(it))).collect();
        let found: HashMap<_, _> = findings.outcomes.iter().map(|it| (&it.record.key.name, &it.finding)).collect();
        let mut members = Vec::new();
        for (name, manifest) in self.newest {
            let content = contents.get(name).copied().unwrap_or_default();
            members.push(self.member(name, manifest, content, found.get(name).copied()));
        }

        let (mut contested, mut awaited) = (BTreeSet::new(), HashMap::new());
        for member in members.iter().filter(|member| member.has == Has::Newest) {
            if member.health == Health::Stalled {
                contested.extend(self.objects(member.name, |entry| entry.sync == SyncState::Conflict));
            } else if member.has_put_off {
                for place in self.objects(member.name, |entry| entry.origin.is_none()) {
                    let first_stage = awaited.entry(place).or_insert(member.stage);
                    *first_stage = member.stage.min(*first_stage);
                }
            }
        }
        let owned = |name: &str| self.objects(name, |entry| entry.origin.is_some());
        let has_heir = |name: &str| !contested.is_empty() && owned(name).iter().any(|place| contested.contains(place));
        for member in &mut members {
            member.has_heir = has_heir(member.name);
        }

        let mut dropped = Vec::new();
        for (name, manifest) in self.given.iter().filter(|(name, _)| !self.newest.contains_key(*name)) {
            let is_awaited = owned(name).iter().filter_map(|it| awaited.get(it)).any(|stage| *stage < manifest.stage);
            dropped.push(Dropped {
                name,
                stage: manifest.stage,
                cluster: self.cluster(manifest.cluster_secret.as_deref()),
                is_leaving: false,
                has_heir: has_heir(name),
                is_awaited,
            });
        }
        for name in &self.leaving {
            let secret = self.configs.get(name).and_then(|config| config.cluster_secret());
            let cluster = self.cluster(secret.as_ref().map(|secret| &*secret.name));
            dropped.push(Dropped { name, stage: 0, cluster, is_leaving: true, has_heir: false, is_awaited: false });
        }
        (members, dropped)
    }

    fn member(&self, name: &'a Arc<str>, newest: &Manifest, content: &'a str, finding: Option<&Finding>) -> Member<'_> {
        let has = has(self.given, name, newest);
        let config = self.configs.get(name);
        let status =
            config.and_then(|it| it.status.as_deref().filter(|status| status.observed_generation == it.generation));
        let marks = config.and_then(|config| config.set_marks.as_deref());
        let has_read = has == Has::Newest && status.is_some() && marks.is_some_and(|marks| newest.is_in(marks));
        let status = status.filter(|_| has_read || has != Has::Newest);
        let health = finding.map_or(Health::Progressing, |finding| health(finding, status));
        // Nothing else is Pending in a config that is Ready, unless it only observes.
        let writes = config.is_some_and(|config| config.spec.as_ref().is_ok_and(|spec| spec.mode != Mode::Observe));
        let has_put_off = has_read
            && writes
            && status.is_some_and(|it| it.holds(READY) && it.resources.iter().any(|it| it.sync == SyncState::Pending));
        Member {
            name,
            stage: newest.stage,
            content,
            has,
            health,
            has_heir: false,
            cluster: self.cluster(newest.cluster_secret.as_deref()),
            recipe: newest.recipe,
            has_read,
            hold: self.given.get(name).map_or(SetHold::Nothing, |given| given.hold),
            has_put_off,
        }
    }

    fn cluster(&self, secret: Option<&str>) -> Option<&str> {
        secret.map_or(Some(HOME_CLUSTER), |secret| self.clusters.get(secret).map(String::as_str))
    }

    fn objects(&self, name: &str, test: fn(&Entry) -> bool) -> Vec<Place<'_>> {
        let Some(status) = self.configs.get(name).and_then(|config| config.status.as_deref()) else {
            return Vec::new();
        };
        let cluster = status.cluster.as_deref().unwrap_or(HOME_CLUSTER);
        let entries = status.resources.iter().filter(|entry| entry.role.is_none() && test(entry));
        entries.map(|entry| (cluster, ObjectKey::of_entry(entry))).collect()
    }
}

/// The finding is about the very version of the config that has the manifest. The stored status may be a moment behind that,
/// and is given only if it is about the same manifest.
fn health(finding: &Finding, status: Option<&Status>) -> Health {
    let is_ready = finding.is_done() && finding.sync == SyncState::InSync;
    let is_idle = status.is_some_and(|status| ![READY, RECONCILING, STALLED].iter().any(|it| status.holds(it)));
    match status.and_then(|status| status.condition(READY)) {
        _ if finding.readiness == Readiness::Failed => Health::Stalled,
        Some(ready) if is_ready && ready.status == "True" => Health::Ready(ready.last_transition_time.parse().ok()),
        Some(ready) if is_idle || ready.reason == CLUSTER_UNREACHABLE => Health::Unavailable(ready.reason.clone()),
        _ => Health::Progressing,
    }
}
